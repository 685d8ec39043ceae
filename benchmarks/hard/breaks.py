"""Change points, knots and peaks, whose places no slope leads to from afar."""

import itertools

import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm, poisson
from scipy import special, stats

import akaike as ak
from hard.case import Case, kind, normal_maximum, unit

R, P = ak.real(), ak.positive()


@ak.model
def step(t, y, before=R, after=R, change=R, sd=P):
    return norm.logpdf(y, jnp.where(t < change, before, after), sd)


@ak.model
def steps(t, y, level=ak.real(shape=3), change=ak.ordered(2), sd=P):
    return norm.logpdf(y, level[(t[:, None] > change).sum(1)], sd)


@ak.model
def rates(t, count, early=P, late=P, change=R):
    return poisson.logpmf(count, jnp.where(t <= change, early, late))


@ak.model
def stick(t, y, level=R, slope=R, bend=R, knot=R, sd=P):
    return norm.logpdf(y, level + slope * t + bend * jnp.maximum(t - knot, 0), sd)


@ak.model
def sticks(t, y, level=R, slope=R, bend=ak.real(shape=2), knot=ak.real(shape=2), sd=P):
    return norm.logpdf(y, level + slope * t + jnp.maximum(t[:, None] - knot, 0) @ bend, sd)


@ak.model
def bells(
    x,
    y,
    height=ak.positive(shape=3),
    centre=ak.real(shape=3),
    width=ak.positive(shape=3),
    base=R,
    sd=P,
):
    return norm.logpdf(y, base + jnp.exp(-0.5 * ((x[:, None] - centre) / width) ** 2) @ height, sd)


@ak.model
def doublet(x, y, a=R, b=R, left=R, right=R, width=P, base=R, sd=P):
    lines = a / (1 + ((x - left) / width) ** 2) + b / (1 + ((x - right) / width) ** 2)
    return norm.logpdf(y, base + lines, sd)


def _times(random, n):
    span = unit(random)
    return np.sort(random.uniform(0, span, n)) + span * random.choice([0, 20]), span


def _one_step(random, n, share, jump):
    (t, _), size = _times(random, n), unit(random)
    y = size * (random.normal(0, 3) + jump * (np.arange(n) >= share * n) + random.normal(size=n))
    centred, left = y - y.mean(), np.arange(1, n)
    gain = np.cumsum(centred)[:-1] ** 2 * (1 / left + 1 / (n - left))
    return Case(step, {"t": t, "y": y}, best=normal_maximum(centred @ centred - gain.max(), n))


@kind
def step_in_long_data(random):
    return _one_step(random, random.choice([2000, 30_000]), random.uniform(0.1, 0.9), 0.5)


@kind
def step_near_an_end(random):
    return _one_step(random, 1000, random.choice([0.01, 0.99]), 2.0)


@kind
def two_steps(random):
    n, size = 300, unit(random)
    t, _ = _times(random, n)
    cuts = np.sort(random.choice(np.arange(15, n - 14, 15), 2, False))
    levels = np.cumsum(random.choice([-1, 1], 3) * random.uniform(1, 2, 3))
    y = size * (levels[np.searchsorted(cuts, np.arange(n), "right")] + random.normal(size=n))
    total = np.r_[0, np.cumsum(y)]
    i, j = np.triu_indices(n - 1, 1) + np.ones((2, 1), int)
    explained = (
        total[i] ** 2 / i
        + (total[j] - total[i]) ** 2 / (j - i)
        + (total[n] - total[j]) ** 2 / (n - j)
    )
    return Case(steps, {"t": t, "y": y}, best=normal_maximum(y @ y - explained.max(), n))


@kind
def step_in_counts(random):
    n = 150
    t, rate = _times(random, n)[0], 10 ** random.uniform(0, 2)
    later = np.arange(n) > random.uniform(0.1, 0.9) * n
    count = random.poisson(rate + later * 1.2 * np.sqrt(rate))
    early, left = np.cumsum(count)[:-1], np.arange(1, n)
    late = count.sum() - early
    profile = special.xlogy(early, early / left) + special.xlogy(late, late / (n - left))
    constant = -count.sum() - special.gammaln(count + 1).sum()
    return Case(rates, {"t": t, "count": count}, best=profile.max() + constant)


def _best_knots(t, y, knots):
    """Return the most that least squares gives at any of these sets of knots."""
    z, span = (t - t[0]) / np.ptp(t), np.ptp(t)
    hinges = np.maximum(z[:, None] - (np.array(knots)[:, None] - t[0]) / span, 0)
    designs = np.concatenate([np.broadcast_to(np.c_[z**0, z], (len(hinges), len(t), 2)), hinges], 2)
    coef = np.linalg.pinv(designs) @ y
    squares = np.square(y - (designs @ coef[..., None])[..., 0]).sum(1)
    return normal_maximum(squares.min(), len(y))


@kind
def one_knot(random):
    n, size = 200, unit(random)
    t, span = _times(random, n)
    knot = np.quantile(t, random.uniform(0.05, 0.95))
    y = size * (
        (t - t[0] + random.choice([-8, 8]) * np.maximum(t - knot, 0)) / span
        + random.normal(0, 0.2, n)
    )
    places = np.interp(np.arange(1, n - 2, 0.125), np.arange(n), t)
    return Case(stick, {"t": t, "y": y}, best=_best_knots(t, y, places[:, None]))


@kind
def two_knots(random):
    n, size = 120, unit(random)
    t, span = _times(random, n)
    knots = np.quantile(t, [random.uniform(0.1, 0.4), random.uniform(0.55, 0.9)])
    bends = random.choice([-1, 1], 2) * random.uniform(5, 10, 2)
    y = size * (np.maximum(t[:, None] - knots, 0) @ bends / span + random.normal(0, 0.2, n))
    return Case(
        sticks, {"t": t, "y": y}, best=_best_knots(t, y, [*itertools.combinations(t[1:-1], 2)])
    )


@kind
def narrow_peaks(random):
    n, span, size = 600, unit(random), unit(random)
    x = span * (np.linspace(0, 1, n) + random.choice([0, 5]))
    centre = (
        x[0] + span * (random.choice(np.arange(1, 19), 3, False) + random.uniform(0.3, 0.7, 3)) / 20
    )
    width, height = span * random.uniform(0.003, 0.01, 3), size * random.uniform(3, 12, 3)
    y = stats.norm.pdf((x[:, None] - centre) / width) * np.sqrt(2 * np.pi) @ height
    truth = {"height": height, "centre": centre, "width": width, "base": 2 * size, "sd": size}
    return Case(bells, {"x": x, "y": y + size * random.normal(2, 1, n)}, truth)


@kind
def overlapping_peaks(random):
    n, span, size = 300, unit(random), unit(random)
    x, width = (
        span * (np.linspace(0, 1, n) + random.choice([0, 5])),
        span * random.uniform(0.01, 0.04),
    )
    left = x[0] + span * random.uniform(0.1, 0.8)
    right, (a, b) = left + width * random.uniform(1.2, 3), size * random.uniform(6, 20, 2)
    y = a / (1 + ((x - left) / width) ** 2) + b / (1 + ((x - right) / width) ** 2)
    truth = {"a": a, "b": b, "left": left, "right": right, "width": width, "base": size, "sd": size}
    return Case(doublet, {"x": x, "y": y + size * random.normal(1, 1, n)}, truth)
