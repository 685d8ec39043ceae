"""The residuals of very many subsets of the columns, and the mean of their coefficients.

Its job is to list and average 2^20 subsets in about a second. `project` cannot, because it pays
for every column of every subset. Here subsets share their work, and no one subset's coefficients
are ever formed.

Sorted subsets make a tree with a level for each column, and those that agree on the columns so far
are one node. A node holds the triangle of the remaining columns, less what the fitted ones explain.
To fit the next column is to strike out the triangle's top row and first column. To leave it out is
to strike out the column, and fold the top row into the rest by Givens rotations. Most nodes lie
near the leaves, where the triangles are tiny.

`QRTree.descend` gives each subset's residual, and `ascend` the weighted moments of the
coefficients. In both, the last axis of an array runs over the nodes of one level.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from akaike.linear_algebra.factor import ROUNDING, upper

# A pivot is what a column of unit length adds to the fitted ones. Below the first limit, the column
# is redundant, with a margin to the test in `project`. Above the second it is not, though earlier
# columns may have magnified the rounding. In between, the tree does not decide.
_REDUNDANT_PIVOT = ROUNDING / 4
CLEAR_PIVOT = 1e-5

# The most numbers in the triangles of one level (4 MB). Many more would leave the cache, and many
# fewer would repeat the upper levels, and Python's loop over them, for many short runs.
_MOST_NUMBERS = 1 << 19

# Turns the 0 / 0 of an empty column into no rotation. Its square does not yet underflow.
_TINY = 1e-150


class Level(NamedTuple):
    """The nodes at one column.

    Attributes:
        parents: Each node's parent; None where the nodes are those of the column before.
        top_row: The top row of each node's triangle.
        is_fitted: Whether each node fits the column.
    """

    parents: np.ndarray | None
    top_row: np.ndarray
    is_fitted: np.ndarray


class Leaves(NamedTuple):
    """The fits at the bottom of the tree.

    Attributes:
        distance: The square root of the residual sum of squares.
        rank: How many columns were fitted.
        has_redundant: Whether a column was passed over because earlier ones determine it.
        is_suspect: Whether rounding could have decided the result, so that `project` must.
        of_subset: Each subset's leaf. Subsets that differ only in terms without columns share one.
    """

    distance: np.ndarray
    rank: np.ndarray
    has_redundant: np.ndarray
    is_suspect: np.ndarray
    of_subset: np.ndarray


class QRTree(NamedTuple):
    """Least squares for subsets of terms, each of which has any number of columns.

    A subset is a row of Booleans, one for each term. Subsets must be distinct, and sorted so that
    those which agree on their first terms are neighbours.

    Attributes:
        triangle: The R of [X y], with columns of unit length.
        column_terms: The term of each column of X, in ascending order. Every subset has the
            columns that are marked -1.
        is_well_conditioned: Whether every subset is far from singular, so that no pivot needs a
            test.
    """

    triangle: np.ndarray
    column_terms: np.ndarray
    is_well_conditioned: bool

    def runs(self, subsets: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Cut subsets into runs whose triangles stay in cache.

        With each run comes the first term in which each subset differs from the one before, and -1
        for the first subset. That is where it forks off.
        """
        count, term_count = subsets.shape
        forks = np.full(count, -1, np.int16)
        if term_count:
            forks[1:] = (subsets[1:] != subsets[:-1]).argmax(1)
        first_columns = np.searchsorted(self.column_terms, np.arange(term_count))
        triangle_sizes = (len(self.triangle) - first_columns) ** 2
        waiting = [(0, count)] if count else []
        while waiting:
            first, end = waiting.pop()
            node_counts = 1 + np.bincount(forks[first + 1 : end], minlength=term_count).cumsum()
            largest_level = int((node_counts * triangle_sizes).max(initial=0))
            pieces = min(largest_level // _MOST_NUMBERS + 1, end - first)
            if pieces > 1:
                waiting += pairwise(np.linspace(first, end, pieces + 1).astype(int).tolist())
            else:
                forks[first] = -1
                yield slice(first, end), forks[first:end]

    def descend(
        self, subsets: np.ndarray, forks: np.ndarray, levels: list[Level] | None = None
    ) -> Leaves:
        """Fit one of the `runs`. ``levels``, if given, collects what `ascend` needs."""
        triangles = self.triangle[..., None]
        first_subsets = np.zeros(1, int)  # of each node
        rank = np.zeros(1, np.int16)
        has_redundant, is_suspect = np.zeros((2, 1), bool)
        last_term = -1
        for term in self.column_terms.tolist():
            parents = None
            if term != last_term:
                first_subsets = np.flatnonzero(forks <= term)
                parents = (forks[first_subsets] <= last_term).cumsum() - 1
                triangles, rank = triangles.take(parents, -1), rank.take(parents)
                has_redundant, is_suspect = has_redundant.take(parents), is_suspect.take(parents)
                last_term = term
            is_fitted = subsets[first_subsets, term] if term >= 0 else np.ones(1, bool)
            if not self.is_well_conditioned:
                pivot = np.abs(triangles[0, 0])
                is_redundant = is_fitted & (pivot < _REDUNDANT_PIVOT)
                is_fitted = is_fitted & ~is_redundant
                has_redundant |= is_redundant
                is_suspect |= is_fitted & (pivot < CLEAR_PIVOT)
            if levels is not None:
                levels.append(Level(parents, triangles[0].copy(), is_fitted))
            unexplained = triangles[0, 1:] * ~is_fitted
            triangles = triangles[1:, 1:].copy()
            _rotate_in(triangles, unexplained)
            rank = rank + is_fitted
        distance = np.abs(triangles[0, 0])
        if not self.is_well_conditioned:
            is_suspect |= distance < CLEAR_PIVOT
        of_subset = (forks <= last_term).cumsum() - 1
        return Leaves(distance, rank, has_redundant, is_suspect, of_subset)


def ascend(levels: list[Level], weight: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Substitute back for all leaves at once, given the weight and the error variance of each.

    Return the R for which R'R is the weighted sum of v v' + cov(v), where v is 1 and then the
    coefficients from last to first. Unlike those sums, R loses no digits to large means.
    """
    moments = np.sqrt(weight)[None, None]
    variance = weight * variance
    for parents, top_row, is_fitted in reversed(levels):
        # This column's coefficient is (the top row's y, less its later columns times their
        # coefficients) / pivot. That is linear in v so far, with an error of its own.
        pivot = np.where(is_fitted, top_row[0], np.inf)
        slopes = -top_row[:0:-1] / pivot
        slopes[0] *= -1
        size = len(moments)
        extended = np.zeros((size + 1, size + 1, len(pivot)))
        extended[:-1, :-1] = moments
        extended[:-1, -1] = np.einsum("ijn,jn->in", moments, slopes)
        extended[-1, -1] = np.sqrt(variance) / np.abs(pivot)
        moments = extended
        if parents is not None:
            moments, variance = _merged(moments, parents), np.bincount(parents, variance)
    return moments[..., 0]


def pooled_moments(triangles: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Join weighted samples of v, each given as the R of [1 v], as `ascend` gives it.

    Return the mean of v, and the F for which ``F @ F.T`` is its covariance.
    """
    joint = upper(np.concatenate(triangles))
    joint /= joint[0, 0]
    return joint[0, 1:], joint[1:, 1:].T


def _merged(triangles: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Return one triangle for each parent, whose R'R is the sum of its children's."""
    first_children = np.flatnonzero(np.diff(parents, prepend=-1))
    child_counts = np.bincount(parents)
    merged = triangles.take(first_children, -1)
    for child in range(1, child_counts.max()):
        # A parent that has no such child gets zeros.
        children = triangles.take(first_children + child, -1, mode="clip") * (child < child_counts)
        for i, row in enumerate(children):
            _rotate_in(merged[i:, i:], row[i:])
    return merged


def _rotate_in(triangles: np.ndarray, row: np.ndarray) -> None:
    """Add one more row to each triangle by Givens rotations. Both arrays are overwritten."""
    for i in range(len(row) - 1):
        diagonal, below = triangles[i, i] + _TINY, row[i]
        length = np.sqrt(diagonal * diagonal + below * below)
        cos, sin = diagonal / length, below / length
        triangles[i, i] = length
        top, bottom = triangles[i, i + 1 :], row[i + 1 :]
        from_top = sin * top
        top *= cos
        top += sin * bottom
        bottom *= cos
        bottom -= from_top
    triangles[-1, -1] = np.sqrt(np.square(triangles[-1, -1]) + np.square(row[-1]))
