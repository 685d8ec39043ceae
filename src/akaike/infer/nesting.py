"""Which restrictions lie within which, and what follows for their maxima."""

from collections.abc import Sequence

import numpy as np

from akaike.infer.fitted import Fitted
from akaike.problem import Restrictions, Status, Tasks
from akaike.solve import solve


def within(small: Restrictions, big: Restrictions, owners: np.ndarray) -> np.ndarray:
    """Say which of the restrictions ``small`` allow only what the one ``big`` allows."""
    pinned = ((small.pinned == big.pinned) | np.isnan(big.pinned)).all(-1)
    leader = np.where(big.source < 0, np.arange(len(big.source)), big.source)
    values = np.nan_to_num(small.pinned[..., owners], nan=0.0)
    tied = (small.source == small.source[..., leader]) & (values == values[..., leader])
    return pinned & tied.all(-1)


def restart_from_restrictions(parts: Sequence[Fitted]) -> None:
    """Solve again, from there, wherever one of these restrictions of a model beats a wider one."""
    rows = Restrictions(*map(np.stack, zip(*(part.restricted.row for part in parts), strict=True)))
    loglik = np.array([np.where(p.solution.ranked, p.solution.loglik, -np.inf) for p in parts])
    for wide in np.argsort(rows.free.sum(-1), kind="stable"):
        part = parts[wide]
        inside = np.flatnonzero(within(rows, part.restricted.row, part.space.owners))
        best = inside[loglik[inside].argmax(0)]
        beaten = np.flatnonzero(loglik[inside].max(0) > loglik[wide] + 1e-7)
        if not len(beaten):
            continue
        hints = np.array([_as_start(parts[best[row]].take([row])) for row in beaten])
        tasks = Tasks(part.datasets[beaten], part.restricted.row)
        again = solve(part.problem, tasks, part.options, hints)
        better = np.flatnonzero(again.ranked & (again.loglik > loglik[wide, beaten]))
        part.solution.put(beaten[better], again.take(better))
        loglik[wide, beaten[better]] = again.loglik[better]
        _disown(part, np.flatnonzero(loglik[inside].max(0) > loglik[wide] + 1e-3))


def _as_start(single: Fitted) -> np.ndarray:
    sizes = single.bound.sizes[single.group.members[single.datasets[0]]]
    point = single.restricted.row.expand(single.solution.point[0])
    fixed = sizes.locate(single.entries[0], strict=False)
    return np.where(single.restricted.row.source < 0, fixed, point)


def _disown(part: Fitted, rows: np.ndarray) -> None:
    """A value below that of a restriction is not the maximum, so it must not be ranked."""
    for row in rows[part.solution.ranked[rows]].tolist():
        part.solution.status[row] = Status.FAILED
        part.solution.messages[row] = (
            "One of its own restrictions has a higher likelihood than any maximum that was found. "
            "Raise starts= or max_steps=, or give init=."
        )
