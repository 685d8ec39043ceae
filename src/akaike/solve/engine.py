"""Run lanes for tasks. A task is a data set, a restriction and perhaps row weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np

from akaike.problem import Problem, Restrictions, Structure, Tasks
from akaike.solve import hardware
from akaike.solve.lanes import Ends, Stop
from akaike.solve.methods import FirstOrder, Method
from akaike.solve.newton import newton
from akaike.solve.objective import WEIGHTS, Mode, Objective
from akaike.solve.program import Loop, evaluator, maximiser

_FORWARD_SLOTS = 3  # up to here, forward over forward is the faster
_PRODUCTS = 2_000_000
MANY_SLOTS = 100  # from here on, L-BFGS does the travelling
_REACH = 3.0  # a step changes a positive parameter by at most e^3
_PATIENCE = 200_000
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
        self.restrictions = Restrictions(
            *(np.broadcast_to(each, (self.count, each.shape[-1])) for each in tasks.restrictions)
        )
        self.fallbacks = np.zeros(self.count, np.int8)  # how far down `modes` each task is
        self.blocks = problem.rows.blocks if problem.rows else 1
        self.loops = "while" in problem.density.operations
        self.modes = [Mode.REVERSE] * (self.size > _FORWARD_SLOTS and not self.loops)
        self.modes += [Mode.FORWARD, Mode.DIFFERENCES]
        self.structure = problem.structure or Structure()
        self._shared: dict[Any, Any] = {}

    def free(self, tasks: np.ndarray) -> np.ndarray:
        return self.restrictions.source[tasks] == np.arange(self.size)

    def by_differences(self, tasks: Any) -> Any:
        return self.fallbacks[tasks] == len(self.modes) - 1

    def fall_back(self, tasks: np.ndarray) -> None:
        """Take the derivatives of these tasks in the next way from now on."""
        self.fallbacks[tasks] = np.minimum(self.fallbacks[tasks] + 1, len(self.modes) - 1)

    def is_degenerate(self, tasks: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Say which points the model itself rules out."""
        problem, marks = self.problem, np.zeros(len(tasks), bool)
        if type(self.structure).is_degenerate is Structure.is_degenerate:
            return marks
        datasets, own = self.tasks.dataset[tasks], self.restrictions.take(tasks)
        bounds = problem.low[datasets], problem.high[datasets]
        entries = problem.space.natural(own.expand(points), own.pinned, *bounds)
        return marks | self.structure.is_degenerate(problem, datasets, entries)

    @cached_property
    def work(self) -> int:
        """Roughly, the multiplications in one step on one block."""
        density = self.problem.density
        # A design adds a product with each slot; a model without terms has its longest column.
        elements = max((array.size // self.blocks for array in self._arrays), default=0)
        terms = max(density.terms or elements, elements // (self.size + 1), 50)
        return terms * (self.size + 1) ** 2

    def run(
        self,
        tasks: np.ndarray,
        starts: np.ndarray,
        limit: int,
        *,
        method: Callable[[Objective], Method] = newton,
        damping: float = COLD,
        hold: np.ndarray | None = None,
        frame: np.ndarray | None = None,
        blocks: int | None = None,
        patience: int = _PATIENCE,
    ) -> Ends:
        """Maximise for at most ``limit`` steps from tasks x ... x slots starts; 0 only evaluates.

        ``hold`` marks slots to keep where they start, and ``frame`` gives other axes to work in.
        """
        shape = starts.shape[:-1]
        tasks = np.repeat(tasks, math.prod(shape[1:]))
        starts = starts.reshape(len(tasks), self.size)
        moving = self.free(tasks)
        if hold is not None:
            moving &= ~np.broadcast_to(hold, (*shape, self.size)).reshape(starts.shape)
        if frame is not None:
            frame = frame.reshape(len(tasks), self.size, self.size)
            frame = np.where(moving[:, :, None] & moving[:, None, :], frame, 0.0)
        settings = {"limit": limit, "damping": damping, "patience": patience}
        # The last step is applied unseen. This keeps the curvature before it good to five digits.
        terms = self.problem.density.terms * (blocks or self.blocks)
        settings["tolerance"] = min(4e-10 * terms, 1e-3)
        settings["blocks"] = blocks or self.blocks
        ends = Ends.nowhere((len(tasks),), self.size)
        for fallback in range(len(self.modes)):
            own = np.flatnonzero(self.fallbacks[tasks] == fallback)
            if len(own):
                program, loop = self._program(method, self._modes(fallback, method, frame))
                lanes = self._lanes(loop, own, tasks, starts, moving, frame, settings)
                steps = min(limit + 1, 15) * settings["blocks"]
                ends.rows[own] = program(self._shared_for(program), lanes, len(own), steps)
        if frame is None:
            ends.point[:] = np.where(moving, ends.point, starts)
            # A slot that nothing depends on passes for settled, but is not at a maximum.
            idle = (moving & (ends.scale == 0)).any(-1)
        else:
            with np.errstate(all="ignore"):
                ends.point[:] = starts + (frame @ ends.point[..., None])[..., 0]
                ends.elimination[:] = ends.elimination @ frame.mT
            idle = (ends.scale != 0).sum(-1) < moving.sum(-1)
        ends.stop[idle & (ends.stop == Stop.REGULAR)] = Stop.STATIONARY
        return Ends(ends.rows.reshape(*shape, ends.rows.shape[-1]), self.size)

    def values(self, tasks: np.ndarray, points: np.ndarray, blocks: int | None) -> np.ndarray:
        """Return the log-likelihoods, by whichever program that is compiled anyway is cheaper."""
        many = self.size >= MANY_SLOTS
        method: Any = FirstOrder(self.options.optimizer) if many else newton
        return self.run(tasks, points, 0, method=method, blocks=blocks).value

    def pointwise(self, tasks: np.ndarray, points: np.ndarray, scores: bool = False) -> np.ndarray:
        """Return tasks x (the terms, then their scores if wanted) x terms. See `real_terms`."""
        differences = scores and self.by_differences(tasks).any()
        program, loop = self._program(scores, self.modes[-1 if differences else -2 :])
        settings = {"patience": _PATIENCE}
        everything = np.arange(len(tasks))
        lanes = self._lanes(loop, everything, tasks, points, self.free(tasks), None, settings)
        found = program(self._shared_for(program), lanes, len(tasks), self.blocks)
        return found.swapaxes(1, 2).reshape(len(tasks), found.shape[2], -1)

    def real_terms(self, task: int) -> list[np.ndarray]:
        """For each array that the model returns, find its terms among those of `pointwise`."""
        problem, rows = self.problem, self.problem.rows
        sizes = [math.prod(shape) for shape in problem.density.shapes]
        places = []
        for position, shape in enumerate(problem.density.shapes):
            own = sum(sizes[:position]) + np.arange(sizes[position]).reshape(shape)
            if rows and (along := rows.terms[position]):
                family, axis = along
                length = problem.lengths[self.tasks.dataset[task], family]
                row = np.arange(max(length + shape[axis] - rows.lengths[family], 0))
                block = np.expand_dims(row % self.blocks, tuple(range(1, len(shape) - axis)))
                own = own.take(row // self.blocks, axis) + block * sum(sizes)
            places.append(own)
        return places

    def _modes(self, fallback: int, method: Any, frame: np.ndarray | None) -> list[Mode]:
        """Other axes are chosen for accuracy, which X'WX would lose."""
        predictor, space = self.problem.density.predictor, self.problem.space
        if predictor is None or fallback or frame is not None or method is not newton:
            return self.modes[fallback:]
        own = space.slots[predictor.block]
        plain = space.entrywise[own].all() and not space.bounded[own].any()
        few_others = self.size - (own.stop - own.start) <= _FORWARD_SLOTS
        return [Mode.LINEAR] * bool(plain and few_others) + self.modes

    @property
    def _shares_design(self) -> bool:
        """Whether many lanes have one design, small enough to hold the products of its columns."""
        density = self.problem.density
        shared = (
            density.predictor and density.columns[density.predictor.column] in self.problem.shared
        )
        small = self.blocks == 1 and density.terms * self.size**2 < _PRODUCTS
        # A search leaves a few long climbs, which would each keep all places busy.
        alike = self.structure.concave or len(self.problem.space.blocks) == 1
        return bool(shared) and self.count > 32 and small and alike

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [*self.problem.shared.values(), *(a[0] for a in self.problem.columns.values())]

    def _lanes(
        self,
        loop: Loop,
        chosen: np.ndarray,
        tasks: np.ndarray,
        starts: np.ndarray,
        moving: np.ndarray,
        frame: np.ndarray | None,
        settings: dict[str, Any],
    ) -> Callable[[np.ndarray], Any]:
        """Return a function that packs some of the chosen lanes, so that only chunks exist."""
        problem, packing = self.problem, loop.packing

        def pack(part: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
            at = chosen[part]
            task, start, moves = tasks[at], starts[at], moving[at]
            dataset, restriction = self.tasks.dataset[task], self.restrictions.take(task)
            fields = {"low": problem.low[dataset], "high": problem.high[dataset], **settings}
            if frame is None:
                fields["start"] = np.where(moves, start, 0.0)
                fields["offset"] = restriction.expand(np.where(moves, 0.0, start))
                fields["frame"] = restriction.ties() & moves[:, None, :]
                fields["reach"] = np.where(problem.space.bounded, _REACH, np.inf)
            else:
                fields["offset"] = restriction.expand(start)
                fields["frame"] = restriction.ties() @ frame[at]
                with np.errstate(divide="ignore"):
                    widest = np.abs(frame[at][:, problem.space.bounded]).max(1, initial=0.0)
                    fields["reach"] = _REACH / widest
            fields["pinned"] = restriction.pinned
            if problem.rows:
                fields["lengths"] = problem.lengths[dataset]
            rows = np.zeros((len(at), packing.width))
            for name, value in fields.items():
                packing.read(rows, name)[:] = value
            return rows, self._own(task)

        return pack

    def _own(self, tasks: np.ndarray) -> dict[str, np.ndarray]:
        problem, dataset = self.problem, self.tasks.dataset[tasks]
        own = {name: column[dataset] for name, column in problem.columns.items()}
        if self.tasks.weights is not None and problem.rows:
            given = np.split(self.tasks.weights(tasks), problem.lengths[dataset[0]].cumsum(), 1)
            for family, length in enumerate(problem.rows.lengths):
                weights = np.zeros((len(tasks), length * self.blocks))
                weights[:, : given[family].shape[1]] = given[family]
                cut = weights.reshape(len(tasks), length, self.blocks).swapaxes(1, 2)
                own[f"{WEIGHTS}{family}"] = cut if self.blocks > 1 else weights
        return own

    def _shared_for(self, program: hardware.Program) -> Any:
        """Return the shared arrays, on the device already if copying them each time would tell."""
        shared = dict(self.problem.shared)
        if sum(array.nbytes for array in shared.values()) < 1 << 16:
            return shared
        if not self._shared:
            with jax.enable_x64(True):
                self._shared = jax.device_put(shared, program.everywhere)
        return self._shared

    def _program(self, job: Any, modes: list[Mode]) -> tuple[hardware.Program, Loop]:
        """Compile a method, or for a Boolean the terms with or without scores."""
        problem = self.problem
        density, rows = problem.density, problem.rows
        weighted = self.tasks.weights is not None
        stored = 8 * (3 * self.size**2 + 64) + sum(a[0].nbytes for a in problem.columns.values())
        if weighted or isinstance(job, bool):
            stored += 8 * self.blocks * (density.terms + 1) * (1 + self.size * (job is True))
        shares = modes[0] is Mode.LINEAR and self._shares_design
        lanes = max(self.count, 2) if problem.columns or weighted or shares else 1
        plain = density.is_plain and job is newton and modes[0] is not Mode.DIFFERENCES
        plain &= all(block.support.plain for block in problem.space.blocks)
        traits = plain, "scan" in density.operations, shares
        plan = hardware.schedule(hardware.Load(stored, self.work, lanes, self.size, *traits))

        def build() -> tuple[hardware.Program, Loop]:
            for mode in modes:
                loop = Loop(density, problem.space, rows, mode, shares and plan.width > 1)
                make: Any = evaluator if isinstance(job, bool) else maximiser
                lane = np.zeros((1, loop.packing.width)), self._own(np.zeros(1, int))
                try:
                    with jax.enable_x64(True):
                        function = make(loop, job, plan.width)
                        return hardware.Program(function, plan, dict(problem.shared), lane), loop
                except (NotImplementedError, TypeError, ValueError):  # JAX lacks this derivative
                    if mode is Mode.DIFFERENCES:
                        raise
            raise AssertionError

        key = (
            job,
            modes[0],
            problem.space.signature,
            rows,
            tuple(problem.columns),
            weighted,
            plan,
        )
        program = density.derive(key, build)
        density.is_compiled = True
        return program
