"""Make starts that differ from the best results so far in a few slots.

A higher maximum often shares most of its parameters with a lower one, as when one component of a
mixture is misplaced. Random starts would have to get all of them right at once. The numbers here
are empirical, and are meant to vary the starts rather than to be exact.
"""

import numpy as np

from akaike.engine.engine import Engine
from akaike.engine.records import LaneResults
from akaike.problem import Simplex
from akaike.solve.leaderboard import KEPT
from akaike.solve.starts import Starts
from akaike.solve.stopping import without_gradient

# The chance that a start comes from the best result, and not from any of those that are kept.
_FROM_BEST = 0.7
# Each start changes one slot, and each other slot with one of these chances.
_CHANGE_CHANCES = [0, 0.25, 0.5]
# The chance that the changes are small, to reach the maxima close by. They are then at most this
# share of the gap between two random starts, divided by up to the range.
_SMALL_CHANGE = 0.3
_SMALL_CHANGE_SHARE = 0.5
_SMALL_CHANGE_RANGE = 30

# In squared log-likelihood, summed over the rows. A slot that changes the log-densities by less
# when it moves by its size has lost its meaning: not even one row depends on it.
_LOST = 0.01


def perturbed_starts(
    engine: Engine, tasks: np.ndarray, top: LaneResults, random_starts: np.ndarray, stage: int
) -> np.ndarray:
    """Mix tasks x starts x candidates x slots random points into each task's ``top`` results.

    The candidates for one start all change the same slots of the same result.
    """
    random = np.random.default_rng([engine.options.seed, stage, 1])
    _, count, candidates, size = random_starts.shape
    parent = np.where(random.random(count) < _FROM_BEST, 0, random.integers(KEPT, size=count))
    parents = top.point[:, parent, None]

    changed = random.random((count, size)) < random.choice(_CHANGE_CHANCES, (count, 1))
    changed[np.arange(count), np.arange(count) % size] = True
    changed = np.broadcast_to(changed, (len(tasks), count, size)).copy()

    # No gradient moves a slot such as a change point, so every other start changes only those.
    stuck = without_gradient(engine, tasks, top[:, 0])
    is_only_one = (stuck.sum(-1) == 1)[:, None, None]
    only_stuck = stuck[:, None] & (changed | is_only_one)
    has_stuck = stuck.any(-1)
    changed[has_stuck, ::2] = only_stuck[has_stuck, ::2]

    is_small = random.random((count, 1, 1)) < _SMALL_CHANGE
    shrinkage = np.where(is_small, _SMALL_CHANGE_RANGE ** -random.random((count, candidates, 1)), 1)
    gaps = random_starts - random_starts[:, :, ::-1]
    close_by = parents + _SMALL_CHANGE_SHARE * shrinkage * gaps
    new_values = np.where(shrinkage < 1, close_by, random_starts)
    perturbed = np.where(changed[:, :, None], new_values, parents)
    return np.where(np.isnan(parents), random_starts, perturbed)


def revived_starts(
    starts: Starts, tasks: np.ndarray, best: LaneResults, count: int, stage: int, blocks: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return tasks x count x slots changes to the best results, and which have lost any slot.

    A component that has died, or a probability at 0, has no slope to bring it back, though the
    likelihood may be higher with it. Such slots are drawn again, and locations at rows far from the
    living ones. So are all shares, since one that has gone to 0 would keep its component dead.
    """
    engine, space = starts.engine, starts.problem.space
    point = np.nan_to_num(best.point)
    here = engine.run(tasks, point, 0, blocks=blocks)
    lost = here.score_squares * starts.sizes(tasks, point[:, None])[:, 0] ** 2 < _LOST
    lost &= engine.free(tasks)
    fresh = starts.likely(tasks, count, stage, np.where(lost, np.nan, point))
    is_share = np.zeros(engine.size, bool)
    for parameter, slots in zip(space.parameters, space.slots, strict=True):
        is_share[slots] = isinstance(parameter.constraint, Simplex)
    return np.where((lost | is_share)[:, None], fresh, point[:, None]), lost.any(-1)
