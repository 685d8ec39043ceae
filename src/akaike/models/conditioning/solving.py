"""Solve least squares on the curves of a `Basis`, and report the coefficients of the powers.

The data are factored once for each sample, in Chebyshev columns, whatever the restrictions.
"""

import numpy as np

from akaike.formulas.powers.basis import Basis
from akaike.linear_algebra import Factor, project, triangle
from akaike.models.closed_form import Chunk
from akaike.models.linear import linear_solution
from akaike.problem import Problem, Solution

# A summand that is a smaller share of the largest one is taken for rounding error, and so is a sum
# that cancels this far. Much less would take standard errors from coefficients that have them.
_NEGLIGIBLE_SHARE = 1e-9


def maximum_in_basis(problem: Problem, chunk: Chunk, factor: Factor, basis: Basis) -> Solution:
    """Maximise each task, given the factor of the Chebyshev columns and y in each sample."""
    factor, free = Factor(*(each[chunk.owners] for each in factor)), chunk.held.free[:, :-1]
    curves, size = basis.curves, free.shape[1]
    if curves.shape[1] != size:  # `project` needs as many columns as coefficients
        factor, curves = _of_curves(factor, curves), np.eye(size, size + 1)[None]
    fit = project(factor, curves[..., :-1], np.broadcast_to(curves[..., -1], free.shape))

    # A curve that the data or the basis leave out of the fit has no variance.
    is_redundant = free & (fit.cov_factor.diagonal(0, 1, 2) == 0)
    of_curves, of_fixed = basis.coef[..., :-1], basis.coef[..., -1]
    no_se = np.zeros(free.shape, bool)
    if is_redundant.any():
        directions = _flat_directions(factor.triangle[..., :-1] @ curves[..., :-1], fit.cov_factor)
        no_se = free & _is_moved(of_curves, directions * is_redundant[:, None])
    in_powers = fit._replace(
        coef=np.where(free, np.einsum("...ij,...j", of_curves, fit.coef) + of_fixed, 0.0),
        cov_factor=(of_curves @ fit.cov_factor) * free[..., None],
        redundant=is_redundant.sum(1),
        no_se=no_se,
    )
    return linear_solution(problem, chunk, in_powers, factor.constant)


def _of_curves(factor: Factor, curves: np.ndarray) -> Factor:
    """Return the factor of the curves, and of y less the curve that is fixed."""
    count, width, size = curves.shape
    mix = np.zeros((count, width + 1, size))
    mix[:, :-1] = curves
    mix[:, :-1, -1] *= -1
    mix[:, -1, -1] = 1
    columns = factor.triangle @ mix
    square = triangle(columns, np.ones(columns.shape[:2]))
    rounding_error = (factor.rounding_error @ np.abs(mix)).max(1, keepdims=True)
    return Factor(square, np.broadcast_to(rounding_error, square.shape), factor.constant)


def _flat_directions(columns: np.ndarray, cov_factor: np.ndarray) -> np.ndarray:
    """Return tasks x curves x directions: each curve, less its fit by those that were kept."""
    recipes = cov_factor @ ((columns @ cov_factor).mT @ columns)
    summands = np.abs(recipes) * np.linalg.norm(columns, axis=1)[..., None]
    recipes *= summands > _NEGLIGIBLE_SHARE * summands.max(1, keepdims=True)
    return np.eye(columns.shape[-1]) - recipes


def _is_moved(of_curves: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Mark the coefficients of the powers that change along some direction."""
    moves, summands = of_curves @ directions, np.abs(of_curves) @ np.abs(directions)
    return (np.abs(moves) > _NEGLIGIBLE_SHARE * summands).any(-1)
