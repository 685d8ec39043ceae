"""The subsets of a linear model, against the general way of fitting them."""

import warnings
from contextlib import contextmanager

import numpy as np
import optax
import pytest

import akaike as ak
from akaike import shortcuts
from akaike.linear_algebra import qr_tree
from akaike.selection.fitter import SubsetFitter
from akaike.selection.least_squares import LeastSquares
from akaike.shortcuts import Shortcut
from subset_problems import KINDS, problem


def fitter_of(result):
    fitter = result._record.candidates.full_model.fitter
    assert isinstance(fitter, LeastSquares)
    return fitter


def averaging_one_by_one():
    return shortcuts.turned_off(Shortcut.SUBSET_AVERAGE)


@contextmanager
def averaging_on_the_tree():
    with shortcuts.watched() as taken:
        yield
    assert Shortcut.SUBSET_AVERAGE in taken


def listed(kind, seed, **choices):
    model, data = problem(kind, seed)
    with warnings.catch_warnings(action="ignore", category=ak.FitWarning):
        return ak.compare(ak.subsets(model, **choices), data)


def assert_same_maxima(ours, theirs):
    np.testing.assert_allclose(ours.loglik, theirs.loglik, atol=1e-6, rtol=0)
    np.testing.assert_array_equal(ours.k, theirs.k)
    np.testing.assert_array_equal(ours.status, theirs.status)


@pytest.mark.parametrize("kind", KINDS)
def test_least_squares_agrees_with_the_closed_form_for_one_fit(kind):
    fast = fitter_of(listed(kind, 7))
    general = SubsetFitter(fast.full, fast.lattice, fast.term_restrictions)
    subsets = fast.lattice.listing(10**4)
    assert_same_maxima(fast.maxima(subsets), general.maxima(subsets))

    some = subsets[::5]
    rows, terms = np.nonzero(some)
    assert_same_maxima(fast.without(some, rows, terms), general.without(some, rows, terms))

    solutions = fast.solve(subsets), general.solve(subsets)
    assert_same_maxima(*solutions)
    ours, theirs = (fast.term_restrictions.fitted(subsets, each) for each in solutions)
    np.testing.assert_allclose(ours.se, theirs.se, rtol=1e-6)
    assert not (np.abs(ours.entries - theirs.entries) > 1e-6 * theirs.se).any()


@pytest.mark.parametrize("choices", [{}, {"keep": "x1"}, {"keep": "x0", "max_terms": 4}])
@pytest.mark.parametrize("kind", KINDS)
def test_least_squares_averages_as_the_fits_would(kind, choices, monkeypatch):
    monkeypatch.setattr(qr_tree, "_MOST_NUMBERS", 200)  # so that there are several runs
    result = listed(kind, 7, **choices)
    ours, our_band = result.average().to_frame(), result.predict(interval=0.95)
    with averaging_one_by_one():
        theirs, their_band = result.average().to_frame(), result.predict(interval=0.95)
    np.testing.assert_allclose(ours.se, theirs.se, rtol=1e-6)
    np.testing.assert_allclose(our_band, their_band, rtol=1e-6, atol=1e-9)
    scale = theirs.se.fillna(theirs.estimate.abs())
    is_arbitrary = theirs.estimate.isna()
    assert ours.estimate.isna().equals(is_arbitrary)
    assert ((ours.estimate - theirs.estimate).abs() <= 1e-6 * scale)[~is_arbitrary].all()


@pytest.mark.parametrize("kind", ["plain", "collinear"])
def test_a_linear_average_solves_no_subset(kind):
    model, data = problem(kind, 0)
    result = ak.compare(ak.subsets(model), data)
    columns, expected = data | {"1": np.ones(64)}, 0.0
    for name, weight in zip(result.names, result.weight, strict=True):
        if "x7" in name:
            design = np.array([columns[each] for each in ["1", *name.split()[2::2]]]).T
            expected += weight * np.linalg.lstsq(design, data["y"])[0][-1]
    with averaging_on_the_tree():
        assert result.average().params["x7"] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_no_subset_beats_the_ceiling_for_its_size(kind):
    fitter = fitter_of(listed(kind, 4))
    subsets = fitter.lattice.listing(10**4)
    loglik, k, _ = fitter.maxima(subsets)
    largest, other = subsets[np.random.default_rng(0).choice(len(subsets), (2, 60))]
    smallest = largest & other
    most_loglik, least_k = fitter.bounds_by_size(largest, smallest, 2.0)
    for node in range(len(largest)):
        is_between = ((subsets <= largest[node]) & (subsets >= smallest[node])).all(1)
        rows = is_between & ~np.isnan(loglik)
        beats = (loglik[rows, None] > most_loglik[node] + 1e-6) | (k[rows, None] < least_k[node])
        assert not beats.all(1).any()


@pytest.mark.slow
def test_least_squares_agrees_with_an_optimiser():
    model, data = problem("plain", 2, 4)
    fast = ak.compare(ak.subsets(model), data)
    general = ak.compare(ak.subsets(model), data, optimizer=optax.lbfgs())
    assert fast.names == general.names
    np.testing.assert_allclose(fast.loglik, general.loglik, atol=1e-6, rtol=0)
