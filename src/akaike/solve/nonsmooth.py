"""Finish the ends that Newton's method cannot: narrow valleys, kinks and edges."""

import numpy as np

from akaike.engine.engine import WARM, Engine
from akaike.engine.methods import ellipsoid
from akaike.engine.records import LaneResults, Stop
from akaike.solve.rounding import NOISE_LIMIT, is_pulled, is_steep, is_unfinished, merit, vet

_ROUNDS = 12


def settle(
    engine: Engine, tasks: np.ndarray, ends: LaneResults, blocks: int | None = None
) -> LaneResults:
    """Take vetted ends that stopped short to a stationary point, a kink or an edge."""
    limit = engine.options.max_steps

    def restart(which: np.ndarray, whiten: bool) -> None:
        at = np.flatnonzero(which)
        if len(at):
            basis = np.nan_to_num(ends[at].cov_factor) if whiten else None
            again = engine.run(tasks[at], ends.point[at], limit, basis=basis, blocks=blocks)
            confirm(engine, tasks[at], again, blocks)
            keep_better(ends, at, vet(engine, tasks[at], again, blocks))

    _fall_into_poles(engine, tasks, ends, blocks)
    # In axes along which the curvature is 1, the Hessian of a narrow valley keeps its digits.
    restart(is_unfinished(ends), whiten=True)
    _fall_into_poles(engine, tasks, ends, blocks)
    for _ in engine.modes[1:]:
        suspect = engine.problem.density.may_lose_derivatives | (ends.blocked > 0.01)
        retry = is_unfinished(ends) & (ends.stop == Stop.STALLED) & suspect
        retry &= ~engine.by_differences(tasks)
        engine.fall_back(tasks[retry])
        restart(retry, whiten=False)
        restart(retry & is_unfinished(ends), whiten=True)
    at = np.flatnonzero(is_unfinished(ends) & (ends.stop == Stop.STALLED))
    if len(at):
        ends[at] = vet(
            engine, tasks[at], _descend_on_every_side(engine, tasks[at], ends[at], blocks), blocks
        )
    return ends


def confirm(
    engine: Engine, tasks: np.ndarray, ends: LaneResults, blocks: int | None = None
) -> None:
    """Doubt regular ends from which a few more steps do not home in.

    On the wall of a bent valley, the slope across it passes for curvature along it.
    """
    if len(at := np.flatnonzero(ends.stop == Stop.REGULAR)):
        basis = np.nan_to_num(ends[at].cov_factor)
        on = engine.run(tasks[at], ends.point[at], 2, basis=basis, damping=WARM, blocks=blocks)
        creeps = on.decrement > 1e-11 + 0.1 * ends.decrement[at]
        ends.stop[at[creeps | (np.abs(on.pivots - 1) > 0.3).any(-1)]] = Stop.STATIONARY


def _fall_into_poles(
    engine: Engine, tasks: np.ndarray, ends: LaneResults, blocks: int | None
) -> None:
    """Move one slot alone where a pole is near. All together only creep along a bent one."""
    if not len(at := np.flatnonzero(is_unfinished(ends))):
        return
    here = engine.run(tasks[at], ends.point[at], 0, blocks=blocks)
    steepness = np.where(
        is_steep(here, 1e-3) & is_pulled(here), here.score_squares * here.point**2, 0.0
    )
    near = steepness.any(-1) & (here.pivots < 0).any(-1)
    if len(at := at[near]):
        hold = np.arange(engine.size) != steepness[near].argmax(-1)[:, None]
        alone = engine.run(tasks[at], ends.point[at], 200, hold=hold, blocks=blocks)
        alone = vet(engine, tasks[at], alone, blocks, bar=np.inf)
        fell = np.isinf(alone.rounding_error) & (alone.value > ends.value[at])
        ends[at[fell]] = alone[fell]


def keep_better(ends: LaneResults, at: np.ndarray, others: LaneResults) -> None:
    """Replace ends by their continuations. One that leads to a runaway was no maximum either."""
    runaway = (others.rounding_error >= NOISE_LIMIT) & (others.value > ends.value[at] + 1)
    better = (merit(others) > merit(ends[at]) - 1e-9) | runaway
    ends[at[better]] = others[better]


