"""When no start has a finite likelihood, find the rows that are to blame."""

import numpy as np

from akaike.errors import DataError
from akaike.fitting.messages import describe
from akaike.infer.fitted import Fitted
from akaike.problem import Status
from akaike.problem.reasons import ImpossibleRows, InfiniteData
from akaike.solve.starts import Starts

_STARTS = 12
_MOST_EXPLAINED = 200


def explain_impossible(fitted: Fitted, raising: bool) -> None:
    """Name the rows in the reasons of such fits. Infinite data raise, if ``raising``."""
    solution = fitted.solution
    rows = np.flatnonzero((solution.status == Status.FAILED) & np.isinf(solution.loglik))
    for row in rows[:_MOST_EXPLAINED].tolist():
        infinite = _infinite_data(fitted, row)
        if infinite and raising:
            raise DataError(describe([infinite], []))
        if reason := infinite or _impossible_rows(fitted, row):
            solution.reasons[row] = (reason,)


def _infinite_data(fitted: Fitted, row: int) -> InfiniteData | None:
    for name, column in fitted.columns(row).items():
        if np.isinf(column).any():
            places = np.nonzero(np.isinf(np.atleast_1d(column)))[0]
            rows = np.unique(fitted.bound.batch.original_rows(fitted.member(row), name, places))
            return InfiniteData(column=fitted.bound.model.column(name), rows=tuple(rows.tolist()))
    return None


def _impossible_rows(fitted: Fitted, row: int) -> ImpossibleRows | None:
    engine, task, columns = fitted.engine, np.array([row]), fitted.columns(row)
    with np.errstate(all="ignore"):
        points = Starts(engine, task).draw(task, _STARTS, 1)[0] if engine.size else np.zeros((1, 0))
    never = ~np.isfinite(engine.pointwise(task.repeat(len(points)), points)[:, 0]).any(0)
    blamed: list[tuple[int, ...]] = []
    for impossible in (never[places] for places in engine.unpadded(row) if places.ndim):
        rows = np.unique(np.nonzero(impossible)[0])
        if len(rows) == len(impossible) > 1:  # then the fault is the model's, and no row's
            rows = rows[:0]
        alike = [name for name, each in columns.items() if each.shape[:1] == impossible.shape[:1]]
        if alike:
            rows = fitted.bound.batch.original_rows(fitted.member(row), alike[0], rows)
        blamed.append(tuple(rows.tolist()))
    return ImpossibleRows(rows=tuple(blamed)) if any(blamed) else None
