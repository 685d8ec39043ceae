"""Finish the climbs that Newton's method cannot: in narrow valleys, at kinks and along edges.

A *kink* is a corner of the likelihood, as a Laplace distribution has at the median. An *edge* is
where the data become impossible, as when the end of a uniform distribution passes an observation.
`finish_stalled` tries the remedies in the order of their cost: a run in better axes, derivatives
taken in another way, and at last methods that need no smoothness.
"""

import numpy as np

from akaike.engine.engine import WARM, Engine
from akaike.engine.methods import ellipsoid
from akaike.engine.records import LaneResults, Stop
from akaike.solve.divergence import is_pulled, is_steep
from akaike.solve.ranking import is_unfinished, ranking_value
from akaike.solve.regular import confirm_regular
from akaike.solve.thresholds import HELD_STEPS, POLE_STEPS, POLISHING_STEPS
from akaike.solve.verdicts import examine

# `LaneResults.blocked` is above this for some 40 steps after derivatives were not finite.
_RECENTLY_BLOCKED = 0.01


def finish_stalled(
    engine: Engine, tasks: np.ndarray, results: LaneResults, blocks: int | None = None
) -> LaneResults:
    """Take examined results that stopped short to a stationary point, a kink or an edge."""

    def climb_again(chosen: np.ndarray, whiten: bool) -> None:
        if len(rows := np.flatnonzero(chosen)):
            basis = np.nan_to_num(results[rows].cov_factor) if whiten else None
            limit = engine.options.max_steps
            again = engine.run(tasks[rows], results.point[rows], limit, basis=basis, blocks=blocks)
            confirm_regular(engine, tasks[rows], again, blocks)
            keep_better(results, rows, examine(engine, tasks[rows], again, blocks))

    _run_into_poles(engine, tasks, results, blocks)
    # In axes along which the curvature is 1, the Hessian of a narrow valley keeps its digits.
    climb_again(is_unfinished(results), whiten=True)
    _run_into_poles(engine, tasks, results, blocks)

    may_lose_derivatives = engine.problem.density.may_lose_derivatives
    for _ in engine.modes[1:]:
        suspect = may_lose_derivatives | (results.blocked > _RECENTLY_BLOCKED)
        retry = _is_stalled(results) & suspect & ~engine.by_differences(tasks)
        engine.fall_back(tasks[retry])
        climb_again(retry, whiten=False)
        climb_again(retry & is_unfinished(results), whiten=True)

    if len(rows := np.flatnonzero(_is_stalled(results))):
        finished = _climb_without_smoothness(engine, tasks[rows], results[rows], blocks)
        results[rows] = examine(engine, tasks[rows], finished, blocks)
    return results


def _is_stalled(results: LaneResults) -> np.ndarray:
    return is_unfinished(results) & (results.stop == Stop.STALLED)


# In log-likelihood. A continuation that is lower by no more than this is a tie, which it wins,
# since more is known about it.
_TIE = 1e-9
# In log-likelihood. An unsound continuation must gain more than rounding can explain.
_GAIN_TO_DISPROVE = 1


def keep_better(results: LaneResults, rows: np.ndarray, continued: LaneResults) -> None:
    """Replace some results by their continuations, unless those are lower.

    A result that leads up to an unsound one was no maximum either, so it is replaced too.
    """
    disproved = ~continued.is_sound & (continued.value > results.value[rows] + _GAIN_TO_DISPROVE)
    better = (ranking_value(continued) > ranking_value(results[rows]) - _TIE) | disproved
    results[rows[better]] = continued[better]


# A share of a slot's size, for `is_steep`. It is generous, since a false alarm costs only one run.
_STEEP_TOWARDS_POLE = 1e-3


