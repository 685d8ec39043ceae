"""Give each search's best end its status, its k and its covariance."""

import numpy as np

from akaike.engine.engine import WARM, Engine
from akaike.engine.records import LaneResults, Stop
from akaike.problem import ParameterSpace, Solution, Status, reasons
from akaike.solve.flatness import FlatDirections, profile, redundant, runs_off, supremum_along
from akaike.solve.multistart import Multistart
from akaike.solve.nonsmooth import confirm, edges, keep_better
from akaike.solve.rounding import (
    barred_sides,
    is_pole,
    is_steep,
    is_unfinished,
    merit,
    supremum,
    vet,
)

_ROUNDS = 20


def regular_solution(engine: Engine, tasks: np.ndarray, ends: LaneResults) -> Solution:
    """Return the solution at these ends, were they all regular maxima."""
    free = engine.free(tasks)
    with np.errstate(all="ignore"):
        root = ends.cov_factor * free[:, :, None]
    ones = np.ones((2, len(tasks)), np.int64)
    status = np.full(len(tasks), Status.OK, np.int8)
    loose = np.zeros(free.shape, bool)
    return Solution(ends.point.copy(), supremum(ends), root, loose, status, free.sum(-1), *ones)


def judge(search: Multistart) -> Solution:
    """Return the solution of a finished search, looking closer wherever its end is not regular."""
    if search.stage.any():
        _confirm_narrow(search, np.flatnonzero(search.stage))
    if (search.best.stop == Stop.REGULAR).all() and np.isinf(search.runaway.value).all():
        return _counted(search)
    displaced = (search.best.stop != Stop.REGULAR) & np.isfinite(search.regular.value)
    displaced &= np.isinf(search.runaway.rounding_error)  # a collapse, and no mere rounding
    at = _near_collapse(search, np.flatnonzero(displaced))
    search.top[at, 0] = search.regular[at]
    at = np.flatnonzero((search.best.stop != Stop.REGULAR) & np.isfinite(merit(search.best)))
    before = search.best.value[at]
    profiles = _improve(search, at)
    # Starts can agree on a plateau, where several slots are idle, or miss what a probe then finds.
    plateau = (profiles.rises & profiles.sinks).sum(-1) > 1
    doubted = at[(plateau | (search.best.value[at] > before + 0.1)) & (search.stage[at] < 2)]
    if len(doubted):
        search.resume(doubted)
        _confirm_narrow(search, doubted)
        at = np.flatnonzero((search.best.stop != Stop.REGULAR) & np.isfinite(merit(search.best)))
        profiles = _improve(search, at)
    ends, solution = search.best, _counted(search)
    lost = np.isinf(merit(ends)) | is_unfinished(ends)
    if np.isfinite(search.runaway.value).any():
        lost |= _fits_exactly(search)
    kept = ~lost[at] & (ends.stop[at] != Stop.REGULAR)
    if kept.any():
        looks = FlatDirections._make(each[kept] for each in profiles)
        solution.put(at[kept], _diagnose(search, at[kept], looks))
        lost |= np.isinf(merit(search.best))
    for row in np.flatnonzero(lost).tolist():
        _give_up(search, solution, row)
    return solution


def _counted(search: Multistart) -> Solution:
    solution = regular_solution(search.engine, search.tasks, search.best)
    solution.starts, solution.agreed = search.tried, search.agreed
    return solution


def _confirm_narrow(search: Multistart, at: np.ndarray) -> None:
    """Check the regular maxima that lie in narrow valleys."""
    best = search.best[at]
    narrow = (best.stop == Stop.REGULAR) & (best.pivots < 1e-5 * best.score_squares).any(-1)
    at, ends = at[narrow], best[narrow]
    confirm(search.engine, search.tasks[at], ends)
    if (false := ends.stop != Stop.REGULAR).any():
        search.top[at[false], 0] = vet(search.engine, search.tasks[at[false]], ends[false])


