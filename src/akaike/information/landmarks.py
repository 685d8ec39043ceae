"""Where a log-density peaks and where it ends: the points that a quadrature must not miss.

The density is evaluated on a grid that covers every scale. Each peak that shows there is then
located by zooming in, and each edge of the support by bisection.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from akaike import runtime

OnArrays = Callable[[np.ndarray], np.ndarray]

# Distances that are examined. Squares overflow further out, and JAX flushes to 0 further in.
NEAREST, FARTHEST = 1e-280, 1e100
_DECADES = 380  # from NEAREST to FARTHEST. The grid has a point in each.
# The grid is dense between these distances, which cover the scales that data have.
_DENSE_NEAREST, _DENSE_FARTHEST = 1e-6, 1e12
_DENSE_DECADES = 18
_EVEN_DECADES = 10  # A finite range also gets an even grid, with the points of so many decades.
# A user's function gets this many points at a time, enough to spread the cost of a call.
_CHUNK_SIZE = 8192
# Only so many peaks, and so many edges, are located. Rounding can make thousands of false ones, and
# each adds panels to the quadrature.
_MOST_LANDMARKS = 200
# Each zoom narrows the interval around a peak by this factor. 8^18 = 2^54 is all of float64.
_ZOOM = 8
_ZOOMS = 18
_BISECTIONS = 60  # a few more than the 53 bits of float64


class Landmarks(NamedTuple):
    """The peaks, and a point just ``inside`` and just ``outside`` each edge of the support."""

    peaks: np.ndarray
    inside: np.ndarray
    outside: np.ndarray


def on_arrays(log_density: Callable[[Any], Any]) -> OnArrays:
    """Wrap a user's function so that it takes any array and is evaluated in float64."""

    def one_point(x: float) -> float:
        try:
            return np.asarray(log_density(x), float).item()
        except OverflowError:
            return np.nan

    def chunk(x: np.ndarray) -> np.ndarray:
        try:
            # Always one shape, so that a function written in JAX compiles once.
            values = np.asarray(log_density(np.resize(x, _CHUNK_SIZE)), float)
            if values.shape == (_CHUNK_SIZE,):
                return values[: x.size]
        except (TypeError, ValueError):
            pass  # It is written for one number, with `math` or `if`. Other faults recur below.
        return np.array([one_point(point) for point in x])

    def evaluate(x: np.ndarray) -> np.ndarray:
        flat = x.ravel()
        with runtime.scope():
            parts = [
                chunk(flat[start : start + _CHUNK_SIZE]) for start in range(0, x.size, _CHUNK_SIZE)
            ]
        return np.concatenate([np.empty(0), *parts]).reshape(x.shape)

    return evaluate


def search_grid(low: float, high: float, points: np.ndarray, per_decade: int) -> np.ndarray:
    """Points at every scale around 0 and the ends, densest at the scales that data have."""
    sparse = np.geomspace(NEAREST, FARTHEST, _DECADES + 1)
    dense = np.geomspace(_DENSE_NEAREST, _DENSE_FARTHEST, _DENSE_DECADES * per_decade + 1)
    distances = np.concatenate([sparse, dense])
    parts = [points, distances, -distances, low + distances, high - distances]
    if np.isfinite(high - low):
        parts.append(np.linspace(low, high, _EVEN_DECADES * per_decade + 1))
    grid = np.unique(np.concatenate(parts))
    return grid[(grid > low) & (grid < high)]


def find(log_density: OnArrays, grid: np.ndarray) -> Landmarks:
    """Locate the peaks and edges that show on the grid.

    A logarithm slopes towards its peak from far away, so even a very narrow one shows.
    """

    def height(x: np.ndarray) -> np.ndarray:
        return np.fmax(log_density(x), -np.inf)  # NaN counts as -inf.

    heights = height(grid)
    peaks = _peaks(height, grid, heights)
    inside, outside = _edges(height, grid, heights)
    return Landmarks(peaks, inside, outside)


def _peaks(height: OnArrays, grid: np.ndarray, heights: np.ndarray) -> np.ndarray:
    tops = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
    # Rounding makes ripples where the density is level; the sharpest peaks are the real ones.
    sharpness = 2 * heights[tops] - heights[tops - 1] - heights[tops + 1]
    tops = tops[np.argsort(-sharpness)[:_MOST_LANDMARKS]]
    peaks = grid[tops]
    radius = np.maximum(grid[tops + 1] - peaks, peaks - grid[tops - 1])
    offsets = np.linspace(-1, 1, 2 * _ZOOM + 1)[:, None]
    for _ in range(_ZOOMS):
        trials = np.clip(peaks + radius * offsets, grid[0], grid[-1])
        peaks = trials[height(trials).argmax(axis=0), np.arange(tops.size)]
        radius = radius / _ZOOM
    return peaks


def _edges(
    height: OnArrays, grid: np.ndarray, heights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return neighbouring points inside and outside the support, wherever it starts or stops."""
    in_support = heights > -np.inf
    changes = np.flatnonzero(in_support[:-1] != in_support[1:])[:_MOST_LANDMARKS]
    left, right = grid[changes], grid[changes + 1]
    inside = np.where(in_support[changes], left, right)
    outside = np.where(in_support[changes], right, left)
    for _ in range(_BISECTIONS):
        middle = inside / 2 + outside / 2
        is_inside = height(middle) > -np.inf
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    return inside, outside
