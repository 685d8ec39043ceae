"""Normal linear models in closed form, under any restriction and any row weights."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from akaike.models.transforms import Steps, forward
from akaike.problem import Problem, Restrictions, Solution, Status, Structure, Tasks, messages

ROUNDING = 1e-13  # a column this close to a combination of others, for their size, is one
_CHUNK_ELEMENTS = 1 << 21
_BLOCK = 2048

Columns = Mapping[str, np.ndarray]


class Factor(NamedTuple):
    """All that least squares needs of some data sets, with the response as the last column.

    Attributes:
        triangle: R, such that R'R = [X y]' W [X y].
        noise: How far rounding may have moved each entry of R.
        constant: What the log-likelihood has besides the normal terms.
    """

    triangle: np.ndarray
    noise: np.ndarray
    constant: np.ndarray


class Projection(NamedTuple):
    """Least-squares fits, one a row. ``root @ root.T`` is the inverse of X'WX."""

    coef: np.ndarray
    root: np.ndarray
    distance: np.ndarray  # the root of the residual sum of squares; 0 for an exact fit
    redundant: np.ndarray
    loose: np.ndarray


def triangle(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the square R of each weighted matrix. Long ones go by blocks, which stay in cache."""
    matrix = matrix * np.sqrt(weights)[..., None]
    count, rows, size = matrix.shape
    if rows > 4 * _BLOCK > 32 * size:
        rest = rows % _BLOCK
        blocks: Any = np.linalg.qr(matrix[:, rest:].reshape(count, -1, _BLOCK, size), mode="r")
        matrix = np.concatenate([blocks.reshape(count, -1, size), matrix[:, :rest]], 1)
    square = np.zeros((count, size, size))
    square[:, :rows] = np.linalg.qr(matrix, mode="r")
    return square


def factor_design(
    design: np.ndarray, y: np.ndarray, weights: np.ndarray, steps: Steps = (), offset: Any = 0.0
) -> Factor:
    """Factor designs for a transformed y. With an intercept, columns far from 0 lose no digits."""
    y, jacobian = forward(steps, y, np)
    matrix = np.concatenate([design, (y - offset)[..., None]], -1)
    shift = matrix[:, :1] * (matrix[..., :1] == 1).all(1, keepdims=True)
    shift[..., 0] = 0
    square = triangle(matrix - shift, weights)
    square[:, :1] += square[:, :1, :1] * shift
    noise = ROUNDING * np.linalg.norm(square, axis=1, keepdims=True)
    return Factor(square, np.broadcast_to(noise, square.shape), (weights * jacobian).sum(1))


def project(factor: Factor, ties: np.ndarray, pinned: np.ndarray) -> Projection:
    """Solve by Gram-Schmidt, leaving out each column that the earlier ones determine.

    The coefficients are ``ties`` times the free ones, plus ``pinned``.
    """
    count, size = pinned.shape
    mix = np.zeros((count, size + 1, size + 1))
    mix[:, :size, :size], mix[:, :size, size], mix[:, size, size] = ties, -pinned, 1.0
    columns, noise = factor.triangle @ mix, factor.noise @ np.abs(mix)
    units = np.linalg.norm(columns, axis=1)
    basis, recipes = np.zeros((2, *mix.shape))
    redundant, loose = np.zeros((2, count, size + 1), bool)
    used = np.count_nonzero(mix, 1) > 0
    for j in np.flatnonzero(used.any(0)):
        rest, recipe = columns[..., j, None].copy(), np.zeros((count, size + 1, 1))
        recipe[:, j] = 1
        for _ in range(2):
            along = basis[..., :j].mT @ rest
            rest -= basis[..., :j] @ along
            recipe -= recipes[..., :j] @ along
        is_new = (np.abs(rest) > noise @ np.abs(recipe)).any((1, 2))
        length = np.linalg.norm(rest[..., 0], axis=1) * is_new
        if j < size:
            divisor = np.where(is_new, length, np.inf)[:, None]
            basis[..., j], recipes[..., j] = rest[..., 0] / divisor, recipe[..., 0] / divisor
            redundant[:, j] = used[:, j] & ~is_new
            shares = np.abs(recipe[..., 0]) * units
            loose |= redundant[:, j, None] & (shares > 1e-9 * shares.max(1, keepdims=True))
    return Projection(
        -recipe[:, :size, 0],
        recipes[:, :size, :size],
        length,
        redundant.sum(1),
        (loose | redundant)[:, :size],
    )


class Linear(Structure):
    """A model whose slots are the coefficients of a linear mean, and then a normal sd."""

    def factor(self, columns: Columns, weights: np.ndarray) -> Factor:
        """Factor data sets of one length. Every array has a leading axis over them."""
        raise NotImplementedError

    def exact(self, problem: Problem, tasks: Tasks) -> Solution | None:
        count, space = len(tasks.dataset), problem.space
        every = Restrictions(*(np.broadcast_to(a, (count, space.size)) for a in tasks.restrictions))
        solution = Solution.empty(count, space.size)
        for at, owners, columns, weights in _chunks(problem, tasks):
            with np.errstate(all="ignore"):
                factor = Factor(*(each[owners] for each in self.factor(columns, weights)))
                sizes = weights.sum(1)[owners], np.count_nonzero(weights, 1)[owners]
                solution.put(at, _maximum(problem, factor, every.take(at), *sizes))
        return solution


def _chunks(
    problem: Problem, tasks: Tasks
) -> Iterator[tuple[np.ndarray, np.ndarray, Columns, np.ndarray]]:
    """Yield tasks, the place of each among some data sets, and their columns and row weights."""
    lengths, size = problem.lengths[tasks.dataset, 0], problem.space.size
    names = problem.density.columns
    for length in np.unique(lengths).tolist():
        alike = np.flatnonzero(lengths == length)
        is_one = problem.size == 1 and tasks.weights is None
        most = max(1, _CHUNK_ELEMENTS // (size * (size + length * (not is_one))))
        for first in range(0, len(alike), most):
            at = alike[first : first + most]
            datasets, owners = np.unique(tasks.dataset[at], return_inverse=True)
            if tasks.weights is not None:
                datasets, owners = tasks.dataset[at], np.arange(len(at))
            if problem.rows is None:
                columns = {name: each[datasets] for name, each in problem.columns.items()}
                for name, each in problem.shared.items():
                    columns[name] = np.broadcast_to(each, (len(datasets), *each.shape))
            else:
                found = [problem.dataset(i) for i in datasets.tolist()]
                columns = {name: np.stack([each[name] for each in found]) for name in names}
            weights = np.ones((len(datasets), length)) * columns.get("weights", 1)
            if tasks.weights is not None:
                weights *= tasks.weights(at)[:, :length]
            yield at, owners, columns, weights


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
    solution.root[:, :-1, :-1] = sigma[:, None, None] * fit.root
    solution.root[:, -1, -1] = free[:, -1] / np.sqrt(2 * n)
    solution.loose[:, :-1] = fit.loose
    solution.k[:] = free.sum(1) - fit.redundant
    solution.starts[:] = solution.agreed[:] = 1
    solution.status[:] = np.select(
        [free[:, -1] & (sigma == 0), ~np.isfinite(solution.loglik), fit.redundant > 0],
        [Status.UNBOUNDED, Status.FAILED, Status.UNIDENTIFIED],
        Status.OK,
    )
    space = problem.space
    for row in np.flatnonzero(solution.status == Status.UNIDENTIFIED).tolist():
        solution.messages[row] = messages.flat(space, solution.loose[row], fit.redundant[row])
    for row in np.flatnonzero(solution.status == Status.UNBOUNDED).tolist():
        point, origin = solution.point[row], np.zeros(space.size)
        solution.messages[row] = messages.unbounded(space, free[row], point, origin, origin)
    return solution
