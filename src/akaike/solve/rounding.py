"""Tell true maxima from those that rounding makes, and rank ends with that in mind."""

import numpy as np

from akaike.engine.engine import Engine
from akaike.engine.methods import shaking
from akaike.engine.records import LaneResults, Stop

NOISE_LIMIT = 0.2  # in the log-likelihood; an end with more is no maximum
_HAIR = 1e-6  # in standard errors
_SIDES = np.array([[1.0], [-1.0]])
# Uneven, since the rounding errors of evenly spaced numbers can be smooth.
_JITTER = np.array([1.0, 1.9, 3.3, 4.1, 5.6, 6.7])
_ROUGH = np.linalg.svd(np.vander(_JITTER, 3))[0][:, 3:]  # what no parabola explains


def merit(ends: LaneResults) -> np.ndarray:
    """Return a cautious log-likelihood to rank ends by: -inf for one that is no maximum at all."""
    cautious = supremum(ends) - 20 * _doubt(ends) - np.where(ends.stop == Stop.REGULAR, 0.0, 1e-8)
    cautious -= 2e-7 * is_unfinished(ends)
    return np.where(ends.rounding_error < NOISE_LIMIT, cautious, -np.inf)


def agree(ends: LaneResults, best: LaneResults) -> np.ndarray:
    """Say whether ends are the same maximum as the best, as far as their noise lets one tell."""
    doubt = _doubt(ends) + _doubt(best)
    return (doubt < NOISE_LIMIT) & same(supremum(ends), supremum(best), 5 * doubt)


def same(first: np.ndarray, second: np.ndarray, slack: np.ndarray | float = 0.0) -> np.ndarray:
    """Say whether two log-likelihoods are one maximum."""
    with np.errstate(invalid="ignore"):
        return np.abs(first - second) <= 1e-5 + 1e-10 * np.abs(second) + slack


def _doubt(ends: LaneResults) -> np.ndarray:
    return np.maximum(ends.rounding_error, np.where(ends.stop == Stop.TAIL, ends.tail_error, 0.0))


def supremum(ends: LaneResults) -> np.ndarray:
    """Return the value, with what is left to gain along a tail."""
    return ends.value + np.where(ends.stop == Stop.TAIL, ends.decrement, 0.0)


def is_unfinished(ends: LaneResults) -> np.ndarray:
    """Say which ends still have a slope that rounding does not explain."""
    open_ = (ends.stop == Stop.STILL_CLIMBING) | (ends.stop == Stop.STALLED)
    return (
        open_
        & ~(ends.decrement < 1e-7 + 10 * ends.rounding_error)
        & (ends.rounding_error < NOISE_LIMIT)
    )


def is_steep(here: LaneResults, within: float) -> np.ndarray:
    """Say which slots change the terms by 1 when they move by that share of their size."""
    return here.score_squares * (within * here.point) ** 2 > 1


def is_pulled(here: LaneResults) -> np.ndarray:
    """Say where a few terms all pull a slot one way, as they do next to a pole."""
    return here.gradient**2 > 0.5 * here.score_squares


def vet(
    engine: Engine,
    tasks: np.ndarray,
    ends: LaneResults,
    blocks: int | None = None,
    bar: np.ndarray | float = -np.inf,
) -> LaneResults:
    """Measure the rounding noise in each value. It is infinite where the likelihood has run away.

    Rounding makes false maxima, far above the true one, and they show as noise: the value jumps
    when the point moves by a hair. Ends above ``bar`` also get a test that compiles.
    """
    centre = engine.run(tasks, ends.point, 0, blocks=blocks)
    digits = _last_digits(engine, tasks, ends.point)
    size = np.where(engine.problem.space.bounded, 1.0, np.abs(ends.point) / 10)
    unit = np.fmin(size, 1 / np.sqrt(centre.score_squares))
    near = _jitter(engine, tasks, ends, np.maximum(_HAIR * unit, digits), blocks)
    ends.rounding_error[:] = _noise(near)
    if len(at := np.flatnonzero((ends.value > bar + 1e-6) & (ends.rounding_error < NOISE_LIMIT))):
        hidden = _staircase(engine, tasks[at], ends[at], unit[at], blocks)
        ends.rounding_error[at] = np.maximum(ends.rounding_error[at], hidden)
    ends.rounding_error[_has_run_away(engine, tasks, ends, centre, digits, blocks)] = np.inf
    on_edge = ~np.isfinite(near).all((1, 2)) | is_steep(centre, 1e-8).any(-1)
    if len(at := np.flatnonzero(on_edge & ~is_unfinished(ends) & (merit(ends) > bar))):
        ends.rounding_error[at[_borders_a_pole(engine, tasks[at], ends[at], blocks)]] = np.inf
    # A steep slope that only noise has stopped leads on upwards, out of reach.
    barred = (ends.rounding_error > 1e-3) & (ends.decrement > 1 + 100 * ends.rounding_error)
    ends.rounding_error[barred & (ends.stop != Stop.STILL_CLIMBING) & (ends.stop != Stop.TAIL)] += (
        NOISE_LIMIT
    )
    # A tail may only be cut short, and its limit taken on trust, where noise bars the way.
    ends.stop[(ends.stop == Stop.TAIL) & (ends.tail_error > 1e-12 + 100 * ends.rounding_error)] = (
        Stop.STILL_CLIMBING
    )
    tails = (ends.stop == Stop.TAIL) & np.isfinite(near).all((1, 2))
    ends.value[tails] = near[tails].mean((1, 2))  # an average has less noise
    if len(at := np.flatnonzero(tails & (ends.decrement > 1e-5))):
        _extrapolate(engine, tasks, ends, centre, at, blocks)
    return ends


