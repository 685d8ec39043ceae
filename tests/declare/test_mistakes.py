"""Each mistake gets an error that names the cause and the cure."""

import io
import math
import sys
import traceback
from inspect import unwrap

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats
from jax.scipy.stats import norm

import akaike as ak
from declared import XY, X, Y, normal, quadratic, separate

GROUPED = {"y": Y, "group": np.arange(len(Y)) % 2, "site": ["north", "south"] * 12}


def message(error, call):
    """Return what a call raises, once it is known that no JAX traceback comes with it."""
    with pytest.raises(error) as raised:
        call()
    assert "/jax/" not in "".join(traceback.format_exception(raised.value))
    return str(raised.value)


def mentions(text, words):
    return [word for word in words if word in text] == words


@pytest.mark.parametrize(
    "model", [quadratic, ak.models.regression("y ~ x")], ids=["own", "formula"]
)
@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"X ": X, "y": Y}, ["'x'", "'y'", "Did you mean 'X '"]),
        ({"x": [], "y": []}, ["no rows"]),
        ({"x": X, "y": Y[1:]}, ["'x'", "24", "'y'", "23"]),
        ({"x": [1.0, None, np.nan, 2.0], "y": Y[:4]}, ["'x'", "2", "missing="]),
        ({"x": [1.0, np.inf, 3.0, 2.0], "y": Y[:4]}, ["'x'", "inf"]),
        ({"x": pd.date_range("2020", periods=24), "y": Y}, ["'x'", "date"]),
        ({"x": ["5,25", "1,5", "2,75", "3"], "y": Y[:4]}, ["'x'", "5,25", "decimal"]),
        ({"x": ["5.25", "1.5", "n.d.", "3"], "y": Y[:4]}, ["'x'", "'n.d.'"]),
    ],
    ids=["absent", "empty", "lengths", "missing", "infinite", "dates", "commas", "word"],
)
def test_faulty_data(model, data, words):
    text = message(ak.DataError, lambda: ak.fit(model, data))
    assert mentions(text, words), text


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_file_with_a_stray_word_is_not_fitted_as_levels(read):
    table = read(io.StringIO("x\n1.5\n2.5\nn.d.\n4.0\n"))
    assert "'n.d.'" in message(ak.DataError, lambda: ak.fit(normal, table))


def with_numpy(y, a=ak.real()):
    return -np.exp(a) * y


def with_scipy(y, a=ak.real()):
    return scipy.stats.norm.logpdf(y, a)


def with_math(y, a=ak.positive()):
    return math.log(a) - a * y


def with_if(y, a=ak.real()):
    return -y if a > 0 else y


def with_mask(y, group, a=ak.real()):
    return norm.logpdf(y[group == 1], a)


def with_range(y, a=ak.real()):
    return sum(y * i for i in range(a.astype(int)))


def with_text(y, site, a=ak.real()):
    return norm.logpdf(y, jnp.where(site == "north", a, 0))


def with_typo(y, a=ak.real()):
    return norm.logpfd(y, a)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (with_numpy, ["jax.numpy", "return -np.exp(a) * y"]),
        (with_scipy, ["jax.scipy", "scipy.stats.norm.logpdf(y, a)"]),
        (with_math, ["jnp.log", "math.log(a) - a * y"]),
        (with_if, ["jnp.where", "-y if a > 0 else y"]),
        (with_mask, ["jnp.where", "y[group == 1]"]),
        (with_range, ["lax.scan", "range(a.astype(int))"]),
        (with_text, ["codes", "shape=", 'site == "north"']),
        (with_typo, ["AttributeError", "norm.logpfd(y, a)"]),
    ],
)
def test_code_that_cannot_be_traced_shows_its_line(function, words):
    text = message(ak.ModelError, lambda: ak.fit(ak.model(function), GROUPED))
    place = f"{__file__}, line {function.__code__.co_firstlineno + 1}"
    assert mentions(text, [*words, place]), text


WITHOUT_N = ak.reported("without n", loglik=-1, k=1)


def north(site):
    return {"elsewhere": "north" != site}  # noqa: SIM300


@ak.model
def by_code(y, group, mu=ak.real(shape=2)):
    return norm.logpdf(y, mu[group])


