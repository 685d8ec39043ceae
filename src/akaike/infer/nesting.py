"""Which restrictions lie within which, and what follows for their maxima."""

from collections.abc import Sequence

import numpy as np

from akaike.infer.fitted import Fitted
from akaike.models.curves import Polynomial
from akaike.models.regressions import Regression
from akaike.problem import Restrictions, Status
from akaike.solve import solve


def within(small: Restrictions, big: Restrictions, owners: np.ndarray) -> np.ndarray:
    """Say which of the restrictions ``small`` allow only what the one ``big`` allows."""
    pinned = ((small.pinned == big.pinned) | np.isnan(big.pinned)).all(-1)
    leader = np.where(big.source < 0, np.arange(len(big.source)), big.source)
    values = np.nan_to_num(small.pinned[..., owners], nan=0.0)
    tied = (small.source == small.source[..., leader]) & (values == values[..., leader])
    return pinned & tied.all(-1)


def are_siblings(a: Fitted, b: Fitted) -> bool:
    """Say whether two fits are of one function on the same data, whatever their restrictions."""
    first, second = a.columns(0), b.columns(0)
    return (
        a.own_density(0).key == b.own_density(0).key
        and a.space.signature == b.space.signature
        and all(np.array_equal(first[k], second.get(k, ())) for k in a.problem.density.columns)
    )


def nested(small: Fitted, big: Fitted) -> bool | None:
    """Say whether one fit's model is a special case of another's, or None if that is unknown."""
    if are_siblings(small, big):
        return bool(within(small.restricted.row, big.restricted.row, big.space.owners))
    a, b = small.problem.structure, big.problem.structure
    first, second = small.columns(0), big.columns(0)
    if not big.restricted.row.free.all():
        return None
    if isinstance(a, Polynomial) and isinstance(b, Polynomial):
        return (a.size <= b.size and np.array_equal(first["x"], second["x"])) or None
    if not (isinstance(a, Regression) and isinstance(b, Regression)):
        return None
    # After a pickle, records that hold lambdas are no longer equal.
    forms = [(s.family.density, s.link and s.link.name, s.formula.steps) for s in (a, b)]
    if forms[0] != forms[1] or len(first["design"]) != len(second["design"]):
        return None
    shift = np.zeros(len(first["design"])) + first.get("offset", 0) - second.get("offset", 0)
    spanned = _spans(second["design"], np.column_stack([first["design"], shift]))
    return spanned if spanned or small.restricted.row.free.all() else None


def _spans(basis: np.ndarray, columns: np.ndarray) -> bool:
    basis, columns = (each / (np.linalg.norm(each, axis=0) + 1e-300) for each in (basis, columns))
    rest = columns - basis @ np.linalg.lstsq(basis, columns)[0]
    return bool((np.linalg.norm(rest, axis=0) < 1e-7).all())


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
        disown(part, np.flatnonzero(loglik[inside].max(0) > loglik[wide] + 1e-3))


def _as_start(single: Fitted) -> np.ndarray:
    point = single.restricted.row.expand(single.solution.point[0])
    fixed = single.sizes(0).locate(single.entries[0], strict=False)
    return np.where(single.restricted.row.source < 0, fixed, point)


def disown(part: Fitted, rows: np.ndarray) -> None:
    """A value below that of a restriction is not the maximum, so it must not be ranked."""
    for row in rows[part.solution.ranked[rows]].tolist():
        part.solution.status[row] = Status.FAILED
        part.solution.messages[row] = (
            "One of its own restrictions has a higher likelihood than any maximum that was found. "
            "Raise starts= or max_steps=, or give init=."
        )
