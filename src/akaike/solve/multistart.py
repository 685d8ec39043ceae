"""Search for the global maximum, with as many starts as each task turns out to need.

Stage 0 climbs from a handful of starts, and stage 1 from a few dozen. Each later, *wide* stage
tries hundreds for a few steps each, half of them changes to the best so far, and climbs from the
most promising. After each stage the results go on a `Leaderboard`, and `stopping` says which tasks
are done. Where a Hessian is dear, the starts of every stage `race` instead, and Newton's method
climbs only from the leaders. Methods take ``rows``, which are positions among this search's tasks.
"""

import numpy as np

from akaike.engine.engine import Engine
from akaike.engine.records import Stop
from akaike.problem import SolverHints
from akaike.solve.chosen_starts import climb_from_chosen_starts, has_chosen_starts
from akaike.solve.climbs import Climbs
from akaike.solve.likely_starts import has_components
from akaike.solve.perturb import perturbed_starts, revived_starts
from akaike.solve.race import (
    is_worth_racing,
    leaning_best,
)
from akaike.solve.ranking import ranking_value
from akaike.solve.starts import Starts
from akaike.solve.stopping import (
    FIRST_WIDE_STAGE,
    MAX_STAGES,
    has_spare_parts,
    is_over,
    is_race_over,
    is_settled,
    without_gradient,
)
from akaike.solve.thresholds import ROUGHLY_SAME

# In starts x `Engine.work`, what a wide stage may spend. It comes to about a second.
_STAGE_WORK = 1e7
# The first two stages have no candidates to try, so they can afford so many times more starts.
_STAGE_0_ALLOWANCE = 8
_STAGE_1_ALLOWANCE = 4

# Stage 0 has a few starts, and more for each free slot, since a larger model has more ways to go
# wrong. Every fit pays for these, so they are capped.
_STAGE_0_STARTS = 6
_STAGE_0_STARTS_PER_SLOT = 2
_STAGE_0_MAX_STARTS = 16
# The random starts that a later stage climbs from. A wide one adds as many perturbed starts.
_STAGE_STARTS = 24
# However costly the model, the first stages need three starts to agree, and a wide one two.
_MIN_STARTS = 3
_MIN_WIDE_STARTS = 2

# In a wide stage, each start is the best of so many candidates after so many Newton steps. The
# value at a random point says little about where it leads, and a few steps say much more.
_CANDIDATES_PER_START = 8
_CANDIDATE_STEPS = 5

# The starts of a race in stage 0, which drops none, since it must show whether they all agree.
_STAGE_0_RACE_STARTS = 6
# The random starts of a later race. Stage 1 runs a first heat of them, which often settles it.
_RACE_STARTS, _FIRST_HEAT = 34, 10
# Of those starts, every so many is not a likely one, in case the roles mislead.
_ORDINARY_EVERY = 6
# The starts of a wide stage that bring lost slots back, if there are any.
_REVIVED_STARTS = 8
# The most times that the model's hints rearrange the best result. Each time moves one component.
_MOST_REARRANGEMENTS = 6


