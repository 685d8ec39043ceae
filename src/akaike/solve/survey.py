"""Find where the likelihood is flat around irregular results, by the cheapest means that decides.

`plain_limits` and `ridges` look at all slots together, in a few dozen evaluations. Where they
account for everything, and the other slots are regular, the survey is *complete*. Only the other
results have their slots profiled, by `flatness`.
"""

from typing import NamedTuple

import numpy as np

from akaike import shortcuts
from akaike.engine.engine import WARM, Engine
from akaike.engine.records import LaneResults, Stop
from akaike.shortcuts import Shortcut
from akaike.solve.boundary import FlatDirections
from akaike.solve.flatness import find_flat_directions
from akaike.solve.plain_limits import find_plain_limits
from akaike.solve.probes import large_steps, typical_points
from akaike.solve.ranking import ranking_value
from akaike.solve.ridges import find_ridges
from akaike.solve.starts import Starts
from akaike.solve.thresholds import HELD_STEPS, LOSS_FROM_HOLDING
from akaike.solve.verdicts import examine

# Models with no more slots have their limits profiled. That costs little, and the distant probes
# can find a maximum that the starts missed.
_FEW_SLOTS = 5


class Survey(NamedTuple):
    """What was found around some results.

    Attributes:
        on_ridge, redundant: The slots that move along a ridge, and one of them for each ridge.
        is_complete: Whether the flat slots are plain limits and ridges, and the rest regular.
    """

    flat: FlatDirections
    on_ridge: np.ndarray
    redundant: np.ndarray
    is_complete: np.ndarray

    @classmethod
    def blank(cls, count: int, slots: int) -> "Survey":
        *flat, on_ridge, redundant = np.zeros((5, count, slots), bool)
        return cls(FlatDirections(*flat), on_ridge, redundant, np.zeros(count, bool))

    def take(self, rows: np.ndarray) -> "Survey":
        return Survey(self.flat.take(rows), *(marks[rows] for marks in self[1:]))

    def put(self, rows: np.ndarray, other: "Survey") -> None:
        self.flat.put(rows, other.flat)
        self.on_ridge[rows], self.redundant[rows], self.is_complete[rows] = other[1:]


def survey(
    engine: Engine, starts: Starts, tasks: np.ndarray, results: LaneResults
) -> tuple[Survey, LaneResults]:
    """Return what is flat around each result, and its highest probe.

    A result on a ridge is replaced, in place, by the maximum with its redundant slots held.
    """
    found, typical = Survey.blank(len(tasks), engine.size), typical_points(starts, tasks)
    _mark_plain_limits(engine, tasks, results, typical, found, np.arange(len(tasks)))
    if len(rows := np.flatnonzero(~found.is_complete)):
        ridges = find_ridges(engine, starts, tasks[rows], results[rows], typical[rows])
        held, as_high = hold_redundant(
            engine, tasks[rows], results[rows], ridges.point, ridges.redundant
        )
        rows, held = rows[as_high], held[as_high]
        found.on_ridge[rows], found.redundant[rows] = (
            ridges.along[as_high],
            ridges.redundant[as_high],
        )
        found.is_complete[rows] = held.stop == Stop.REGULAR
        held.stop[held.stop == Stop.REGULAR] = Stop.STATIONARY  # as it is with all slots free
        results[rows] = held
        _mark_plain_limits(engine, tasks, results, typical, found, rows[~found.is_complete[rows]])

    highest = LaneResults.nowhere((len(tasks),), engine.size)
    if len(rows := np.flatnonzero(~found.is_complete)):
        flat, highest[rows] = find_flat_directions(
            engine, starts, tasks[rows], results[rows], found.redundant[rows]
        )
        found.flat.put(rows, flat)
    return found, highest


def hold_redundant(
    engine: Engine, tasks: np.ndarray, results: LaneResults, point: np.ndarray, hold: np.ndarray
) -> tuple[LaneResults, np.ndarray]:
    """Climb with some slots held, where any are. Say which climbs end as high as the results."""
    held = LaneResults.nowhere((len(tasks),), engine.size)
    if len(rows := np.flatnonzero(hold.any(-1))):
        held[rows] = engine.run(tasks[rows], point[rows], HELD_STEPS, hold=hold[rows], damping=WARM)
    if len(rows := rows[held.stop[rows] != Stop.REGULAR]):
        held[rows] = examine(engine, tasks[rows], held[rows])
    return held, ranking_value(held) > ranking_value(results) - LOSS_FROM_HOLDING


def _mark_plain_limits(
    engine: Engine,
    tasks: np.ndarray,
    results: LaneResults,
    typical: np.ndarray,
    found: Survey,
    rows: np.ndarray,
) -> None:
    is_cheap = engine.size <= _FEW_SLOTS and engine.problem.mixed is None
    if not len(rows) or is_cheap or not shortcuts.allows(Shortcut.PLAIN_LIMITS):
        return
    step = large_steps(engine, results.point[rows], typical[rows])
    heading = find_plain_limits(engine, tasks[rows], results[rows], found.redundant[rows], step)
    found.flat.above[rows], found.flat.below[rows] = heading > 0, heading < 0
    found.is_complete[rows] = heading.any(-1)
    if heading.any():
        shortcuts.note(Shortcut.PLAIN_LIMITS)
