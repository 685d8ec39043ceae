"""Write the design of a formula in Chebyshev columns, with an exact change of basis.

Each column of the design is a *cofactor*, such as a level's dummy or just 1, times powers of the
variables that lie far from 0. A *Chebyshev column* is a cofactor times a Chebyshev polynomial of
each of those variables. Cofactors may depend on each other, as 1 is the sum of all dummies, and
whole columns may too. Only exact fractions tell that from a difference of 1 part in 1e20.
"""

import itertools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from akaike.formulas.powers.basis import Basis, basis_for
from akaike.formulas.powers.chebyshev import Ranges
from akaike.linear_algebra import ROUNDING
from akaike.problem import Restrictions

# A variable is far if its centre lies more half-widths than this from 0. It must be above 1, so
# that no far value is 0: the cofactors are found by dividing by the powers.
_FAR_HALF_WIDTHS = 2.0
# How far a datum may be from its true value, for its size: a few roundings, as in seconds / 3600.
_DATA_ROUNDING = 1e-15
# The largest denominator of a share of one cofactor in another. Codings of levels have small ones,
# and with no limit, any rounding error would pass for a fraction.
_SIMPLE_DENOMINATOR = 1000
# In new rows, a cofactor that misses its shares by less than this, for its size, has only been
# rounded. A huge coefficient would multiply whatever is kept.
_COFACTOR_ROUNDING = 1e-9
# Stands in for a far variable that is 0 in a new row. Beside the centre, it is still 0.
_ALMOST_ZERO = 1e-20


class _Key(NamedTuple):
    """A Chebyshev column: the place of its cofactor, and its degree in each variable."""

    cofactor: int
    degrees: tuple[int, ...]


class Expansion:
    """The design of one data set, as ``columns @ change``.

    Args:
        design: Rows x coefficients, as rounded.
        x: Variables x rows.
        powers: Coefficients x variables: the power of each variable in each column of the design.

    Attributes:
        powers: The same, with 0 for the variables that are not far.
        columns: Rows x Chebyshev columns.
        change: Chebyshev columns x coefficients, in fractions.
        error_inflation: For each Chebyshev column, how many times more than usual the rounding
            of the data may have moved it.
    """

    def __init__(self, design: np.ndarray, x: np.ndarray, powers: np.ndarray) -> None:
        self._ranges = Ranges.of(x)
        remoteness = np.where(np.ptp(x, axis=1) > 0, self._ranges.remoteness, 0.0)
        self.powers = np.where(remoteness > _FAR_HALF_WIDTHS, powers, 0)
        cofactors = design / self._products(x)
        largest = cofactors[np.abs(cofactors).argmax(0), np.arange(len(powers))]
        self._scales = np.where(largest == 0, 1.0, largest)
        self._shares = _shares(cofactors / self._scales)
        self._keys, self.change = self._expanded()
        self.columns = self._chebyshev_columns(cofactors / self._scales, x)
        degrees = np.array([key.degrees for key in self._keys]).reshape(-1, len(x))
        self.error_inflation = (
            1 + (degrees * remoteness).max(1, initial=0) * _DATA_ROUNDING / ROUNDING
        )

    @property
    def is_far(self) -> np.ndarray:
        """For each variable, whether it is far and the design has powers of it."""
        return self.powers.max(0) > 0

    def basis(self, held: Restrictions | None = None) -> Basis:
        """Return the basis of one task: for a restriction with one axis, or by default for none."""
        size = len(self.powers)
        held = held or Restrictions(np.arange(size), np.full(size, np.nan))
        return basis_for(self.change[None], held.take(np.newaxis))

    def own_curves(self, basis: Basis) -> np.ndarray:
        """Return rows x coefficients: the design in a basis, without the curve that is fixed."""
        return self.columns @ basis.curves[0, :, :-1]

    def inflation_of(self, basis: Basis) -> np.ndarray:
        """Return `error_inflation` for each column of `own_curves`."""
        return (self.error_inflation[:, None] * np.abs(basis.curves[0, :, :-1])).max(0, initial=1)

    def divisible(self, variable: int, values: np.ndarray) -> np.ndarray:
        """Return new values of a variable that `new_curves` can divide by."""
        return np.where(values == 0, _ALMOST_ZERO, values) if self.is_far[variable] else values

    def new_curves(self, basis: Basis, design: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return rows x curves, with the fixed one, for new rows of the design."""
        products = self._products(x)
        cofactors = design / products / self._scales
        # In a row of a level that the data lack, say, a cofactor is not what its shares make it.
        missed = cofactors.copy()
        for column, shares in enumerate(self._shares):
            missed[:, column] -= cofactors[:, list(shares)] @ np.array([*shares.values()], float)
        missed[np.abs(missed) < _COFACTOR_ROUNDING * np.maximum(np.abs(cofactors), 1)] = 0
        expanded = self._chebyshev_columns(cofactors, x) @ basis.curves[0]
        return expanded + (missed * products * self._scales) @ basis.coef[0]

    def _products(self, x: np.ndarray) -> np.ndarray:
        """Return rows x coefficients: the product of the far powers in each column."""
        return np.prod(x.T[:, None] ** self.powers, -1)

    def _expanded(self) -> tuple[list[_Key], np.ndarray]:
        """Return the Chebyshev columns that the design needs, and the change of basis."""
        from_powers = self._ranges.exact().from_powers(self.powers.max() + 1)
        multiples: dict[tuple[_Key, int], Fraction] = {}
        for column, powers in enumerate(self.powers.tolist()):
            for degrees in itertools.product(*(range(power + 1) for power in powers)):
                multiple = Fraction(self._scales[column]) * math.prod(
                    from_powers[np.arange(len(powers)), degrees, powers]
                )
                for cofactor, share in self._shares[column].items():
                    multiples[_Key(cofactor, degrees), column] = multiple * share
        keys = sorted({key for key, _ in multiples})
        places = {key: place for place, key in enumerate(keys)}
        change = np.zeros((len(keys), len(self.powers)), object)
        for (key, column), multiple in multiples.items():
            change[places[key], column] = multiple
        return keys, change

    def _chebyshev_columns(self, cofactors: np.ndarray, x: np.ndarray) -> np.ndarray:
        columns = cofactors[:, [key.cofactor for key in self._keys]]
        polynomials = self._ranges.polynomials(x, self.powers.max() + 1)
        for variable in np.flatnonzero(self.is_far):
            columns *= polynomials[variable][:, [key.degrees[variable] for key in self._keys]]
        return columns


def _shares(cofactors: np.ndarray) -> list[dict[int, Fraction]]:
    """Write each cofactor as itself or, as 1 is a sum of dummies, by shares of earlier ones."""
    square = np.linalg.qr(cofactors, mode="r")
    independent: list[int] = []
    all_shares = []
    for j, column in enumerate(np.transpose(square)):
        earlier = np.take(square, independent, 1)
        solved = np.linalg.lstsq(earlier, column)[0]
        shares = [Fraction(each).limit_denominator(_SIMPLE_DENOMINATOR) for each in solved]
        miss = np.linalg.norm(column - earlier @ np.array(shares, float))
        if miss <= ROUNDING * np.linalg.norm(column):
            pairs = zip(independent, shares, strict=True)
            all_shares.append({place: share for place, share in pairs if share})
        else:
            all_shares.append({j: Fraction(1)})
            independent.append(j)
    return all_shares
