"""What users of R and of survival data write first gets advice that works."""

import numpy as np
import pytest
from pytest import approx

import akaike as ak
from akaike.models import arma, distribution, regression

SIZES = np.array(["small", "medium", "large"])
CODES = np.array([0, 0, 0, 1, 2, 2, 1, 0, 2, 2, 2, 0])
DATA = {"size": SIZES[CODES], "lambda": np.arange(1.0, 13), "y": np.sin(np.arange(12.0))}
GAPPY = DATA | {"y": np.where(np.arange(12) == 5, np.nan, DATA["y"])}
BESIDE = [regression("y ~ 1"), arma(1, 0)]
TIMES = {"t": [0.0, 1.0, 2.0], "e": [1, 1, 0]}


def test_levels_give_a_response_its_order():
    model = regression("C(size, levels=['small', 'medium', 'large']) ~ 1", "ordinal")
    assert ak.fit(model, DATA).params["cut"] == approx(np.log([5 / 7, 7 / 5]), abs=1e-5)


@pytest.mark.slow
def test_a_base_level_or_levels_choose_the_reference():
    fit = ak.fit(regression("C(size, contr.treatment(base='medium')) ~ 1", "multinomial"), DATA)
    assert fit.params == approx({f"{k}.Intercept": np.log(2.5) for k in ("large", "small")}, 1e-5)
    fit = ak.fit(regression("C(k, levels=[1, 0]) ~ 1", "binomial"), {"k": [0, 0, 0, 1]})
    assert fit.params["Intercept"] == approx(np.log(3), 1e-5)


def test_a_column_may_be_named_like_a_keyword():
    fit = ak.fit(regression("y ~ `lambda` + log(`lambda`)"), DATA)
    design = np.c_[np.ones(12), DATA["lambda"], np.log(DATA["lambda"])]
    assert fit.predict(DATA) == approx(design @ np.linalg.lstsq(design, DATA["y"])[0])


def test_missing_predictors_are_called_missing():
    fit = ak.fit(regression("y ~ size"), DATA)
    with pytest.raises(ak.DataError, match=r"missing values.*out of the new data"):
        fit.predict({"size": ["small", None]})


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: regression("ordered(size) ~ y", "ordinal"), r'"C\(size\) ~ y"'),
        (lambda: ak.fit(regression("C(size) ~ y", "ordinal"), DATA), r"C\(size, levels="),
        (lambda: ak.fit(regression("C(size, levels=['small']) ~ y", "ordinal"), DATA), "only"),
        (lambda: regression("C(size, levels=mine) ~ y", "ordinal"), "written out"),
        (lambda: regression("y ~ log(lambda)"), "keyword, between backticks"),
        (lambda: regression("y ~ x", "nbinom2"), "Here it is 'negative_binomial'"),
        (lambda: regression("y ~ x", "quasipoisson"), "qaic"),
        (lambda: distribution("lnorm"), "Here it is 'lognormal'"),
        (lambda: regression("y ~ x", "weibull").vary(scale="x"), "own formula"),
        (lambda: regression("y ~ x").vary(sd="x"), "sigma"),
        (lambda: regression("y ~ x", "poisson").vary(zero="x"), "zero='inflated'"),
        (lambda: distribution("poisson").vary(zero="x"), "zero='inflated'"),
        (lambda: arma(1, 1, 1), "differencing"),
        (lambda: ak.fit(regression("t ~ 1", "weibull", event="e"), TIMES), "too short"),
        (lambda: ak.compare(BESIDE, GAPPY, missing="keep"), r"arma\(0, 0"),
        (lambda: ak.compare(BESIDE, GAPPY, missing="drop"), r"arma\(0, 0"),
    ],
)
def test_messages(call, words):
    with pytest.raises((ak.ModelError, ak.DataError), match=words):
        call()
