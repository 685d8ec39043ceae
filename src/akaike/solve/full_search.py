"""Search tasks in full and classify their results, one slice of tasks at a time."""

from collections.abc import Callable

import numpy as np

from akaike.engine.engine import Engine
from akaike.problem import Solution, Status, reasons
from akaike.solve.leaderboard import Leaderboard, Rivals
from akaike.solve.long_data import is_long, search_long_data
from akaike.solve.multistart import Multistart
from akaike.solve.scans import is_scanned, search_with_scans
from akaike.solve.status import classify
from akaike.solve.stopping import MAX_STAGES, is_in_doubt

Advance = Callable[[int], None]  # is told how many more tasks are done

# In tasks x `Engine.work`. A slice comes to a few seconds at most, so that progress shows.
SLICE_WORK = 2e8
# A full search costs about so many climbs.
_CLIMBS_PER_SEARCH = 50
# The memory for the results of a slice, in which a wide stage runs nearly 400 lanes for each task.
_SLICE_BYTES = 1 << 26
_LANES_PER_SEARCH = 400
# The most tasks in a slice. So many already share the overhead of each call well.
_MAX_SLICE = 256


def lane_bytes(engine: Engine) -> int:
    """Return about the size of a lane's result: a matrix and a few vectors of float64."""
    return 8 * (engine.size + 4) ** 2


def _ordinary_search(search: Multistart, known: np.ndarray | None, stages: int) -> None:
    if is_long(search.engine):
        search_long_data(search, known, stages)
    else:
        search.run(known, stages)


def _with_doubts(solution: Solution, board: Leaderboard) -> Solution:
    in_doubt = is_in_doubt(board, solution.status == Status.BOUNDARY)
    for row in np.flatnonzero(solution.ranked & in_doubt).tolist():
        solution.reasons[row] = (*solution.reasons.get(row, ()), reasons.MayBeHigher())
    return solution


class FullSearch:
    """Searches some of an engine's tasks, and writes what it finds into the solution of all.

    Attributes:
        warm_starts: Points that are probably near the maxima: tasks x slots, or one for all.
        rivals: For each task of a batch, those of its latest search.
    """

    def __init__(
        self, engine: Engine, solution: Solution, warm_starts: np.ndarray | None, advance: Advance
    ) -> None:
        self.engine, self.solution = engine, solution
        self.warm_starts, self.advance = warm_starts, advance
        self.rivals = Rivals(*np.empty((2, engine.count)))

    def run(self, tasks: np.ndarray, stages: int = MAX_STAGES, counted: bool = True) -> None:
        """Search tasks, also from where they are. ``counted`` says whether that is progress."""
        engine = self.engine
        stages = min(stages, engine.hints.stages or stages)
        fit_in_memory = _SLICE_BYTES // (_LANES_PER_SEARCH * lane_bytes(engine))
        fit_in_time = SLICE_WORK / _CLIMBS_PER_SEARCH / engine.work
        size = max(int(min(fit_in_memory, fit_in_time, _MAX_SLICE)), 1)
        for first in range(0, len(tasks), size):
            part = tasks[first : first + size]
            search = Multistart(engine, part)
            if is_scanned(engine):
                search_with_scans(search, self._known_points(part), stages, _ordinary_search)
            else:
                _ordinary_search(search, self._known_points(part), stages)
            search.add_requested_starts()
            self.solution.put(part, _with_doubts(classify(search), search.board))
            if engine.count > 1:  # only a batch asks, and a single fit is spared the time
                self.rivals.maximum[part], self.rivals.result[part] = search.board.rivals()
            self.advance(len(part) if counted else 0)

    def warm_starts_of(self, tasks: np.ndarray) -> np.ndarray:
        assert self.warm_starts is not None
        return np.broadcast_to(self.warm_starts, self.solution.point.shape)[tasks]

    def _known_points(self, tasks: np.ndarray) -> np.ndarray | None:
        """Return tasks x any x slots: the warm starts, and where earlier climbs have ended."""
        points = [] if self.warm_starts is None else [self.warm_starts_of(tasks)]
        if np.isfinite(self.solution.loglik[tasks]).any():
            points.append(self.solution.point[tasks])
        return np.stack(points, 1) if points else None
