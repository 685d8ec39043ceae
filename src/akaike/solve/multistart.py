"""Search for the global maximum, with as many starts as each task turns out to need.

Stage 0 climbs from a handful of starts, and stage 1 from a few dozen. Each later, *wide* stage
tries hundreds for a few steps each, half of them changes to the best so far, and climbs from the
most promising. After each stage the results go on a `Leaderboard`, and `stopping` says which tasks
are done. Where a Hessian is dear, the starts of every stage `race` instead, and Newton's method
climbs only from the leaders. Methods take ``rows``, which are positions among this search's tasks.
"""

import numpy as np

from akaike.engine.engine import COLD, MANY_SLOTS, WARM, Engine
from akaike.engine.methods import FirstOrder
from akaike.engine.records import LaneResults, Stop
from akaike.solve.finish import EXPLORING_STEPS, finish_contenders
from akaike.solve.leaderboard import Leaderboard
from akaike.solve.likely_starts import has_components
from akaike.solve.perturb import perturbed_starts, revived_starts
from akaike.solve.race import (
    has_arrived,
    is_collapsing,
    is_worth_racing,
    leaning_best,
    next_leaders,
    race,
)
from akaike.solve.ranking import ranking_value, same_value
from akaike.solve.starts import Starts
from akaike.solve.stopping import (
    FIRST_WIDE_STAGE,
    MAX_STAGES,
    is_over,
    is_race_over,
    without_gradient,
)
from akaike.solve.thresholds import EXPLORING_LOOP_TRIPS, ROUGHLY_SAME
from akaike.solve.verdicts import apply_vetoes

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

# The starts of a race, and how often they are halved: in stage 0, in stage 1, and in a wide stage.
# Stage 0 drops none, since it must show whether they all agree.
_RACE_STARTS = (6, 32, 32)
_RACE_HALVINGS = (0, 1, 2)
# Of those starts, every so many is not a likely one, in case the roles mislead.
_ORDINARY_EVERY = 6
# The most leaders of a race that Newton's method climbs from. One is enough unless it is rejected.
_MAX_LEADERS = 4
# The starts of a wide stage that bring lost slots back, if there are any.
_REVIVED_STARTS = 8

# Steps of a first-order method before Newton's takes over. The user's own optimiser may be one
# with small steps, so it gets more than L-BFGS.
_LBFGS_STEPS = 300
_USER_OPTIMIZER_STEPS = 3000


