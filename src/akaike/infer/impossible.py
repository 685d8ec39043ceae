"""When no start has a finite likelihood, find the rows that are to blame."""

import numpy as np

from akaike.errors import DataError, listing
from akaike.infer.fitted import Fitted
from akaike.problem import Status
from akaike.solve.starts import Starts

_STARTS = 12
_MOST_EXPLAINED = 200


def explain_impossible(fitted: Fitted, raising: bool) -> None:
    """Name the rows in the messages of such fits. Infinite data raise, if ``raising``."""
    solution, batch = fitted.solution, fitted.bound.batch
    rows = np.flatnonzero((solution.status == Status.FAILED) & np.isinf(solution.loglik))
    for row in rows[:_MOST_EXPLAINED].tolist():
        member, columns = fitted.member(row), fitted.columns(row)
        for name, column in columns.items():
            if np.isinf(column).any():
                where = batch.original_rows(
                    member, name, np.nonzero(np.isinf(np.atleast_1d(column)))[0]
                )
                solution.messages[row] = (
                    f"Column {fitted.bound.model.column(name)!r} has infinite values, in rows "
                    f"{listing(np.unique(where))}. Remove them, or mend what made them."
                )
                if raising:
                    raise DataError(solution.messages[row])
                break
        else:
            if blamed := _impossible_rows(fitted, row, member, columns):
                solution.messages[row] = (
                    f"The data are impossible under this model at every start, in {blamed} "
                    "(counting from 0). They lie outside its support: use another model, or "
                    "remove those rows from the data of all models."
                )


def _impossible_rows(fitted: Fitted, row: int, member: int, columns: dict[str, np.ndarray]) -> str:
    engine, task = fitted.engine, np.array([row])
    with np.errstate(all="ignore"):
        points = Starts(engine, task).draw(task, _STARTS, 1)[0] if engine.size else np.zeros((1, 0))
    never = ~np.isfinite(engine.pointwise(task.repeat(len(points)), points)[:, 0]).any(0)
    arrays = [never[places] for places in engine.real_terms(row) if places.ndim]
    phrases = []
    for position, impossible in enumerate(arrays):
        rows = np.unique(np.nonzero(impossible)[0])
        if 0 < len(rows) < len(impossible) or len(rows) == 1:
            alike = [
                name for name, each in columns.items() if each.shape[:1] == impossible.shape[:1]
            ]
            rows = fitted.bound.batch.original_rows(member, alike[0], rows) if alike else rows
            which = f" of returned array {position}" if len(arrays) > 1 else ""
            phrases.append(f"row{'s' * (len(rows) > 1)} {listing(rows)}{which}")
    return " and ".join(phrases)
