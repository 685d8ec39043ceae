"""Blocks of effects with fixed or tied sds and correlations, as functions of a few numbers.

The numbers are the free sds, relative to sigma, and the angles whose sines are the free partial
correlations. So none has a bound.
"""

from typing import NamedTuple

import numpy as np

from akaike.linear_algebra import upper
from akaike.models.linear_mixed.reduction import Reduced
from akaike.problem import Restrictions
from akaike.problem.correlation import pairs

_STEEPEST_START = 1 - 1e-9  # the sine of an angle that starts a climb. At 1 it would have no slope
_LEAST_PIVOT = -1e-9  # a fixed correlation that leaves less than this makes the matrix impossible
_NO_ENTRY = 1e-14  # as a share of its row: what rounding leaves of a 0 in a factor


class Layout(NamedTuple):
    """The slots of sigma, of the sds, and of each block's correlations."""

    sigma: int
    sds: slice
    correlations: list[slice]


def correlation_slots(block: slice, own: slice) -> dict[tuple[int, int], int]:
    """Return the slot of each pair of a block's effects, with the later effect first."""
    numbered = enumerate(pairs(own.stop - own.start), own.start)
    return {(block.start + row, block.start + column): slot for slot, (row, column) in numbered}


class RestrictedBlocks:
    """The restricted blocks of one task."""

    def __init__(self, reduced: Reduced, layout: Layout, held: Restrictions) -> None:
        self._reduced, self._held, self._layout = reduced, held, layout
        # The effects of each block whose sd is not fixed at 0, and the slots of their pairs.
        self.blocks: list[tuple[list[int], list[int]]] = []
        self.number: dict[int, int] = {}  # of each free slot
        self._units: dict[int, float] = {}  # of those that are sds
        self._powers: dict[int, int] = {}  # 2 if no free correlation can make up for the sign

    def add(self, block: slice, own: slice) -> None:
        (source, pinned), first = self._held, self._layout.sds.start
        slot_of = correlation_slots(block, own)
        effects = [each for each in range(block.start, block.stop) if pinned[first + each] != 0]
        # Fixed correlations come as early as they can: in the first column they are partial too.
        effects.sort(key=lambda e: -sum(source[s] < 0 for pair, s in slot_of.items() if e in pair))
        slots = [
            slot_of[max(a, b), min(a, b)] for at, a in enumerate(effects) for b in effects[:at]
        ]
        self.blocks.append((effects, slots))
        for slot in source[[*(first + each for each in effects), *slots]].tolist():
            if slot > self._layout.sigma:
                self.number.setdefault(slot, len(self.number))
        is_signed = all(np.count_nonzero(source == each) == 1 for each in slots)
        for effect in effects:
            if (slot := int(source[first + effect])) in self.number:
                self._units[slot] = float(self._reduced.noise_of_sds[effect])
                self._powers[slot] = self._powers.get(slot, 1) if is_signed else 2

    def fill(self, factors: np.ndarray, numbers: np.ndarray, log_sigma: np.ndarray | None) -> None:
        """Write these blocks into factors of zeros, for the model's design. All may be complex."""
        (source, pinned), first = self._held, self._layout.sds.start
        for effects, correlations in self.blocks:
            slots, columns = iter(correlations), sorted(effects)
            for at, effect in enumerate(effects):
                row, left = factors[..., effect, :], np.ones_like(factors[..., 0, 0])
                for other, column in zip(effects[:at], columns, strict=False):
                    if source[slot := next(slots)] >= 0:
                        angle = numbers[..., self.number[source[slot]]]
                        row[..., column], left = left * np.sin(angle), left * np.cos(angle)
                    else:
                        earlier = factors[..., other, :]
                        rest = pinned[slot] - (row * earlier).sum(-1)
                        row[..., column] = np.where(rest == 0, 0, rest / earlier[..., column])
                        square = left**2 - row[..., column] ** 2
                        left = np.sqrt(np.where(square.real > 0, square, 0))
                        left = np.where(square.real > _LEAST_PIVOT, left, np.nan)
                row[..., columns[at]] = left
            for effect in effects:
                if (slot := source[first + effect]) in self.number:
                    sd = self._units[slot] * numbers[..., self.number[slot]] ** self._powers[slot]
                    factors[..., effect, :] *= sd[..., None]
                elif slot < 0:  # or else it is tied to sigma
                    assert log_sigma is not None
                    factors[..., effect, :] *= (
                        pinned[first + effect] * np.exp(-log_sigma)[..., None]
                    )

    def locate(self, factors: np.ndarray) -> np.ndarray:
        """Return numbers that give the free sds and correlations of some standard factors."""
        numbers, source = np.zeros((len(factors), len(self.number))), self._held.source
        for effects, correlations in self.blocks:
            rows = (self._reduced.from_standard @ factors)[:, effects]
            for effect, sd in zip(effects, np.linalg.norm(rows, axis=2).T, strict=True):
                if (slot := source[self._layout.sds.start + effect]) in self.number:
                    power = 1 / self._powers[slot]
                    numbers[:, self.number[slot]] = (sd / self._units[slot]) ** power
            for slot, tangent in zip(source[correlations], tangents(rows).T, strict=True):
                if slot >= 0:
                    sine = np.sin(np.arctan(np.nan_to_num(tangent)))
                    numbers[:, self.number[slot]] = np.arcsin(_STEEPEST_START * sine)
        return numbers

    def settle(self, numbers: np.ndarray, near: float) -> tuple[np.ndarray, np.ndarray]:
        """Put numbers that are so near a boundary on it. Return which, and the scale of each."""
        at_limit, scales = np.zeros(numbers.shape, bool), np.ones(numbers.shape)
        for slot, at in self.number.items():
            values = numbers[:, at]
            if slot in self._units:
                at_limit[:, at], limit = np.abs(values) ** self._powers[slot] < near, 0 * values
                scales[:, at] = np.hypot(1, values)
            else:
                at_limit[:, at] = np.abs(np.cos(values)) < near
                limit = np.copysign(np.pi / 2, np.sin(values))
            values[:] = np.where(at_limit[:, at], limit, values)
        return at_limit, scales


def lower(rows: np.ndarray) -> np.ndarray:
    """Return the Cholesky factors of the cross-products of some rows, singular or not."""
    root = upper(rows.mT).mT
    return np.asarray(root * np.where(root.diagonal(0, 1, 2) < 0, -1.0, 1.0)[:, None])


def tangents(rows: np.ndarray) -> np.ndarray:
    """Return p / sqrt(1 - p^2) for the partial correlations p of effects with these factors.

    Unlike p, it keeps its digits near 1. It is NaN where an earlier p of 1 leaves it no meaning.
    """
    size = rows.shape[1]
    if size < 2:
        return np.zeros((len(rows), 0))
    root = lower(rows)
    root[np.abs(root) < _NO_ENTRY * np.abs(root).max(2, keepdims=True)] = 0.0
    beyond = np.sqrt(np.cumsum(np.square(root[..., ::-1]), 2))[..., ::-1]
    below, columns = np.transpose(pairs(size * (size - 1) // 2))
    return np.asarray(root[:, below, columns] / beyond[:, below, columns + 1])
