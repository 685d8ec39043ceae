"""Periodic signals, whose likelihood has about one maximum for each 1 / span of frequency."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm, poisson

import akaike as ak
from hard.case import Case, kind, unit

R, P = ak.real(), ak.positive()


@ak.model
def wave(t, y, period=P, height=P, phase=R, level=R, sd=P):
    return norm.logpdf(y, level + height * jnp.sin(2 * np.pi * t / period + phase), sd)


@ak.model
def pair(t, y, a=R, b=R, frequency=P, sd=P):
    angle = 2 * np.pi * frequency * t
    return norm.logpdf(y, a * jnp.sin(angle) + b * jnp.cos(angle), sd)


@ak.model
def tones(t, y, a=ak.real(shape=3), b=ak.real(shape=3), omega=ak.positive(shape=3), level=R, sd=P):
    angle = t[:, None] * omega
    return norm.logpdf(y, level + jnp.sin(angle) @ a + jnp.cos(angle) @ b, sd)


@ak.model
def ringing(t, y, height=R, decay=P, omega=P, phase=R, sd=P):
    return norm.logpdf(y, height * jnp.exp(-t / decay) * jnp.cos(omega * t + phase), sd)


def velocity(t, period, eccentricity, phase, angle, height, level):
    mean = 2 * np.pi * t / period + phase

    def newton(_, e):
        return e - (e - eccentricity * jnp.sin(e) - mean) / (1 - eccentricity * jnp.cos(e))

    e = jax.lax.fori_loop(0, 6, newton, mean + eccentricity * jnp.sin(mean))
    true = 2 * jnp.arctan2(
        jnp.sqrt(1 + eccentricity) * jnp.sin(e / 2), jnp.sqrt(1 - eccentricity) * jnp.cos(e / 2)
    )
    return level + height * (jnp.cos(true + angle) + eccentricity * jnp.cos(angle))


@ak.model
def kepler(
    t, y, period=P, eccentricity=ak.interval(0, 0.9), phase=R, angle=R, height=P, level=R, sd=P
):
    return norm.logpdf(y, velocity(t, period, eccentricity, phase, angle, height, level), sd)


@ak.model
def cycle(t, count, base=R, trend=R, height=P, log_period=R, phase=R):
    angle = 2 * np.pi * t / jnp.exp(log_period) + phase
    return poisson.logpmf(count, jnp.exp(base + trend * t + height * jnp.cos(angle)))


def _period(random, span, most_cycles):
    return span / np.exp(random.uniform(np.log(3), np.log(most_cycles)))


@kind
def uneven_times(random):
    n, span, size = random.choice([60, 300]), unit(random), unit(random)
    t = np.sort(random.uniform(0, span, n)) + span * random.choice([0, 30])
    period, phase, level = (
        _period(random, span, 2 * n),
        random.uniform(-3, 3),
        size * random.normal(0, 5),
    )
    y = level + size * (np.sin(2 * np.pi * t / period + phase) + random.normal(0, 0.5, n))
    truth = {"period": period, "height": size, "phase": phase, "level": level, "sd": size / 2}
    return Case(wave, {"t": t, "y": y}, truth)


@kind
def long_series(random):
    n, step, size = random.choice([3000, 20_000]), unit(random), unit(random)
    t, frequency = step * np.arange(n), 1 / _period(random, n * step, 0.45 * n)
    a, b = size * random.choice([-1, 1], 2) * random.uniform(0.15, 0.6, 2)
    angle = 2 * np.pi * frequency * t
    y = a * np.sin(angle) + b * np.cos(angle) + random.normal(0, size, n)
    return Case(pair, {"t": t, "y": y}, {"a": a, "b": b, "frequency": frequency, "sd": size})


@kind
def three_tones(random):
    n, span, size = 400, unit(random), unit(random)
    t = np.linspace(0, span, n) if random.random() < 0.5 else np.sort(random.uniform(0, span, n))
    omega = 2 * np.pi / span * (2 * random.choice(np.arange(2, 80), 3, False) + random.random(3))
    heights, phases = size * np.array([2.0, 1.0, 0.5]), random.uniform(-3, 3, 3)
    a, b = heights * np.sin(phases), heights * np.cos(phases)
    y = size + np.sin(t[:, None] * omega) @ a + np.cos(t[:, None] * omega) @ b
    truth = {"a": a, "b": b, "omega": omega, "level": size, "sd": 0.6 * size}
    return Case(tones, {"t": t, "y": y + random.normal(0, 0.6 * size, n)}, truth)


@kind
def damped(random):
    n, span, size = 500, unit(random), unit(random)
    t, decay = np.linspace(0, span, n), span * random.uniform(0.08, 0.6)
    omega, phase = 2 * np.pi / _period(random, span, 150), random.uniform(-3, 3)
    y = size * (np.exp(-t / decay) * np.cos(omega * t + phase) + random.normal(0, 0.2, n))
    truth = {"height": size, "decay": decay, "omega": omega, "phase": phase, "sd": 0.2 * size}
    return Case(ringing, {"t": t, "y": y}, truth)


@kind
def orbit(random):
    n, span, size = 80, unit(random, 1, 4), unit(random, -1, 3)
    t = np.sort(random.uniform(0, span, n))
    truth = {
        "period": _period(random, span, 120),
        "eccentricity": random.uniform(0.1, 0.6),
        "phase": random.uniform(-3, 3),
        "angle": random.uniform(-3, 3),
        "height": size,
        "level": size * random.normal(0, 3),
    }
    with jax.enable_x64(True):
        y = np.asarray(velocity(t, **truth)) + random.normal(0, 0.25 * size, n)
    return Case(kepler, {"t": t, "y": y}, truth | {"sd": 0.25 * size})


@kind
def cyclic_counts(random):
    n, span = 300, unit(random)
    t, period = np.linspace(0, span, n), _period(random, span, 100)
    base, trend, phase = random.uniform(0, 3), random.normal(0, 1) / span, random.uniform(-3, 3)
    count = random.poisson(np.exp(base + trend * t + 0.6 * np.cos(2 * np.pi * t / period + phase)))
    truth = {
        "base": base,
        "trend": trend,
        "height": 0.6,
        "log_period": np.log(period),
        "phase": phase,
    }
    return Case(cycle, {"t": t, "count": count}, truth)
