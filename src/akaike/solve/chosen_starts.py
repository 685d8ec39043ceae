"""Spare the search where a model knows what its maxima are like, and chooses starts to suit.

A few starts come first. They are enough if all reach one regular maximum, and the data leave little
room for another. Otherwise the model may have a start for each kind of maximum that it can have,
limits included. If it has not, the usual search follows, and also starts from the best so far.
"""

import numpy as np

from akaike import shortcuts
from akaike.engine.engine import MANY_SLOTS
from akaike.engine.records import LaneResults, Stop
from akaike.problem import ChosenStarts, SolverHints
from akaike.shortcuts import Shortcut
from akaike.solve.climbs import Climbs
from akaike.solve.finish import EXPLORING_STEPS
from akaike.solve.ranking import is_unfinished, ranking_value, same_value
from akaike.solve.stopping import FIRST_WIDE_STAGE

# With fewer observations for each free slot, a part of the model can fit a few of them very well,
# at a maximum that no ordinary start leads to.
_OBSERVATIONS_PER_SLOT = 25
# A standard error, by `ChosenStarts.ruler`. A share with a larger one is within three of them of 0,
# where a chance pattern in a few rows can be worth as much as the whole maximum.
_WELL_DETERMINED = 0.33


def has_chosen_starts(search: Climbs) -> bool:
    engine = search.engine
    has_any = type(engine.hints).chosen_starts is not SolverHints.chosen_starts
    is_ours = engine.tasks.init is None and engine.options.optimizer is None
    return (
        has_any
        and is_ours
        and engine.size < MANY_SLOTS
        and shortcuts.allows(Shortcut.CHOSEN_STARTS)
    )


def climb_from_chosen_starts(
    search: Climbs, centres: np.ndarray, warm_starts: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that still need the search, and all rows x any x slots starts for that."""
    engine, tasks = search.engine, search.tasks
    datasets = engine.tasks.dataset[tasks].tolist()
    by_dataset = {
        dataset: engine.hints.chosen_starts(engine.problem, dataset, centre, engine.options.seed)
        for dataset, centre in dict(zip(datasets, centres, strict=True)).items()
    }
    chosen = [by_dataset[dataset] for dataset in datasets]
    few, known = np.array([each.few for each in chosen]), []
    if warm_starts is not None:
        known.append(warm_starts)
    results = search.explore(tasks, np.concatenate([few, *known], 1), EXPLORING_STEPS)
    best = results[np.arange(len(tasks)), np.nan_to_num(results.value, nan=-np.inf).argmax(1)]

    is_done = _is_beyond_doubt(search, chosen, results)
    if is_done.any():
        search.enter(np.flatnonzero(is_done), results[is_done], few.shape[1])
    # Those starts are made for the whole model, on rows that all count alike.
    is_whole = engine.free(tasks).all(-1) & (engine.tasks.weights is None)
    has_more = is_whole & np.array([each.more is not None for each in chosen])
    if len(rows := np.flatnonzero(~is_done & has_more & np.isfinite(best.value))):
        more = np.array([chosen[row].more(best.point[row]) for row in rows])  # type: ignore[misc]
        both = search.explore(tasks[rows], more, EXPLORING_STEPS).beside(results[rows])
        search.enter(rows, both, more.shape[1] + few.shape[1])
        is_done[rows] = _has_ended_well(search, rows)
        search.board.stage[rows[is_done[rows]]] = FIRST_WIDE_STAGE  # so that none is resumed
    if is_done.any():
        shortcuts.note(Shortcut.CHOSEN_STARTS)
    reached = np.where(np.isfinite(best.point), best.point, centres)
    return np.flatnonzero(~is_done), np.concatenate([*known, reached[:, None]], 1)


def _is_beyond_doubt(
    search: Climbs, chosen: list[ChosenStarts], results: LaneResults
) -> np.ndarray:
    """Say where all the rows x starts results are one regular maximum that is well determined."""
    engine, first = search.engine, results[:, 0]
    free = engine.free(search.tasks)
    agree = (results.stop == Stop.REGULAR) & same_value(results.value, results.value[:, :1])
    errors = np.array([each.ruler for each in chosen]) @ (first.cov_factor * free[:, :, None])
    n = engine.problem.n[engine.tasks.dataset[search.tasks]]
    return (
        agree.all(1)
        & (np.linalg.norm(errors, axis=(1, 2)) < _WELL_DETERMINED)
        & (n >= _OBSERVATIONS_PER_SLOT * free.sum(-1))
    )


def _has_ended_well(search: Climbs, rows: np.ndarray) -> np.ndarray:
    """Say where the best result is sound and finished, and no higher one had to be rejected."""
    best = search.board.best[rows]
    return ~is_unfinished(best) & (ranking_value(best) > search.board.rejected.value[rows])
