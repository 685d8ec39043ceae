"""Exact leave-one-out: every refit is a lane in which one row has a weight of 0.

A row with a frequency loses one of its observations, and its result counts that many times. In
a model with groups, a whole group is left out.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from akaike.declare.groups import Groups
from akaike.declare.trace import is_unchanging
from akaike.engine import Engine
from akaike.errors import FitWarning, listing
from akaike.infer.clusters import check_count, clusters_of, groups_of, outermost
from akaike.infer.effect_nesting import entries_of_effects
from akaike.infer.fitted import Fitted
from akaike.infer.observations import by_rows, counts_of, observed, weightable, with_columns
from akaike.problem import Problem, Solution, Status, Tasks
from akaike.solve.warm import refit

# Log-densities that are evaluated in one call: 32 MB, where all refits would need n^2 of them.
_MOST_AT_ONCE = 1 << 22
# In log-density. A refit that heads for a limit stops short of it, so a left-out row that has
# already fallen this far, to a few millionths of its density, is impossible at the limit.
_VANISHED = 12.0
_PURPOSE = "Leave-one-out"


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


class _Outcome(NamedTuple):
    """For each fold: its refit, the log-density that it left out, and the most that a row fell."""

    refits: Solution
    left_out: np.ndarray
    fall: np.ndarray


def held_out(fitted: Fitted, beside: Sequence[Fitted] = ()) -> np.ndarray:
    """Return each row's log-density under the fit without it, times how often the row counts.

    If the model or one ``beside`` it has groups, return that of each group.
    """
    fitted = fitted.reconditioned
    groups, full = groups_of([fitted, *beside], _PURPOSE), fitted.solution
    numbers, (refits, left_out, fall) = (
        _by_row(fitted) if groups is None else _by_group(fitted, groups)
    )
    # An sd of random effects that falls to 0 still predicts the group that was left out.
    may_matter = ~np.isin(fitted.space.owners, entries_of_effects(fitted))
    has_lost_se = (refits.no_se & ~full.no_se & may_matter).any(-1)
    is_at_limit = has_lost_se & (refits.status == Status.BOUNDARY)
    left_out[np.isnan(left_out) | (is_at_limit & (fall > _VANISHED))] = -np.inf
    is_unknown = ~refits.ranked | (refits.k < full.k) | (has_lost_se & ~is_at_limit)
    if is_unknown.any():
        message = _no_score([fitted, *beside], groups, numbers[is_unknown])
        warnings.warn(message, FitWarning, stacklevel=5)
    return np.where(is_unknown, np.nan, left_out)


def _no_score(fits: Sequence[Fitted], groups: Groups | None, numbers: np.ndarray) -> str:
    what, cure = f"observation {listing(numbers, 5)} (counting from 0)", "only once"
    if groups is not None:
        (_, label), first_rows = outermost(fits), groups.rows[groups.starts[numbers]]
        what = f"group {listing([label(row) for row in first_rows.tolist()], 5)}"
        cure = "in only one group"
    return (
        f"{fits[0].bound.model.name} has no leave-one-out score: without {what}, there is no "
        f"maximum that predicts it. Merge levels that occur {cure}, or use another criterion."
    )


@np.errstate(invalid="ignore")
def _by_row(fitted: Fitted) -> tuple[np.ndarray, _Outcome]:
    """Return the numbers of the rows that have observations, and leave out one of each."""
    problem, places = _with_a_row_for_each_observation(fitted)
    folds, row_count = _folds(fitted, problem, places), problem.lengths[fitted.datasets[0]].sum()
    values = fitted.engine.pointwise(np.zeros(1, int), fitted.solution.point, True)[0]
    by_fold = np.where(folds.places >= 0, values[:, folds.places], 0.0).sum(-1)

    def weights(tasks: np.ndarray) -> np.ndarray:
        kept = np.ones((len(tasks), row_count))
        kept[np.arange(len(tasks)), folds.rows[tasks]] = 1 - 1 / folds.counts[tasks]
        return kept

    refits = _refits(fitted, problem, weights, by_fold[1:] / folds.counts)
    # A regression with no user's code in it can be evaluated on one row, which saves a factor n.
    if fitted.info.predictors and is_unchanging(fitted.bound.model.function):
        left_out = _alone(fitted, folds.rows, refits.point)
    else:
        left_out = _among_all(fitted, folds.places, refits.point)
    return folds.numbers, _Outcome(refits, left_out, (by_fold[0] - left_out) / folds.counts)


@np.errstate(invalid="ignore")
def _by_group(fitted: Fitted, groups: Groups) -> tuple[np.ndarray, _Outcome]:
    """Return the numbers of the groups that have observations, and leave out each of them."""
    clusters = clusters_of(fitted, groups, _PURPOSE)
    numbers = np.flatnonzero(clusters.sizes)
    check_count(fitted, len(numbers), _PURPOSE)
    in_full = fitted.engine.pointwise(np.zeros(1, int), fitted.solution.point, True)[0]

    def weights(tasks: np.ndarray) -> np.ndarray:
        return clusters.weights(numbers[tasks, None] != np.arange(len(groups.sizes)))

    refits = _refits(fitted, clusters.problem, weights, clusters.totals(in_full)[1:, numbers])
    left_out, fall = np.empty((2, len(numbers)))
    for part, values in _at_each(fitted, refits.point, len(clusters.places)):
        is_own, values = clusters.groups == numbers[part, None], values[:, clusters.places]
        left_out[part] = values.sum(1, where=is_own)
        by_term = (in_full[0, clusters.places] - values) / np.maximum(clusters.counts, 1)
        fall[part] = by_term.max(1, where=is_own, initial=0.0)
    return numbers, _Outcome(refits, left_out, fall)


def _with_a_row_for_each_observation(fitted: Fitted) -> tuple[Problem, dict[int, np.ndarray]]:
    """Return a problem that takes weights, and `by_rows` for each of its row sets."""
    dependence, whole_rows = observed(fitted, _PURPOSE, by_row=True)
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


def _refits(
    fitted: Fitted,
    problem: Problem,
    weights: Callable[[np.ndarray], np.ndarray],
    scores: np.ndarray,
) -> Solution:
    """Solve every fold. ``scores`` are slots x folds: those of its rows, in the full fit."""
    full, count = fitted.solution, scores.shape[1]
    tasks = Tasks(fitted.datasets.repeat(count), fitted.restrictions_of(0), weights)
    starts, is_regular = np.tile(full.point, (count, 1)), full.status[0] == Status.OK
    if is_regular:  # one Newton step from the full fit, which costs nothing
        factor = full.cov_factor[0]
        starts -= np.nan_to_num(scores.T @ factor @ factor.T)
    return refit(Engine(problem, tasks, fitted.options), starts, close=is_regular)


def _at_each(
    fitted: Fitted, points: np.ndarray, size: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the numbers of some points, and all log-densities at them: about ``size`` at each."""
    calls = min(len(points) * size // _MOST_AT_ONCE + 1, len(points))
    for part in np.array_split(np.arange(len(points)), calls):
        yield part, fitted.engine.pointwise(np.zeros_like(part), points[part])[:, 0]


def _among_all(fitted: Fitted, places: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Evaluate all log-densities at each point, and add up those at that point's ``places``."""
    totals = np.empty(len(points))
    for part, values in _at_each(fitted, points, places.size):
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
