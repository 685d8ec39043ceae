"""Which parameters the trace shows to place the jumps of a wave."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from akaike.tracing.graph import flatten
from akaike.tracing.sites import Role, find_sites


def in_a_loop(period, phase, length, height, t):
    return jax.lax.scan(lambda last, now: (last / 2 + height * (now % period), last), 0.0, t)[1]


@pytest.mark.parametrize(
    ("wave", "expected"),
    [
        (lambda period, phase, length, height, t: height * (t % period), {0}),
        (lambda period, phase, length, height, t: height * jnp.floor(t / period + phase), {0, 1}),
        (lambda period, phase, length, height, t: height * jnp.sign(jnp.sin(t / period)), {0}),
        (lambda period, phase, length, height, t: height * (t % period < length), {0, 2}),
        (in_a_loop, {0}),
        (lambda period, phase, length, height, t: height * jnp.sin(t / period + phase), set()),
        (lambda period, phase, length, height, t: jnp.sin(t / period % (2 * np.pi)), set()),
        (lambda period, phase, length, height, t: 1.0 * (height * jnp.sin(t / period) > 9), set()),
    ],
)
def test_jumps_are_found_unless_a_sine_mends_them(wave, expected):
    with jax.enable_x64(True):
        graph = flatten(jax.make_jaxpr(wave)(1.0, 1.0, 1.0, 1.0, np.arange(40.0)))
    (site,) = find_sites(graph, 4)
    assert site.jumps == expected


@pytest.mark.parametrize(
    ("misfit", "roles"),
    [
        (lambda phase, t, y: y - (t - phase) % 24, [Role.PHASE]),
        (lambda phase, t, y: y - jnp.sign(jnp.sin(t + phase)), [Role.PHASE]),
        (lambda phase, t, y: y - jnp.sin(t + phase), []),
        (lambda phase, t, y: (y - phase + np.pi) % (2 * np.pi) - np.pi, []),
    ],
)
def test_a_phase_counts_only_if_its_jumps_explain_another_column(misfit, roles):
    with jax.enable_x64(True):
        traced = jax.make_jaxpr(lambda *args: misfit(*args) ** 2)(1.0, np.arange(40.0), np.ones(40))
    assert [site.role for site in find_sites(flatten(traced), 1)] == roles