@ak.model
def bad_start(x, sd=ak.positive(init=-1.0)):
    return norm.logpdf(x, 0, sd)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ak.fit(by_code, GROUPED | {"group": GROUPED["group"] + 1}), ["count from 0"]),
        (lambda: ak.fit(by_code, GROUPED | {"group": GROUPED["group"] / 1}), ["astype(int)"]),
        (lambda: ak.fit(quadratic, {"x": X[:, None], "y": Y}), ["(24, 24)", "ravel"]),
        (lambda: ak.fit(normal, XY, init={"sd": -1}), ["'sd'", "between 0 and inf"]),
        (lambda: ak.fit(bad_start, XY), ["'sd'", "between 0 and inf"]),
        (lambda: ak.fit(normal, XY, init={"sdd": 1}), ["'sdd'", "Did you mean 'sd'"]),
        (lambda: normal.fix(Mu=0), ["'Mu'", "Did you mean 'mu'"]),
        (lambda: normal.fix(sd=-1), ["'sd'", "bounds"]),
        (lambda: quadratic.fix(coef={3: 0}), ["coef[3]", "coef[2]"]),
        (lambda: quadratic.fix(coef=[0, 1]), ["'coef'", "(3,)"]),
        (lambda: separate.tie(both=("mu1", "sd1")), ["same support"]),
        (lambda: normal.using(X="mass"), ["Did you mean 'x'"]),
        (lambda: ak.compare([normal, normal], XY), ["same name", "dict"]),
        (lambda: ak.compare([], XY), ["no models"]),
        (lambda: ak.compare([normal], XY, "aikc"), ["'aikc'", "Did you mean 'aic"]),
        (lambda: ak.compare([normal], XY, "qaic"), ["c_hat="]),
        (lambda: ak.models.distribution("weibul"), ["Did you mean 'weibull'"]),
        (lambda: ak.models.regression("y ~ x", "poison"), ["Did you mean 'poisson'"]),
        (lambda: ak.fit(with_numpy, GROUPED), ["@ak.model"]),
        (lambda: ak.fit(XY, normal), ["model comes first"]),
        (lambda: ak.model(lambda x, a=ak.real: x), ["ak.real()", "parentheses"]),
        (lambda: ak.model(respons="y"), ["Did you mean 'response'"]),
        (lambda: ak.interval(1, 0), ["low < high"]),
        (lambda: ak.fit(ak.model(lambda x, a=ak.real(): None), XY), ["must return"]),
        (lambda: ak.fit(ak.model(lambda x, a=ak.real(): x, n=0), XY), ["n=", "positive"]),
        (lambda: ak.fit(normal, XY).predict(XY), ["mean="]),
        (lambda: ak.compare([normal], XY, lambda loglik, k, n: None), ["must return a number"]),
        (lambda: ak.compare([WITHOUT_N], criterion=lambda loglik, k, n: k / n), ["n="]),
        (lambda: ak.fit(ak.model(with_if, prepare=north), GROUPED), ["codes", '"north" != site']),
        (lambda: ak.reported("a", loglik=np.nan, k=1), ["finite"]),
    ],
)
def test_faulty_models_and_calls(call, words):
    text = message(ak.ModelError, call)
    assert mentions(text, words), text


LEVELS = {"cold": "north"}


@pytest.mark.parametrize(
    "helper",
    [
        lambda site: site == LEVELS["cold"],
        lambda site: (site[:, None] != "nowhere")[:, 0],
        lambda site: site in ("north", "east"),
        jax.jit(lambda site: site == "north"),
    ],
)
def test_a_helper_cannot_compare_codes_with_text(helper):
    @ak.model
    def shifted(y, site, sd=ak.positive(shape="site"), mu=ak.real()):
        return norm.logpdf(y, mu * helper(site), sd[site])

    text = message(ak.ModelError, lambda: ak.fit(shifted, GROUPED))
    assert mentions(text, ["shifted", "codes", f"line {unwrap(helper).__code__.co_firstlineno}"])
    assert sys.getprofile() is None


@pytest.mark.parametrize(
    "helper", [lambda site: site[::-1] == LEVELS["cold"], lambda site: np.isin(site, ["north"])]
)
def test_nor_can_one_that_prepares_columns(helper):
    model = ak.model(with_if, prepare=lambda site: {"cold": helper(site)})
    assert "'north'" in message(ak.ModelError, lambda: ak.fit(model, GROUPED))


def test_a_profiler_stays_in_place_while_codes_are_watched():
    def profiler(*_):
        return None

    sys.setprofile(profiler)
    try:
        assert "codes" in message(ak.ModelError, lambda: ak.fit(ak.model(with_text), GROUPED))
        assert sys.getprofile() is profiler
    finally:
        sys.setprofile(None)


def test_an_option_with_a_text_default_may_be_tested():
    @ak.model
    def either(x, side="left", mu=ak.real()):
        return norm.logpdf(x if side == "left" else -x, mu)

    assert ak.fit(either, XY).params["mu"] == pytest.approx(X.mean())


def test_a_misspelt_option():
    assert "Did you mean 'starts'" in message(TypeError, lambda: ak.fit(normal, XY, start=3))