def _improve(search: Multistart, at: np.ndarray) -> FlatDirections:
    """Profile around the ends, and move on for as long as that finds higher ground."""
    engine = search.engine
    flags = np.zeros((3, len(at), engine.size), bool)
    going = np.arange(len(at))
    for _ in range(_ROUNDS):
        if not len(going):
            break
        rows = at[going]
        before = search.best[rows]
        hold = np.zeros(before.point.shape, bool)
        flags[:, going], best = profile(engine, search.starts, search.tasks[rows], before, hold)
        slack = np.where(is_unfinished(before), 2e-8, 2e-7) + 10 * before.rounding_error
        higher = best.value > supremum(before) + slack
        if higher.any():
            search.follow(rows[higher], best.point[higher, None])
            _confirm_narrow(search, rows[higher])
        after = search.best[rows]
        going = going[(merit(after) > merit(before) + slack) & (after.stop != Stop.REGULAR)]
    looks = FlatDirections(*flags)
    # So near a limit, a slope that no probe can follow is rounding.
    spent = (looks.rises | looks.sinks).any(-1) & (search.best.decrement[at] < 1e-6)
    search.top.stop[at[spent & is_unfinished(search.best[at])], 0] = Stop.STATIONARY
    search.top.stop[at[going], 0], search.top.decrement[at[going], 0] = Stop.STILL_CLIMBING, np.inf
    return looks


def _diagnose(search: Multistart, at: np.ndarray, looks: FlatDirections) -> Solution:
    """Return the solution at ends that are finished but not regular."""
    engine, tasks, ends = search.engine, search.tasks[at], search.best[at]
    loose = looks.rises | looks.sinks
    hold, limit = _sort_loose(search, tasks, ends, looks)
    # At a kink the curvature says nothing, and the scores give the information instead.
    bent = ends.stop == Stop.KINK
    if len(firm := np.flatnonzero(~loose.any(-1) & ~bent)):
        bent[firm] = _lacks_curvature(engine, tasks[firm], ends[firm])
    idle = engine.free(tasks) & ~hold & (ends.score_squares == 0)
    if len(narrow := np.flatnonzero(~(loose | idle).any(-1) & ~bent)):
        basis = np.nan_to_num(ends[narrow].cov_factor)
        polished = engine.run(tasks[narrow], ends.point[narrow], 50, basis=basis, damping=WARM)
        keep_better(ends, narrow, vet(engine, tasks[narrow], polished))
        gone = np.isinf(merit(ends))  # it ran away after all, and `judge` gives it up
        search.top[at[gone], 0] = search.runaway[at[gone]] = ends[gone]
    edge = np.zeros(loose.shape, bool)
    if len(kinks := np.flatnonzero(ends.stop == Stop.KINK)):
        edge[kinks] = edges(engine, tasks[kinks], ends[kinks])

    solution = regular_solution(engine, tasks, ends)
    solution.starts, solution.agreed = search.tried[at], search.agreed[at]
    solution.k -= hold.sum(-1)
    solution.no_se = loose | edge | idle
    solution.status[loose.any(-1)] = Status.UNIDENTIFIED
    solution.status[(limit | edge).any(-1)] = Status.BOUNDARY
    upward = np.where(looks.rises == looks.sinks, ends.point > search.centre[at], looks.rises)
    # A stall on the way to a collapse can pass for a limit, though not for one such as df = inf.
    stalled = _near_collapse(search, at[(limit & ~(upward & engine.problem.space.bounded)).any(-1)])
    search.top[stalled, 0] = search.runaway[stalled]
    if (short := limit.any(-1) & (ends.rounding_error > 1e-9)).any():
        heading = np.where(upward, 1, -1) * limit
        solution.loglik[short] = supremum_along(
            engine, tasks[short], ends[short], hold[short], heading[short]
        )
    space = engine.problem.space
    for row, task in enumerate(tasks):
        if bent[row]:
            solution.cov_factor[row] = _root_from_scores(
                engine, task, ends.point[row], solution.no_se[row]
            )
        dataset = engine.tasks.dataset[task]
        bounds = engine.problem.low[dataset], engine.problem.high[dataset]
        why: list[reasons.Reason] = []
        if limit[row].any():
            why.append(_at_limit(space, limit[row], upward[row], *bounds))
        if edge[row].any():
            why.append(reasons.AtEdge(space.entries_of(edge[row])))
        if (flat := loose[row] & ~limit[row]).any():
            why.append(reasons.Flat(space.entries_of(flat), redundant=int(hold[row].sum())))
        if bent[row] and not edge[row].any():
            why.append(reasons.AtKink())
        if why:
            solution.reasons[row] = tuple(why)
    return solution


