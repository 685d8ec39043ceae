"""Which parameters the trace shows to be frequencies or places."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy import stats
from jax.scipy.stats import norm

from akaike.tracing.graph import flatten
from akaike.tracing.sites import Role, find_sites


def sites_of(function):
    """Trace a function of parameters and then the columns t and y. ``v`` is a vector."""
    names = list(inspect.signature(function).parameters)[:-2]
    values = [np.arange(3.0) if name == "v" else 1.0 for name in names]
    with jax.enable_x64(True):
        traced = jax.make_jaxpr(function)(*values, np.arange(40.0), np.ones(40))
    return names, find_sites(flatten(traced), len(names))


def in_a_loop(mean):
    def function(p, a, t, y):
        def step(last, row):
            error = row[1] - mean(p, a, row[0])
            return error, norm.logpdf(error - last / 2)

        return jax.lax.scan(step, 0.0, (t, y))[1]

    return function


def iterated(p, a, t, y):
    angle = jax.lax.while_loop(lambda e: e.sum() < 9, lambda e: e + a * jnp.sin(e), t / p)
    return norm.logpdf(y, angle)


SCANNED = {
    "period": (Role.WAVE, lambda p, a, t, y: norm.logpdf(y, jnp.sin(t / jnp.exp(p) + a))),
    "row number": (Role.WAVE, lambda p, t, y: norm.logpdf(y, jnp.cos(p * jnp.arange(len(y))))),
    "folded": (Role.WAVE, lambda p, t, y: norm.logpdf(y, t % p)),
    "iterated": (Role.WAVE, iterated),
    "wave in a loop": (Role.WAVE, in_a_loop(lambda p, a, t: a * jnp.sin(p * t))),
    "step in a loop": (Role.BREAK, in_a_loop(lambda p, a, t: a * (t > p))),
    "regimes": (Role.BREAK, lambda p, t, y: jnp.where(t < p, norm.logpdf(y), norm.logpdf(y, 1))),
    "threshold": (Role.BREAK, lambda p, a, t, y: norm.logpdf(y[1:], a * (y[:-1] > p))),
    "hinge": (Role.BREAK, lambda p, a, t, y: norm.logpdf(y, a * jax.nn.relu(t - p))),
    "plateau": (Role.BREAK, lambda p, a, t, y: stats.poisson.logpmf(y, a * jnp.minimum(t, p))),
    "binary": (Role.BREAK, lambda p, a, t, y: jnp.log(jnp.where(y > 0, q := a * (t > p), 1 - q))),
    "sorted": (Role.BREAK, lambda v, t, y: norm.logpdf(y, jnp.searchsorted(v, t))),
    "bell": (Role.PEAK, lambda p, a, t, y: norm.logpdf(y, norm.pdf(t, p, a))),
    "line": (Role.PEAK, lambda p, a, t, y: norm.logpdf(y, a / (1 + (t - p) ** 2))),
}
PLAIN = {
    "normal": lambda m, s, t, y: norm.logpdf(y, m, s),
    "two laplaces": lambda m, t, y: stats.laplace.logpdf(y, m) + stats.laplace.logpdf(t),
    "support": lambda m, s, t, y: stats.expon.logpdf(y, m, s * t),
    "mixture": lambda m, t, y: jnp.log(norm.pdf(y, m) * norm.pdf(t, m) + norm.pdf(y)),
    "censored": lambda m, t, y: jnp.where(t > 0, stats.laplace.logpdf(y, m), norm.logsf(y, m)),
    "delay": lambda m, a, t, y: jnp.maximum(y - m, 0) * jnp.where(t > 0, a, -a),
    "probit": lambda m, s, t, y: y * jnp.log(norm.cdf(t, m, s)),
    "logit": lambda m, s, t, y: y * jax.nn.log_sigmoid((t - m) / s),
    "sigmoid": lambda m, a, t, y: norm.logpdf(y, 1 / (1 + 10 ** (a * (m - t)))),
    "parabola": lambda m, a, t, y: norm.logpdf(y, a * (t - m) ** 2),
    "known period": lambda m, a, t, y: norm.logpdf(y, a * jnp.sin(2 * t + m)),
}


@pytest.mark.parametrize("name", SCANNED)
def test_a_frequency_or_place_is_found(name):
    role, function = SCANNED[name]
    assert {(site.role, *site.parameters) for site in sites_of(function)[1]} == {(role, 0)}


@pytest.mark.parametrize("name", PLAIN)
def test_the_location_of_a_density_or_a_smooth_curve_is_not(name):
    assert not sites_of(PLAIN[name])[1]


def test_companions_are_the_parameters_of_the_same_peak():
    def peak(centre, width, height, base, sd, t, y):
        return norm.logpdf(y, base + height * jnp.exp(-(((t - centre) / width) ** 2)), sd)

    names, (site,) = sites_of(peak)
    assert {names[number] for number in site.companions} == {"width", "height"}
