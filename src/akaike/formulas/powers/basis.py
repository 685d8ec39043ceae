"""Find curves that span what a restriction allows of some powers, and that do not cancel.

If x lies near 2000, then 1, x and x**3 are almost the same curve. Gaussian elimination on their
Chebyshev coefficients turns them into T_0, T_1 and about T_2 + T_3 / 1000, which span the same
curves. It runs alike on floats and on exact fractions.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from akaike.problem import Restrictions


class Basis(NamedTuple):
    """For each task: a curve for each coefficient, and last the one that the fixed ones add.

    A coefficient that is not free, or whose column the earlier ones give exactly, has a curve of 0.
    The first axis has length 1 if one basis serves all tasks.

    Attributes:
        curves: Tasks x Chebyshev columns x curves: how much of each column is in each curve.
        coef: Tasks x coefficients x curves: the coefficients of the powers that give each curve.
    """

    curves: np.ndarray
    coef: np.ndarray


def basis_for(change: np.ndarray, held: Restrictions) -> Basis:
    """Return the basis of each task.

    Args:
        change: Tasks x Chebyshev columns x coefficients, in floats or in fractions: what each
            coefficient multiplies.
        held: A row for each task, whose first slots are the coefficients. Either argument may
            hold one task that stands for all, and with fractions both must.
    """
    width, size = change.shape[1:]
    mix = _mix(held, size)
    # A vector holds a curve's share of each Chebyshev column, and then the coefficients that give
    # it. With the tasks along the last axis, each step is one long loop and not many short ones.
    vectors = np.empty((size + 1, width + size, max(len(change), len(mix))), change.dtype)
    if change.dtype == object:
        vectors[..., 0] = _exact_vectors(change[0], mix[0])
    else:
        vectors[:, :width], vectors[:, width:] = (change @ mix).T, mix.T
    _eliminate(vectors, width)
    both = np.ascontiguousarray(vectors.T, float)
    return Basis(both[:, :width], both[:, width:])


def _mix(held: Restrictions, size: int) -> np.ndarray:
    """Return tasks x coefficients x curves: 1 for each coefficient's source, then fixed values."""
    fixed_values = np.nan_to_num(held.pinned[:, :size, None])
    return np.concatenate([held.ties()[:, :size, :size], fixed_values], -1)


def _exact_vectors(change: np.ndarray, mix: np.ndarray) -> np.ndarray:
    """Return one task's vectors in fractions. Their arithmetic is slow, so zeros are skipped."""
    vectors = np.zeros((mix.shape[1], sum(change.shape)), object)
    for coefficient, curve in np.argwhere(mix):
        multiple, used = Fraction(mix[coefficient, curve]), np.flatnonzero(change[:, coefficient])
        vectors[curve, used] += multiple * change[used, coefficient]
        vectors[curve, len(change) + coefficient] = multiple
    return vectors


def _eliminate(vectors: np.ndarray, width: int) -> None:
    """Scale each curve to a largest share of 1, and take that column out of the later curves."""
    tasks = np.arange(vectors.shape[-1])
    for j in range(len(vectors) - 1):
        vector, later = vectors[j], vectors[j + 1 :]
        pivots = np.abs(vector[:width]).argmax(0)
        largest = vector[pivots, tasks]
        is_curve = largest != 0
        shares = np.where(is_curve, later[:, pivots, tasks], 0)
        if vectors.dtype != object:
            vector /= np.where(is_curve, largest, 1)
            later -= shares[:, None] * vector
        elif is_curve.all():  # the same for one task, without its zeros
            sharing, used = np.flatnonzero(shares), np.flatnonzero(vector)
            vector[used] /= largest
            later[sharing[:, None], used] -= shares[sharing, None] * vector[used]
