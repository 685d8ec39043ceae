"""When no start has a finite likelihood, find the rows that are to blame."""

import numpy as np

from akaike.errors import DataError
from akaike.fitting.messages import describe
from akaike.infer.fitted import Fitted
from akaike.problem import Status
from akaike.problem.reasons import ImpossibleRows, InfiniteData, KeptMissing
from akaike.solve.starts import Starts

# A row is blamed if it is impossible at this many random starts. With very few, a row that is
# only impossible for some parameters would be blamed too.
_STARTS = 12
# Failed data sets in a bucket that are examined, one at a time. The others keep the solver's
# general reason, so that a large batch of failures does not take long.
_MOST_EXPLAINED = 200


def explain_impossible(fitted: Fitted, raising: bool) -> None:
    """Name the rows in the reasons of such fits. Infinite data raise, if ``raising``."""
    solution = fitted.solution
    rows = np.flatnonzero((solution.status == Status.FAILED) & np.isinf(solution.loglik))
    for row in rows[:_MOST_EXPLAINED].tolist():
        infinite = _infinite_data(fitted, row)
        if infinite and raising:
            raise DataError(describe([infinite], []))
        if reason := infinite or _kept_missing(fitted, row) or _impossible_rows(fitted, row):
            solution.reasons[row] = (reason,)


def _infinite_data(fitted: Fitted, row: int) -> InfiniteData | None:
    for name, column in fitted.columns(row).items():
        if np.isinf(column).any():
            places = np.nonzero(np.isinf(np.atleast_1d(column)))[0]
            rows = np.unique(fitted.bound.batch.original_rows(fitted.member(row), name, places))
            return InfiniteData(column=fitted.bound.model.column(name), rows=tuple(rows.tolist()))
    return None


def _kept_missing(fitted: Fitted, row: int) -> KeptMissing | None:
    bound = fitted.bound
    if bound.model.info.may_lack is None:  # our own models know what to do with NaN
        for name, column in bound.read.dataset(fitted.member(row)).items():
            if np.isnan(column).any():
                return KeptMissing(column=bound.model.column(name))
    return None


def _impossible_rows(fitted: Fitted, row: int) -> ImpossibleRows | None:
    engine, task = fitted.engine, np.array([row])
    with np.errstate(all="ignore"):
        points = Starts(engine, task).draw(task, _STARTS, 1)[0] if engine.size else np.zeros((1, 0))
    log_densities = engine.pointwise(task.repeat(len(points)), points)[:, 0]
    is_impossible = ~np.isfinite(log_densities).any(0)
    blamed = tuple(
        _rows_in_data(fitted, row, is_impossible[places])
        for places in engine.unpadded(row)
        if places.ndim
    )
    return ImpossibleRows(rows=blamed) if any(blamed) else None


def _rows_in_data(fitted: Fitted, row: int, is_impossible: np.ndarray) -> tuple[int, ...]:
    """Return the impossible rows of one returned array, as the user's data number them."""
    rows = np.unique(np.nonzero(is_impossible)[0])
    if len(rows) == len(is_impossible) > 1:  # then the fault is the model's, and no row's
        return ()
    for name, column in fitted.columns(row).items():
        if column.shape[:1] == is_impossible.shape[:1]:
            rows = fitted.bound.batch.original_rows(fitted.member(row), name, rows)
            break
    return tuple(rows.tolist())
