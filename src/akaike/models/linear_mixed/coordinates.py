"""How a restriction lets the factor move.

A *position* holds a whole factor, and then some numbers for the blocks of effects that are
restricted. A free block moves its part of the factor directly, along its own principal axes, so
that a singular covariance is an ordinary point. A restricted block is made of the numbers: its sds
relative to sigma, and the angles of its partial correlations. If an sd is fixed, sigma cannot be
profiled out, and its logarithm is the last number.
"""

from typing import NamedTuple

import numpy as np

from akaike.linear_algebra import upper
from akaike.models.linear_mixed.deviance import Values
from akaike.models.linear_mixed.reduction import Reduced
from akaike.problem import Restrictions
from akaike.problem.correlation import pairs

_COMPLEX_STEP = 1e-30  # the imaginary part of a function so far off the real line gives its slope
# No angle starts further out than this sine. At 1 it would have no slope.
_STEEPEST_START = 1 - 1e-9
_LEAST_PIVOT = -1e-9  # a fixed correlation that leaves less than this makes the matrix impossible
_NO_ENTRY = 1e-14  # as a share of its row: what rounding leaves of a 0 in a factor


class Layout(NamedTuple):
    """The slots of sigma, of the sds, and of each block's correlations."""

    sigma: int
    sds: slice
    correlations: list[slice]


class Chart(NamedTuple):
    """Some positions, and the directions in which each may move.

    Attributes:
        directions: Positions x directions x numbers. Each is about as long as what it changes.
        at_limit: The directions that would leave a boundary on which the position has been put.
    """

    positions: np.ndarray
    directions: np.ndarray
    at_limit: np.ndarray


class _Restricted(NamedTuple):
    """A restricted block.

    Attributes:
        effects: Those whose sd is not fixed at 0. Fixed correlations come as early as they can,
            since in the first column they are partial correlations too.
        correlations: The slot of each pair of those.
    """

    effects: list[int]
    correlations: list[int]


