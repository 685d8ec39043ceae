"""Which restrictions lie within which, and what follows for their maxima."""

from collections.abc import Sequence

import numpy as np

from akaike.infer.fitted import Fitted
from akaike.problem import Restrictions
from akaike.solve.restart import is_beaten, restart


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
        return bool(
            within(small.restricted.restrictions, big.restricted.restrictions, big.space.owners)
        )
    inner, outer = small.info.nesting, big.info.nesting
    if not (inner and outer and inner.form == outer.form):
        return None
    first, second = small.columns(0), big.columns(0)
    has_same_data = all(np.array_equal(first[name], second[name]) for name in inner.arguments)
    if not (
        has_same_data and inner.order <= outer.order and big.restricted.restrictions.free.all()
    ):
        return None
    for narrow, wide in zip(small.info.predictors, big.info.predictors, strict=True):
        design, wider_design = first[narrow.design], second[wide.design]
        if len(design) != len(wider_design):
            return None
        shift = np.zeros(len(design)) + narrow.offset_in(first) - wide.offset_in(second)
        if not _spans(wider_design, np.column_stack([design, shift])):
            # A restriction may hold just the coefficients that the wider model lacks.
            return False if small.restricted.restrictions.free.all() else None
    return True


def _spans(basis: np.ndarray, columns: np.ndarray) -> bool:
    basis, columns = (each / (np.linalg.norm(each, axis=0) + 1e-300) for each in (basis, columns))
    rest = columns - basis @ np.linalg.lstsq(basis, columns)[0]
    return bool((np.linalg.norm(rest, axis=0) < 1e-7).all())


def restart_from_restrictions(parts: Sequence[Fitted]) -> None:
    """Solve again, from there, wherever one of these restrictions of a model beats a wider one."""
    rows = Restrictions(
        *map(np.stack, zip(*(part.restricted.restrictions for part in parts), strict=True))
    )
    loglik = np.array([np.where(p.solution.ranked, p.solution.loglik, -np.inf) for p in parts])
    for wide in np.argsort(rows.free.sum(-1), kind="stable"):
        part = parts[wide]
        inside = np.flatnonzero(within(rows, part.restricted.restrictions, part.space.owners))
        best = inside[loglik[inside].argmax(0)]
        special_case = loglik[inside].max(0)
        beaten = np.flatnonzero(is_beaten(loglik[wide], special_case))
        if not len(beaten):
            continue
        starts = np.array([_as_start(parts[best[row]].take([row])) for row in beaten])
        own = part.take(beaten)
        restart(own.problem, own.tasks, own.options, own.solution, starts, special_case[beaten])
        part.solution.put(beaten, own.solution)
        loglik[wide, beaten] = np.where(own.solution.ranked, own.solution.loglik, -np.inf)


def _as_start(single: Fitted) -> np.ndarray:
    point = single.restricted.restrictions.expand(single.solution.point[0])
    fixed = single.resolved(0).locate(single.entries[0], strict=False)
    return np.where(single.restricted.restrictions.source < 0, fixed, point)
