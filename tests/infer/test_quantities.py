"""Functions of parameters that follow formulas, and of the dict of all parameters."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import akaike as ak
from akaike.models import arma, regression

GROUP = np.repeat(["a", "b"], 20)
Y = np.random.default_rng(0).normal(0, np.repeat([1.0, 3.0], 20))
DATA, NEW = {"y": Y, "g": GROUP}, {"g": ["b", "a"]}
SDS = np.array([Y[20:].std(), Y[:20].std()])
PLAIN = regression("y ~ g")
VARIED = PLAIN.vary(sigma="g")


@pytest.fixture(scope="module")
def both():
    return ak.compare({"plain": PLAIN, "varied": VARIED}, DATA)


def test_a_varied_parameter_has_its_value_in_each_row(both):
    sigma = both["varied"].derived(lambda sigma: sigma, NEW)
    assert sigma.estimate == approx(SDS, rel=1e-5)
    reach = stats.norm.ppf(0.975) / np.sqrt(2 * 20)  # of the logarithm of an sd
    assert np.array(sigma.confint()) == approx(np.outer(np.exp([-reach, reach]), SDS), rel=1e-4)
    again = pickle.loads(pickle.dumps(both["varied"]))
    assert again.derived(lambda sigma: sigma).estimate == approx(SDS[::-1].repeat(20), rel=1e-5)


def test_it_is_averaged_with_a_number(both):
    weight = dict(zip(both.names, both.weight, strict=True))
    expected = weight["varied"] * SDS + weight["plain"] * np.sqrt(np.mean(SDS**2))
    assert both.derived(lambda sigma: sigma, NEW).estimate == approx(expected, rel=1e-5)
    slope = both.derived(lambda params: params["sigma.g[T.b]"]).estimate
    assert slope == approx(weight["varied"] * np.log(SDS[0] / SDS[1]), rel=1e-5)
    with pytest.raises(ak.ModelError, match=r"no parameter 'sigma\.Intercept'"):
        both.derived(lambda params: params["sigma.Intercept"])
    assert both.average().left_out == []


def test_params_is_the_dict(both):
    difference = both["varied"].derived(lambda params: params["g[T.b]"])
    assert difference.estimate == approx(Y[20:].mean() - Y[:20].mean(), abs=1e-5)
    assert difference.se == approx(np.sqrt((SDS**2).sum() / 20), rel=1e-4)


def test_a_parameter_called_params_keeps_its_name():
    fit = ak.fit(ak.model(lambda y, params=ak.real(): -0.5 * (y - params) ** 2), DATA)
    assert fit.derived(lambda params: 2 * params).estimate == approx(2 * Y.mean())


@pytest.mark.slow
def test_each_data_set_of_a_batch_has_its_own_rows():
    fits = ak.fit_many(VARIED, [DATA, {"y": Y, "g": GROUP[::-1]}])
    expected = np.array([SDS[::-1].repeat(20)] * 2)
    assert fits.derived(lambda sigma: sigma).estimate == approx(expected, rel=1e-5)


@pytest.mark.slow
def test_a_model_without_seasons_has_seasonal_coefficients_of_0():
    result = ak.compare({"plain": arma(1, 0), "seasonal": arma(1, 0, seasonal=(1, 0, 4))}, DATA)
    expected = result.weight[result.names.index("seasonal")] * result["seasonal"].params["sar"]
    assert result.average().params["sar"] == approx(expected)
    assert result.derived(lambda sar: sar[0]).estimate == approx(expected[0])
    with pytest.raises(ak.ModelError, match="BIC or tic"):
        _ = result["plain"].loo
    assert ak.lr_test(result["plain"], result["seasonal"]).note == ""
    with pytest.raises(ak.ModelError, match="not nested"):
        ak.lr_test(ak.fit(arma(0, 1), DATA), result["seasonal"])