class Coordinates:
    """The positions of one task.

    Attributes:
        absent: The free slots of correlations with an effect whose sd is fixed at 0.
    """

    def __init__(self, reduced: Reduced, layout: Layout, held: Restrictions) -> None:
        self._reduced, self._layout, self._held = reduced, layout, held
        self._count = len(reduced.noise)
        source, pinned = held.source.tolist(), held.pinned
        self._free: list[slice] = []
        self._restricted: list[_Restricted] = []
        self._number: dict[int, int] = {}  # of each free slot in a restricted block
        self._units: dict[int, float] = {}  # of those that are sds
        self._squared: set[int] = set()  # sds whose sign no free correlation can make up for
        self.absent: list[int] = []
        for block, own in zip(reduced.blocks, layout.correlations, strict=True):
            slots = [*range(len(source))[layout.sds][block], *range(own.start, own.stop)]
            if all(source[slot] == slot and source.count(slot) == 1 for slot in slots):
                self._free.append(block)
            else:
                self._restrict(block, own)
        self._moves_sigma = source[layout.sigma] >= 0 and bool((pinned[layout.sds] > 0).any())
        self.size = len(self._number) + self._moves_sigma
        self.is_restricted = bool(self._restricted)

    def _restrict(self, block: slice, own: slice) -> None:
        (source, pinned), first = self._held, self._layout.sds.start
        slot_of = {}
        for slot, (row, column) in zip(range(own.start, own.stop), pairs(own.stop - own.start)):  # noqa: B905
            a, b = block.start + row, block.start + column
            if pinned[first + a] != 0 and pinned[first + b] != 0:
                slot_of[a, b] = slot_of[b, a] = slot
            elif source[slot] == slot:
                self.absent.append(slot)
        effects = [each for each in range(block.start, block.stop) if pinned[first + each] != 0]
        effects.sort(key=lambda e: -sum(source[s] < 0 for (a, _), s in slot_of.items() if a == e))
        slots = [slot_of[a, b] for at, a in enumerate(effects) for b in effects[:at]]
        self._restricted.append(_Restricted(effects, slots))
        for slot in source[[*(first + each for each in effects), *slots]].tolist():
            if slot > self._layout.sigma:
                self._number.setdefault(slot, len(self._number))
        for effect in effects:
            if (slot := int(source[first + effect])) in self._number:
                length = np.linalg.norm(self._reduced.to_standard[:, effect])
                self._units[slot] = np.sqrt(self._reduced.noise[effect, 0]) / length
                if any(np.count_nonzero(source == each) != 1 for each in slots):
                    self._squared.add(slot)

    def log_sigma(self, positions: np.ndarray) -> np.ndarray | None:
        """Return ln sigma, or None if it is profiled out."""
        if self._moves_sigma:
            return positions[..., -1]
        fixed = self._held.pinned[self._layout.sigma]
        return None if np.isnan(fixed) else np.full(positions.shape[:-1], np.log(fixed))

    def _direct(self, positions: np.ndarray) -> np.ndarray:
        return positions[..., : self._count**2].reshape(*positions.shape[:-1], self._count, -1)

    def factors(self, positions: np.ndarray) -> np.ndarray:
        if not self._restricted:
            return self._direct(positions)
        return self._direct(positions) + self._reduced.to_standard @ self._made(positions)

    def of_model(self, positions: np.ndarray) -> np.ndarray:
        """Return the factors for the model's own design."""
        direct = self._reduced.from_standard @ self._direct(positions)
        return direct + self._made(positions) if self._restricted else direct

    def _made(self, positions: np.ndarray) -> np.ndarray:
        """Return the restricted blocks of `of_model`. Positions may be complex."""
        (source, pinned), numbers = self._held, positions[..., self._count**2 :]
        made, log_sigma = np.zeros_like(self._direct(positions)), self.log_sigma(positions)
        for effects, correlations in self._restricted:
            slots, columns = iter(correlations), sorted(effects)
            for at, effect in enumerate(effects):
                row, left = made[..., effect, :], np.ones_like(positions[..., 0])
                for other, column in zip(effects[:at], columns, strict=False):
                    if source[slot := next(slots)] >= 0:
                        angle = numbers[..., self._number[source[slot]]]
                        row[..., column], left = left * np.sin(angle), left * np.cos(angle)
                    else:
                        rest = pinned[slot] - (row * made[..., other, :]).sum(-1)
                        row[..., column] = np.where(rest == 0, 0, rest / made[..., other, column])
                        square = left**2 - row[..., column] ** 2
                        left = np.sqrt(np.where(square.real > 0, square, 0))
                        left = np.where(square.real > _LEAST_PIVOT, left, np.nan)
                row[..., columns[at]] = left
            for effect in effects:
                if (slot := source[self._layout.sds.start + effect]) in self._number:
                    power = 2 if slot in self._squared else 1
                    sd = self._units[slot] * numbers[..., self._number[slot]] ** power
                    made[..., effect, :] *= sd[..., None]
                elif slot < 0:  # or else it is tied to sigma
                    assert log_sigma is not None
                    sd = pinned[self._layout.sds.start + effect] * np.exp(-log_sigma)
                    made[..., effect, :] *= sd[..., None]
        return made

    def slopes(self, positions: np.ndarray, values: Values) -> np.ndarray:
        """Return the gradient of the deviance along all that a position holds."""
        along_factor = 2 * (values.expected - values.observed)
        slopes = along_factor.reshape(len(positions), -1)
        if not self.size:
            return slopes
        steps = 1j * _COMPLEX_STEP * np.eye(positions.shape[1])[-self.size :]
        changes = self.factors(positions[:, None] + steps).imag / _COMPLEX_STEP
        along_numbers = np.einsum("pnij,pij->pn", changes, along_factor)
        if self._moves_sigma:
            along_numbers[:, -1] += values.sigma_slope
        return np.hstack([slopes, along_numbers])

    def locate(self, factors: np.ndarray, log_sigma: np.ndarray) -> np.ndarray:
        """Return positions that are like these factors, as far as the restriction allows."""
        positions = np.zeros((len(factors), self._count**2 + self.size))
        numbers, source = positions[:, self._count**2 :], self._held.source
        for block in self._free:
            self._direct(positions)[:, block, block] = factors[:, block, block]
        for effects, correlations in self._restricted:
            rows = (self._reduced.from_standard @ factors)[:, effects]
            for effect, sd in zip(effects, np.linalg.norm(rows, axis=2).T, strict=True):
                if (slot := source[self._layout.sds.start + effect]) in self._number:
                    power = 0.5 if slot in self._squared else 1
                    numbers[:, self._number[slot]] = (sd / self._units[slot]) ** power
            for slot, tangent in zip(source[correlations], tangents(rows).T, strict=True):
                if slot >= 0:
                    sine = np.sin(np.arctan(np.nan_to_num(tangent)))
                    numbers[:, self._number[slot]] = np.arcsin(_STEEPEST_START * sine)
        if self._moves_sigma:
            numbers[:, -1] = log_sigma
        return positions

    def noise(self, factors: np.ndarray) -> np.ndarray:
        """Return about the variance with which one level's rows show each effect."""
        shares = self._reduced.noise
        return np.asarray(shares[:, 0] + np.square(factors).sum(-1) @ shares[:, 1:].T)

    def chart(self, positions: np.ndarray, near: float = 0.0) -> Chart:
        """Return directions, after putting on a boundary what is nearer to it than ``near``."""
        positions, count = positions.copy(), len(positions)
        noise, direct = self.noise(self.factors(positions)), self._direct(positions)
        total = self.size + sum(
            (b.stop - b.start) * (b.stop - b.start + 1) // 2 for b in self._free
        )
        directions = np.zeros((count, total, positions.shape[1]))
        at_limit, moves, at = np.zeros((count, total), bool), self._direct(directions), self.size
        for block in self._free:
            if block.stop - block.start > 1:
                axes, sds, _ = np.linalg.svd(direct[:, block, block])
            else:
                axes, sds = np.ones((count, 1, 1)), np.abs(direct[:, block, block.start])
            is_zero = sds < near * np.sqrt(noise[:, block])
            sds[is_zero] = 0.0
            direct[:, block, block] = axes * sds[:, None]
            steps = axes * np.sqrt(sds**2 + noise[:, block])[:, None]
            for column in range(sds.shape[1]):
                own = slice(at, at := at + sds.shape[1] - column)
                moves[:, own, block, block.start + column] = steps[:, :, column:].mT
                at_limit[:, own] = is_zero[:, column, None]
        for slot, number in self._number.items():
            values, length = positions[:, self._count**2 + number], 1.0
            if slot in self._units:
                at_limit[:, number] = np.abs(values) ** (1 + (slot in self._squared)) < near
                values[at_limit[:, number]], length = 0.0, np.hypot(1, values)
            else:
                at_limit[:, number] = np.abs(np.cos(values)) < near
                values[:] = np.where(
                    at_limit[:, number], np.sign(np.sin(values)) * np.pi / 2, values
                )
            directions[:, number, self._count**2 + number] = length
        if self._moves_sigma:
            directions[:, self.size - 1, -1] = 1.0
        return Chart(positions, directions, at_limit)


def tangents(rows: np.ndarray) -> np.ndarray:
    """Return p / sqrt(1 - p^2) for the partial correlations p of effects with these factors.

    Unlike p, it keeps its digits near 1. It is NaN where an earlier p of 1 leaves no meaning to it.
    """
    size = rows.shape[1]
    if size < 2:
        return np.zeros((len(rows), 0))
    root = upper(rows.mT).mT
    root = root * np.where(root.diagonal(0, 1, 2) < 0, -1.0, 1.0)[:, None]
    root[np.abs(root) < _NO_ENTRY * np.abs(root).max(2, keepdims=True)] = 0.0
    beyond = np.sqrt(np.cumsum(np.square(root[..., ::-1]), 2))[..., ::-1]
    below, columns = np.transpose(pairs(size * (size - 1) // 2))
    return np.asarray(root[:, below, columns] / beyond[:, below, columns + 1])
