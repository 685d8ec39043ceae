"""The change of basis, and elimination in floats against the same in exact fractions."""

import numpy as np
import pytest

from akaike.formulas.powers.basis import basis_for
from akaike.formulas.powers.chebyshev import Ranges
from akaike.problem import Restrictions

SIZE = 7
X = np.array([[-1.0, 0.3, 2.0], [1790, 1900, 1970], [1.7e9, 1.7e9 + 100, 1.7e9 + 600]])
RANGES = Ranges.of(X)
# The source of each slot. Those of -1 are fixed at 0.
SOURCES = {
    "free": [0, 1, 2, 3, 4, 5, 6],
    "gaps": [-1, 1, -1, 3, 4, -1, 6],
    "tied": [0, 1, 2, 1, 4, 0, 6],
}


def restriction(name):
    source = np.array([SOURCES[name]])
    return Restrictions(source, np.where(source < 0, 0.0, np.nan))


def test_the_change_of_basis_gives_the_powers():
    powers = RANGES.polynomials(X, SIZE) @ RANGES.from_powers(SIZE)
    np.testing.assert_allclose(powers, X[..., None] ** np.arange(SIZE), rtol=1e-11)


@pytest.mark.parametrize("name", SOURCES)
def test_floats_give_the_basis_that_fractions_do(name):
    rounded = basis_for(RANGES.from_powers(SIZE), restriction(name))
    for task, change in enumerate(RANGES.exact().from_powers(SIZE)):
        exact = basis_for(change[None], restriction(name))
        np.testing.assert_allclose(rounded.curves[task], exact.curves[0], atol=1e-12)
        np.testing.assert_allclose(rounded.coef[task], exact.coef[0], rtol=1e-10, atol=1e-100)


def test_with_no_restriction_the_curves_are_the_chebyshev_polynomials():
    basis = basis_for(RANGES.from_powers(SIZE), restriction("free"))
    assert (basis.curves == np.eye(SIZE, SIZE + 1)).all()
    np.testing.assert_allclose(basis.coef[..., :-1], RANGES.to_powers(SIZE), rtol=1e-10)
