"""Say where parameters go, when their slots head for a limit."""

import numpy as np

from akaike.engine.engine import Engine
from akaike.problem import BoundedOrdered, reasons

# A slot so far out that its parameter is at its bound, or overflows: e^-1000 is 0 in float64.
_AT_LIMIT = 1e3
# A move of a slot that is a logarithm, and the factor by which an entry must then shrink or grow
# to count as on its way to 0 or infinity. One that goes as the root of the slot changes by 150.
_ONWARD = 10.0
_CLEAR_FACTOR = 100


def limit_reason(
    engine: Engine, task: int, point: np.ndarray, heading: np.ndarray
) -> reasons.AtLimit:
    """Return the entries that go to a limit. ``heading`` is 1 or -1 for their slots, or else 0."""
    problem, space, dataset = engine.problem, engine.problem.space, engine.tasks.dataset[task]
    bounds = space.constrain(heading * _AT_LIMIT, problem.low[dataset], problem.high[dataset])
    of_slots = np.where(space.bounded, bounds, heading * np.inf)
    of_entries, further = _limits_of_entries(engine, task, point, heading)
    limits: dict[int, float] = {}
    for _, constraint, _, slots, entries in space.parts:
        moving = slots.start + np.flatnonzero(heading[slots])
        owners = space.entries_of(moving)
        if space.entrywise[moving].all():
            limits.update(zip(owners, of_slots[moving].tolist(), strict=True))
            continue
        listed = [entry for entry in space.listed.tolist() if entries.start <= entry < entries.stop]
        clear = [entry for entry in listed if not np.isnan(of_entries[entry])]
        if isinstance(constraint, BoundedOrdered):  # each reaches a bound, or else its neighbour
            ends = np.where(np.isnan(of_entries), further, of_entries)
            limits.update({entry: float(ends[entry]) for entry in sorted({*clear, *owners})})
        else:
            limits.update({entry: float(of_entries[entry]) for entry in clear or owners})
    return reasons.AtLimit(tuple(limits), limits=tuple(limits.values()))


def _limits_of_entries(
    engine: Engine, task: int, point: np.ndarray, heading: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return 0 or an infinity for entries that go there, or else NaN; and all entries further on.

    Where slots act together, the entry may be another than their own: as the odds of all shares
    against the last one grow, that one goes to 0.
    """
    problem, dataset = engine.problem, engine.tasks.dataset[task]
    restrictions = engine.restrictions.take(np.array([task, task]))
    points = restrictions.expand(np.stack([point, point + _ONWARD * heading]))
    now, later = problem.space.natural(
        points, restrictions.pinned, problem.low[dataset], problem.high[dataset]
    )
    factor = np.abs(later / now)
    vanishes, grows = factor < 1 / _CLEAR_FACTOR, factor > _CLEAR_FACTOR
    return np.select([vanishes, grows], [0.0, np.sign(later) * np.inf], np.nan), later
