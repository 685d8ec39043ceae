"""Increasing numbers with a bound on one side or both, such as change points within a series.

Each entry is a step from the one before it towards its *ceiling*, which is the next pinned entry,
or else the upper bound. So one slot alone takes an entry to a bound or to its neighbour, and any
entries may be pinned.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from akaike.problem.constraints import Ordered

_PROBIT_TO_LOGIT = 1.7  # the logistic function of this times a normal draw is about uniform


@dataclass(frozen=True)
class BoundedOrdered(Ordered):
    """The first slot is the first entry, and has the bounds of the whole vector.

    With an upper bound, each other slot is the share of the way to the ceiling that its entry goes.
    Without one it is a gap, which shrinks where needed to stay below a pinned entry.

    Attributes:
        low, high: The bounds, which differ between data sets and so are set by `between`. One that
            does not exist has any value.
    """

    has_low: bool
    has_high: bool
    low: Any = field(default=None, compare=False, repr=False)
    high: Any = field(default=None, compare=False, repr=False)
    rule = "in increasing order, and within the declared bounds"

    def bounds(self, shape: tuple[int, ...], low: Any, high: Any) -> tuple[Any, Any]:
        is_first = np.arange(shape[0]) == 0
        longest_step = 1.0 if self.has_high else np.inf
        return np.where(is_first, low, 0.0), np.where(is_first, high, longest_step)

    def limits(self, shape: tuple[int, ...], low: Any, high: Any) -> tuple[Any, Any]:
        return low[0], high[0]

    def between(self, low: Any, high: Any, slots: slice) -> "BoundedOrdered":
        first = slice(slots.start, slots.start + 1)
        return replace(self, low=low[..., first], high=high[..., first])

    def _ceilings(self, pinned: Any, xp: Any) -> list[Any]:
        ceilings = [self.high if self.has_high else np.inf]
        for at in range(pinned.shape[-1] - 1, 0, -1):
            later = pinned[..., at : at + 1]
            ceilings.insert(0, xp.where(xp.isnan(later), ceilings[0], later))
        return ceilings

    def _step(self, slot: Any, floor: Any, ceiling: Any, xp: Any) -> Any:
        if self.has_high:
            return floor + slot * (ceiling - floor)
        is_open = xp.isinf(ceiling)
        room = xp.where(is_open, 1.0, ceiling - floor)
        return floor + xp.where(is_open, slot, slot * room / (slot + room))

    def combine(self, slots: Any, pinned: Any, xp: Any) -> Any:
        entries = [self.low]
        for at, ceiling in enumerate(self._ceilings(pinned, xp)):
            slot, fixed = slots[..., at : at + 1], pinned[..., at : at + 1]
            if at > 0:
                entry = self._step(slot, entries[-1], ceiling, xp)
            elif self.has_low:
                width = self.high - self.low if self.has_high else 1.0
                entry = self._step((slot - self.low) / width, self.low, ceiling, xp)
            else:
                entry = slot + (ceiling - self.high)
            entries.append(xp.where(xp.isnan(fixed), entry, fixed))
        return xp.concatenate(entries[1:], -1)

    @np.errstate(all="ignore")
    def separate(self, entries: np.ndarray, pinned: np.ndarray | None = None) -> np.ndarray:
        """Invert ``combine``, by default as it is with nothing pinned."""
        ceilings = self._ceilings(entries * np.nan if pinned is None else pinned, np)
        ceiling = np.concatenate([each + 0 * entries[..., :1] for each in ceilings], -1)
        floor = np.concatenate([self.low + 0 * entries[..., :1], entries[..., :-1]], -1)
        gap, room = entries - floor, ceiling - floor
        slots = gap / room if self.has_high else gap / (1 - gap / room)
        if self.has_low:
            width = self.high - self.low if self.has_high else 1.0
            slots[..., :1] = self.low + width * slots[..., :1]
        else:
            slots[..., :1] = entries[..., :1] - (ceiling[..., :1] - self.high)
        return slots

    def guess(self, entries: np.ndarray, jitter: np.ndarray) -> np.ndarray:
        """A guess beyond a bound gives way to an even draw, or to its size as a distance."""
        if self.has_low and self.has_high:
            other = self.low + (self.high - self.low) / (1 + np.exp(-_PROBIT_TO_LOGIT * jitter))
        else:
            other = self.low + np.abs(entries) if self.has_low else self.high - np.abs(entries)
        is_outside = (self.has_low & (entries <= self.low)) | (
            self.has_high & (entries >= self.high)
        )
        return self.separate(np.sort(np.where(is_outside, other, entries)))

    def pin(self, pinned: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._pin_in_order(pinned, name)
