"""Padding and blocks are used only where they change no result."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy import stats as jstats
from jax.scipy.stats import norm
from scipy import stats

import akaike as ak
from akaike.tracing import rows
from declared import normal_maximum

R, P = ak.real(), ak.positive()
SAMPLE = np.random.default_rng(0).normal(3, 2, 40)
GROUP = np.arange(30) % 3


def smoothed(x):
    return lax.scan(lambda level, value: (0.7 * level + 0.3 * value, level), 0.0, x)[1]


# What a log-density reads, in JAX and in NumPy, and whether padding is harmless.
READINGS = {
    "own row": (lambda x: jnp.stack([x, x**2], 1).sum(1), True),
    "picked from its row": (lambda x: jnp.stack([x, -x], 1)[jnp.arange(len(x)), 1 * (x > 0)], True),
    "differences": (lambda x: x[1:] - 0.5 * x[:-1], True),
    "running sum": (jnp.cumsum, True),
    "first row": (lambda x: x / x[0], True),
    "scan": (lambda x: x - smoothed(x), True),
    "mean": (lambda x: x / x.mean(), False),
    "length": (lambda x: x * len(x), False),
    "last row": (lambda x: x * x[-1] + x[-2], False),
    "next row": (lambda x: x - jnp.roll(x, -1), False),
    "reversed": (lambda x: x + 2 * x[::-1], False),
    "sorted": (lambda x: x + jnp.sort(x), False),
    "grid": (lambda x: x + np.linspace(0, 5, len(x)), False),
    "half": (lambda x: x[: len(x) // 2], False),
    "window": (lambda x: jnp.convolve(x, jnp.ones(3), "same"), False),
}


@pytest.mark.parametrize("name", READINGS)
def test_padding_changes_nothing(name):
    read, harmless = READINGS[name]
    model = ak.model(lambda x, sd=P: norm.logpdf(read(x), 0, sd))
    samples = [SAMPLE[:9], SAMPLE[9:]]
    fits = ak.fit_many(model, [{"x": x} for x in samples])
    assert (len(fits._run.parts) == 1) == harmless
    for fit, x in zip(fits, samples, strict=True):
        with jax.enable_x64(True):
            values = np.asarray(read(jnp.array(x)))
        assert fit.n == len(values)
        np.testing.assert_allclose(
            fit.pointwise, stats.norm.logpdf(values, 0, np.sqrt(np.mean(values**2))), 1e-7
        )
        assert fit.loglik == pytest.approx(normal_maximum(values), abs=1e-8)


@pytest.mark.parametrize("name", ["own row", "differences", "mean"])
def test_blocks_change_nothing(name):
    read, _ = READINGS[name]
    x = np.sort(np.random.default_rng(0).normal(3, 1, 30_011))
    fit = ak.fit(
        ak.model(lambda x, y, sd=P: (norm.logpdf(read(x), 0, sd), norm.logpdf(y, 0, sd), -1.5)),
        {"x": x, "y": SAMPLE},
    )
    with jax.enable_x64(True):
        values = np.r_[read(jnp.array(x)), SAMPLE]
    assert fit.n == len(values)
    assert fit.loglik == pytest.approx(normal_maximum(values) - 1.5, abs=1e-6)
    np.testing.assert_allclose(fit.pointwise, stats.norm.logpdf(values, 0, fit.params["sd"]))


def test_a_rare_level_in_long_data():
    model = ak.model(lambda g, x, mean=ak.real(shape="g"), sd=P: norm.logpdf(x, mean[g], sd))
    x, g = np.random.default_rng(0).normal(size=50_000), np.zeros(50_000, int)
    x[7], g[7] = 1e3, 1
    assert ak.fit(model, {"x": x, "g": g}).params["mean"] == pytest.approx(
        [np.delete(x, 7).mean(), 1e3]
    )


@pytest.mark.parametrize("read", [lambda x: x[:11], lambda x: x * (2 if len(x) > 12 else 1)])
def test_short_data_sets_are_not_padded_past_a_branch(read):
    samples = [SAMPLE[:9], SAMPLE[:13], SAMPLE[:21]]
    fits = ak.fit_many(
        ak.model(lambda x, sd=P: norm.logpdf(read(x), 0, sd)), [{"x": x} for x in samples]
    )
    assert fits.loglik == pytest.approx([normal_maximum(read(x)) for x in samples])


def test_a_lag_made_in_prepare_is_not_spliced():
    def density(x, z, slope=R):
        return norm.logpdf(x, slope * z)

    data = {"x": np.insert(SAMPLE, 10, np.nan)}
    with pytest.raises(ak.DataError, match="splice"):
        ak.fit(ak.model(density, prepare=lambda x: {"z": np.r_[0, x[:-1]]}), data, missing="drop")
    centred = ak.model(density, prepare=lambda x: {"z": x - x.mean()})
    assert ak.fit(centred, data, missing="drop").n == 40


def test_jaxs_negative_binomial_has_independent_rows():
    model = ak.model(lambda y, p=ak.unit(), size=P: jstats.nbinom.logpmf(y, size, p))
    bound = ak.fit(model.fix(size=3, p=0.3), {"y": GROUP})._run.bound
    assert bound.buckets[0].layouts.dependence(None).mixing == rows.Mixing.NONE


def test_every_elementwise_operation_of_this_jax_is_known():
    from jax._src.interpreters import batching

    def is_elementwise(rule):
        while isinstance(rule, functools.partial):
            rule = rule.func
        return rule in (batching.vectorized_batcher, batching.broadcast_batcher)

    found = {
        each.name
        for each, rule in batching.fancy_primitive_batchers.items()
        if is_elementwise(rule)
    }
    assert {"sin", "add"} <= found
    # These work on the keys of random numbers, or place arrays, and are not arithmetic.
    others = ("random_", "threefry", "philox", "raw_bits", "from_edtype", "to_edtype", "tie")
    others += ("with_memory_space", "xla_metadata", "global_array", "host_local_array")
    assert not {name for name in found - rows._ROWWISE if not name.startswith(others)}
