"""An index out of range is refused, unless the code says what it means."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy.stats import norm

import akaike as ak
from declared import normal_maximum

R, P = ak.real(), ak.positive()
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.uniform(0.2, 4, 30), RANDOM.normal(size=30)
GROUP = np.arange(30) % 3


# Ways to read two means with the codes 0, 1 and 2, and the mean that each code then gets.
MODES = {
    "clip": (lambda mu, g: jnp.take(mu, g, mode="clip"), [0, 1, 1]),
    "fill": (lambda mu, g: jnp.take(mu, g, mode="fill", fill_value=0.0), [0, 1, None]),
    "wrap": (lambda mu, g: jnp.take(mu, g, mode="wrap"), [0, 1, 0]),
    "at": (lambda mu, g: jnp.nan_to_num(mu.at[g].get(mode="fill")), [0, 1, None]),
    "one at a time": (lambda mu, g: lax.map(lambda i: mu.at[i].get(mode="clip"), g), [0, 1, 1]),
    "drop": (
        lambda mu, g: lax.map(lambda i: jnp.zeros(2).at[i].add(1.0, mode="drop") @ mu, g),
        [0, 1, None],
    ),
    "clipped update": (
        lambda mu, g: lax.map(lambda i: jnp.zeros(2).at[i].set(1.0, mode="clip") @ mu, g),
        [0, 1, 1],
    ),
}


@pytest.mark.parametrize("way", MODES)
def test_indexing_with_a_mode(way):
    read, meaning = MODES[way]
    model = ak.model(lambda y, g, mu=ak.real(shape=2), sd=P: norm.logpdf(y, read(mu, g), sd))
    y, which = NOISE + GROUP, np.array(meaning)[GROUP]
    residuals = y - sum((which == at) * y[which == at].mean() for at in (0, 1))
    fit = ak.fit(model, {"y": y, "g": GROUP})
    assert fit.loglik == pytest.approx(normal_maximum(residuals))
    assert not fit._run.bound.tracer.verbatim


def in_a_while_loop(mu, g):
    def add(state):
        return state[0] + 1, state[1].at[state[0]].set(mu[g[state[0]]])

    return lax.while_loop(lambda state: state[0] < len(g), add, (0, jnp.zeros(len(g))))[1]


@pytest.mark.parametrize(
    "read",
    [
        lambda mu, g: jnp.take(mu, g, mode="clip") + mu[g],
        lambda mu, g: lax.map(lambda i: mu[i], g),
        lambda mu, g: lax.cond(g[0] == 0, lambda: mu[g], lambda: 0.0 * g),
        lambda mu, g: mu @ jax.ops.segment_sum(1.0 * g, g, 2),
        in_a_while_loop,
    ],
)
def test_an_index_out_of_range_without_a_mode_is_refused(read):
    model = ak.model(lambda y, g, mu=ak.real(shape=2): norm.logpdf(y, read(mu, g)))
    with pytest.raises(ak.ModelError, match="index 2 is out of bounds for axis 0 with size 2"):
        ak.fit(model, {"y": NOISE, "g": GROUP})


def test_jaxs_own_functions_may_index_out_of_range():
    def model(x, y, mu=R):
        return norm.logpdf(y + jnp.histogram(x, jnp.array([0.0, 1, 2]))[0][0], mu)

    fit = ak.fit(ak.model(model), {"x": X, "y": NOISE})
    assert fit.params["mu"] == pytest.approx(NOISE.mean() + np.sum(X < 1))
