"""Sines and cosines are computed once, and have the right derivatives."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm

import akaike as ak
from akaike import runtime
from akaike.engine.runner import Runner
from akaike.engine.waves import WAVES

ANGLES = np.array([0.0, 1e-200, -0.7, np.pi, 1e9, np.inf])


@pytest.mark.parametrize(("name", "turns"), [("sin", 0), ("cos", 1)])
def test_three_derivatives(name, turns):
    with np.errstate(invalid="ignore"):
        cycle = [np.sin(ANGLES), np.cos(ANGLES), -np.sin(ANGLES), -np.cos(ANGLES)] * 2
    function = WAVES[name]
    with runtime.scope():
        for expected in cycle[turns : turns + 4]:
            np.testing.assert_allclose(jax.jit(function)(ANGLES), expected, 1e-15)
            function = jax.grad(lambda x, inner=function: inner(x).sum())


def test_a_compiled_step_has_one_sine_and_one_cosine(monkeypatch):
    @ak.model
    def model(t, y, phase=ak.interval(-1, 1), weights=ak.real(shape=3)):
        return norm.logpdf(y, jnp.sin(t + phase) @ weights)

    runners, build = [], Runner.__init__
    monkeypatch.setattr(
        Runner, "__init__", lambda *given: runners.append(given[0]) or build(*given)
    )
    t = np.random.default_rng(0).uniform(0, 9, (40, 3))
    fit = ak.fit(model, {"t": t, "y": np.sin(t + 0.3) @ [1, 2, 3]})
    assert fit.params["phase"] == pytest.approx(0.3)
    assert sorted(re.findall(r" (sine|cosine)\(", runners[0].compiled.as_text())) == [
        "cosine",
        "sine",
    ]
