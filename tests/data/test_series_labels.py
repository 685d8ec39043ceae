"""pandas Series in a mapping are paired by label, or are separate samples, or are refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import akaike as ak
from akaike.data import ColumnRequest, Source
from akaike.densities import normal
from akaike.models import polynomial, regression, two_normals

RANDOM = np.random.default_rng(0)
X = pd.Series(RANDOM.normal(size=20))
Y = 2 * X + RANDOM.normal(size=20)
SLOPE = stats.linregress(X, Y).slope
LINE = regression("y ~ x")
REFUSAL = "different pandas labels.*to_numpy"


@ak.model
def line(x, y, slope=ak.real()):
    return normal.logpdf(y, slope * x, 1.0)


@ak.model(prepare=lambda x, y: {"change": y - x})
def paired(change, mean=ak.real()):
    return normal.logpdf(change, mean, 1.0)


@ak.model
def samples(x, y, means=ak.real(shape=2)):
    return normal.logpdf(x, means[0], 1.0), normal.logpdf(y, means[1], 1.0)


def read(data, missing="raise"):
    return Source.one(data).read([ColumnRequest(tuple(data))], missing)[0]


@pytest.mark.parametrize("labels", [range(20), list("qwertyuiopasdfghjklz")])
def test_the_same_labels_in_another_order(labels):
    x, y = X.set_axis(labels), Y.set_axis(labels)
    for data in ({"x": x.sort_values(), "y": y}, {"x": x[::-1], "y": y.sort_values()}):
        assert ak.fit(LINE, data).params["x"] == pytest.approx(SLOPE)


def test_rows_come_in_the_order_of_ascending_labels():
    batch = read({"m": pd.DataFrame({"a": X, "b": Y})[::-1], "y": Y})
    np.testing.assert_array_equal(batch.shared["m"], np.c_[X, Y])
    assert batch.original_rows(0, "m", [0]).tolist() == [19]


def test_a_missing_value_drops_the_row_of_its_label():
    fit = ak.fit(LINE, {"x": X.mask(X.index == 0)[::-1], "y": Y}, missing="drop")
    assert fit.params["x"] == pytest.approx(stats.linregress(X[1:], Y[1:]).slope)


@pytest.mark.parametrize("model", [LINE, polynomial(1), line, paired], ids=lambda model: model.name)
@pytest.mark.parametrize(
    ("x", "y"),
    [(X[:-1], Y[1:]), (X[:10], Y[10:]), (X.set_axis(X.index // 2), Y.set_axis(Y.index % 10))],
    ids=["shifted", "disjoint", "repeated"],
)
def test_a_model_cannot_pair_other_labels(model, x, y):
    with pytest.raises(ak.DataError, match=REFUSAL):
        ak.fit(model, {"x": x, "y": y})


def test_lengths_that_agree_only_after_dropping_are_checked():
    x = X.mask(X.index == 3)
    with pytest.raises(ak.DataError, match=REFUSAL):
        ak.fit(LINE, {"x": x, "y": Y.drop(7)}, missing="drop")
    assert ak.fit(LINE, {"x": x, "y": Y.drop(3)}, missing="drop").n == 19


def test_position_decides_where_labels_agree_or_are_absent():
    twice = X.index // 2
    for x, y in [(X.set_axis(twice), Y.set_axis(twice)), (X[::-1], Y.to_numpy()[::-1])]:
        data = {"x": x, "y": y, "unread": X.sort_values()}
        assert ak.fit(LINE, data).params["x"] == pytest.approx(SLOPE)


def test_a_plain_array_or_a_square_matrix_keeps_rows_from_moving():
    with pytest.raises(ak.DataError, match=REFUSAL):
        ak.fit(regression("y ~ x + z"), {"x": X[::-1], "y": Y, "z": np.arange(20)})
    with pytest.raises(ak.DataError, match=REFUSAL):
        read({"cov": pd.DataFrame(np.eye(20)).iloc[::-1, ::-1], "y": Y})


@pytest.mark.parametrize(
    ("x", "y"),
    [(X[:10], Y[10:]), (X[:-1], Y[1:]), (X[:5], Y), (X[:10].mask(X.index[:10] == 4), Y[10:])],
    ids=["disjoint", "overlapping", "unequal", "with a gap"],
)
def test_separate_samples_need_no_common_labels(x, y):
    data, means = {"x": x, "y": y}, pytest.approx([x.mean(), y.mean()])
    assert ak.fit(samples, data, missing="drop").params["means"] == means
    fit = ak.fit(two_normals()[0], data, missing="drop")
    assert [fit.params["mu1"], fit.params["mu2"]] == means


def test_a_plain_array_may_belong_to_either_sample():
    @ak.model
    def known_errors(x, y, sd, mean=ak.real()):
        return normal.logpdf(x, mean, 1.0), normal.logpdf(y, mean, sd)

    fit = ak.fit(known_errors, {"x": X[:10], "y": Y[10:], "sd": np.ones(10)})
    assert fit.params["mean"] == pytest.approx(np.mean([*X[:10], *Y[10:]]))


def test_each_data_set_of_a_list_has_its_own_labels():
    datasets = [{"x": X[:-1], "y": Y[1:]}, {"x": X[::-1], "y": Y}, {"x": X, "y": Y.sort_values()}]
    with pytest.warns(ak.FitWarning, match=REFUSAL):
        fits = ak.fit_many(LINE, datasets)
    np.testing.assert_allclose(fits.params["x"], [np.nan, SLOPE, SLOPE])


def test_groups_and_stacks_refuse_another_order():
    wide = pd.DataFrame([X, Y])
    for datasets in (
        ak.grouped({"g": (X > 0)[::-1], "x": X, "y": Y}, by="g"),
        ak.stacked({"x": wide, "y": wide[::-1]}),
        ak.stacked({"y": wide}, shared={"x": X[::-1]}),
        ak.stacked({"x": [X, X[::-1]], "y": [Y, Y]}),
    ):
        with pytest.raises(ak.DataError, match=REFUSAL):
            ak.fit_many(LINE, datasets)
    named = ak.stacked({"y": wide[1:].add_prefix("y")}, shared={"x": X})
    assert ak.fit_many(LINE, named).params["x"] == pytest.approx([SLOPE])


def test_new_data_are_paired_too():
    fit = ak.fit(regression("y ~ x + z"), {"x": X, "z": X**2, "y": Y})
    assert fit.predict({"x": X, "z": X[::-1] ** 2}) == pytest.approx(fit.predict())
    with pytest.raises(ak.DataError, match=REFUSAL):
        fit.predict({"x": X[1:], "z": X[:-1]})