def edges(
    engine: Engine, tasks: np.ndarray, ends: LaneResults, blocks: int | None = None
) -> np.ndarray:
    """Say which slots cannot move without making the data impossible."""
    here = engine.run(tasks, ends.point, 0, blocks=blocks)
    moves = 1e-6 * _yardstick(engine, here)[:, None] * np.eye(engine.size)
    points = ends.point[:, None, None] + np.stack([moves, -moves], 1)
    beyond = engine.run(tasks, points, 0, blocks=blocks)
    return (beyond.stop == Stop.UNDEFINED).any(1) & engine.free(tasks)


def _yardstick(engine: Engine, ends: LaneResults) -> np.ndarray:
    """Return about one standard error of each slot, from the scores."""
    with np.errstate(divide="ignore"):
        length = 1 / np.sqrt(ends.score_squares)
    most = np.where(
        engine.problem.space.bounded, 1.0, np.abs(ends.point) + np.nan_to_num(length, posinf=1)
    )
    return np.clip(length, 1e-9 * np.abs(ends.point), most)


def _descend_on_every_side(
    engine: Engine, tasks: np.ndarray, ends: LaneResults, blocks: int | None
) -> LaneResults:
    """Alternate the ellipsoid method with Newton's, until neither gains."""
    limit = min(80 * (engine.size + 1) ** 2, 100 * engine.options.max_steps)
    radius = np.full(len(tasks), 3.0 * np.sqrt(engine.size))
    at = np.arange(len(tasks))
    for _ in range(_ROUNDS):
        task, before = tasks[at], ends[at]
        hold = edges(engine, task, before, blocks)
        inside = engine.run(task, before.point, 100, hold=hold, blocks=blocks)
        oblique = np.flatnonzero(hold.sum(-1) > 1)
        if len(oblique):
            inside.point[oblique] = _evolve(engine, task[oblique], before[oblique], blocks)
        here = engine.run(task, inside.point, 0, blocks=blocks)
        axes = _yardstick(engine, here) * radius[at, None]
        basis = axes[:, None] * np.eye(engine.size)
        cut = engine.run(task, here.point, limit, method=ellipsoid, basis=basis, blocks=blocks)
        after = engine.run(task, cut.point, 50, damping=WARM, blocks=blocks)
        # A move to the rim says that the ellipsoid was too small.
        radius[at] *= np.where((np.abs(cut.point - here.point) > 0.3 * axes).any(-1), 5.0, 1.0)
        gained = after.value > before.value + 1e-8 + 3 * before.rounding_error
        ends[at[after.value > before.value]] = after[after.value > before.value]
        sloped = (ends.stop[at] == Stop.STALLED) | (ends.stop[at] == Stop.STILL_CLIMBING)
        ends.stop[at[sloped]] = np.where(gained[sloped], Stop.STILL_CLIMBING, Stop.KINK)
        at = at[gained & sloped]
        if not len(at):
            break
    return ends


def _evolve(engine: Engine, tasks: np.ndarray, ends: LaneResults, blocks: int | None) -> np.ndarray:
    """Slide along an edge that no axis follows: sample, keep the best, and take their shape."""
    random = np.random.default_rng(engine.options.seed)
    rows, size = np.arange(len(tasks)), engine.size
    centre, best, value = ends.point.copy(), ends.point.copy(), ends.value.copy()
    axes = (_yardstick(engine, ends) * engine.free(tasks))[:, None] * np.eye(size)
    for _ in range(100 * size):
        moves = random.normal(size=(24 * size, size)) @ axes
        found = engine.run(tasks, centre[:, None] + moves, 0, blocks=blocks)
        top = found[rows[:, None], np.argsort(-found.value, 1)[:, : 4 * size]]
        better = top.value[:, 0] > value
        best[better], value[better] = top.point[better, 0], top.value[better, 0]
        if (top.value[:, 0] - top.value[:, -1] < 1e-9).all():
            break
        # The best so far stands in for an impossible point, which draws the sample back inside.
        kept = np.where(np.isfinite(top.value)[..., None], top.point, best[:, None])
        kept -= centre[:, None]
        centre += kept.mean(1)
        mixed = np.concatenate([kept / np.sqrt(8 * size), axes / np.sqrt(2)], 1)
        axes = np.linalg.qr(mixed, mode="r")
    return best
