"""Exact leave-one-out: every refit is a lane with one weight of 0."""

import warnings
from dataclasses import replace

import numpy as np

from akaike.errors import FitWarning, listing
from akaike.infer.fitted import Fitted
from akaike.infer.observations import by_rows, counts_of, observed, weightable
from akaike.infer.refit import refit
from akaike.problem import Problem, Status, Tasks
from akaike.solve import Engine

_CHUNK_TERMS = 1 << 22
_VANISHED = 12.0  # a fall in log-density that, on the way to a limit, has no end


def held_out(fitted: Fitted) -> np.ndarray:
    """Return each row's log-density under the fit without it, times how often the row counts."""
    problem, places = _units(fitted)
    lengths = problem.lengths[fitted.datasets[0]]
    starts = np.cumsum([0, *lengths])
    rows = np.concatenate([starts[family] + np.arange(lengths[family]) for family in places])
    width = max(each.shape[1] for each in places.values())
    # Rows with fewer terms than others are filled up with -1, which is never read.
    own = np.concatenate(
        [np.pad(p, [(0, 0), (0, width - p.shape[1])], constant_values=-1) for p in places.values()]
    )
    counts = counts_of(fitted, len(rows))
    numbers = np.flatnonzero(counts)
    rows, own, counts = rows[numbers], own[numbers], counts[numbers]

    def weights(tasks: np.ndarray) -> np.ndarray:
        kept = np.ones((len(tasks), starts[-1]))
        kept[np.arange(len(tasks)), rows[tasks]] = 1 - 1 / counts[tasks]
        return kept

    engine, before, task = fitted.engine, fitted.solution, np.zeros(1, int)
    whole = np.where(own >= 0, engine.pointwise(task, before.point, True)[0][:, own], 0.0).sum(-1)
    hints = np.tile(before.point, (len(rows), 1))
    if before.status[0] == Status.OK:  # one Newton step from the full fit, which costs nothing
        hints -= np.nan_to_num((whole[1:] / counts).T @ before.root[0] @ before.root[0].T)
    tasks = Tasks(fitted.datasets.repeat(len(rows)), fitted.restricted.row, weights)
    refits = refit(
        Engine(problem, tasks, fitted.options), hints, close=before.status[0] == Status.OK
    )

    held = np.empty(len(rows))
    for part in np.array_split(np.arange(len(rows)), len(rows) * own.size // _CHUNK_TERMS + 1):
        values = engine.pointwise(task.repeat(len(part)), refits.point[part])[:, 0]
        held[part] = np.take_along_axis(values, own[part], 1).sum(1, where=own[part] >= 0)
    loosened = (refits.loose & ~before.loose).any(-1)
    at_limit = loosened & (refits.status == Status.BOUNDARY)
    held[np.isnan(held) | (at_limit & (held < whole[0] - _VANISHED * counts))] = -np.inf
    unknown = ~refits.ranked | (refits.k < before.k) | (loosened & ~at_limit)
    if unknown.any():
        warnings.warn(
            f"{fitted.bound.model.name} has no leave-one-out score: without observation "
            f"{listing(numbers[unknown], 5)} (counting from 0), there is no maximum that "
            "predicts it. Merge levels that occur only once, or use another criterion.",
            FitWarning,
            stacklevel=4,
        )
    return np.where(unknown, np.nan, held)


def _units(fitted: Fitted) -> tuple[Problem, dict[int, np.ndarray]]:
    """Return a problem in which a row is an observation, and each family's rows x terms."""
    found, whole_rows = observed(fitted, "Leave-one-out", by_row=True)
    problem, rows = weightable(fitted, found)
    arrays = by_rows(fitted, found)
    along = [each for each in found.terms if each]
    families = [family for family, _ in along]
    if whole_rows or len(set(families)) == len(families):
        pairs = list(zip(families, arrays, strict=True))
        return problem, {f: np.hstack([a for g, a in pairs if g == f]) for f in sorted({*families})}
    # Two samples of equal size share a family, yet their observations leave one at a time.
    known = len(rows.lengths)
    rows = rows._replace(
        terms=tuple((known + i, axis) for i, (_, axis) in enumerate(along)),
        lengths=rows.lengths + tuple(rows.lengths[family] for family in families),
    )
    lengths = np.hstack([problem.lengths, problem.lengths[:, families]])
    split = replace(problem, rows=rows, lengths=lengths, structure=None)
    return split, dict(enumerate(arrays, known))
