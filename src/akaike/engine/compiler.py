"""The compiled programs of a problem: how each takes derivatives, and how it is scheduled."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from akaike import runtime
from akaike.engine import hardware
from akaike.engine.loop import Loop, evaluator, maximiser
from akaike.engine.methods import Method
from akaike.engine.newton import newton
from akaike.engine.objective import WEIGHTS, Mode, Objective
from akaike.engine.records import lane_packing
from akaike.engine.runner import Runner
from akaike.problem import Problem
from akaike.tracing.unroll import can_unroll

_FORWARD_SLOTS = 3  # up to here, forward over forward is the faster
_TAPE_SLOTS = 12  # the tape's program grows with their square
_PRODUCTS = 2_000_000


class Compiler:
    """Programs for ``count`` tasks of a problem, perhaps with row weights.

    Attributes:
        modes: The ways to take derivatives, best first.
        work: Roughly, the multiplications in one step on one block.
    """

    def __init__(self, problem: Problem, count: int, weighted: bool) -> None:
        self.problem, self.count, self.weighted = problem, count, weighted
        density, space, rows = problem.density, problem.space, problem.padding
        self.size, self.blocks = space.size, rows.blocks if rows else 1
        self.packing = lane_packing(self.size, space.entry_count, len(rows.lengths) if rows else 0)
        self.modes = density.cached(("modes", space.signature), self._modes)
        arrays = [*problem.shared.values(), *(each[0] for each in problem.columns.values())]
        # A design adds a product with each slot; a model without terms has its longest column.
        elements = max((array.size // self.blocks for array in arrays), default=0)
        terms = max(density.pointwise_count or elements, elements // (self.size + 1), 50)
        self.work = terms * (self.size + 1) ** 2

    def climber(self, method: Callable[[Objective], Method], level: int, whitened: bool) -> Runner:
        """Return the program that runs a method, by the first mode from ``level`` on that works."""
        modes = self.modes[level:]
        # Other axes are chosen for accuracy, which the sparse modes would lose.
        if modes[0] in (Mode.TAPE, Mode.LINEAR) and (whitened or method is not newton):
            modes = self._general_modes
        density, space = self.problem.density, self.problem.space
        plain = density.is_fusable and all(block.constraint.fusable for block in space.parameters)
        plain &= method is newton and modes[0] is not Mode.DIFFERENCES
        plan = self._schedule(self.weighted, plain, modes[0])
        return self._compiled(maximiser, method, modes, plan)

    def evaluator(self, scores: bool, by_differences: bool) -> Runner:
        """Return the program that gives the terms, and perhaps their scores."""
        plan = self._schedule(1 + self.weighted + self.size * scores, False, Mode.FORWARD)
        return self._compiled(evaluator, scores, self.modes[-1 if by_differences else -2 :], plan)

    def _modes(self) -> list[Mode]:
        density, space = self.problem.density, self.problem.space
        general = self._general_modes
        if not all(block.constraint.fusable for block in space.parameters):
            return general
        if (predictor := density.predictor) is not None:
            own = space.slots[predictor.block]
            is_free = space.entrywise[own].all() and not space.bounded[own].any()
            others = self.size - (own.stop - own.start)
            unrolls = can_unroll(predictor.graph, len(space.parameters), density.max_parameter_axis)
            if (
                is_free
                and others <= _FORWARD_SLOTS
                and density.pointwise_count > density.max_parameter_axis
                and unrolls
            ):
                return [Mode.LINEAR, *general[-2:]]
        if self.size <= _TAPE_SLOTS and can_unroll(
            density.graph, len(space.parameters), density.max_parameter_axis
        ):
            return [Mode.TAPE, *general[-2:]]
        return general

    @property
    def _general_modes(self) -> list[Mode]:
        reverse = self.size > _FORWARD_SLOTS and "while" not in self.problem.density.operations
        return [Mode.REVERSE] * reverse + [Mode.FORWARD, Mode.DIFFERENCES]

    @cached_property
    def _shares_design(self) -> bool:
        """Whether many lanes have one design, small enough to hold the products of its columns."""
        problem, density = self.problem, self.problem.density
        shared = density.predictor and density.columns[density.predictor.column] in problem.shared
        small = self.blocks == 1 and density.pointwise_count * self.size**2 < _PRODUCTS
        # A search leaves a few long climbs, which would each keep all places busy.
        alike = len(problem.space.parameters) == 1 or (problem.hints and problem.hints.concave)
        return bool(shared and alike) and self.count > 32 and small

    def _schedule(self, per_term: int, plain: bool, mode: Mode) -> hardware.Schedule:
        """``per_term`` is how many numbers a lane holds for each term, beside its columns."""
        problem = self.problem
        stored = (
            3 * self.size**2 + 64 + per_term * self.blocks * (problem.density.pointwise_count + 1)
        )
        stored = 8 * stored + sum(each[0].nbytes for each in problem.columns.values())
        shares = mode is Mode.LINEAR and self._shares_design
        lanes = max(self.count, 2) if problem.columns or self.weighted or shares else 1
        scans = "scan" in problem.density.operations
        load = hardware.Load(
            stored, self.work, lanes, self.size, plain, mode is Mode.TAPE, scans, shares
        )
        return hardware.schedule(load)

    def _compiled(
        self, make: Callable[..., Any], job: Any, modes: Sequence[Mode], plan: hardware.Schedule
    ) -> Runner:
        problem = self.problem
        density, space, rows = problem.density, problem.space, problem.padding

        def build(mode: Mode, *others: Mode) -> Runner:
            loop = Loop(density, space, rows, mode, plan, self.packing)
            lane = np.zeros((1, self.packing.width)), self._own_arrays()
            try:
                with runtime.scope():
                    return Runner(make(loop, job), plan, dict(problem.shared), lane)
            except (NotImplementedError, TypeError, ValueError):  # JAX lacks this derivative
                if not others:
                    raise
            return build(*others)

        key = job, modes[0], space.signature, rows, tuple(problem.columns), self.weighted, plan
        runner = density.cached(key, lambda: build(*modes))
        density.is_compiled = True
        return runner

    def _own_arrays(self) -> Mapping[str, np.ndarray]:
        own, rows = dict(self.problem.columns), self.problem.padding
        for family, length in enumerate(rows.lengths) if rows and self.weighted else ():
            own[f"{WEIGHTS}{family}"] = np.zeros((1, *[self.blocks][: self.blocks > 1], length))
        return own
