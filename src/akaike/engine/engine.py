"""Run lanes for tasks. A task is a data set, a restriction and perhaps row weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np

from akaike import runtime
from akaike.engine.compiler import Compiler
from akaike.engine.methods import FirstOrder, Method
from akaike.engine.newton import newton
from akaike.engine.objective import WEIGHTS, Objective
from akaike.engine.records import LaneResults, Stop, result_packing
from akaike.engine.runner import Feed, Runner
from akaike.problem import Problem, Restrictions, SolverHints, Tasks
from akaike.problem.memory import aligned
from akaike.tracing.evaluate import MAX_LOOP_TRIPS

MANY_SLOTS = 100  # from here on, L-BFGS does the travelling
_REACH = 3.0  # a step changes a positive parameter by at most e^3
_FAINT = 1e-4  # a curvature at which a factor of e^100 makes little difference
COLD, WARM = 0.1, 1e-4  # the first damping, far from a maximum and near one


@dataclass(frozen=True)
class Options:
    """The options of a fit that concern the solver."""

    starts: int | None = None
    seed: int = 0
    optimizer: Any = None
    max_steps: int = 3000


class Engine:
    """Lanes of one problem. Methods take task numbers, and points with the same leading axis."""

    def __init__(self, problem: Problem, tasks: Tasks, options: Options) -> None:
        self.problem, self.tasks, self.options = problem, tasks, options
        self.size = problem.space.size
        self.count = len(tasks.dataset)
        self.fallbacks = np.zeros(self.count, np.int8)  # how far down `modes` each task is
        self.compiler = compiler = Compiler(problem, self.count, tasks.weights is not None)
        self.blocks, self.modes, self.work = compiler.blocks, compiler.modes, compiler.work
        self.loops = "while" in problem.density.operations
        self.hints = problem.hints or SolverHints()
        self.heartbeat: Callable[[], None] = lambda: None  # called after each run
        self._free = np.empty((self.count, self.size), bool)
        self._free[:] = tasks.restrictions.free
        self._shared: dict[Any, Any] = {}

    @cached_property
    def restrictions(self) -> Restrictions:
        """One row for each task."""
        given = self.tasks.restrictions
        return Restrictions(
            *(np.broadcast_to(each, (self.count, each.shape[-1])) for each in given)
        )

    def free(self, tasks: np.ndarray) -> np.ndarray:
        return self._free[tasks]

    def by_differences(self, tasks: Any) -> Any:
        return self.fallbacks[tasks] == len(self.modes) - 1

    def fall_back(self, tasks: np.ndarray) -> None:
        """Take the derivatives of these tasks in the next way from now on."""
        self.fallbacks[tasks] = np.minimum(self.fallbacks[tasks] + 1, len(self.modes) - 1)

    def is_degenerate(self, tasks: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Say which points the model itself rules out."""
        problem, marks = self.problem, np.zeros(len(tasks), bool)
        if type(self.hints).is_degenerate is SolverHints.is_degenerate:
            return marks
        datasets, own = self.tasks.dataset[tasks], self.restrictions.take(tasks)
        bounds = problem.low[datasets], problem.high[datasets]
        entries = problem.space.natural(own.expand(points), own.pinned, *bounds)
        return marks | self.hints.is_degenerate(problem, datasets, entries)

    def run(
        self,
        tasks: np.ndarray,
        starts: np.ndarray,
        limit: int,
        *,
        method: Callable[[Objective], Method] = newton,
        damping: float = COLD,
        hold: np.ndarray | None = None,
        basis: np.ndarray | None = None,
        blocks: int | None = None,
        max_loop_trips: int = MAX_LOOP_TRIPS,
    ) -> LaneResults:
        """Maximise for at most ``limit`` steps from tasks x ... x slots starts; 0 only evaluates.

        ``hold`` marks slots to keep where they start, and ``basis`` gives other axes to work in.
        """
        shape = starts.shape[:-1]
        tasks = tasks.repeat(math.prod(shape[1:]))
        starts = starts.reshape(len(tasks), self.size)
        moving = self.free(tasks)
        if hold is not None:
            moving &= ~np.broadcast_to(hold, (*shape, self.size)).reshape(starts.shape)
        if basis is not None:
            basis = basis.reshape(len(tasks), self.size, self.size)
            basis = np.where(moving[:, :, None] & moving[:, None, :], basis, 0.0)
        settings = {"limit": limit, "damping": damping, "max_loop_trips": max_loop_trips}
        # The last step is applied unseen. This keeps the curvature before it good to five digits.
        terms = self.problem.density.pointwise_count * (blocks or self.blocks)
        settings["tolerance"] = min(4e-10 * terms, 1e-3)
        settings["blocks"] = blocks or self.blocks
        ends = LaneResults(np.empty((len(tasks), result_packing(self.size).width)), self.size)
        for level, own in self._by_mode(tasks):
            runner = self.compiler.climber(method, level, basis is not None)
            axes = None if basis is None else basis[own]
            feed = self._feed(tasks[own], starts[own], moving[own], axes, settings)
            steps = min(limit + 1, 15) * settings["blocks"]
            ends.buffer[own] = runner(self._shared_for(runner), feed, len(tasks[own]), steps)
        self.heartbeat()
        if basis is None:
            ends.point[:] = np.where(moving, ends.point, starts)
            # A slot that nothing depends on passes for settled, but is not at a maximum.
            # Nor is one on its way to a bound, where rounding can make the slope exactly 0.
            faint = self.problem.space.bounded & (ends.pivots < _FAINT)
            idle = (moving & ((ends.score_squares == 0) | faint)).any(-1)
        else:
            with np.errstate(all="ignore"):
                ends.point[:] = starts + (basis @ ends.point[..., None])[..., 0]
                ends.elimination[:] = ends.elimination @ basis.mT
            idle = (ends.score_squares != 0).sum(-1) < moving.sum(-1)
        ends.stop[idle & (ends.stop == Stop.REGULAR)] = Stop.STATIONARY
        return LaneResults(ends.buffer.reshape(*shape, ends.buffer.shape[-1]), self.size)

    def values(self, tasks: np.ndarray, points: np.ndarray, blocks: int | None) -> np.ndarray:
        """Return the log-likelihoods, by whichever program that is compiled anyway is cheaper."""
        many = self.size >= MANY_SLOTS
        method: Any = FirstOrder(self.options.optimizer) if many else newton
        return self.run(tasks, points, 0, method=method, blocks=blocks).value

    def pointwise(self, tasks: np.ndarray, points: np.ndarray, scores: bool = False) -> np.ndarray:
        """Return tasks x (the terms, then their scores if wanted) x terms. See `real_terms`."""
        runner = self.compiler.evaluator(scores, scores and self.by_differences(tasks).any())
        feed = self._feed(tasks, points, self.free(tasks), None, {"max_loop_trips": MAX_LOOP_TRIPS})
        found = runner(self._shared_for(runner), feed, len(tasks), self.blocks)
        return found.swapaxes(1, 2).reshape(len(tasks), found.shape[2], -1)

    def unpadded(self, task: int) -> list[np.ndarray]:
        """For each array that the model returns, find its terms among those of `pointwise`."""
        problem, rows = self.problem, self.problem.padding
        sizes = [math.prod(shape) for shape in problem.density.shapes]
        places = []
        for position, shape in enumerate(problem.density.shapes):
            own = sum(sizes[:position]) + np.arange(sizes[position]).reshape(shape)
            if rows and (along := rows.axes[position]):
                family, axis = along
                length = problem.lengths[self.tasks.dataset[task], family]
                row = np.arange(max(length + shape[axis] - rows.lengths[family], 0))
                block = np.expand_dims(row % self.blocks, tuple(range(1, len(shape) - axis)))
                own = own.take(row // self.blocks, axis) + block * sum(sizes)
            places.append(own)
        return places

    def _by_mode(self, tasks: np.ndarray) -> list[tuple[int, Any]]:
        """Return each place in `modes` that some of these tasks are at, and an index of those."""
        levels = self.fallbacks[tasks]
        if len(tasks) and not levels.any():
            return [(0, slice(None))]
        return [(level, levels == level) for level in np.unique(levels).tolist()]

    def _feed(
        self,
        tasks: np.ndarray,
        starts: np.ndarray,
        moving: np.ndarray,
        basis: np.ndarray | None,
        settings: dict[str, Any],
    ) -> Feed:
        """Return a function that packs some of these lanes, so that only chunks exist."""
        problem, packing = self.problem, self.compiler.packing

        def pack(at: slice, room: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
            task, start, moves = tasks[at], starts[at], moving[at]
            dataset, restriction = self.tasks.dataset[task], self.tasks.restrictions
            if restriction.source.size > self.size:  # else one serves all tasks
                restriction = restriction.take(task)
            fields = {"low": problem.low[dataset], "high": problem.high[dataset], **settings}
            if basis is None:
                fields["start"] = np.where(moves, start, 0.0)
                fields["basis"] = restriction.ties()
                if (moves != restriction.free).any():
                    fields["offset"] = restriction.expand(np.where(moves, 0.0, start))
                    fields["basis"] = fields["basis"] & moves[:, None, :]
                fields["max_step"] = np.where(problem.space.bounded, _REACH, np.inf)
            else:
                fields["offset"] = restriction.expand(start)
                fields["basis"] = restriction.ties() @ basis[at]
                with np.errstate(divide="ignore"):
                    widest = np.abs(basis[at][:, problem.space.bounded]).max(1, initial=0.0)
                    fields["max_step"] = _REACH / widest
            fields["pinned"] = restriction.pinned
            if problem.padding:
                fields["lengths"] = problem.lengths[dataset]
            rows = np.zeros((room, packing.width))
            used = rows[: len(task)]
            for name, value in fields.items():
                packing.read(used, name)[:] = value
            return rows, self._own(task, room)

        return pack

    def _own(self, tasks: np.ndarray, room: int) -> dict[str, np.ndarray]:
        problem, dataset, own = self.problem, self.tasks.dataset[tasks], {}
        for name, column in problem.columns.items():
            own[name] = aligned((room, *column.shape[1:]), column.dtype)
            own[name][len(tasks) :] = 0
            column.take(dataset, 0, own[name][: len(tasks)], "clip")
        if self.tasks.weights is not None and problem.padding:
            given = np.split(self.tasks.weights(tasks), problem.lengths[dataset[0]].cumsum(), 1)
            for family, length in enumerate(problem.padding.lengths):
                weights = np.zeros((room, length * self.blocks))
                weights[: len(tasks), : given[family].shape[1]] = given[family]
                cut = weights.reshape(room, length, self.blocks).swapaxes(1, 2)
                own[f"{WEIGHTS}{family}"] = cut if self.blocks > 1 else weights
        return own

    def _shared_for(self, runner: Runner) -> Any:
        """Return the shared arrays, on the device already if copying them each time would tell."""
        shared = dict(self.problem.shared)
        if sum(array.nbytes for array in shared.values()) < 1 << 16:
            return shared
        where = runner.everywhere  # the default device may change while a result is in use
        if where not in self._shared:
            with runtime.scope():
                self._shared[where] = jax.device_put(shared, where)
        return self._shared[where]
