"""Least squares for sorted subsets, as a tree: those that agree so far share one triangle.

The way down gives each subset's residual, and the way back gives moments of the coefficients.
In both, the last axis of an array runs over the nodes of one level.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from akaike.linear_algebra import ROUNDING
from akaike.problem import Status

CLEAR = 1e-5  # a pivot that is far from rounding, though it can understate what others magnify
_STATE = 1 << 19  # numbers in the triangles of one level


class Level(NamedTuple):
    """The nodes at one column."""

    parents: np.ndarray | None  # None where they are the nodes of the column before
    row: np.ndarray  # the top row of each triangle
    inside: np.ndarray  # whether the column is fitted


class Leaves(NamedTuple):
    """Where the way down ends. ``status`` is FAILED wherever rounding could have decided."""

    distance: np.ndarray  # the root of the residual sum of squares
    rank: np.ndarray
    status: np.ndarray
    of_subset: np.ndarray  # terms without columns make subsets that share a leaf


class Elimination(NamedTuple):
    """The R of [X y] at unit length, and each column's term, in order, with -1 for no term."""

    triangle: np.ndarray
    owner: np.ndarray
    is_sound: bool

    def runs(self, subsets: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield runs whose triangles stay in cache, with the term at which each row forks off."""
        count, size = subsets.shape
        fork = np.full(count, -1, np.int16)
        if size:
            fork[1:] = (subsets[1:] != subsets[:-1]).argmax(1)
        areas = (len(self.triangle) - np.searchsorted(self.owner, np.arange(size))) ** 2
        waiting = [(0, count)] * (count > 0)
        while waiting:
            first, end = waiting.pop()
            nodes = 1 + np.bincount(fork[first + 1 : end], minlength=size).cumsum()
            pieces = min(int((nodes * areas).max(initial=0)) // _STATE + 1, end - first)
            if pieces > 1:
                cuts = np.linspace(first, end, pieces + 1).astype(int).tolist()
                waiting += [(cuts[i], cuts[i + 1]) for i in range(pieces)]
            else:
                fork[first] = -1
                yield slice(first, end), fork[first:end]

    def descend(
        self, subsets: np.ndarray, fork: np.ndarray, levels: list[Level] | None = None
    ) -> Leaves:
        """Go through the columns once. ``levels`` collects what the way back needs."""
        triangles, rows = self.triangle[..., None], np.zeros(1, int)
        rank, status, previous = np.zeros(1, np.int16), np.zeros(1, np.int8), -1
        for term in self.owner.tolist():
            parents = None
            if term != previous:
                rows = np.flatnonzero(fork <= term)
                parents, previous = (fork[rows] <= previous).cumsum() - 1, term
                triangles = triangles.take(parents, -1)
                rank, status = rank[parents], status[parents]
            inside = subsets[rows, term] if term >= 0 else np.ones(1, bool)
            if not self.is_sound:
                pivot = np.abs(triangles[0, 0])
                redundant = inside & (pivot < ROUNDING / 4)
                inside = inside & ~redundant
                status = np.maximum(status, redundant * np.int8(Status.UNIDENTIFIED))
                status[inside & (pivot < CLEAR)] = Status.FAILED
            if levels is not None:
                levels.append(Level(parents, triangles[0].copy(), inside))
            triangles = _absorb(triangles[1:, 1:].copy(), triangles[0, 1:] * ~inside)
            rank = rank + inside
        distance = np.abs(triangles[0, 0])
        if not self.is_sound:
            status[distance < CLEAR] = Status.FAILED
        return Leaves(distance, rank, status, (fork <= previous).cumsum() - 1)


def ascend(levels: list[Level], weight: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Substitute back for all leaves at once, given their weights and their noises' variances.

    Return the R for which R'R is the weighted sum of v v' + cov(v), where v is 1 and then the
    coefficients from last to first. Unlike those sums, R loses no digits to large means.
    """
    moments, variance = np.sqrt(weight)[None, None], weight * variance
    for parents, row, inside in reversed(levels):
        size, pivot = len(moments), np.where(inside, row[0], np.inf)
        slopes = -row[:0:-1] / pivot
        slopes[0] *= -1
        grown = np.zeros((size + 1, size + 1, len(pivot)))
        grown[:-1, :-1] = moments
        grown[:-1, -1] = np.einsum("ijn,jn->in", moments, slopes)
        grown[-1, -1] = np.sqrt(variance) / np.abs(pivot)
        moments = grown
        if parents is not None:
            moments, variance = _merged(moments, parents), np.bincount(parents, variance)
    return moments[..., 0]


def _merged(triangles: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Return one triangle for each run of siblings, whose R'R is the sum of theirs."""
    eldest = np.flatnonzero(np.diff(parents, prepend=-1))
    merged, counts = triangles.take(eldest, -1), np.bincount(parents)
    for place in range(1, counts.max()):
        sibling = triangles.take(eldest + place, -1, mode="clip") * (place < counts)
        for i, row in enumerate(sibling):
            _absorb(merged[i:, i:], row[i:])
    return merged


def _absorb(triangles: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Rotate one more row into each triangle, in place. The last axis runs over triangles."""
    for i in range(len(row) - 1):
        # The small shift turns 0 / 0 into no rotation.
        a, b = triangles[i, i] + 1e-150, row[i]
        length = np.sqrt(a * a + b * b)
        cos, sin, top, rest = a / length, b / length, triangles[i, i + 1 :], row[i + 1 :]
        triangles[i, i], taken = length, sin * top
        top *= cos
        top += sin * rest
        rest *= cos
        rest -= taken
    triangles[-1, -1] = np.sqrt(np.square(triangles[-1, -1]) + np.square(row[-1]))
    return triangles