class Multistart(Climbs):
    """The state of a search over some tasks.

    Attributes:
        centre: Each task's first start, from which a slot's travel is measured.
        stages: The most stages to run.
        races: Whether the starts race, since Newton's method is too dear for them all.
    """

    def __init__(
        self,
        engine: Engine,
        tasks: np.ndarray,
        starts: Starts | None = None,
        blocks: int | None = None,
    ) -> None:
        super().__init__(engine, tasks, starts or Starts(engine, tasks), blocks)
        self.centre = np.zeros((len(tasks), engine.size))
        self.stages = 0
        self.races = is_worth_racing(engine)

    def run(self, warm_starts: np.ndarray | None, stages: int) -> None:
        """Search, also from tasks x any x slots warm starts."""
        self.stages, rows = stages, np.arange(len(self.tasks))
        if not self.races and has_chosen_starts(self):
            self.centre = self.starts.draw(self.tasks, 1, 0)[:, 0]
            rows, warm_starts = climb_from_chosen_starts(self, self.centre, warm_starts)
        self._run_stages(rows, 0, warm_starts)
        if stages > 1 and type(self.engine.hints).rearranged is not SolverHints.rearranged:
            for row in np.flatnonzero(has_spare_parts(self.board)).tolist():
                self._rearrange(row)

    def resume(self, rows: np.ndarray) -> None:
        """Run the wide stages for tasks that stopped before them."""
        if not self.engine.hints.concave:
            stopped_early = self.board.stage[rows] < FIRST_WIDE_STAGE
            self._run_stages(rows[stopped_early], FIRST_WIDE_STAGE, None)

    def add_requested_starts(self) -> None:
        """Climb from as many more random starts as the user asked for, after the usual search."""
        count, rows = self.engine.options.starts, np.arange(len(self.tasks))
        if count and self.races:
            self.race(rows, self._racing_starts(self.tasks, count, MAX_STAGES), count, halvings=0)
        elif count:
            self.climb(rows, self._random_starts(self.tasks, count, MAX_STAGES, count // 2), count)

    def _run_stages(self, rows: np.ndarray, first: int, warm_starts: np.ndarray | None) -> None:
        for stage in range(first, self.stages):
            if not len(rows):
                break
            self.run_stage(rows, stage, warm_starts)
            rule = is_race_over if self.races else is_over
            rows = rows[~rule(self.engine, self.tasks[rows], self.board, rows, stage)]

    def run_stage(self, rows: np.ndarray, stage: int, warm_starts: np.ndarray | None) -> None:
        engine = self.engine
        self.board.stage[rows] = stage
        affordable = int(_STAGE_WORK / (engine.work * (self.blocks or engine.blocks)))
        if stage == 0:
            self._first_stage(rows, affordable, warm_starts)
        elif self.races:
            self._racing_stage(rows, stage)
        elif stage < FIRST_WIDE_STAGE:
            count = max(_MIN_STARTS, min(_STAGE_STARTS, _STAGE_1_ALLOWANCE * affordable))
            count = min(count, 2 * (engine.hints.most_starts or count))
            self.climb(rows, self._random_starts(self.tasks[rows], count, stage, count // 2), count)
        else:
            self._wide_stage(rows, stage, max(_MIN_WIDE_STARTS, min(_STAGE_STARTS, affordable)))
        if stage >= FIRST_WIDE_STAGE:
            self._revive(rows, stage)

    def _racing_starts(self, tasks: np.ndarray, count: int, stage: int) -> np.ndarray:
        """Return likely starts, and a few ordinary ones. The first is one of those."""
        points = leaning_best(
            self.engine, tasks, self.starts.likely(tasks, count, stage), self.blocks
        )
        ordinary = points[:, ::_ORDINARY_EVERY]
        ordinary[:] = self.starts.draw(tasks, ordinary.shape[1], stage)
        return points

    def _random_starts(self, tasks: np.ndarray, count: int, stage: int, likely: int) -> np.ndarray:
        """Draw starts for Newton's method. If the model has components, some are likely ones."""
        points = self.starts.draw(tasks, count, stage)
        if likely and not self.engine.problem.mixed and has_components(self.engine.problem):
            points[:, :likely] = self.starts.likely(tasks, likely, stage)
        return points

    def _first_stage(
        self, rows: np.ndarray, affordable: int, warm_starts: np.ndarray | None
    ) -> None:
        engine, tasks = self.engine, self.tasks[rows]
        wanted = _STAGE_0_STARTS + _STAGE_0_STARTS_PER_SLOT * int(engine.free(tasks).sum(-1).max())
        count = max(_MIN_STARTS, min(wanted, _STAGE_0_MAX_STARTS, _STAGE_0_ALLOWANCE * affordable))
        count = min(count, engine.hints.most_starts or count)
        if self.races:
            random_starts = self._racing_starts(tasks, _STAGE_0_RACE_STARTS, 0)
        else:
            random_starts = self.starts.draw(tasks, 1 if engine.hints.concave else count, 0)
        self.centre[rows] = random_starts[:, 0]

        further = self.starts.further_declared(tasks)
        declared = further.shape[1] + self.starts.is_declared()
        independent = further.shape[1] + random_starts.shape[1]
        known = [] if warm_starts is None else [warm_starts[rows]]
        points = np.concatenate([further, random_starts, *self.starts.suggested(tasks), *known], 1)
        if not self.races:
            self.climb(rows, points, independent, declared)
        else:
            if declared:  # the user's own starts deserve the surer method
                self.climb(rows, points[:, :declared], declared, declared)
            self.race(rows, points[:, declared:], independent - declared, halvings=0)

        if (self.board.top.stop[rows, 0] == Stop.REGULAR).all():
            return
        lacking = self._lacks_derivatives(rows, random_starts)
        if lacking.any():
            engine.fall_back(tasks[lacking])
            self._first_stage(rows[lacking], affordable, warm_starts)

    def _lacks_derivatives(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Say which tasks have values but no derivatives, or ones that a loop may have lost."""
        engine, tasks, best = self.engine, self.tasks[rows], self.board.top[rows, 0]
        may_be_lost = engine.problem.density.may_lose_derivatives
        lost = without_gradient(engine, tasks, best).any(-1) & may_be_lost
        lacking = (lost | np.isinf(best.value)) & ~engine.by_differences(tasks)
        if lacking.any():
            count = points.shape[1]
            pointwise = engine.pointwise(np.repeat(tasks, count), points.reshape(-1, engine.size))
            has_values = np.isfinite(pointwise).all((1, 2)).reshape(len(rows), count).any(1)
            lacking &= has_values & np.isinf(self.board.rejected.value[rows])
        return lacking

    def _wide_stage(self, rows: np.ndarray, stage: int, count: int) -> None:
        """Climb from ``count`` random starts and as many perturbed ones."""
        engine, tasks = self.engine, self.tasks[rows]
        each_kind = count * _CANDIDATES_PER_START
        points = self._random_starts(tasks, 2 * each_kind, stage, likely=each_kind // 2)
        points = points.reshape(len(rows), 2 * count, _CANDIDATES_PER_START, engine.size)
        top = self.board.top[rows]
        points[:, count:] = perturbed_starts(engine, tasks, top, points[:, count:], stage)
        candidates = self.explore(tasks, points, _CANDIDATE_STEPS)
        winner = candidates.value.argmax(2)[..., None, None]
        self.climb(rows, np.take_along_axis(candidates.point, winner, 2)[:, :, 0], count)

    def _racing_stage(self, rows: np.ndarray, stage: int) -> None:
        """Race from random starts, and in a wide stage from half as many perturbed ones."""
        tasks = self.tasks[rows]
        points = self._racing_starts(tasks, _RACE_STARTS, stage)
        if stage >= FIRST_WIDE_STAGE:
            pairs = points.reshape(len(rows), -1, 2, self.engine.size)
            changed = perturbed_starts(self.engine, tasks, self.board.top[rows], pairs, stage)
            self.race(rows, np.concatenate([points, changed[:, :, 0]], 1), _RACE_STARTS, halvings=2)
            return
        first, rest = np.split(points, [_FIRST_HEAT], 1)
        self.race(rows, first, _FIRST_HEAT, halvings=1)
        if (is_open := ~is_settled(self.board, rows)).any():
            self.race(rows[is_open], rest[is_open], rest.shape[1], halvings=1)

    def _rearrange(self, row: int) -> None:
        """Climb from the changes to the best result that the model suggests, while that gains."""
        rows = np.array([row])
        for _ in range(_MOST_REARRANGEMENTS):
            before = self.board.best[rows]
            points = self.starts.rearranged(self.tasks[row], before.point[0])
            if points is None:
                return
            if self.races:
                self.race(rows, points[None], 0, halvings=0)
            else:
                self.climb(rows, points[None])
            if not ranking_value(self.board.best[rows]) > ranking_value(before) + ROUGHLY_SAME:
                return

    def _revive(self, rows: np.ndarray, stage: int) -> None:
        """Climb again from the best results that have lost slots, with those drawn anew."""
        rows = rows[self.board.top.stop[rows, 0] != Stop.REGULAR]
        if not len(rows) or not (self.races or has_components(self.engine.problem)):
            return
        points, has_lost = revived_starts(
            self.starts,
            self.tasks[rows],
            self.board.best[rows],
            _REVIVED_STARTS,
            stage,
            self.blocks,
        )
        if has_lost.any() and self.races:
            self.race(rows[has_lost], points[has_lost], 0, halvings=0)
        elif has_lost.any():
            self.climb(rows[has_lost], points[has_lost])