def _run_into_poles(
    engine: Engine, tasks: np.ndarray, results: LaneResults, blocks: int | None
) -> None:
    """Move one slot alone where a pole is near. All together only creep along a bent one."""
    if not len(rows := np.flatnonzero(is_unfinished(results))):
        return
    here = engine.run(tasks[rows], results.point[rows], 0, blocks=blocks)
    is_drawn = is_steep(here, _STEEP_TOWARDS_POLE) & is_pulled(here)
    steepness = np.where(is_drawn, here.score_squares * here.point**2, 0.0)
    near_pole = steepness.any(-1) & (here.pivots < 0).any(-1)
    if len(rows := rows[near_pole]):
        hold = np.arange(engine.size) != steepness[near_pole].argmax(-1)[:, None]
        alone = engine.run(tasks[rows], results.point[rows], POLE_STEPS, hold=hold, blocks=blocks)
        alone = examine(engine, tasks[rows], alone, blocks, to_beat=np.inf)
        arrived = alone.is_unbounded & (alone.value > results.value[rows])
        results[rows[arrived]] = alone[arrived]


# In standard errors. A slot lies on an edge if so small a move makes the data impossible. It must
# cross the gap that a stalled climb leaves, and not reach an edge from a maximum beside it.
_EDGE_WITHIN = 1e-6


def find_edges(
    engine: Engine, tasks: np.ndarray, results: LaneResults, blocks: int | None = None
) -> np.ndarray:
    """Say which slots cannot move without making the data impossible."""
    here = engine.run(tasks, results.point, 0, blocks=blocks)
    moves = _EDGE_WITHIN * _rough_standard_errors(engine, here)[:, None] * np.eye(engine.size)
    points = results.point[:, None, None] + np.stack([moves, -moves], 1)
    beyond = engine.run(tasks, points, 0, blocks=blocks)
    return (beyond.stop == Stop.UNDEFINED).any(1) & engine.free(tasks)


# As a share of a slot's size. `_EDGE_WITHIN` of a smaller standard error would be lost to rounding.
_MIN_STANDARD_ERROR = 1e-9


def _rough_standard_errors(engine: Engine, results: LaneResults) -> np.ndarray:
    """Return about one standard error of each slot, from the scores alone."""
    with np.errstate(divide="ignore"):
        from_scores = 1 / np.sqrt(results.score_squares)
    size = np.abs(results.point)
    most = np.where(engine.problem.space.bounded, 1.0, size + np.nan_to_num(from_scores, posinf=1))
    return np.clip(from_scores, _MIN_STANDARD_ERROR * size, most)


# A result that still gains after so many rounds is left unfinished.
_MAX_ROUNDS = 12
# The ellipsoid method needs steps in proportion to the square of the slots. This many for each
# square shrink its axes by about e^40, which is to their last digits.
_CUTS_PER_SQUARED_SLOTS = 80
# Its steps need no Hessian and gain little each, so it may take this many for one of `max_steps`.
_CUTS_PER_STEP = 100
# In standard errors, the first ellipsoid holds a box of this half-width around the point.
_FIRST_RADIUS = 3.0
# A move by more than this share of an axis says that the ellipsoid was too small, and the next
# one is larger by the factor.
_NEAR_RIM = 0.3
_RADIUS_GROWTH = 5.0
# A round that gains less than this much log-likelihood, and so many rounding errors, is the last.
_ROUND_GAIN = 1e-8
_ROUND_GAIN_ROUNDING = 3