def _jitter(
    engine: Engine, tasks: np.ndarray, ends: LaneResults, move: np.ndarray, blocks: int | None
) -> np.ndarray:
    """Return the values on each side, taken alone since a kink or an edge may lie between."""
    move = move * np.cos(np.arange(engine.size) * 2.4)
    offsets = np.array([_JITTER, -_JITTER])[..., None] * move[:, None, None]
    return engine.values(tasks, ends.point[:, None, None] + offsets, blocks)


def _staircase(
    engine: Engine, tasks: np.ndarray, ends: LaneResults, unit: np.ndarray, blocks: int | None
) -> np.ndarray:
    """Return the noise of steps, as in 1 - exp(-1e-16), that are too wide for a hair to cross."""
    shaken = engine.run(tasks, ends.point, 0, method=shaking, blocks=blocks).rounding_error
    noise = np.where(shaken > 0.3, NOISE_LIMIT, shaken / 10)
    # The rows' errors can cancel in a shake, so it serves to size a move that does cross steps.
    reach = np.minimum(100 * shaken, 0.1)
    if len(at := np.flatnonzero((reach > 10 * _HAIR) & (noise < NOISE_LIMIT))):
        wide = _jitter(engine, tasks[at], ends[at], reach[at, None] * unit[at], blocks)
        noise[at] = np.maximum(noise[at], _noise(wide))
    return noise


def _noise(near: np.ndarray) -> np.ndarray:
    rough = np.square((near - near[..., :1]) @ _ROUGH).mean(-1)
    noise = np.sqrt(np.where(np.isfinite(rough), rough, 0.0).max(1))
    # Past a true edge every value is lost. Values that come and go are lost to rounding.
    flickers = (np.diff(1 * np.isfinite(near)) > 0).any((1, 2))
    return np.where(flickers, np.maximum(noise, NOISE_LIMIT), noise)


def _has_run_away(
    engine: Engine,
    tasks: np.ndarray,
    ends: LaneResults,
    centre: LaneResults,
    digits: np.ndarray,
    blocks: int | None,
) -> np.ndarray:
    space, units = engine.problem.space, engine.problem.density.units
    # A scale has collapsed if the last digit of some slot matters.
    signs = (centre.score_squares * (1e-15 * ends.point) ** 2 > 0.1) & (
        ends.rounding_error >= NOISE_LIMIT
    )[:, None]
    # A collapse can also be smooth, all the way to the end of floating point.
    is_logarithm = space.bounded | (units.known[0] & ~units.powers[0].any(-1))[space.owners]
    signs |= is_logarithm & (np.abs(ends.point) > 100) & (centre.gradient * ends.point > 10)
    signs |= centre.score_squares > 1e120
    # Or it ends where a slot is its bound in all but the last digits.
    signs |= space.bounded & (digits > 0.01) & (np.abs(centre.gradient) > 0.1)
    away = signs.any(-1) & (ends.decrement > 1e-6)
    # A pole, as where a threshold meets the smallest value.
    away |= (is_steep(centre, 1e-12) & is_pulled(centre)).any(-1) & (
        ends.stop != Stop.STILL_CLIMBING
    )
    sheer = is_steep(centre, 1e-8).any(-1) | (centre.stop == Stop.UNDEFINED)
    if len(at := np.flatnonzero(sheer & ~away & np.isfinite(ends.value))):
        away[at] = is_pole(engine, tasks[at], ends.point[at], blocks)
    # Next to overflow the slope may be lost, but the value still shows the climb.
    extreme = space.bounded & (np.abs(ends.point) > 300)
    if len(at := np.flatnonzero(extreme.any(-1))):
        back = engine.values(tasks[at], ends.point[at] * np.where(extreme[at], 0.9, 1), blocks)
        away[at] |= back < ends.value[at] - 1
    return away


