"""Search for the global maximum, with as many starts as each task turns out to need.

Stage 0 is a handful of starts, and ends the search if they agree. Stage 1 is a few dozen. Later
stages try hundreds for a few steps each, half of them changes to the best so far, and follow the
most promising. They go on until the best has stood for a while.
"""

import numpy as np

from akaike.engine.engine import MANY_SLOTS, WARM, Engine
from akaike.engine.methods import FirstOrder
from akaike.engine.records import LaneResults, Stop
from akaike.solve.nonsmooth import settle
from akaike.solve.rounding import agree, is_unfinished, merit, same, vet
from akaike.solve.starts import Starts

STAGES = 16
_EXPLORING_STEPS = 100
_EXPLORING_PATIENCE = 1000
_HEAT = 8  # candidates for each that is followed
_KEPT = 4
_STAGE_WORK = 1e7  # starts x work, which comes to about a second
_SAMPLE_BLOCKS = 2
_FAR_BELOW = 30.0


class Multistart:
    """The state of a search over some tasks.

    Attributes:
        top: Tasks x the few best distinct ends.
        regular: The highest regular maximum, once there is more than one kind of end.
        runaway: The highest end at which the likelihood ran away, or turned to noise.
        tried, agreed: The starts so far, and those that reached the best end.
        rival: The highest other maximum seen.
        found_in, stage: The stage that found the best end, and the last that ran.
    """

    def __init__(self, engine: Engine, tasks: np.ndarray, starts: Starts | None = None) -> None:
        self.engine, self.tasks = engine, tasks
        self.starts = starts or Starts(engine, tasks)
        self.top = LaneResults.nowhere((len(tasks), _KEPT), engine.size)
        self.regular, self.runaway = (
            LaneResults.nowhere((len(tasks),), engine.size) for _ in range(2)
        )
        self.tried, self.agreed, self.found_in, self.stage = np.zeros((4, len(tasks)), int)
        self.rival = np.full(len(tasks), -np.inf)
        self.fresh = np.zeros((2, len(tasks)))  # independent starts, and those that agreed
        self.blocks: int | None = None
        self.stages = 0
        self.centre = np.zeros((len(tasks), engine.size))

    @property
    def best(self) -> LaneResults:
        return self.top[:, 0]

    def run(self, warm_starts: np.ndarray | None = None, stages: int = STAGES) -> "Multistart":
        """Search, also from tasks x any x slots hints."""
        engine = self.engine
        stages = min(stages, engine.hints.stages or stages)
        sample = max(_SAMPLE_BLOCKS, engine.size // 8)
        if engine.blocks > 2 * sample and self.blocks is None and not engine.options.starts:
            return self._run_on_sample(sample, warm_starts, stages)
        self.stages = 1 if engine.options.starts else stages
        self._stages(np.arange(len(self.tasks)), 0, warm_starts)
        return self

    def resume(self, at: np.ndarray) -> None:
        """Go on with tasks that stopped early, where a closer look has cast doubt on the best."""
        if not self.engine.hints.concave:
            self._stages(at[self.stage[at] < 2], 2, None)

    def _stages(self, at: np.ndarray, first: int, warm_starts: np.ndarray | None) -> None:
        for stage in range(first, self.stages):
            if len(at):
                self._stage(at, stage, warm_starts)
                at = at[~self._settled(at, stage)]

    def follow(self, at: np.ndarray, points: np.ndarray, fresh: int = 0) -> None:
        """Climb from at x any x slots points, of which the first ``fresh`` are independent."""
        engine, tasks = self.engine, self.tasks[at]
        if engine.options.optimizer is not None or engine.size >= MANY_SLOTS:
            method, own = FirstOrder(engine.options.optimizer), engine.options.optimizer is not None
            limit = min(engine.options.max_steps, 3000 if own else 300)
            points = engine.run(tasks, points, limit, method=method, blocks=self.blocks).point
        ends = self._explore(tasks, points, _EXPLORING_STEPS)
        self.absorb(at, ends, fresh)

    def absorb(self, at: np.ndarray, ends: LaneResults, fresh: int = 0) -> None:
        """Finish the at x any ends that could be the best, and keep the books."""
        if not self.tried[at].any() and self._all_agree(at, ends, fresh):
            return
        incumbent = self.top[at, 0]
        self._rule_out(at, ends)
        if (ends.stop != Stop.REGULAR).any():
            self._finish(at, ends, merit(incumbent))
            self._rule_out(at, ends)
        merits = merit(ends)
        pool = self.top[at].beside(ends)
        self.top[at] = _distinct_best(pool)
        best = merit(self.top[at, 0])
        kept = agree(incumbent, self.top[at, 0])
        hits = agree(ends, self.top[at, :1])
        self.tried[at] += ends.value.shape[1]
        self.agreed[at] = self.agreed[at] * kept + hits.sum(1)
        self.found_in[at] = np.where(kept, self.found_in[at], self.stage[at])
        self.fresh[0, at] += np.isfinite(ends.value[:, :fresh]).sum(1)
        self.fresh[1, at] = self.fresh[1, at] * kept + hits[:, :fresh].sum(1)
        is_maximum = (pool.stop == Stop.REGULAR) | (pool.stop == Stop.KINK)
        rivals = is_maximum & (pool.value < best[:, None] - 1e-4 - 1e-9 * np.abs(best[:, None]))
        self.rival[at] = np.maximum(self.rival[at], np.where(rivals, pool.value, -np.inf).max(1))
        _keep_highest(self.runaway, at, ends, np.isinf(merits))
        _keep_highest(
            self.regular, at, pool, (pool.stop == Stop.REGULAR) & (pool.rounding_error == 0)
        )

    def _all_agree(self, at: np.ndarray, ends: LaneResults, fresh: int) -> bool:
        """Keep the books quickly in the usual case: the first starts all found one maximum."""
        plain = (ends.stop == Stop.REGULAR).all() and same(ends.value, ends.value[:, :1]).all()
        if not plain or self.engine.is_degenerate(self.tasks[at], ends.point[:, 0]).any():
            return False
        self.top[at, 0] = ends[np.arange(len(at)), ends.decrement.argmin(1)]
        self.tried[at] = self.agreed[at] = ends.value.shape[1]
        self.fresh[:, at] = fresh
        return True

    def _rule_out(self, at: np.ndarray, ends: LaneResults) -> None:
        tasks = np.repeat(self.tasks[at], ends.value.shape[1])
        ruled_out = self.engine.is_degenerate(tasks, ends.point.reshape(len(tasks), -1))
        ends.rounding_error[ruled_out.reshape(ends.value.shape)] = np.inf

    def _run_on_sample(
        self, sample: int, warm_starts: np.ndarray | None, stages: int
    ) -> "Multistart":
        """Explore a few blocks of long data, and take only what is found there to all rows."""
        engine, at = self.engine, np.arange(len(self.tasks))
        small = Multistart(engine, self.tasks, self.starts)
        small.blocks = sample
        small.run(warm_starts, stages)
        self.blocks, self.centre = engine.blocks, small.centre
        merits = merit(small.top)
        # A maximum far behind on the sample is further behind on the whole.
        close = np.isfinite(merits) & (merits > merits[:, :1] - 20)
        close[:, 1:] &= merits[:, 1:] < merits[:, :1] - 1e-3
        ends = LaneResults.nowhere(close.shape, engine.size)
        limit = min(_EXPLORING_STEPS, engine.options.max_steps)
        tasks, points = self.tasks[close.nonzero()[0]], small.top.point[close]
        if engine.blocks > 64 * sample:  # a larger sample on the way saves a pass over all rows
            nearer = engine.run(tasks, points, limit, damping=WARM, blocks=engine.blocks // 24)
            points = np.where((nearer.stop == Stop.REGULAR)[:, None], nearer.point, points)
        ends[close] = engine.run(tasks, points, limit, damping=WARM / 100)
        self.absorb(at, ends)
        self.tried, self.agreed, self.stage = small.tried, small.agreed, small.stage
        # The sample can miss a rare level or a narrow peak.
        doubtful = (self.best.stop != Stop.REGULAR) | (small.best.stop != Stop.REGULAR)
        rugged = small.fresh[1] < 0.2 * small.fresh[0]
        at = at[doubtful | rugged]
        for stage in (0, 2, 3)[:stages] if len(at) else ():
            self._stage(at, stage, None)
            at = at[rugged[at] | np.isinf(merit(self.best[at]))]
            if not len(at):
                break
        return self

    def _stage(self, at: np.ndarray, stage: int, warm_starts: np.ndarray | None) -> None:
        engine, tasks = self.engine, self.tasks[at]
        self.stage[at] = stage
        affordable = int(_STAGE_WORK / (engine.work * (self.blocks or engine.blocks)))
        if stage == 0:
            count = max(3, min(6 + 2 * int(engine.free(tasks).sum(-1).max()), 16, 8 * affordable))
            count = engine.options.starts or (1 if engine.hints.concave else count)
            points = self.starts.draw(tasks, count, 0)
            self.centre[at] = points[:, 0]
            more = [
                *self.starts.suggested(tasks),
                *([] if warm_starts is None else [warm_starts[at]]),
            ]
            self.follow(at, np.concatenate([points, *more], 1), count)
        elif stage == 1:
            count = max(3, min(24, 4 * affordable))
            self.follow(at, self.starts.draw(tasks, count, 1), count)
        else:
            count = max(2, min(24, affordable))
            points = self.starts.draw(tasks, 2 * count * _HEAT, stage)
            points = points.reshape(len(at), 2 * count, _HEAT, engine.size)
            points[:, count:] = self._mutants(at, points[:, count:], stage)
            tried = self._explore(tasks, points, 5)
            winners = np.take_along_axis(tried.point, tried.value.argmax(2)[..., None, None], 2)
            self.follow(at, winners[:, :, 0], count)
        # Values without derivatives, or derivatives that a loop may have lost, need differences.
        best = self.top[at, 0]
        if (best.stop == Stop.REGULAR).all():
            return
        idle = ((best.score_squares == 0) & engine.free(tasks)).any(
            -1
        ) & engine.problem.density.may_lose_derivatives
        lacking = (idle | np.isinf(best.value)) & ~engine.by_differences(tasks)
        if stage == 0 and lacking.any():
            values = engine.pointwise(np.repeat(tasks, count), points.reshape(-1, engine.size))
            lacking &= np.isfinite(values).all((1, 2)).reshape(len(at), count).any(1)
            lacking &= np.isinf(self.runaway.value[at])
            engine.fall_back(tasks[lacking])
            if lacking.any():
                self._stage(at[lacking], 0, warm_starts)

    def _explore(self, tasks: np.ndarray, points: np.ndarray, limit: int) -> LaneResults:
        engine = self.engine
        limit = min(limit, engine.options.max_steps)
        ends = engine.run(
            tasks, points, limit, blocks=self.blocks, max_loop_trips=_EXPLORING_PATIENCE
        )
        if engine.loops and np.isinf(ends.value).all():  # the model's loops are long by nature
            return engine.run(tasks, points, limit, blocks=self.blocks)
        return ends

    def _mutants(self, at: np.ndarray, fresh: np.ndarray, stage: int) -> np.ndarray:
        """Mix fresh draws into the best ends, the same slots throughout each heat."""
        random = np.random.default_rng([self.engine.options.seed, stage, 1])
        count, size = fresh.shape[1], self.engine.size
        parent = np.where(random.random(count) < 0.7, 0, random.integers(_KEPT, size=count))
        parents = self.top.point[at][:, parent, None]
        changed = random.random((count, size)) < random.choice([0, 0.25, 0.5], (count, 1))
        changed[np.arange(count), np.arange(count) % size] = True
        changed = np.broadcast_to(changed, (len(at), count, size)).copy()
        # No gradient moves a slot such as a change point, so only trying finds it.
        idle = (self.top.score_squares[at, 0] == 0) & self.engine.free(self.tasks[at])
        stepwise = idle.any(-1)
        changed[stepwise, ::2] = (idle[:, None] & (changed | (idle.sum(-1) == 1)[:, None, None]))[
            stepwise, ::2
        ]
        # Some changes are small, to reach the maxima next door.
        near = np.where(
            random.random((count, 1, 1)) < 0.3, 30 ** -random.random((count, _HEAT, 1)), 1
        )
        moved = np.where(near < 1, parents + 0.5 * near * (fresh - fresh[:, :, ::-1]), fresh)
        return np.where(np.isnan(parents), fresh, np.where(changed[:, :, None], moved, parents))

    def _finish(self, at: np.ndarray, ends: LaneResults, incumbent: np.ndarray) -> None:
        engine, blocks = self.engine, self.blocks
        tasks = np.broadcast_to(self.tasks[at, None], ends.value.shape)
        regular = np.where(ends.stop == Stop.REGULAR, merit(ends), -np.inf).max(1)
        bar = np.maximum(regular, incumbent)[:, None]

        def leading(among: np.ndarray, count: int) -> np.ndarray:
            order = np.argsort(np.where(among, -ends.value, np.inf), 1, kind="stable")
            return among & (np.argsort(order, 1) < count)

        allowed = ends.rounding_error == 0
        running = (ends.stop == Stop.STILL_CLIMBING) & allowed
        if running.any() and engine.options.max_steps > _EXPLORING_STEPS:
            # A slow climber may still be behind, most of all the one from the user's own start.
            slow = leading(running & ~same(ends.value, bar), 2)
            slow[:, 0] |= running[:, 0] & (self.stage[at] == 0) & self.starts.is_declared()
            limit = engine.options.max_steps // (1 if self.starts.is_declared() else 8)
            ends[slow] = engine.run(tasks[slow], ends.point[slow], limit, blocks=blocks)
        contending = (ends.stop != Stop.REGULAR) & (ends.value > bar - 2) & allowed
        if contending.any():
            ends[contending] = vet(
                engine, tasks[contending], ends[contending], blocks, bar[contending.nonzero()[0], 0]
            )
        tried = np.zeros(running.shape, bool)
        for count in (2, 4, ends.value.shape[1]):
            finished = np.where(is_unfinished(ends), -np.inf, merit(ends)).max(1, keepdims=True)
            waiting = is_unfinished(ends) & ~tried
            short = waiting & (ends.value > np.maximum(bar, finished) + 1e-7)
            # Around a kink every start stalls, and only those that are finished can agree.
            kinked = (short.any(1) | (self.top.stop[at, 0] == Stop.KINK)) & ~tried.any(1)
            stalled = kinked[:, None] & waiting & (ends.stop == Stop.STALLED)
            short = leading(short, count) | leading(stalled, 6)
            if not short.any():
                break
            ends[short] = settle(engine, tasks[short], ends[short], blocks)
            tried |= short

    def _settled(self, at: np.ndarray, stage: int) -> np.ndarray:
        best = self.top[at, 0]
        tried, agreed = self.fresh[:, at]
        share = agreed / np.maximum(tried, 1)
        alone = np.isinf(self.rival[at]) & np.isinf(self.runaway.value[at])
        kink = best.stop == Stop.KINK
        plain = (best.stop == Stop.REGULAR) | kink
        if self.engine.hints.concave:
            return plain | (best.stop == Stop.STATIONARY) | (best.stop == Stop.TAIL) | (stage > 1)
        if stage == 0:
            return alone & plain & (agreed >= 3) & (share >= np.where(kink, 0.4, 0.75))
        stood = stage - self.found_in[at]
        if stage == 1:
            # Maxima far below do not suggest others above, if most starts pass them by.
            alone |= plain & (self.rival[at] < best.value - _FAR_BELOW) & (share >= 0.6)
            return alone & (stood > 0) & (share >= np.where(plain, np.where(kink, 0.2, 0.5), 0.8))
        stood = np.minimum(stood, stage - 1)
        stepwise = ((best.score_squares == 0) & self.engine.free(self.tasks[at])).any(-1)
        needed = np.select([stepwise, (share >= 0.3) & plain, share >= 0.1], [4, 1, 2], 5)
        return stood >= np.where(np.isinf(best.value), 3, needed)


def _keep_highest(
    record: LaneResults, at: np.ndarray, ends: LaneResults, eligible: np.ndarray
) -> None:
    values = np.where(eligible, ends.value, -np.inf)
    higher = values.max(1) > record.value[at]
    record[at[higher]] = ends[higher, values.argmax(1)[higher]]


def _distinct_best(pool: LaneResults) -> LaneResults:
    """Return the few best ends of each task, with repeats of one maximum last."""
    merits = merit(pool)
    rows = np.arange(len(merits))[:, None]
    order = np.argsort(-merits, 1, kind="stable")
    ranked = merits[rows, order]
    repeat = np.zeros(ranked.shape, bool)
    repeat[:, 1:] = same(ranked[:, 1:], ranked[:, :-1]) | np.isinf(ranked[:, 1:])
    return pool[rows, order[rows, np.argsort(repeat, 1, kind="stable")[:, :_KEPT]]]
