"""Vet the ends that are not plainly maxima, and finish those that Newton's method cannot."""

import numpy as np

from akaike.solve.engine import WARM, Engine
from akaike.solve.lanes import Ends, Stop
from akaike.solve.methods import ellipsoid

_NOISE_LIMIT = 0.2
# Uneven, since the rounding errors of evenly spaced numbers can be smooth.
_JITTER = np.array([1.0, 1.9, 3.3, 4.1, 5.6, 6.7])
_ROUGH = np.linalg.svd(np.vander(_JITTER, 3))[0][:, 3:]  # what no parabola explains
_ROUNDS = 12


def merit(ends: Ends) -> np.ndarray:
    """Return a cautious log-likelihood to rank ends by: -inf for one that is no maximum at all."""
    cautious = supremum(ends) - 20 * _doubt(ends) - np.where(ends.stop == Stop.REGULAR, 0.0, 1e-8)
    cautious -= 2e-7 * is_unfinished(ends)
    return np.where(ends.noise < _NOISE_LIMIT, cautious, -np.inf)


def agree(ends: Ends, best: Ends) -> np.ndarray:
    """Say whether ends are the same maximum as the best, as far as their noise lets one tell."""
    doubt = _doubt(ends) + _doubt(best)
    return (doubt < _NOISE_LIMIT) & same(supremum(ends), supremum(best), 5 * doubt)


def same(first: np.ndarray, second: np.ndarray, slack: np.ndarray | float = 0.0) -> np.ndarray:
    """Say whether two log-likelihoods are one maximum."""
    with np.errstate(invalid="ignore"):
        return np.abs(first - second) <= 1e-5 + 1e-10 * np.abs(second) + slack


def _doubt(ends: Ends) -> np.ndarray:
    return np.maximum(ends.noise, np.where(ends.stop == Stop.TAIL, ends.doubt, 0.0))


def supremum(ends: Ends) -> np.ndarray:
    """Return the value, with what is left to gain along a tail."""
    return ends.value + np.where(ends.stop == Stop.TAIL, ends.decrement, 0.0)


def is_unfinished(ends: Ends) -> np.ndarray:
    """Say which ends still have a slope that rounding does not explain."""
    open_ = (ends.stop == Stop.RUNNING) | (ends.stop == Stop.STALLED)
    return open_ & ~(ends.decrement < 1e-7 + 10 * ends.noise) & (ends.noise < _NOISE_LIMIT)


def vet(engine: Engine, tasks: np.ndarray, ends: Ends, blocks: int | None = None) -> Ends:
    """Measure the rounding noise in each value. It is infinite where the likelihood has run away.

    Rounding makes false maxima, far above the true one, and they show as noise: the value jumps
    when the point moves by a hair.
    """
    space = engine.problem.space
    centre = engine.run(tasks, ends.point, 0, blocks=blocks)
    with np.errstate(all="ignore"):
        small = 1e-6 * np.where(space.bounded, 1.0, np.abs(ends.point) / 10)
        small = np.fmin(small, 1e-6 / np.sqrt(centre.scale))
        digits = _last_digits(engine, tasks, ends.point)
        move = np.maximum(small, digits)
        move *= np.cos(np.arange(engine.size) * 2.4)
        # Each side is taken alone, since there may be a kink or an edge between them.
        offsets = np.array([_JITTER, -_JITTER])[..., None] * move[:, None, None]
        near = engine.run(tasks, ends.point[:, None, None] + offsets, 0, blocks=blocks).value
        rough = np.square((near - near[..., :1]) @ _ROUGH).mean(-1)
        ends.noise[:] = np.sqrt(np.where(np.isfinite(rough), rough, 0.0).max(1))
        # Past a true edge every value is lost. Values that come and go are lost to rounding.
        ends.noise[(np.diff(1 * np.isfinite(near)) > 0).any((1, 2))] = _NOISE_LIMIT
        # In a tail the noise limits the supremum, and an average has less of it.
        average = (ends.stop == Stop.TAIL) & np.isfinite(near).all((1, 2))
        ends.value[average] = near[average].mean((1, 2))
        # A scale has collapsed if the last digit of some slot matters.
        last_digit = (centre.scale * (1e-15 * ends.point) ** 2 > 0.1) & (
            ends.noise >= _NOISE_LIMIT
        )[:, None]
        # A collapse can also be smooth, all the way to the end of floating point.
        units = engine.problem.density.units
        is_pure = (units.known[0] & ~units.powers[0].any(-1))[space.owners]
        far = (np.abs(ends.point) > 100) & (centre.gradient * ends.point > 10)
        # Or it ends where a slot is its bound in all but the last digits.
        far |= space.bounded & (digits > 0.01) & (np.abs(centre.gradient) > 0.1)
        runaway = (far & (space.bounded | is_pure)) | (centre.scale > 1e120) | last_digit
    ends.noise[runaway.any(-1) & (ends.decrement > 1e-6)] = np.inf
    # A steep slope that only noise has stopped leads on upwards, out of reach.
    barred = (
        (ends.stop != Stop.TAIL) & (ends.noise > 1e-3) & (ends.decrement > 1 + 100 * ends.noise)
    )
    ends.noise[barred & (ends.stop != Stop.RUNNING)] += _NOISE_LIMIT
    # A tail may only be cut short, and its limit taken on trust, where noise bars the way.
    ends.stop[(ends.stop == Stop.TAIL) & (ends.doubt > 1e-9 + 100 * ends.noise)] = Stop.RUNNING
    tails = np.flatnonzero((ends.stop == Stop.TAIL) & (ends.decrement > 1e-5))
    if len(tails):
        _extrapolate(engine, tasks, ends, centre, tails, blocks)
    return ends


