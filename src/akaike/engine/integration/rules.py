"""Rules that integrate against a standard normal density: for each tier, a ladder of finer ones."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from akaike.problem.mixed import Tier

# Gauss-Hermite nodes along each axis, by the size of a tier. Each rung has about half as many
# nodes again, or more, so that two rungs agree only where the error is falling.
_AXIS_NODES = {
    1: (4, 8, 12, 20, 32, 48, 72, 112, 176),
    2: (3, 4, 6, 8, 12, 16, 24, 34, 48),
    3: (3, 4, 6, 8, 11, 15, 20, 26, 32),
    4: (2, 3, 4, 5, 7, 9, 11, 13, 15),
}
# Beyond that the nodes are random: so many on the first rung, or this many for each axis, and then
# twice as many on each.
_FIRST_DRAWS, _DRAWS_AN_AXIS = 32, 2
# Beside random nodes, which set the accuracy, another tier climbs at half the pace from this rung.
_FIRST_BESIDE_DRAWS = 1
# In rows x nodes: a finer rung is left off, unless it is one of the first few. It would take more
# than some seconds for each step of a climb.
_MOST_WORK, _FEWEST_RUNGS = 4e8, 3
_MOST_TABLE_NUMBERS = 4_000_000  # of one rule, which is a constant of the compiled program
# The last tier takes several nodes at once: up to this many, to share the cost of dispatch, and
# fewer where the rows x nodes would leave the cache.
_WIDEST, _CACHED_VALUES = 16, 1 << 13
_NARROWEST = 4


class Ladder(NamedTuple):
    """One tier's rules, end to end, in chunks of a few nodes.

    Attributes:
        nodes: Chunks x the nodes in one x the tier's size.
        log_weights: Those of the standard normal rule, over its density. Padding has -inf.
        firsts: The first chunk of each rung, and then the end.
        draws: For each rung, its number of nodes if they are random, and else infinity.
    """

    nodes: np.ndarray
    log_weights: np.ndarray
    firsts: np.ndarray
    draws: np.ndarray

    @property
    def rungs(self) -> int:
        return len(self.draws)


def is_random(tier: Tier) -> bool:
    return tier.size not in _AXIS_NODES


def ladders(tiers: Sequence[Tier], rows: int) -> list[Ladder]:
    """Return a ladder for each tier. All have the same number of rungs."""
    has_draws, rungs = any(map(is_random, tiers)), len(_AXIS_NODES[1])
    steps = [
        [_FIRST_BESIDE_DRAWS + rung // 2 for rung in range(rungs)]
        if has_draws and not is_random(tier)
        else list(range(rungs))
        for tier in tiers
    ]
    counts = np.array(
        [[_count(t.size, s) for s in own] for t, own in zip(tiers, steps, strict=True)]
    )
    fits = rows * counts.astype(float).prod(0) <= _MOST_WORK
    fits &= (counts * [[tier.size] for tier in tiers] <= _MOST_TABLE_NUMBERS).all(0)
    kept = max(int(fits.sum()), _FEWEST_RUNGS)
    width = _WIDEST if tiers[-1].size > 1 else _WIDEST // 2
    width = width if rows * width <= _CACHED_VALUES else _NARROWEST
    widths = [1] * (len(tiers) - 1) + [width]
    return [
        _ladder(tier.size, tuple(own[:kept]), each)
        for tier, own, each in zip(tiers, steps, widths, strict=True)
    ]


def _count(size: int, step: int) -> int:
    if size in _AXIS_NODES:
        return _AXIS_NODES[size][step] ** size
    return max(_FIRST_DRAWS, 2 * math.ceil(_DRAWS_AN_AXIS * size / 2) + 2) << step


@lru_cache(maxsize=32)
def _ladder(size: int, steps: tuple[int, ...], width: int) -> Ladder:
    nodes, log_weights = [], []
    for step in steps:
        points, logs = _gauss_hermite(size, step) if size in _AXIS_NODES else _drawn(size, step)
        spare = -len(points) % width
        nodes.append(np.pad(points, [(0, spare), (0, 0)]).reshape(-1, width, size))
        logs = logs + 0.5 * np.square(points).sum(1)
        log_weights.append(np.pad(logs, (0, spare), constant_values=-np.inf).reshape(-1, width))
    firsts = np.cumsum([0, *map(len, nodes)])
    draws = [np.inf if size in _AXIS_NODES else _count(size, step) for step in steps]
    return Ladder(
        np.concatenate(nodes), np.concatenate(log_weights), firsts, np.array(draws, float)
    )


def _gauss_hermite(size: int, step: int) -> tuple[np.ndarray, np.ndarray]:
    points, weights = np.polynomial.hermite_e.hermegauss(_AXIS_NODES[size][step])
    index = np.array(list(itertools.product(range(len(points)), repeat=size)))
    return points[index], np.log(weights / weights.sum())[index].sum(1)


def _drawn(size: int, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Return opposite pairs with exact second moments, so that a normal integrand has no error."""
    count = _count(size, step)
    half = np.random.default_rng([size, step]).normal(size=(count // 2, size))
    left, _, right = np.linalg.svd(half, full_matrices=False)
    half = left @ right * math.sqrt(len(half))
    return np.concatenate([half, -half]), np.full(count, -math.log(count))
