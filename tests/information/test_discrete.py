"""Information in arrays of probabilities."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from akaike import information as info

pytestmark = pytest.mark.filterwarnings("error")
inf = math.inf
P = np.array([0.2, 0.8, 0.0])
Q = np.array([[0.1, 0.6, 0.3], [0.5, 0.5, 0.0], [1.0, 0.0, 0.0]])


@pytest.mark.parametrize(("wrap", "rtol"), [(lambda f: f, 1e-14), (jax.jit, 1e-5)])
def test_discrete_measures_against_scipy(wrap, rtol):
    divergence = special.rel_entr(P, Q).sum(axis=1)
    assert_allclose(wrap(info.entropy)(Q), stats.entropy(Q, axis=1), rtol=rtol)
    assert_allclose(wrap(info.kl_divergence)(P, Q), divergence, rtol=rtol)
    assert_allclose(wrap(info.cross_entropy)(P, Q), divergence + stats.entropy(P), rtol=rtol)
    assert_allclose(wrap(info.surprisal)(P), [math.log(5), math.log(1.25), inf], rtol=rtol)


def test_entropy_adds_over_independent_parts():
    assert_allclose(info.entropy(np.outer(P, Q[0]).ravel()), info.entropy(P) + info.entropy(Q[0]))


def test_a_fair_coin_has_the_most_entropy():
    p = np.linspace(0, 1, 101)
    entropies = info.entropy(np.stack([p, 1 - p], axis=1))
    assert (entropies.argmax(), entropies.max()) == (50, math.log(2))


def test_gradient_beside_an_impossible_outcome():
    assert_allclose(jax.grad(info.cross_entropy, 1)(P, jnp.array(Q[1])), [-0.4, -1.6, 0], 1e-6)


@pytest.mark.parametrize("p", [[0.5, 0.4], [1.5, -0.5], [math.nan, 1.0]])
def test_invalid_probabilities_raise_or_under_jit_give_nan(p):
    for array in (np.array(p), jnp.array(p)):
        with pytest.raises(ValueError, match=r"^q "):
            info.kl_divergence([0.5, 0.5], array)
    assert np.isnan(jax.jit(info.entropy)(np.array(p)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: info.surprisal(1.5), "not a probability"),
        (lambda: info.entropy(1.0), "per outcome"),
        (lambda: info.entropy(P, base=1), "base"),
        (lambda: info.kl_divergence(P, [1.0]), "3 outcomes"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
