"""Which restrictions lie within which, and what follows for their maxima."""

from collections.abc import Sequence

import numpy as np

from akaike.infer.fitted import Fitted
from akaike.problem import Restrictions, Status
from akaike.solve import solve


def within(small: Restrictions, big: Restrictions, owners: np.ndarray) -> np.ndarray:
    """Say which of the restrictions ``small`` allow only what the one ``big`` allows."""
    pinned = ((small.pinned == big.pinned) | np.isnan(big.pinned)).all(-1)
    leader = np.where(big.source < 0, np.arange(len(big.source)), big.source)
    values = np.nan_to_num(small.pinned[..., owners], nan=0.0)
    tied = (small.source == small.source[..., leader]) & (values == values[..., leader])
    return pinned & tied.all(-1)


def nested(small: Fitted, big: Fitted) -> bool | None:
    """Say whether one fit's model is a special case of another's, or None if that is unknown."""
    first, second = small.columns(0), big.columns(0)
    if small.group.layouts.tracer.key != big.group.layouts.tracer.key:
        return None
    same = [np.array_equal(first[name], second.get(name)) for name in small.problem.density.columns]
    if small.space.signature == big.space.signature and all(same):
        return bool(within(small.restricted.row, big.restricted.row, big.space.owners))
    return None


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
        again = solve(part.problem, part.take(beaten).tasks, part.options, hints)
        better = np.flatnonzero(again.ranked & (again.loglik > loglik[wide, beaten]))
        part.solution.put(beaten[better], again.take(better))
        loglik[wide, beaten[better]] = again.loglik[better]
        _disown(part, np.flatnonzero(loglik[inside].max(0) > loglik[wide] + 1e-3))


def _as_start(single: Fitted) -> np.ndarray:
    point = single.restricted.row.expand(single.solution.point[0])
    fixed = single.sizes(0).locate(single.entries[0], strict=False)
    return np.where(single.restricted.row.source < 0, fixed, point)


def _disown(part: Fitted, rows: np.ndarray) -> None:
    """A value below that of a restriction is not the maximum, so it must not be ranked."""
    for row in rows[part.solution.ranked[rows]].tolist():
        part.solution.status[row] = Status.FAILED
        part.solution.messages[row] = (
            "One of its own restrictions has a higher likelihood than any maximum that was found. "
            "Raise starts= or max_steps=, or give init=."
        )
