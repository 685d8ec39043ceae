"""Waves with jumps reach the maxima that least squares gives in every piece near the truth."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm

import akaike as ak

R, P = ak.real(), ak.positive()
CLOSE = 1e-3


@ak.model
def sawtooth(t, y, period=P, level=R, height=R, sd=P):
    return norm.logpdf(y, level + height * (t % period) / period, sd)


def best_line(shapes, y):
    """Return the highest likelihood of a level and a multiple of any of these shapes."""
    shapes, y = shapes - shapes.mean(-1, keepdims=True), y - y.mean()
    squares = np.min(y @ y - (shapes @ y) ** 2 / np.square(shapes).sum(-1))
    return -len(y) / 2 * (np.log(2 * np.pi * squares / len(y)) + 1)


def simulate(shape, seed, first=0.0, unit=1.0):
    random = np.random.default_rng(seed)
    t, period = unit * (first + random.uniform(0, 300, 200)), unit * random.uniform(4, 30)
    return t, 2 + 2 * shape(t / period) + random.normal(0, 0.4, 200), period


def best_sawtooth(t, y, period):
    """Try both sides of each frequency at which a row is on a jump, and a grid between those."""
    low, high = 1 / period + np.array([-0.3, 0.3]) / np.ptp(t)
    rims = np.concatenate([np.arange(np.ceil(low * each), high * each) / each for each in t])
    frequencies = np.r_[rims * (1 - 1e-12), rims * (1 + 1e-12), np.linspace(low, high, 2000)]
    return best_line(np.outer(frequencies, t) % 1, y)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(("seed", "first", "unit"), [(0, 0, 1), (1, 0, 1e-5), (2, 2000, 1e4)])
def test_a_sawtooth(seed, first, unit):
    t, y, period = simulate(lambda turns: turns % 1, seed, first, unit)
    fit = ak.fit(sawtooth, {"t": t, "y": y})
    assert (fit.status, fit.k) == ("ok", 4)
    assert fit.loglik == pytest.approx(best_sawtooth(t, y, period), abs=CLOSE)


@pytest.mark.slow
def test_a_profile_crosses_the_jumps():
    t, y, period = simulate(lambda turns: turns % 1, 0)
    fit = ak.fit(sawtooth, {"t": t, "y": y})
    ratios = np.array([0.9, 1.1])  # the best curve is the same at any sd
    profile = fit.profile("sd", values=fit.params["sd"] * ratios)
    fall = len(y) * (np.log(ratios) + (ratios**-2 - 1) / 2)
    np.testing.assert_allclose(profile.loglik, best_sawtooth(t, y, period) - fall, atol=CLOSE)


def test_a_brief_pulse_of_unknown_length():
    @ak.model
    def transit(t, y, period=P, start=R, length=P, level=R, depth=R, sd=P):
        return norm.logpdf(y, jnp.where((t - start) % period < length, level - depth, level), sd)

    def pulse(turns):
        return -1.0 * ((turns + 0.3) % 1 < 0.1)

    t, y, period = simulate(pulse, 0)
    fit = ak.fit(transit, {"t": t, "y": y})
    assert (fit.status, fit.k) == ("ok", 6)
    assert fit.loglik > best_line(pulse(t / period), y) - CLOSE


@pytest.mark.slow
@pytest.mark.parametrize("is_parameter", [False, True])
def test_a_known_period_and_any_phase(is_parameter):
    @ak.model
    def daily(t, y, period=P, start=R, level=R, height=R, sd=P):
        return norm.logpdf(y, level + height * ((t - start) % (period if is_parameter else 24)), sd)

    for seed in range(6):
        random = np.random.default_rng(seed)
        t = random.uniform(0, 300, 200)
        y = (t - 4 * seed) % 24 / 12 + random.normal(0, 0.5, 200)
        fit = ak.fit(daily.fix(period=24.0), {"t": t, "y": y})
        assert fit.loglik == pytest.approx(best_line((t - t[:, None] + 1e-9) % 24, y), abs=CLOSE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [
        lambda turns, xp=np: turns - xp.floor(turns),
        lambda turns, xp=np: xp.sign(xp.sin(2 * np.pi * turns)),
        lambda turns, xp=np: xp.abs(turns % 1 - 0.5) * 3,
    ],
    ids=["floor", "square", "triangle"],
)
def test_other_shapes_with_a_phase_in_a_batch(shape):
    @ak.model
    def wave(t, y, frequency=P, phase=R, level=R, height=R, sd=P):
        return norm.logpdf(y, level + height * shape(frequency * t + phase, jnp), sd)

    sets = [simulate(lambda turns: shape(turns + 0.3), seed, 1000 * seed) for seed in range(3)]
    fits = ak.fit_many(wave, [{"t": t, "y": y} for t, y, _ in sets])
    for fit, (t, y, period) in zip(fits, sets, strict=True):
        assert fit.status == "ok"
        assert fit.loglik > best_line(shape(t / period + 0.3), y) - CLOSE
