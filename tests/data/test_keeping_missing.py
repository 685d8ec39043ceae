"""``missing="keep"``: which columns may hold NaN, and what reaches a user's function."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.scipy.stats import norm
from scipy import stats

import akaike as ak
from akaike.data import Source
from akaike.models import ar, curve, distribution, mixture, polynomial, regression

Y = np.array([np.nan, 1.2, 0.4, np.nan, 2.9, 1.7, 2.2, 0.8, 1.1, np.nan])
X = np.arange(10.0)


def seen_count(y):
    return np.isfinite(y).sum()


def where_seen(seen, y, mean, sd):
    return jnp.where(seen, norm.logpdf(jnp.where(seen, y, 0.0), mean, sd), 0.0)


@ak.model
def normal(y, mean=ak.real(), sd=ak.positive()):
    return where_seen(~jnp.isnan(y), y, mean, sd)


def read(models, data, missing="keep"):
    return Source.one(data).read([model.column_request for model in models], missing)[0].shared


@pytest.mark.parametrize(
    "y", [[1, None, 3], pd.Series([1, None, 3], dtype="Int64"), np.ma.masked_equal([1, 2, 3], 2)]
)
def test_any_missing_number_becomes_nan(y):
    np.testing.assert_array_equal(read([normal, ar(1)], {"y": y})["y"], [1, np.nan, 3])


def test_a_wholly_empty_row_is_a_gap():
    table = pd.DataFrame({"y": [1, None, 3], "other": [4, None, 6]})
    np.testing.assert_array_equal(read([ar(1)], table)["y"], [1, np.nan, 3])


@pytest.mark.parametrize(
    "models",
    [
        [regression("y ~ x")],
        [regression("x ~ y", "poisson")],
        [distribution("normal", "y")],
        [mixture("normal", 2, "y")],
        [polynomial(1)],
        [curve(lambda y, a=ak.real(): a * y, y="x")],
        [ar(1), regression("y ~ 1")],
    ],
)
def test_other_ready_made_models_refuse_nan(models):
    with pytest.raises(ak.DataError, match=r"3 in column 'y'.*applies only.*missing='drop'"):
        ak.compare(models, {"y": Y, "x": X}, missing="keep")


@pytest.mark.parametrize("model", [ar(1), normal])
def test_a_formula_refuses_nan(model):
    with pytest.raises(ak.DataError, match=r"3 in column 'x'.*missing='drop'"):
        ak.fit(model.vary(mean="x"), {"y": X, "x": Y}, missing="keep")


def test_a_category_cannot_be_nan():
    with pytest.raises(ak.DataError, match="1 in column 'y'"):
        read([normal], {"y": ["a", None, "b"]})


def test_a_column_with_no_value_is_refused():
    with pytest.raises(ak.DataError, match="Every value of column 'y' is missing"):
        read([ar(1)], {"y": [np.nan, np.nan]})


@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_the_errors_for_a_series_point_to_keep(missing):
    with pytest.raises(ak.DataError, match="missing='keep'"):
        ak.fit(ar(1), {"y": Y}, missing=missing)


def test_a_function_gets_nan_and_n_counts_its_log_densities():
    fit = ak.fit(normal, {"y": Y}, missing="keep")
    expected = stats.norm.logpdf(Y, np.nanmean(Y), np.nanstd(Y))
    assert (fit.n, fit.loglik) == (10, pytest.approx(np.nansum(expected)))


@pytest.mark.slow
def test_prepare_may_pass_nan_on():
    @ak.model(prepare=lambda y: {"z": 2 * y}, n=seen_count)
    def doubled(z, mean=ak.real(), sd=ak.positive()):
        return where_seen(~jnp.isnan(z), z, mean, sd)

    fit = ak.fit(doubled, {"y": Y}, missing="keep")
    assert (fit.n, fit.params["mean"]) == (7, pytest.approx(2 * np.nanmean(Y)))


@pytest.mark.slow
def test_a_function_that_ignores_nan_is_told_so():
    @ak.model
    def unaware(y, mean=ak.real()):
        return norm.logpdf(y, mean)

    with pytest.raises(ak.FitError, match="passes the NaN in column 'y'"):
        ak.fit(unaware, {"y": Y}, missing="keep")


@pytest.mark.slow
def test_densities_with_gaps_are_still_checked():
    @ak.model(n=seen_count)
    def whole(y, mean=ak.real(), sd=ak.positive()):
        return normal(y, mean, sd)

    @ak.model(n=seen_count)
    def lacking(y, mean=ak.real(), sd=ak.positive()):
        return normal(y, mean, sd) + ~jnp.isnan(y)

    @ak.model(n=seen_count)
    def fewer(y, x, slope=ak.real(), sd=ak.positive()):
        return where_seen(~jnp.isnan(x + y), y, slope * jnp.nan_to_num(x), sd)

    data = {"y": Y, "x": np.where(X == 4, np.nan, X)}
    result = ak.compare([whole, ar(0)], data, missing="keep")
    assert result["whole"].loglik == pytest.approx(result["ar(0)"].loglik)
    with pytest.raises(ak.DataError, match="lacks a constant"):
        ak.compare([lacking, ar(0)], data, missing="keep")
    with pytest.raises(ak.DataError, match="in row 4"):
        ak.compare([fewer, whole], data, missing="keep")