class Multistart:
    """The state of a search over some tasks.

    Attributes:
        board: What has been found.
        centre: Each task's first start, from which a slot's travel is measured.
        blocks: The blocks of rows that count, or None for all.
        stages: The most stages to run.
    """

    def __init__(
        self,
        engine: Engine,
        tasks: np.ndarray,
        starts: Starts | None = None,
        blocks: int | None = None,
    ) -> None:
        self.engine, self.tasks, self.blocks = engine, tasks, blocks
        self.starts = starts or Starts(engine, tasks)
        self.board = Leaderboard(len(tasks), engine.size)
        self.centre = np.zeros((len(tasks), engine.size))
        self.stages = 0
        self.races = is_worth_racing(engine)

    def run(self, warm_starts: np.ndarray | None, stages: int) -> None:
        """Search, also from tasks x any x slots warm starts."""
        self.stages = stages
        self._run_stages(np.arange(len(self.tasks)), 0, warm_starts)

    def resume(self, rows: np.ndarray) -> None:
        """Run the wide stages for tasks that stopped before them."""
        if not self.engine.hints.concave:
            stopped_early = self.board.stage[rows] < FIRST_WIDE_STAGE
            self._run_stages(rows[stopped_early], FIRST_WIDE_STAGE, None)

    def add_requested_starts(self) -> None:
        """Climb from as many more random starts as the user asked for, after the usual search."""
        count, rows = self.engine.options.starts, np.arange(len(self.tasks))
        if count and self.races:
            self._race(rows, self._racing_starts(self.tasks, count, MAX_STAGES), count, 0)
        elif count:
            self.climb(rows, self._random_starts(self.tasks, count, MAX_STAGES), count)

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
            self.climb(rows, self._random_starts(self.tasks[rows], count, stage), count)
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

    def _random_starts(self, tasks: np.ndarray, count: int, stage: int) -> np.ndarray:
        """Draw starts for Newton's method, half of them likely ones if the model has components."""
        points = self.starts.draw(tasks, count, stage)
        if count > 1 and has_components(self.engine.problem):
            points[:, : count // 2] = self.starts.likely(tasks, count // 2, stage)
        return points

    def _first_stage(
        self, rows: np.ndarray, affordable: int, warm_starts: np.ndarray | None
    ) -> None:
        engine, tasks = self.engine, self.tasks[rows]
        wanted = _STAGE_0_STARTS + _STAGE_0_STARTS_PER_SLOT * int(engine.free(tasks).sum(-1).max())
        count = max(_MIN_STARTS, min(wanted, _STAGE_0_MAX_STARTS, _STAGE_0_ALLOWANCE * affordable))
        if self.races:
            random_starts = self._racing_starts(tasks, _RACE_STARTS[0], 0)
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
            self._race(rows, points[:, declared:], independent - declared, _RACE_HALVINGS[0])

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
        points = self.starts.draw(tasks, 2 * count * _CANDIDATES_PER_START, stage)
        points = points.reshape(len(rows), 2 * count, _CANDIDATES_PER_START, engine.size)
        top = self.board.top[rows]
        points[:, count:] = perturbed_starts(engine, tasks, top, points[:, count:], stage)
        candidates = self._explore(tasks, points, _CANDIDATE_STEPS)
        winner = candidates.value.argmax(2)[..., None, None]
        self.climb(rows, np.take_along_axis(candidates.point, winner, 2)[:, :, 0], count)

    def _racing_stage(self, rows: np.ndarray, stage: int) -> None:
        """Race from random starts, and in a wide stage from half as many perturbed ones."""
        tasks, kind = self.tasks[rows], min(stage, FIRST_WIDE_STAGE)
        count = _RACE_STARTS[kind]
        points = self._racing_starts(tasks, count, stage)
        if stage >= FIRST_WIDE_STAGE:
            pairs = points.reshape(len(rows), -1, 2, self.engine.size)
            changed = perturbed_starts(self.engine, tasks, self.board.top[rows], pairs, stage)
            points = np.concatenate([points, changed[:, :, 0]], 1)
        self._race(rows, points, count, _RACE_HALVINGS[kind])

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
            self._race(rows[has_lost], points[has_lost], 0, 0)
        elif has_lost.any():
            self.climb(rows[has_lost], points[has_lost])

    def _race(self, rows: np.ndarray, points: np.ndarray, independent: int, halvings: int) -> None:
        """Do the work of `climb`, with Newton's method for the leaders alone."""
        engine, board, tasks = self.engine, self.board, self.tasks[rows]
        rough = race(engine, tasks, points, self.starts.sizes(tasks, points), halvings, self.blocks)
        values, shortfall = rough.value.copy(), np.zeros(len(rows))
        waiting = ~is_collapsing(
            engine, points, rough, ranking_value(board.best[rows]), self.blocks
        )
        for _ in range(_MAX_LEADERS):
            is_ranked = np.isfinite(ranking_value(board.best[rows]))
            best = np.where(is_ranked, board.best.value[rows], -np.inf)
            row, lane = next_leaders(rough, waiting, best, shortfall).nonzero()
            if not len(row):
                break
            leader = rough[row, lane][:, None]
            results = self._explore(tasks[row], leader.point, EXPLORING_STEPS, WARM)
            self.enter(rows[row], results)
            alike = np.abs(rough.value[row] - leader.value) < ROUGHLY_SAME
            values[row] = np.where(alike, results.value, values[row])
            waiting[row] &= ~alike
            gain = np.where(results.is_sound, results.value - leader.value, 0.0)[:, 0]
            shortfall[row] = np.maximum(shortfall[row], gain)
        board.record_rough(rows, values, has_arrived(rough), independent)

        # Where the race led to nothing sound, Newton's method may, or else it shows why not.
        if (failed := np.isinf(ranking_value(board.best[rows]))).any():
            self.climb(rows[failed], points[failed, :_MIN_STARTS])

    def climb(
        self, rows: np.ndarray, points: np.ndarray, independent: int = 0, declared: int = 0
    ) -> None:
        """Climb from rows x starts x slots points.

        The first ``independent`` owe nothing to earlier results, and the first ``declared`` of
        those are the user's own.
        """
        engine, tasks, optimizer = self.engine, self.tasks[rows], self.engine.options.optimizer
        if optimizer is not None or engine.size >= MANY_SLOTS:
            steps = _LBFGS_STEPS if optimizer is None else _USER_OPTIMIZER_STEPS
            limit, method = min(engine.options.max_steps, steps), FirstOrder(optimizer)
            points = engine.run(tasks, points, limit, method=method, blocks=self.blocks).point
        self.enter(rows, self._explore(tasks, points, EXPLORING_STEPS), independent, declared)

    def enter(
        self, rows: np.ndarray, results: LaneResults, independent: int = 0, declared: int = 0
    ) -> None:
        """Finish the rows x starts results that could be the best, and record them all."""
        engine, board, tasks = self.engine, self.board, self.tasks[rows]
        if board.is_blank[rows].all() and _is_unanimous(engine, tasks, results):
            board.record_unanimous(rows, results, independent)
            return
        apply_vetoes(engine, tasks, results)
        if (results.stop != Stop.REGULAR).any():
            finish_contenders(
                engine,
                tasks,
                results,
                board.top[rows, 0],
                self.blocks,
                has_declared_start=self.starts.is_declared(),
                from_declared=declared,
            )
            apply_vetoes(engine, tasks, results)
        board.record(rows, results, independent)

    def _explore(
        self, tasks: np.ndarray, points: np.ndarray, limit: int, damping: float = COLD
    ) -> LaneResults:
        engine = self.engine
        limit = min(limit, engine.options.max_steps)
        results = engine.run(
            tasks,
            points,
            limit,
            damping=damping,
            blocks=self.blocks,
            max_loop_trips=EXPLORING_LOOP_TRIPS,
        )
        if engine.loops and np.isinf(results.value).all():  # the model's loops are long by nature
            return engine.run(tasks, points, limit, damping=damping, blocks=self.blocks)
        return results


def _is_unanimous(engine: Engine, tasks: np.ndarray, results: LaneResults) -> bool:
    """Say whether, as is usual, all the starts of each task found one regular maximum."""
    return bool(
        (results.stop == Stop.REGULAR).all()
        and same_value(results.value, results.value[:, :1]).all()
        and not engine.is_degenerate(tasks, results.point[:, 0]).any()
    )
