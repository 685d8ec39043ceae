"""Linear least squares for many problems at once, with redundant columns found and left out."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

ROUNDING = 1e-13  # a column this close to a combination of others, for their size, is one
_BLOCK = 2048
_REFLECTED_CELLS = 8000  # beyond these, reflections also leave BLAS's threads spinning
_DISTINCT = 0.01  # the least share of its square that a column adds, for products to be accurate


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
    frame: np.ndarray  # orthonormal columns that span the fits, and then the residual, beside R


def triangle(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the square R of each weighted matrix, or of one matrix under many weights.

    Cross-products are much faster than reflections, and serve wherever they lose no digits.
    """
    (count, rows), size = weights.shape, matrix.shape[-1]
    if len(matrix) == 1 and size < min(count, rows):
        basis, common = np.linalg.qr(matrix[0])
        pairs = (basis[:, :, None] * basis[:, None]).reshape(rows, -1)
        # Row by row, each product is too small for BLAS to wake its threads, which costs more.
        square, sound = _cholesky((weights[:, None] @ pairs).reshape(count, size, size))
        sound &= square.diagonal(0, 1, 2).min(1) ** 2 > _DISTINCT * weights.mean(1)
        square = square @ common
    elif rows * size > _REFLECTED_CELLS:
        weighted = matrix if (weights == 1).all() else matrix * weights[..., None]
        square, sound = _cholesky(np.broadcast_to(weighted.mT @ matrix, (count, size, size)))
    else:
        return _reflected(matrix, weights)
    if not sound.all():
        square[~sound] = _reflected(matrix[~sound] if len(matrix) > 1 else matrix, weights[~sound])
    return square


def _cholesky(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return upper roots, and which of them are accurate."""
    diagonal, unit = products.diagonal(0, 1, 2), np.eye(products.shape[-1])
    try:  # a nudge the size of rounding keeps a singular matrix from stopping the others
        square = np.linalg.cholesky(products * (1 + 4e-15 * unit) + 1e-300 * unit, upper=True)
    except np.linalg.LinAlgError:
        return np.zeros(products.shape), np.zeros(len(products), bool)
    distinct = square.diagonal(0, 1, 2) ** 2 > _DISTINCT * diagonal
    return square, (distinct & (diagonal > 1e-200)).all(1)


def _reflected(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Factor by Householder reflections. Long matrices go by blocks, which stay in cache."""
    matrix = matrix * np.sqrt(weights)[..., None]
    count, rows, size = matrix.shape
    if rows > 4 * _BLOCK > 32 * size:
        rest = rows % _BLOCK
        blocks: Any = np.linalg.qr(matrix[:, rest:].reshape(count, -1, _BLOCK, size), mode="r")
        matrix = np.concatenate([blocks.reshape(count, -1, size), matrix[:, :rest]], 1)
    square = np.zeros((count, size, size))
    square[:, :rows] = np.linalg.qr(matrix, mode="r")
    return square


def project(factor: Factor, ties: np.ndarray, pinned: np.ndarray) -> Projection:
    """Solve by Gram-Schmidt, leaving out each column that the earlier ones determine.

    The coefficients are ``ties`` times the free ones, plus ``pinned``.
    """
    count, size = pinned.shape
    mix = np.zeros((count, size + 1, size + 1))
    mix[:, :size, :size], mix[:, :size, size], mix[:, size, size] = ties, -pinned, 1.0
    # With the fits along the last axis, each step is one long loop and not many short ones.
    columns, noise = (
        np.ascontiguousarray(each.T) for each in (factor.triangle @ mix, factor.noise @ np.abs(mix))
    )
    units, used = np.linalg.norm(columns, axis=1), np.count_nonzero(mix.T, 1) > 0
    basis, recipes = np.zeros((2, *columns.shape))
    redundant, loose = np.zeros((2, size + 1, count), bool)
    combine = partial(np.einsum, "jin,jn->in")
    for j in np.flatnonzero(used.any(1)):
        rest, recipe = columns[j].copy(), np.zeros((size + 1, count))
        recipe[j] = 1
        for _ in range(2):
            along = np.einsum("jin,in->jn", basis[:j], rest)
            rest -= combine(basis[:j], along)
            recipe -= combine(recipes[:j], along)
        is_new = (np.abs(rest) > combine(noise, np.abs(recipe))).any(0)
        length = np.linalg.norm(rest, axis=0) * is_new
        if j < size:
            divisor = np.where(is_new, length, np.inf)
            basis[j], recipes[j] = rest / divisor, recipe / divisor
            redundant[j] = used[j] & ~is_new
            if redundant[j].any():
                shares = np.abs(recipe) * units
                loose |= redundant[j] & (shares > 1e-9 * shares.max(0))
    basis[-1], loose = rest, (loose | redundant)[:size]
    root = recipes[:size, :size].T
    return Projection(-recipe[:size].T, root, length, redundant.sum(0), loose.T, basis.T)
