"""The powers of `polynomial`: one variable, in floats, for many data sets at once.

Floats suffice because no power of one variable is a combination of the others, so that elimination
never has to tell an exact 0 from rounding error.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from akaike.declare import Model
from akaike.formulas.powers.basis import Basis, basis_for
from akaike.formulas.powers.chebyshev import Ranges
from akaike.linear_algebra import ROUNDING, Factor, triangle
from akaike.models.closed_form import Chunk, Closed, Columns
from akaike.models.conditioning.reconditioned import reconditioned
from akaike.models.conditioning.solving import maximum_in_basis
from akaike.models.linear import LinearDesign
from akaike.problem import Problem, Restrictions, Solution

# How many times the summands of a curve may exceed their sum. Up to here, coefficients that are
# rounded to 16 digits still give 10 digits of the curve.
_MOST_CANCELLATION = 1e6
# How many times the coefficients of T_k grow with each degree: 1 + sqrt(2), rounded up.
_GROWTH_PER_DEGREE = 2.5
# The zeros of a triangular factor hide the rounding of their columns, which is this share of their
# size. With none, a high degree can seem new where a lower one is lost in rounding, as with one
# remote x. With as much as `ROUNDING`, degrees are dropped that can still be fitted.
_ERROR_BELOW_DIAGONAL = 1e-15


@dataclass(frozen=True, eq=False)
class PolynomialHints(Closed):
    """The closed form of a polynomial with ``size`` coefficients."""

    size: int

    def maximum(self, problem: Problem, chunk: Chunk) -> Solution:
        x, y = chunk.columns["x"], chunk.columns["y"]
        ranges = Ranges.of(x)
        # One more degree than is needed makes room for y without a copy.
        factor = _factor(ranges.polynomials(x, self.size + 1), y, chunk.weights)
        return maximum_in_basis(problem, chunk, factor, self._basis(ranges, chunk))

    def _basis(self, ranges: Ranges, chunk: Chunk) -> Basis:
        """Return each task's basis, with no work repeated for tasks that all share something."""
        held, size = chunk.held, self.size
        if len(ranges.centre) > 1:
            is_shared = all((each == each[0]).all() for each in ranges)
            ranges = Ranges(*(each[:1] if is_shared else each[chunk.owners] for each in ranges))
        if held.free[:, :size].all():  # elimination would give the Chebyshev polynomials themselves
            coef = np.zeros((len(ranges.centre), size, size + 1))
            coef[..., :size] = ranges.to_powers(size)
            return Basis(np.eye(size, size + 1)[None], coef)
        fixed_values = np.nan_to_num(held.pinned)
        if (held.source == held.source[0]).all() and (fixed_values == fixed_values[0]).all():
            held = held.take(slice(1))
        return basis_for(ranges.from_powers(size), held)


def _factor(matrix: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Factor:
    """Factor Chebyshev columns with y, which overwrites the last of them."""
    # A y that lies far from 0 loses no digits if its first value goes to the intercept.
    matrix[..., -1] = y - y[:, :1]
    square = triangle(matrix, weights)
    square[:, 0, -1] += square[:, 0, 0] * y[:, 0]
    # Even near its roots, a Chebyshev polynomial has the rounding error of T_0, which is 1.
    sizes = np.linalg.norm(square, axis=1)
    sizes[:, :-1] = np.maximum(sizes[:, :-1], np.abs(square[:, 0, :1]))
    return Factor(square, sizes[:, None] * _errors(matrix.shape[-1]), np.zeros(len(weights)))


@cache
def _errors(side: int) -> np.ndarray:
    """Return the rounding error of each number in a factor, for the size of its column."""
    errors = np.where(np.tri(side, dtype=bool).T, ROUNDING, _ERROR_BELOW_DIAGONAL)
    errors[-1, :-1] = 0  # a fit counts as exact by the rounding of y alone
    return errors


@dataclass(frozen=True)
class PolynomialConditioning:
    """The `Conditioning` of a polynomial with ``size`` coefficients."""

    size: int

    def cancels(self, columns: Columns) -> bool:
        growth = _GROWTH_PER_DEGREE * (1 + Ranges.of(columns["x"][None]).remoteness.item())
        return (self.size - 1) * np.log(growth) > np.log(_MOST_CANCELLATION)

    def rebased(self, model: Model, columns: Columns, held: Restrictions) -> Model:
        ranges = Ranges.of(columns["x"][None])
        basis = basis_for(ranges.from_powers(self.size), held.take(np.newaxis))

        def curves(x: np.ndarray) -> np.ndarray:
            values = ranges.polynomials(x.ravel(), self.size)[0] @ basis.curves[0]
            return values.reshape(*x.shape, self.size + 1)

        return reconditioned(model, curves, ["x"], LinearDesign())