def _at_limit(
    space: ParameterSpace, slots: np.ndarray, upward: np.ndarray, low: np.ndarray, high: np.ndarray
) -> reasons.AtLimit:
    """Say where slots are heading: for a bound, or for infinity."""
    far = np.where(upward, 1e3, -1e3)
    limits = np.where(space.bounded, space.constrain(far, low, high), far * np.inf)
    limits = np.where(space.entrywise, limits, np.nan)
    return reasons.AtLimit(space.entries_of(slots), limits=tuple(limits[slots].tolist()))


def _near_collapse(search: Multistart, at: np.ndarray) -> np.ndarray:
    """Return those whose best end is needle-sharp, still sloped, and below one that ran away."""
    best = search.best[at]
    sloped = ~(best.decrement < 1e-3) | (best.stop == Stop.KINK)
    at = at[(search.runaway.value[at] > best.value) & sloped]
    here = search.engine.run(search.tasks[at], search.best.point[at], 0)
    # Rows that are fitted exactly have no score, but their curvature shows the needle.
    here.score_squares[:] = np.fmax(here.score_squares, np.abs(here.pivots))
    return at[is_steep(here, 1e-5).any(-1)]


def _sort_loose(
    search: Multistart, tasks: np.ndarray, ends: LaneResults, looks: FlatDirections
) -> tuple[np.ndarray, np.ndarray]:
    """Return the slots that are redundant, and those that head for a limit.

    Ends with redundant slots are replaced by the maxima with those held.
    """
    engine, starts = search.engine, search.starts
    loose, flat = looks.rises | looks.sinks, looks.flat
    hold, limit = np.zeros(loose.shape, bool), loose & ~flat
    if len(at := np.flatnonzero((loose.sum(-1) > 1) | flat.any(-1))):
        hold[at] = redundant(engine, starts, tasks[at], ends[at], loose[at])
        # With fewer terms than slots the scores lack rank anyway, which proves nothing at a limit.
        if engine.problem.density.pointwise_count < 2:
            hold[~flat.any(-1)] = False
    # Without its redundant slots, the model may have an ordinary maximum.
    if len(at := np.flatnonzero(hold.any(-1))):
        held = engine.run(tasks[at], ends.point[at], 100, hold=hold[at], damping=WARM)
        held = vet(engine, tasks[at], held)
        usable = merit(held) > merit(ends[at]) - 1e-6
        at, held = at[usable], held[usable]
        ends[at], limit[at] = held, False
        if len(at := at[held.stop != Stop.REGULAR]):
            second, _ = profile(engine, starts, tasks[at], ends[at], hold[at])
            limit[at] = (second.rises | second.sinks) & ~second.flat
    level = loose & ~hold & (~limit.any(-1) & (ends.stop != Stop.REGULAR))[:, None]
    if len(at := np.flatnonzero(level.sum(-1) > 1)):
        at = at[runs_off(engine, starts, tasks[at], ends[at], level[at], hold[at])]
        limit[at] = level[at]
    return hold, limit