def is_pole(engine: Engine, tasks: np.ndarray, point: np.ndarray, blocks: int | None) -> np.ndarray:
    """Say where each tenfold step back costs the same, as only at a pole, however weak."""
    moves = _own_sizes(engine, point)
    steps = (_SIDES * [1e-9, 1e-8, 1e-7])[..., None]
    points = point[:, None, None, None] + moves[:, :, None, None] * steps
    first, second = np.moveaxis(-np.diff(engine.values(tasks, points, blocks)), -1, 0)
    return ((first > 1e-3) & (np.abs(second - first) < 0.2 * first)).any((1, 2))


def _borders_a_pole(
    engine: Engine, tasks: np.ndarray, ends: LaneResults, blocks: int | None
) -> np.ndarray:
    """Say where an edge turns into a pole next door, as a GEV's does at a shape of -1."""
    sizes, barred = _own_sizes(engine, ends.point), barred_sides(engine, tasks, ends.point, blocks)
    # Each barred slot steps back, another moves a little, and the first returns to the edge alone.
    row, slot, side = np.nonzero(barred & (barred.sum(-1).cumsum(-1) <= 3)[..., None])
    borders = np.zeros(len(tasks), bool)
    if len(row):
        back = ends.point[row] - 0.1 * _SIDES[side] * sizes[row, slot]
        starts = back[:, None] + 0.01 * np.concatenate([sizes[row], -sizes[row]], 1)
        hold = (np.arange(engine.size) != slot[:, None])[:, None]
        found = engine.run(tasks[row], starts, 200, hold=hold, blocks=blocks)
        found = found[np.arange(len(row)), found.value.argmax(1)]
        higher = found.value > ends.value[row]
        if len(row := row[higher]):
            poles = is_pole(engine, tasks[row], found.point[higher], blocks)
            borders[row[poles]] = True
    return borders


def barred_sides(
    engine: Engine, tasks: np.ndarray, point: np.ndarray, blocks: int | None
) -> np.ndarray:
    """Say, for tasks x slots x (up, down), where the least move makes the data impossible."""
    beyond = point[:, None, None] + 1e-7 * _SIDES * _own_sizes(engine, point)[:, :, None]
    barred = np.isinf(engine.values(tasks, beyond, blocks))
    return barred & ~barred[..., ::-1]


def _own_sizes(engine: Engine, point: np.ndarray) -> np.ndarray:
    """Return, for each slot, a move of that slot alone by its own size."""
    return np.maximum(np.abs(point), engine.problem.space.bounded)[..., None] * np.eye(engine.size)


def _last_digits(engine: Engine, tasks: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Return the move that changes the last digits of a slot. Next to a bound, it is large."""
    problem, datasets = engine.problem, engine.tasks.dataset[tasks]
    space, low, high = problem.space, problem.low[datasets], problem.high[datasets]
    slots = space.constrain(point, low, high)
    gap = np.minimum(
        np.where(space.lower, slots - low, np.inf), np.where(space.upper, high - slots, np.inf)
    )
    return np.maximum(
        1e-15 * np.abs(point), np.minimum(np.nan_to_num(1e-15 * np.abs(slots) / gap), 0.3)
    )


def _extrapolate(
    engine: Engine,
    tasks: np.ndarray,
    ends: LaneResults,
    centre: LaneResults,
    at: np.ndarray,
    blocks: int | None,
) -> None:
    """Refine the limits of tails, from estimates further back, where there is less noise.

    The error of value + decrement is a power series in the decrement that starts at its square.
    """
    root = np.nan_to_num(centre[at].cov_factor) * engine.free(tasks[at])[..., None]
    step = (root @ root.mT @ centre.gradient[at, :, None]).mT
    steps_back = np.linspace(0, 6, 48)
    points = ends.point[at, None] - steps_back[:, None] * step
    back = engine.run(tasks[at], points, 0, blocks=blocks)
    left = np.nan_to_num(back.decrement / ends.decrement[at, None], posinf=0.0)[..., None]
    # The noise grows as what is left shrinks, so the latter is the weight.
    excess = left * (back.value + back.decrement - supremum(ends[at])[:, None])[..., None]

    def fit(count: int, terms: int) -> tuple[np.ndarray, np.ndarray]:
        part, wanted = left[:, :count], excess[:, :count]
        design = part * (part / part.max(1, keepdims=True)) ** np.array([0, 2, 3, 4][:terms])
        series = np.linalg.pinv(np.nan_to_num(design)) @ wanted
        return series[:, 0, 0], np.abs(design @ series - wanted).mean((1, 2))

    correction, noise = fit(20, 3)
    sound = noise < 10 * _doubt(ends[at])
    # The longest stretch that the series fits about as well decides.
    for count in (28, 38, 48):
        longer, misfit = fit(count, 4)
        correction = np.where(misfit < 2 * noise, longer, correction)
    ends.decrement[at] += np.where(sound, correction, 0.0)
