"""Declarations meet a data set: shapes, bounds and starting values become numbers."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from akaike.declare.arguments import call
from akaike.declare.parameters import Declaration, shaped
from akaike.errors import ModelError
from akaike.problem import Parameter, ParameterSpace

_space = lru_cache(maxsize=256)(ParameterSpace)


class ResolvedParameters:
    """The parameter space for one data set, and the bounds of its slots (0 where none)."""

    def __init__(self, resolved: list[tuple[Parameter, np.ndarray, np.ndarray]]) -> None:
        self.space = _space(tuple(block for block, _, _ in resolved))
        self.sides = np.concatenate([np.zeros((2, 0)), *(each[1:] for each in resolved)], 1)
        self.low, self.high = np.where(np.isfinite(self.sides), self.sides, 0.0)

    @cached_property
    def limits(self) -> np.ndarray:
        """The lowest and highest value of each entry, as two rows."""
        space = self.space
        limits = np.empty((2, space.entry_count))
        for block, slots, entries in zip(space.parameters, space.slots, space.entries, strict=True):
            limits[0, entries], limits[1, entries] = block.constraint.limits(
                block.shape, *self.sides[:, slots]
            )
        return limits

    def locate(self, entries: np.ndarray, strict: bool = True) -> np.ndarray:
        """Return the starting point for these entries, with NaN where they are NaN.

        One on a bound moves just inside. One outside raises, or gives NaN if not ``strict``.
        """
        space = self.space
        slots = np.full(space.size, np.nan)
        for block, own, where in zip(space.parameters, space.slots, space.entries, strict=True):
            given = ~np.isnan(entries[where])
            if given.all() or block.constraint.entrywise:
                slots[own] = block.constraint.separate(entries[where])
        outside = (slots < self.sides[0]) | (slots > self.sides[1]) | np.isinf(slots)
        for block, own, where in zip(space.parameters, space.slots, space.entries, strict=True):
            if strict and outside[own].any():
                at = own.start + int(np.argmax(outside[own]))
                rule = block.constraint.rule or "between {:g} and {:g}".format(*self.sides[:, at])
                name = space.labels[space.owners[at]] if block.constraint.entrywise else block.name
                value = entries[space.owners[at]] if block.constraint.entrywise else entries[where]
                raise ModelError(
                    f"The start for {name!r}, {value}, is outside its bounds: it must be {rule}."
                )
        return np.nan_to_num(
            space.unconstrain(slots, self.low, self.high), False, np.nan, 10.0, -10.0
        )


def measure(
    declarations: Mapping[str, Declaration], columns: Mapping[str, Any], levels: Mapping[str, tuple]
) -> ResolvedParameters:
    """Resolve the declarations on one data set."""
    if any(each.needs_data for each in declarations.values()):
        return ResolvedParameters(
            [each.resolve(name, columns, levels) for name, each in declarations.items()]
        )
    return _fixed_sizes(tuple(declarations.items()))


@lru_cache(maxsize=256)
def _fixed_sizes(declarations: tuple[tuple[str, Declaration], ...]) -> ResolvedParameters:
    return ResolvedParameters([each.resolve(name, {}, {}) for name, each in declarations])


def declared_start(
    declarations: Mapping[str, Declaration], space: ParameterSpace, columns: Mapping[str, Any]
) -> np.ndarray:
    """Return the entries that ``init=`` gives in the declarations, and NaN for the rest."""
    entries = np.full(space.entry_count, np.nan)
    for block, where in zip(space.parameters, space.entries, strict=True):
        init = declarations[block.name].init
        if init is not None:
            shape = block.shape if block.shown is None else (block.shown,)
            value = shaped(call(init, columns), shape, f"The start for {block.name!r}").ravel()
            entries[where] = np.pad(value, (0, where.stop - where.start - len(value)))
    return entries
