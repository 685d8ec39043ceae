"""Where a log-density peaks and where it ends: the points that a quadrature must not miss."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from akaike import runtime

OnArrays = Callable[[np.ndarray], np.ndarray]

# Distances that are examined. Squares overflow further out, and JAX flushes to 0 further in.
NEAREST, FARTHEST = 1e-280, 1e100
_BLOCK = 8192
_MOST = 200


class Landmarks(NamedTuple):
    peaks: np.ndarray
    # Neighbouring points on either side of each change from finite to -inf.
    inside: np.ndarray
    outside: np.ndarray


def on_arrays(log_density: Callable[[Any], Any]) -> OnArrays:
    """Wrap a user's function so that it takes any array and is evaluated in float64."""

    def one_point(x: float) -> float:
        try:
            return np.asarray(log_density(x), float).item()
        except OverflowError:
            return np.nan

    def block(x: np.ndarray) -> np.ndarray:
        try:
            # Always one shape, so that a function written in JAX compiles once.
            values = np.asarray(log_density(np.resize(x, _BLOCK)), float)
            if values.shape == (_BLOCK,):
                return values[: x.size]
        except (TypeError, ValueError):
            pass  # It is written for one number, with `math` or `if`. Other faults recur below.
        return np.array([one_point(point) for point in x])

    def evaluate(x: np.ndarray) -> np.ndarray:
        flat = x.ravel()
        with runtime.scope():
            parts = [block(flat[start : start + _BLOCK]) for start in range(0, x.size, _BLOCK)]
        return np.concatenate([np.empty(0), *parts]).reshape(x.shape)

    return evaluate


def search_grid(low: float, high: float, points: np.ndarray, per_decade: int) -> np.ndarray:
    """Points at every scale around 0 and the ends, densest at the scales that data have."""
    steps = np.concatenate(
        [np.geomspace(NEAREST, FARTHEST, 381), np.geomspace(1e-6, 1e12, 18 * per_decade + 1)]
    )
    parts = [points, steps, -steps, low + steps, high - steps]
    if np.isfinite(high - low):
        parts.append(np.linspace(low, high, 10 * per_decade + 1))
    grid = np.unique(np.concatenate(parts))
    return grid[(grid > low) & (grid < high)]


def find(log_density: OnArrays, grid: np.ndarray) -> Landmarks:
    """Locate the peaks and edges that show on the grid.

    A logarithm slopes towards its peak from far away, so even a very narrow one shows.
    """

    def height(x: np.ndarray) -> np.ndarray:
        return np.fmax(log_density(x), -np.inf)

    values = height(grid)
    tops = 1 + np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))
    # Rounding makes ripples where the density is level; the sharpest peaks are the real ones.
    sharpness = 2 * values[tops] - values[tops - 1] - values[tops + 1]
    tops = tops[np.argsort(-sharpness)[:_MOST]]
    peaks = grid[tops]
    reach = np.maximum(grid[tops + 1] - peaks, peaks - grid[tops - 1])
    for _ in range(18):
        trials = np.clip(peaks + reach * np.linspace(-1, 1, 17)[:, None], grid[0], grid[-1])
        peaks, reach = trials[height(trials).argmax(axis=0), np.arange(tops.size)], reach / 8

    possible = values > -np.inf
    changes = np.flatnonzero(possible[:-1] != possible[1:])[:_MOST]
    inside, outside = grid[changes + ~possible[changes]], grid[changes + possible[changes]]
    for _ in range(60):
        middle = inside / 2 + outside / 2
        within = height(middle) > -np.inf
        inside, outside = np.where(within, middle, inside), np.where(within, outside, middle)
    return Landmarks(peaks, inside, outside)
