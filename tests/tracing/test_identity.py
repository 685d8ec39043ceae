"""A compiled program is used again only for a function that computes the same."""

import numpy as np
import pytest
from jax import lax
from jax.scipy.stats import norm

import akaike as ak

R, P = ak.real(), ak.positive()
SAMPLE = np.random.default_rng(0).normal(3, 2, 40)


SETTINGS = {"shift": 0.0}


def shift_step(carry, value):
    return carry, value + SETTINGS["shift"]


class Holder:
    table = np.zeros(2)

    def shift(self):
        return self.table[1]


def test_a_changed_global_is_seen(monkeypatch):
    holder = Holder()

    @ak.model
    def shifted(x, mean=R):
        return norm.logpdf(lax.scan(shift_step, 0.0, x)[1] + holder.shift(), mean)

    first = ak.fit(shifted, {"x": SAMPLE})
    monkeypatch.setitem(SETTINGS, "shift", 5.0)
    assert ak.fit(shifted, {"x": SAMPLE}).params["mean"] == pytest.approx(SAMPLE.mean() + 5)
    Holder.table[1] = 2.0
    assert ak.fit(shifted, {"x": SAMPLE}).params["mean"] == pytest.approx(SAMPLE.mean() + 7)
    assert first.pointwise.sum() == pytest.approx(first.loglik)


def test_only_what_a_model_reads_makes_it_new(monkeypatch):
    model = ak.model(lambda x, mean=R: norm.logpdf(x, mean))
    first = ak.fit(model, {"x": SAMPLE})._fitted.problem.density
    monkeypatch.setitem(globals(), "logpdf", "named like an attribute that it uses")
    assert ak.fit(model, {"x": SAMPLE})._fitted.problem.density is first
