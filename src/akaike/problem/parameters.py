"""The map between a model's named parameters and the flat vector that the solver moves.

An *entry* is one number of a parameter as users see it. A *slot* is one number that the solver
moves, free of any bound, and a *point* holds all the slots. For example, ``sd=ak.positive()`` has
one entry, and its slot is the logarithm of that. ``ak.simplex(3)`` has three entries and two slots.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from akaike.problem.constraints import Constraint


@dataclass(frozen=True)
class Parameter:
    """One declared parameter, with its sizes known.

    Attributes:
        lower, upper: Whether each slot has a finite bound on that side.
        levels: Names for the entries of a vector, if it has them.
        spread: Whether each entry goes by its level alone, as a parameter in its own right.
        shown: How many leading entries exist for the user. The rest are held at 0, so that
            models of different sizes can share one compiled program.
    """

    name: str
    constraint: Constraint
    shape: tuple[int, ...]
    lower: tuple[bool, ...]
    upper: tuple[bool, ...]
    levels: tuple[Any, ...] | None = None
    spread: bool = False
    shown: int | None = None

    @property
    def labels(self) -> list[str]:
        if self.spread:
            return [str(level) for level in self.levels or ()]
        if not self.shape:
            return [self.name]
        indices = self.levels or [",".join(map(str, at)) for at in np.ndindex(self.shape)]
        return [f"{self.name}[{at}]" for at in indices]


class ParameterSpace:
    """The parameters of a model, laid out in two flat orders: by slot and by entry.

    Attributes:
        lower, upper, bounded: For each slot, whether it has a finite bound below, above, or either.
        entrywise: For each slot, whether it alone decides one entry.
        slots, entries: Where each parameter lies in the two orders.
        size: The number of slots.
    """

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters = tuple(parameters)
        self.lower = np.array([flag for each in parameters for flag in each.lower], bool)
        self.upper = np.array([flag for each in parameters for flag in each.upper], bool)
        self.bounded = self.lower | self.upper
        entrywise = [each.constraint.entrywise for each in parameters for _ in each.lower]
        self.entrywise = np.array(entrywise, bool)
        self.slots = _ranges([len(each.lower) for each in parameters])
        self.entries = _ranges([math.prod(each.shape) for each in parameters])
        self.size = len(self.lower)
        self.entry_count = sum(math.prod(each.shape) for each in parameters)

    @cached_property
    def signature(self) -> tuple[Any, ...]:
        """What a compiled program depends on."""
        return tuple((b.constraint, b.shape, b.lower, b.upper) for b in self.parameters)

    @cached_property
    def owners(self) -> np.ndarray:
        """The entry that each slot stands for."""
        return self._gather(lambda each: each.constraint.owners(each.shape))

    @cached_property
    def listed(self) -> np.ndarray:
        """The entries that a table of estimates shows."""
        return self._gather(lambda each: each.constraint.listed(each.shape)[: each.shown])

    @cached_property
    def names(self) -> dict[str, np.ndarray]:
        """The entries behind each name that users see, in that parameter's shape."""
        names: dict[str, np.ndarray] = {}
        for parameter, where in zip(self.parameters, self.entries, strict=True):
            entries = np.arange(where.start, where.stop).reshape(parameter.shape)
            if parameter.spread:
                for at, level in enumerate(parameter.levels or ()):
                    names[str(level)] = entries[at, ...]
            elif parameter.shown != 0:
                names[parameter.name] = entries[: parameter.shown] if parameter.shape else entries
        return names

    @cached_property
    def labels(self) -> list[str]:
        """A label for each entry, such as ``sd``, ``coef[2]`` or ``mean[control]``."""
        return [label for parameter in self.parameters for label in parameter.labels]

    def entries_named(self, parameter: str) -> slice:
        """Return where a declared parameter's entries lie."""
        return self.entries[[each.name for each in self.parameters].index(parameter)]

    def entries_of(self, slots: np.ndarray) -> tuple[int, ...]:
        """Return the entries that some slots stand for, given as marks or as numbers."""
        return tuple(self.owners[slots].tolist())

    def constrain(self, point: Any, low: Any, high: Any, xp: Any = np) -> Any:
        """Map each coordinate into its slot's interval."""
        if not self.bounded.any():
            return point
        both = self.lower & self.upper
        growth = xp.exp(point if self.bounded.all() else xp.where(self.bounded, point, 0.0))
        slots = low + growth
        if (self.upper & ~both).any():
            slots = xp.where(self.lower, slots, high - growth)
        if both.any():
            slots = xp.where(both, low + (high - low) / (1 + 1 / growth), slots)
        return slots if self.bounded.all() else xp.where(self.bounded, slots, point)

    def unconstrain(self, slots: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Invert `constrain`. A slot on its bound gives an infinity, and one outside NaN."""
        with np.errstate(all="ignore"):
            above, below = np.log(slots - low), np.log(high - slots)
            inside = np.where(self.lower, np.where(self.upper, above - below, above), below)
        return np.where(self.bounded, inside, slots)

    def values(self, point: Any, pinned: Any, low: Any, high: Any, xp: Any = np) -> list[Any]:
        """Return each parameter's flat entries. ``low`` and ``high`` are 0 without a bound."""
        slots = self.constrain(point, low, high, xp)
        return [
            parameter.constraint.combine(slots[..., own], pinned[..., entries], xp)
            for parameter, own, entries in zip(
                self.parameters, self.slots, self.entries, strict=True
            )
        ]

    def natural(self, point: np.ndarray, pinned: np.ndarray, low: Any, high: Any) -> np.ndarray:
        """Return all entries as one array, over any leading axes."""
        pinned = np.broadcast_to(pinned, (*point.shape[:-1], self.entry_count))
        with np.errstate(all="ignore"):
            return np.concatenate([point[..., :0], *self.values(point, pinned, low, high)], -1)

    def _gather(self, pick: Callable[[Parameter], np.ndarray]) -> np.ndarray:
        pairs = zip(self.parameters, self.entries, strict=True)
        return np.concatenate([np.zeros(0, int), *(pick(b) + where.start for b, where in pairs)])


def _ranges(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(sizes)])]
