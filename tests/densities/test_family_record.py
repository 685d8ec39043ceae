"""One record is all that a family needs, to be fitted alone, in a mixture and in a regression."""

import pickle

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import akaike as ak
from akaike.densities.family import FAMILIES, POSITIVE, Family, RegressionForm, register
from akaike.densities.special import log1mexp


def density(x, scale):
    return jnp.log(x) - 2 * jnp.log(scale) - 0.5 * (x / scale) ** 2


def tails(x, scale):
    return log1mexp(-0.5 * (x / scale) ** 2), -0.5 * (x / scale) ** 2


def from_the_mean(link, eta):
    return (link.inverse(eta) * np.sqrt(2 / np.pi),)


@pytest.fixture(scope="module", autouse=True)
def rayleigh():
    yield register(
        Family(
            name="rayleigh",
            support=POSITIVE,
            kinds=("positive",),
            density=density,
            tails=tails,
            moments=lambda scale: (scale * np.sqrt(np.pi / 2), (2 - np.pi / 2) * scale**2),
            start=lambda sample: (sample.positive_mean,),
            regression=RegressionForm(links=("log",), parameters={}, arguments=from_the_mean),
        )
    )
    del FAMILIES["rayleigh"]


X = stats.rayleigh(scale=np.repeat([1.0, 30.0], 40)).rvs(random_state=0)


def test_a_new_family_fits_a_censored_sample():
    seen = np.arange(40) % 4 > 0
    fit = ak.fit(ak.models.distribution("rayleigh", event="seen"), {"x": X[:40], "seen": seen})
    assert fit.params["scale"] == pytest.approx(np.sqrt(np.square(X[:40]).sum() / (2 * seen.sum())))


def test_a_new_family_makes_a_mixture():
    fit = ak.fit(ak.models.mixture("rayleigh", 2), {"x": X})
    weights, scale = fit.params.values()
    assert fit.loglik == pytest.approx(
        np.log(stats.rayleigh.pdf(X[:, None], 0, scale) @ weights).sum()
    )
    assert scale == pytest.approx([1, 30], rel=0.2)


def test_a_new_family_makes_a_regression():
    data = {"y": X, "g": np.repeat(["a", "b"], 40)}
    fit = ak.fit(ak.models.regression("y ~ g", "rayleigh"), data)
    scales = np.sqrt(np.square(X).reshape(2, 40).mean(1) / 2).repeat(40)
    assert fit.loglik == pytest.approx(stats.rayleigh.logpdf(X, 0, scales).sum())
    assert fit.predict() == pytest.approx(stats.rayleigh.mean(0, scales))


def test_a_family_is_the_same_object_after_a_pickle():
    assert pickle.loads(pickle.dumps(ak.densities.gamma)) is ak.densities.gamma
