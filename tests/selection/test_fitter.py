"""What a table keeps of the solutions of its subsets."""

import numpy as np

import akaike as ak
from akaike import shortcuts
from akaike.problem import Status
from akaike.shortcuts import Shortcut
from subset_problems import problem


def fitter_of(result):
    return result._record.candidates.full_model.fitter


def test_without_kept_solutions_the_regular_ones_are_solved_again():
    model, data = problem("plain", 3, 3, "binomial")
    data["x2"] = 2 * data["x1"]
    fitter = fitter_of(ak.compare(ak.subsets(model), data))
    subsets = fitter.lattice.listing(8)
    with shortcuts.watched() as taken:
        whole = fitter.table(subsets, lambda count: None)
    assert Shortcut.KEPT_SOLUTIONS in taken
    with shortcuts.turned_off(Shortcut.KEPT_SOLUTIONS), shortcuts.watched() as taken:
        lean = fitter.table(subsets, lambda count: None)
    assert Shortcut.KEPT_SOLUTIONS not in taken

    irregular = np.flatnonzero(lean.maxima.status != Status.OK).tolist()
    assert len(irregular) == 2
    assert {row for rows, _ in whole.kept for row in rows} == set(range(8))
    assert {row for rows, _ in lean.kept for row in rows} == set(irregular)

    kept, again = (fitter.solutions(table, np.arange(8)) for table in (whole, lean))
    np.testing.assert_array_equal(again.status, kept.status)
    np.testing.assert_allclose(again.loglik, kept.loglik, atol=1e-9, rtol=0)
    kept, again = (fitter.term_restrictions.fitted(subsets, each) for each in (kept, again))
    np.testing.assert_allclose(again.entries, kept.entries, atol=1e-6)
    # Two climbs stop at slightly different points, and take the Hessian there.
    np.testing.assert_allclose(again.se, kept.se, rtol=1e-5)
