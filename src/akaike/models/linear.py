"""Normal linear models in closed form, under any restriction and any row weights."""

from typing import Any

import numpy as np

from akaike.linear_algebra import ROUNDING, Factor, project, triangle
from akaike.models.closed_form import Chunk, Closed, Columns
from akaike.models.formulas.transforms import Steps, forward
from akaike.problem import Problem, Restrictions, Solution, Status, reasons


def factor_design(
    design: np.ndarray, y: np.ndarray, weights: np.ndarray, steps: Steps = (), offset: Any = 0.0
) -> Factor:
    """Factor designs for a transformed y. With an intercept, columns far from 0 lose no digits."""
    raw, (y, jacobian) = y, forward(steps, y, np)
    matrix = np.concatenate([design, (y - offset)[..., None]], -1)
    shift = matrix[:, :1] * (matrix[..., :1] == 1).all(1, keepdims=True)
    shift[..., 0] = 0
    square = triangle(matrix - shift, weights)
    # A column that the weights leave empty is a difference of two that are not.
    size = np.linalg.norm(square, axis=1, keepdims=True)
    square[:, :1] += square[:, :1, :1] * shift
    noise = ROUNDING * np.maximum(size, np.linalg.norm(square, axis=1, keepdims=True))
    if steps:  # the response was rounded before it was transformed
        rounding = np.nan_to_num(1e-15 * raw * np.exp(jacobian), posinf=0.0)
        noise[:, 0, -1] += np.sqrt((weights * rounding**2).sum(1))
    constant = (weights * jacobian).sum(1) if steps else np.zeros(len(weights))
    return Factor(square, np.broadcast_to(noise, square.shape), constant)


class Linear(Closed):
    """A model whose slots are the coefficients of a linear mean, and then a normal sd."""

    def factor(self, columns: Columns, weights: np.ndarray) -> Factor:
        """Factor data sets of one length, or one of them under many weights."""
        return factor_design(columns["design"], columns["y"], weights, (), columns["offset"])

    def maximum(self, problem: Problem, chunk: Chunk) -> Solution:
        columns, weights, owners, held = chunk
        factor = Factor(*(each[owners] for each in self.factor(columns, weights)))
        return _maximum(problem, factor, held, chunk.total(), np.count_nonzero(weights, 1)[owners])


def _maximum(
    problem: Problem, factor: Factor, held: Restrictions, n: np.ndarray, rows: np.ndarray
) -> Solution:
    free, given = held.free, held.pinned[:, -1]
    fit = project(factor, held.ties()[:, :-1, :-1], np.nan_to_num(held.pinned[:, :-1]))
    distance = fit.distance * (rows > free[:, :-1].sum(1) - fit.redundant)
    sigma = np.where(free[:, -1], distance / np.sqrt(n), given)
    normal = -0.5 * (distance / sigma) ** 2 - n * np.log(sigma * np.sqrt(2 * np.pi))

    solution = Solution.empty(*free.shape)
    solution.point[:, :-1], solution.point[:, -1] = fit.coef, np.log(np.maximum(sigma, 1e-300))
    solution.loglik[:] = np.where(sigma == 0, np.inf, normal + factor.constant)
    solution.cov_factor[:, :-1, :-1] = sigma[:, None, None] * fit.root
    solution.cov_factor[:, -1, -1] = free[:, -1] / np.sqrt(2 * n)
    solution.no_se[:, :-1] = fit.loose
    solution.k[:] = free.sum(1) - fit.redundant
    solution.starts[:] = solution.agreed[:] = 1
    solution.status[:] = np.select(
        [free[:, -1] & (sigma == 0), ~np.isfinite(solution.loglik), fit.redundant > 0],
        [Status.UNBOUNDED, Status.FAILED, Status.UNIDENTIFIED],
        Status.OK,
    )
    space = problem.space
    for row in np.flatnonzero(solution.status == Status.UNIDENTIFIED).tolist():
        entries = space.entries_of(solution.no_se[row])
        solution.reasons[row] = (reasons.Flat(entries, redundant=int(fit.redundant[row])),)
    for row in np.flatnonzero(solution.status == Status.UNBOUNDED).tolist():
        solution.reasons[row] = (reasons.Diverges((space.entry_count - 1,), grows=False),)
    return solution
