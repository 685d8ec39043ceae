"""Increasing numbers within bounds. The means of groups, each with a known error, have them."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm
from pytest import approx

import akaike as ak
from akaike.declare.parameters import Declaration
from akaike.declare.resolve import resolve_all
from akaike.problem import Ordered

SD, Z = 0.1, 1.959964
BOUNDS = [(2.0, 9.0), (2.0, np.inf), (-np.inf, 9.0)]


def means(low, high):
    @ak.model
    def rising(y, mean=ak.ordered(3, low=low, high=high)):
        return norm.logpdf(y, mean, SD)

    return rising


@pytest.mark.parametrize(("low", "high"), BOUNDS)
def test_any_point_is_in_order_and_can_be_found_again(low, high):
    resolved = resolve_all({"cut": ak.ordered(4, low=low, high=high)}, {}, {})
    space, bounds = resolved.space, (resolved.low, resolved.high)
    points, constraint = (
        np.random.default_rng(0).normal(size=(20, 4)),
        space.parts[0].between(*bounds),
    )
    for pinned in np.array([[None] * 4, [None, None, 5, None], [3, None, None, 4]], float):
        entries = space.natural(points, pinned, *bounds)
        assert (np.diff(entries, prepend=low, append=high) > 0).all()
        found, free = (
            space.unconstrain(constraint.separate(entries, pinned), *bounds),
            np.isnan(pinned),
        )
        assert found[:, free] == approx(points[:, free])


@pytest.mark.parametrize(
    ("low", "high"),
    [BOUNDS[0], *(pytest.param(*each, marks=pytest.mark.slow) for each in BOUNDS[1:])],
)
def test_estimates_profiles_and_fixed_entries(low, high):
    model, y = means(low, high), np.array([3.0, 5.0, 5.1])
    fit = ak.fit(model, {"y": y}, init={"mean": [2.5, 4, 8]})
    assert (fit.status, fit.k) == ("ok", 3)
    assert fit.params["mean"] == approx(y)
    assert fit.se["mean"] == approx([SD] * 3)
    # An entry that passes its neighbour takes it along.
    pushed = np.sqrt((Z * SD) ** 2 / 2 - 0.05**2)
    lows, highs = fit.confint(method="profile")["mean"]
    assert lows == approx([3 - Z * SD, 5 - Z * SD, 5.05 - pushed], abs=1e-3)
    assert highs == approx([3 + Z * SD, 5.05 + pushed, 5.1 + Z * SD], abs=1e-3)
    fixed = ak.fit(model.fix(mean={1: 4.0}), {"y": y})
    assert fixed.k == 2
    assert fixed.params["mean"] == approx([3, 4, 5.1])


def test_an_entry_stops_at_a_bound_or_at_its_neighbour():
    fits = ak.fit_many(
        means(2.0, 9.0), [{"y": y} for y in ([1.9, 4, 6], [3, 4, 9.1], [3, 5.1, 4.9])]
    )
    assert list(fits.status) == ["boundary"] * 3
    assert fits.params["mean"] == approx(np.array([[2, 4, 6], [3, 4, 9], [3, 5, 5]]), abs=1e-5)
    for fit, words in zip(
        fits, ["[0] goes to 2.", "[2] goes to 9.", "[2] goes to 5."], strict=True
    ):
        assert f"as mean{words}" in fit.message
    assert fits[0].se["mean"] == approx([np.nan, SD, SD], nan_ok=True)


@pytest.mark.slow
def test_change_points_are_found_within_the_span_of_each_data_set():
    @ak.model
    def steps(
        t,
        y,
        level=ak.real(shape=3),
        change=ak.ordered(2, low=lambda t: t.min(), high=lambda t: t.max()),
        sd=ak.positive(),
    ):
        return norm.logpdf(y, level[jnp.sum(t[:, None] > change, 1)], sd)

    y = np.repeat([0.0, 3.0, 1.0], [70, 8, 22]) + np.random.default_rng(0).normal(0, 0.2, 100)
    times = [1900.0 + np.arange(100), 1e-6 * np.arange(100)]
    for fit, t in zip(ak.fit_many(steps, [{"t": t, "y": y} for t in times]), times, strict=True):
        assert list(np.searchsorted(t, fit.params["change"], "right")) == [70, 78]


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: ak.ordered(3, low=1, high=0), "needs low < high"),
        (lambda: ak.fit(means([0, 1, 2], 9), {"y": [3, 4, 5]}), "must be one number"),
        (lambda: means(2, 9).fix(mean={2: 10}), "its bounds are 2, 9"),
        (lambda: means(2, 9).fix(mean={0: 5, 2: 4}), "in increasing order"),
        (
            lambda: ak.fit(means(2.0, 9.0), {"y": [3.0, 4, 5]}, init={"mean": [3, 4, 10]}),
            "within the declared bounds",
        ),
    ],
)
def test_errors(attempt, words):
    with pytest.raises(ak.ModelError, match=words):
        attempt()


def test_levels_label_an_ordered_vector():
    cut = Declaration(Ordered(), levels=("low|medium", "medium|high"))
    assert resolve_all({"cut": cut}, {}, {}).space.labels == ["cut[low|medium]", "cut[medium|high]"]