def _lacks_curvature(engine: Engine, tasks: np.ndarray, ends: LaneResults) -> np.ndarray:
    """Say where the likelihood is straight along a slot that the terms do depend on."""
    alone = ~np.eye(engine.size, dtype=bool)
    each = engine.run(tasks, np.repeat(ends.point[:, None], engine.size, 1), 0, hold=alone)
    return (np.abs(each.pivots) < 1e-12 * each.score_squares).any((1, 2))


def _root_from_scores(
    engine: Engine, task: int, point: np.ndarray, loose: np.ndarray
) -> np.ndarray:
    tasks = np.array([task])
    slots = np.flatnonzero(engine.free(tasks)[0] & ~loose)
    terms = np.concatenate([each.ravel() for each in engine.unpadded(task)])
    scores = engine.pointwise(tasks, point[None], scores=True)[0, 1:][np.ix_(slots, terms)]
    root = np.full((engine.size, engine.size), 0.0)
    root[slots] = np.nan
    if len(terms) > len(slots) and np.isfinite(scores).all():
        size = np.linalg.norm(scores, axis=1, keepdims=True) + 1e-300
        triangle = np.linalg.qr((scores / size).T, mode="r")
        root[slots] = 0.0
        root[np.ix_(slots, slots)] = np.linalg.pinv(triangle) / size
    return root


def _fits_exactly(search: Multistart) -> np.ndarray:
    """Say where a runaway raises every term. Unlike one collapsed component, that is the fit."""
    engine, best, runaway = search.engine, search.best, search.runaway
    terms = max(engine.problem.density.pointwise_count, 1)
    with np.errstate(invalid="ignore"):
        exact = np.isfinite(merit(best)) & (runaway.value > best.value + 3 * terms)
    exact &= np.isinf(runaway.rounding_error)  # else it is only rounding
    at = np.flatnonzero(exact)
    if len(at):
        high, low = (engine.pointwise(search.tasks[at], each.point[at]) for each in (runaway, best))
        exact[at] = ((high > low + 1) | (high == low)).all((1, 2)) & (
            (high > 5) | (high == low)
        ).any((1, 2))
    return exact


def _give_up(search: Multistart, solution: Solution, row: int) -> None:
    space, best, runaway = search.engine.problem.space, search.best[row], search.runaway[row]
    unfinished = bool(is_unfinished(best))
    last = runaway if runaway.value > (best.value if unfinished else -np.inf) else best
    solution.cov_factor[row] = np.nan
    solution.loglik[row] = last.value
    solution.point[row] = last.point if np.isfinite(last.value) else search.centre[row]
    solution.status[row], solution.agreed[row] = Status.FAILED, 0
    if last is runaway:
        solution.status[row] = Status.UNBOUNDED
        solution.reasons[row] = (_why_unbounded(search, row),)
    elif unfinished:
        free = search.engine.free(search.tasks[row])
        steepest = np.argmax(
            np.nan_to_num(last.gradient**2 / np.maximum(last.score_squares, 1e-300)) * free
        )
        solution.reasons[row] = (reasons.OutOfSteps(space.entries_of(np.array([steepest]))),)
    else:
        solution.reasons[row] = (reasons.Undefined(),)


def _why_unbounded(search: Multistart, row: int) -> reasons.Reason:
    engine, tasks, last = search.engine, search.tasks[[row]], search.runaway[row]
    space = engine.problem.space
    slots = barred_sides(engine, tasks, last.point[None], None)[0].any(-1)
    if slots.any() and is_pole(engine, tasks, last.point[None], None)[0]:
        return reasons.AtPole(space.entries_of(slots))
    # Blame the bounded slot that went furthest, or else the most sensitive one.
    free, centre = engine.free(tasks)[0], search.centre[row]
    travel = np.abs(last.point - centre) * (space.bounded & free)
    slot = np.argmax(travel if travel.max() > 5 else last.score_squares * free, keepdims=True)
    return reasons.Diverges(space.entries_of(slot), grows=bool((last.point > centre)[slot].item()))
