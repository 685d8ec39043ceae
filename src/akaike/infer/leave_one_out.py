"""Exact leave-one-out: every refit is a lane in which one row has a weight of 0.

A row with a frequency loses one of its observations, and its result counts that many times.
"""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from akaike.declare.trace import is_unchanging
from akaike.engine import Engine
from akaike.errors import FitWarning, listing
from akaike.infer.fitted import Fitted
from akaike.infer.observations import by_rows, counts_of, observed, weightable, with_columns
from akaike.problem import Problem, Solution, Status, Tasks
from akaike.solve.warm import refit

# Log-densities that are evaluated in one call: 32 MB, where all refits would need n^2 of them.
_MOST_AT_ONCE = 1 << 22
# In log-density. A refit that heads for a limit stops short of it, so a left-out row that has
# already fallen this far, to a few millionths of its density, is impossible at the limit.
_VANISHED = 12.0


class _Folds(NamedTuple):
    """One refit for each row that has any observations.

    Attributes:
        numbers: The row's number, for messages.
        rows: Its place among the weights, which run through one row set after another.
        places: Where its log-densities lie among the engine's, filled up with -1.
        counts: How often it counts.
    """

    numbers: np.ndarray
    rows: np.ndarray
    places: np.ndarray
    counts: np.ndarray


def held_out(fitted: Fitted) -> np.ndarray:
    """Return each row's log-density under the fit without it, times how often the row counts."""
    fitted = fitted.reconditioned
    full = fitted.solution
    problem, places = _with_a_row_for_each_observation(fitted)
    folds = _folds(fitted, problem, places)
    values = fitted.engine.pointwise(np.zeros(1, int), full.point, True)[0]
    by_fold = np.where(folds.places >= 0, values[:, folds.places], 0.0).sum(-1)
    in_full_fit, scores = by_fold[0], by_fold[1:]
    refits = _refits(fitted, problem, folds, scores)

    # A regression with no user's code in it can be evaluated on one row, which saves a factor n.
    if fitted.info.predictors and is_unchanging(fitted.bound.model.function):
        left_out = _alone(fitted, folds.rows, refits.point)
    else:
        left_out = _among_all(fitted, folds.places, refits.point)
    has_lost_se = (refits.no_se & ~full.no_se).any(-1)
    is_at_limit = has_lost_se & (refits.status == Status.BOUNDARY)
    has_vanished = is_at_limit & (left_out < in_full_fit - _VANISHED * folds.counts)
    left_out[np.isnan(left_out) | has_vanished] = -np.inf
    is_unknown = ~refits.ranked | (refits.k < full.k) | (has_lost_se & ~is_at_limit)
    if is_unknown.any():
        warnings.warn(
            f"{fitted.bound.model.name} has no leave-one-out score: without observation "
            f"{listing(folds.numbers[is_unknown], 5)} (counting from 0), there is no maximum that "
            "predicts it. Merge levels that occur only once, or use another criterion.",
            FitWarning,
            stacklevel=4,
        )
    return np.where(is_unknown, np.nan, left_out)


def _with_a_row_for_each_observation(fitted: Fitted) -> tuple[Problem, dict[int, np.ndarray]]:
    """Return a problem that takes weights, and `by_rows` for each of its row sets."""
    dependence, whole_rows = observed(fitted, "Leave-one-out", by_row=True)
    problem, padding = weightable(fitted, dependence)
    arrays = by_rows(fitted, dependence)
    axes = [along for along in dependence.axes if along]
    row_sets = [row_set for row_set, _ in axes]
    if whole_rows or len(set(row_sets)) == len(row_sets):
        together: dict[int, list[np.ndarray]] = {row_set: [] for row_set in sorted(row_sets)}
        for row_set, places in zip(row_sets, arrays, strict=True):
            together[row_set].append(places)
        return problem, {row_set: np.hstack(parts) for row_set, parts in together.items()}
    # Two samples of equal size share a row set, yet their observations leave one at a time.
    # So each array gets a new row set of its own.
    first_new = len(padding.lengths)
    padding = padding._replace(
        axes=tuple((first_new + i, axis) for i, (_, axis) in enumerate(axes)),
        lengths=padding.lengths + tuple(padding.lengths[row_set] for row_set in row_sets),
    )
    lengths = np.hstack([problem.lengths, problem.lengths[:, row_sets]])
    split = replace(problem, padding=padding, lengths=lengths, hints=None)
    return split, dict(enumerate(arrays, first_new))


def _folds(fitted: Fitted, problem: Problem, places: dict[int, np.ndarray]) -> _Folds:
    lengths = problem.lengths[fitted.datasets[0]]
    first_rows = np.cumsum([0, *lengths])
    rows = np.concatenate([first_rows[i] + np.arange(lengths[i]) for i in places])
    width = max(each.shape[1] for each in places.values())
    padded = np.concatenate(
        [np.pad(p, [(0, 0), (0, width - p.shape[1])], constant_values=-1) for p in places.values()]
    )
    counts = counts_of(fitted, len(rows))
    numbers = np.flatnonzero(counts)
    return _Folds(numbers, rows[numbers], padded[numbers], counts[numbers])


def _refits(fitted: Fitted, problem: Problem, folds: _Folds, scores: np.ndarray) -> Solution:
    """Solve every fold. ``scores`` are slots x folds: those of its row, in the full fit."""
    full, row_count = fitted.solution, problem.lengths[fitted.datasets[0]].sum()

    def weights(tasks: np.ndarray) -> np.ndarray:
        kept = np.ones((len(tasks), row_count))
        kept[np.arange(len(tasks)), folds.rows[tasks]] = 1 - 1 / folds.counts[tasks]
        return kept

    tasks = Tasks(fitted.datasets.repeat(len(folds.rows)), fitted.restrictions_of(0), weights)
    starts, is_regular = np.tile(full.point, (len(folds.rows), 1)), full.status[0] == Status.OK
    if is_regular:  # one Newton step from the full fit, which costs nothing
        factor = full.cov_factor[0]
        starts -= np.nan_to_num((scores / folds.counts).T @ factor @ factor.T)
    return refit(Engine(problem, tasks, fitted.options), starts, close=is_regular)


def _among_all(fitted: Fitted, places: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Evaluate all log-densities at each point, and add up those at that point's ``places``."""
    totals = np.empty(len(points))
    calls = len(points) * places.size // _MOST_AT_ONCE + 1
    for part in np.array_split(np.arange(len(points)), calls):
        values = fitted.engine.pointwise(np.zeros_like(part), points[part])[:, 0]
        totals[part] = np.take_along_axis(values, places[part], 1).sum(1, where=places[part] >= 0)
    return totals


def _alone(fitted: Fitted, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Evaluate one row at each point, for a model whose log-densities read only their rows."""
    layouts, columns = fitted.bucket.layouts, fitted.columns(0)
    one_row = tuple((name, (1, *shape[1:]), dtype) for name, shape, dtype in layouts.columns)
    density = layouts.tracer.trace(layouts.parameters, one_row)
    each_row = {name: columns[name][rows, None] for name in density.columns}
    lanes = np.arange(len(rows))
    tasks = Tasks(lanes, fitted.restrictions_of(0))
    engine = Engine(with_columns(fitted, density, each_row), tasks, fitted.options)
    return engine.pointwise(lanes, points)[:, 0, 0]