def _last_digits(engine: Engine, tasks: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Return the move that changes the last digits of a slot. Next to a bound, it is large."""
    problem, datasets = engine.problem, engine.tasks.dataset[tasks]
    space, low, high = problem.space, problem.low[datasets], problem.high[datasets]
    slots = space.bound(point, low, high)
    gap = np.minimum(
        np.where(space.lower, slots - low, np.inf), np.where(space.upper, high - slots, np.inf)
    )
    return np.maximum(
        1e-15 * np.abs(point), np.minimum(np.nan_to_num(1e-15 * np.abs(slots) / gap), 0.3)
    )


def _extrapolate(
    engine: Engine, tasks: np.ndarray, ends: Ends, centre: Ends, at: np.ndarray, blocks: int | None
) -> None:
    """Refine the limits of tails, from estimates further back, where there is less noise.

    The error of value + decrement is a power series in the decrement that starts at its square.
    """
    root = np.nan_to_num(centre[at].root) * engine.free(tasks[at])[..., None]
    step = (root @ root.mT @ centre.gradient[at, :, None]).mT
    steps_back = np.linspace(0, 2.5, 24)[:, None]
    back = engine.run(tasks[at], ends.point[at, None] - steps_back * step, 0, blocks=blocks)
    left = np.nan_to_num(back.decrement / ends.decrement[at, None], posinf=0.0)[..., None]
    # The noise grows as what is left shrinks, so the latter is the weight.
    design = left ** np.array([1, 3, 4])
    excess = left * (back.value + back.decrement - supremum(ends[at])[:, None])[..., None]
    series = np.linalg.pinv(design) @ excess
    fits = np.abs(design @ series - excess).mean((1, 2)) < 10 * _doubt(ends[at])
    ends.decrement[at] += np.where(fits, series[:, 0, 0], 0.0)


def settle(engine: Engine, tasks: np.ndarray, ends: Ends, blocks: int | None = None) -> Ends:
    """Take vetted ends that stopped short to a stationary point, a kink or an edge."""
    limit = engine.options.max_steps

    def restart(which: np.ndarray, whiten: bool) -> None:
        at = np.flatnonzero(which)
        if len(at):
            frame = np.nan_to_num(ends[at].root) if whiten else None
            again = engine.run(tasks[at], ends.point[at], limit, frame=frame, blocks=blocks)
            keep_better(ends, at, vet(engine, tasks[at], again, blocks))

    # In axes along which the curvature is 1, the Hessian of a narrow valley keeps its digits.
    restart(is_unfinished(ends), whiten=True)
    for _ in engine.modes[1:]:
        suspect = engine.problem.density.opaque | (ends.blocked > 0.01)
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


def keep_better(ends: Ends, at: np.ndarray, others: Ends) -> None:
    """Replace ends by their continuations. One that leads to a runaway was no maximum either."""
    runaway = (others.noise >= _NOISE_LIMIT) & (others.value > ends.value[at] + 1)
    better = (merit(others) > merit(ends[at]) - 1e-9) | runaway
    ends[at[better]] = others[better]


def edges(engine: Engine, tasks: np.ndarray, ends: Ends, blocks: int | None = None) -> np.ndarray:
    """Say which slots cannot move without making the data impossible."""
    here = engine.run(tasks, ends.point, 0, blocks=blocks)
    moves = 1e-6 * _yardstick(engine, here)[:, None] * np.eye(engine.size)
    points = ends.point[:, None, None] + np.stack([moves, -moves], 1)
    beyond = engine.run(tasks, points, 0, blocks=blocks)
    return (beyond.stop == Stop.UNDEFINED).any(1) & engine.free(tasks)


def _yardstick(engine: Engine, ends: Ends) -> np.ndarray:
    """Return about one standard error of each slot, from the scores."""
    with np.errstate(divide="ignore"):
        length = 1 / np.sqrt(ends.scale)
    most = np.where(
        engine.problem.space.bounded, 1.0, np.abs(ends.point) + np.nan_to_num(length, posinf=1)
    )
    return np.clip(length, 1e-9 * np.abs(ends.point), most)


def _descend_on_every_side(
    engine: Engine, tasks: np.ndarray, ends: Ends, blocks: int | None
) -> Ends:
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
        frame = axes[:, None] * np.eye(engine.size)
        cut = engine.run(task, here.point, limit, method=ellipsoid, frame=frame, blocks=blocks)
        after = engine.run(task, cut.point, 50, damping=WARM, blocks=blocks)
        # A move to the rim says that the ellipsoid was too small.
        radius[at] *= np.where((np.abs(cut.point - here.point) > 0.3 * axes).any(-1), 5.0, 1.0)
        gained = after.value > before.value + 1e-8 + 3 * before.noise
        ends[at[after.value > before.value]] = after[after.value > before.value]
        sloped = (ends.stop[at] == Stop.STALLED) | (ends.stop[at] == Stop.RUNNING)
        ends.stop[at[sloped]] = np.where(gained[sloped], Stop.RUNNING, Stop.KINK)
        at = at[gained & sloped]
        if not len(at):
            break
    return ends


def _evolve(engine: Engine, tasks: np.ndarray, ends: Ends, blocks: int | None) -> np.ndarray:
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