def _climb_without_smoothness(
    engine: Engine, tasks: np.ndarray, results: LaneResults, blocks: int | None
) -> LaneResults:
    """Alternate the ellipsoid method with Newton's. Where neither gains, the result is a kink."""
    radius = np.full(len(tasks), _FIRST_RADIUS * np.sqrt(engine.size))
    rows = np.arange(len(tasks))
    for _ in range(_MAX_ROUNDS):
        before = results[rows]
        after, near_rim = _one_round(engine, tasks[rows], before, radius[rows], blocks)
        radius[rows[near_rim]] *= _RADIUS_GROWTH
        higher = after.value > before.value
        results[rows[higher]] = after[higher]

        to_beat = before.value + _ROUND_GAIN + _ROUND_GAIN_ROUNDING * before.rounding_error
        gained = after.value > to_beat
        sloped = (results.stop[rows] == Stop.STALLED) | (results.stop[rows] == Stop.STILL_CLIMBING)
        results.stop[rows[sloped]] = np.where(gained[sloped], Stop.STILL_CLIMBING, Stop.KINK)
        rows = rows[gained & sloped]
        if not len(rows):
            break
    return results


def _one_round(
    engine: Engine, tasks: np.ndarray, before: LaneResults, radius: np.ndarray, blocks: int | None
) -> tuple[LaneResults, np.ndarray]:
    """Climb along any edges, then by ellipsoids, then by Newton. Also say which neared the rim."""
    on_edge = find_edges(engine, tasks, before, blocks)
    point = engine.run(tasks, before.point, HELD_STEPS, hold=on_edge, blocks=blocks).point
    if len(oblique := np.flatnonzero(on_edge.sum(-1) > 1)):
        point[oblique] = _slide_along_edge(engine, tasks[oblique], before[oblique], blocks)

    here = engine.run(tasks, point, 0, blocks=blocks)
    axes = _rough_standard_errors(engine, here) * radius[:, None]
    basis = axes[:, None] * np.eye(engine.size)
    limit = min(
        _CUTS_PER_SQUARED_SLOTS * (engine.size + 1) ** 2, _CUTS_PER_STEP * engine.options.max_steps
    )
    cut = engine.run(tasks, here.point, limit, method=ellipsoid, basis=basis, blocks=blocks)
    after = engine.run(tasks, cut.point, POLISHING_STEPS, damping=WARM, blocks=blocks)
    return after, (np.abs(cut.point - here.point) > _NEAR_RIM * axes).any(-1)


# For each slot: the most generations, the points in one, and those of them that are kept. At an
# edge half of the points or more are impossible, and those kept must still span every direction.
_GENERATIONS = 100
_SAMPLED = 24
_KEPT = 4
# In log-likelihood. Once the points that are kept differ by less, the sample has closed in.
_CLOSED_IN = 1e-9


def _slide_along_edge(
    engine: Engine, tasks: np.ndarray, results: LaneResults, blocks: int | None
) -> np.ndarray:
    """Return the best points along edges that no axis follows.

    This is an evolution strategy: sample around a centre, keep the best, and take their shape.
    """
    random = np.random.default_rng(engine.options.seed)
    rows, size = np.arange(len(tasks)), engine.size
    centre, best, best_value = results.point.copy(), results.point.copy(), results.value.copy()
    axes = (_rough_standard_errors(engine, results) * engine.free(tasks))[:, None] * np.eye(size)
    for _ in range(_GENERATIONS * size):
        moves = random.normal(size=(_SAMPLED * size, size)) @ axes
        sample = engine.run(tasks, centre[:, None] + moves, 0, blocks=blocks)
        top = sample[rows[:, None], np.argsort(-sample.value, 1)[:, : _KEPT * size]]
        better = top.value[:, 0] > best_value
        best[better], best_value[better] = top.point[better, 0], top.value[better, 0]
        if (top.value[:, 0] - top.value[:, -1] < _CLOSED_IN).all():
            break
        # The best so far stands in for an impossible point, which draws the sample back inside.
        kept_moves = np.where(np.isfinite(top.value)[..., None], top.point, best[:, None])
        kept_moves -= centre[:, None]
        centre += kept_moves.mean(1)
        # The new covariance is half that of the kept moves, and half the old one.
        halves = np.concatenate([kept_moves / np.sqrt(2 * _KEPT * size), axes / np.sqrt(2)], 1)
        axes = np.linalg.qr(halves, mode="r")
    return best
