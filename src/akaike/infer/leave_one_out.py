"""Exact leave-one-out: every refit is a lane with one weight of 0."""

import warnings
from dataclasses import replace

import numpy as np

from akaike.declare.trace import is_unchanging
from akaike.engine import Engine
from akaike.errors import FitWarning, listing
from akaike.infer.fitted import Fitted
from akaike.infer.observations import by_rows, counts_of, observed, weightable, with_columns
from akaike.problem import Problem, Status, Tasks
from akaike.solve.warm import refit

_CHUNK_TERMS = 1 << 22
_VANISHED = 12.0  # a fall in log-density that, on the way to a limit, has no end


def held_out(fitted: Fitted) -> np.ndarray:
    """Return each row's log-density under the fit without it, times how often the row counts."""
    fitted = fitted.reconditioned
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

    before = fitted.solution
    tasks = Tasks(fitted.datasets.repeat(len(rows)), fitted.restricted.restrictions, weights)
    values = fitted.engine.pointwise(np.zeros(1, int), before.point, True)[0]
    whole = np.where(own >= 0, values[:, own], 0.0).sum(-1)
    hints = np.tile(before.point, (len(rows), 1))
    if before.status[0] == Status.OK:  # one Newton step from the full fit, which costs nothing
        hints -= np.nan_to_num(
            (whole[1:] / counts).T @ before.cov_factor[0] @ before.cov_factor[0].T
        )
    refits = refit(
        Engine(problem, tasks, fitted.options), hints, close=before.status[0] == Status.OK
    )

    if fitted.info.predictors and is_unchanging(fitted.bound.model.function):
        held = _alone(fitted, rows, refits.point)
    else:
        held = _among_all(fitted, own, refits.point)
    loosened = (refits.no_se & ~before.no_se).any(-1)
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


def _among_all(fitted: Fitted, own: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Evaluate all terms at each point, and add up that point's ``own``."""
    held = np.empty(len(own))
    for part in np.array_split(np.arange(len(own)), len(own) * own.size // _CHUNK_TERMS + 1):
        values = fitted.engine.pointwise(0 * part, points[part])[:, 0]
        held[part] = np.take_along_axis(values, own[part], 1).sum(1, where=own[part] >= 0)
    return held


def _alone(fitted: Fitted, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Evaluate one row at each point, for a model whose terms read nothing but their rows."""
    layouts, columns = fitted.bucket.layouts, fitted.columns(0)
    single = tuple((name, (1, *shape[1:]), dtype) for name, shape, dtype in layouts.columns)
    density = layouts.tracer.trace(layouts.parameters, single)
    own = {name: columns[name][rows, None] for name in density.columns}
    problem = with_columns(fitted, density, own)
    lanes = np.arange(len(rows))
    engine = Engine(problem, Tasks(lanes, fitted.restricted.restrictions), fitted.options)
    return engine.pointwise(lanes, points)[:, 0, 0]


def _units(fitted: Fitted) -> tuple[Problem, dict[int, np.ndarray]]:
    """Return a problem in which a row is an observation, and each family's rows x terms."""
    found, whole_rows = observed(fitted, "Leave-one-out", by_row=True)
    problem, rows = weightable(fitted, found)
    arrays = by_rows(fitted, found)
    along = [each for each in found.axes if each]
    families = [family for family, _ in along]
    if whole_rows or len(set(families)) == len(families):
        pairs = list(zip(families, arrays, strict=True))
        return problem, {f: np.hstack([a for g, a in pairs if g == f]) for f in sorted({*families})}
    # Two samples of equal size share a family, yet their observations leave one at a time.
    known = len(rows.lengths)
    rows = rows._replace(
        axes=tuple((known + i, axis) for i, (_, axis) in enumerate(along)),
        lengths=rows.lengths + tuple(rows.lengths[family] for family in families),
    )
    lengths = np.hstack([problem.lengths, problem.lengths[:, families]])
    split = replace(problem, padding=rows, lengths=lengths, hints=None)
    return split, dict(enumerate(arrays, known))
