"""How a restriction lets the factor move.

A *position* holds a whole factor, and then the numbers of any `RestrictedBlocks`. The other blocks
move their part of the factor directly, along its own principal axes, so that a singular covariance
is an ordinary point. If an sd is fixed, sigma cannot be profiled out, and its logarithm comes last.
"""

from typing import NamedTuple

import numpy as np

from akaike.models.linear_mixed.deviance import Values
from akaike.models.linear_mixed.reduction import Reduced
from akaike.models.linear_mixed.restricted import Layout, RestrictedBlocks, correlation_slots, lower
from akaike.problem import Restrictions

COMPLEX_STEP = 1e-30  # the imaginary part of a function so far off the real line gives its slope


class Chart(NamedTuple):
    """Some positions, and the directions in which each may move.

    Attributes:
        directions: Positions x directions x numbers. Each is about as long as what it changes.
        at_limit: The directions that would leave a boundary on which the position has been put.
    """

    positions: np.ndarray
    directions: np.ndarray
    at_limit: np.ndarray


class _Direct(NamedTuple):
    """A block that is free, or has one fixed ``sd``, as in a profile.

    That sd is then the multiple of ``anchor`` in the block's first column, and all else moves along
    the axes of ``frame``, which leave it alone.
    """

    block: slice
    frame: np.ndarray
    anchor: np.ndarray | None = None
    sd: float = 0.0

    @property
    def columns(self) -> slice:
        """The columns of the factor that the fixed effect has no part in."""
        return slice(self.block.stop - self.frame.shape[1], self.block.stop)


class Coordinates:
    """The positions of one task.

    Attributes:
        absent: The free slots of correlations with an effect whose sd is fixed at 0.
        size: How many numbers follow the factor.
    """

    def __init__(self, reduced: Reduced, layout: Layout, held: Restrictions) -> None:
        self._reduced, self._count = reduced, len(reduced.noise)
        self._fixed_sigma, sds = held.pinned[layout.sigma], held.pinned[layout.sds]
        self._direct: list[_Direct] = []
        self._restricted = RestrictedBlocks(reduced, layout, held)
        self.absent: list[int] = []
        source = held.source.tolist()
        for block, own in zip(reduced.blocks, layout.correlations, strict=True):
            slot_of = correlation_slots(block, own)
            self.absent += [s for at, s in slot_of.items() if source[s] == s and 0 in sds[[*at]]]
            slots = [*range(len(source))[layout.sds][block], *slot_of.values()]
            others = [at for at, slot in enumerate(slots) if source.count(slot) != 1]
            size = block.stop - block.start
            if not others:
                self._direct.append(_Direct(block, np.eye(size)))
            elif len(others) == 1 and others[0] < size and source[slots[others[0]]] < 0:
                row = reduced.from_standard[block, block][others[0]]
                frame = np.linalg.qr(row[:, None], "complete")[0][:, 1:]
                self._direct.append(_Direct(block, frame, row / (row @ row), sds[block][others[0]]))
            else:
                self._restricted.add(block, own)
        self.is_restricted, self._has_fixed_sds = bool(self._restricted.blocks), (sds > 0).any()
        self._moves_sigma = bool(source[layout.sigma] >= 0 and self._has_fixed_sds)
        self._numbers = slice(self._count**2, self._count**2 + len(self._restricted.number))
        self.size = len(self._restricted.number) + self._moves_sigma

    def log_sigma(self, positions: np.ndarray) -> np.ndarray | None:
        """Return ln sigma, or None if it is profiled out."""
        if self._moves_sigma:
            return positions[..., -1]
        fixed = self._fixed_sigma
        return None if np.isnan(fixed) else np.full(positions.shape[:-1], np.log(fixed))

    def _square(self, positions: np.ndarray) -> np.ndarray:
        shape = *positions.shape[:-1], self._count, self._count
        return positions[..., : self._count**2].reshape(shape)

    def _of_direct(self, positions: np.ndarray) -> np.ndarray:
        if not self._has_fixed_sds:
            return self._square(positions)
        factors, log_sigma = self._square(positions).copy(), self.log_sigma(positions)
        assert log_sigma is not None
        for block, _, anchor, sd in self._direct:
            if anchor is not None:
                factors[..., block, block.start] += sd * np.exp(-log_sigma)[..., None] * anchor
        return factors

    def _of_restricted(self, positions: np.ndarray) -> np.ndarray:
        factors = np.zeros_like(self._square(positions))
        self._restricted.fill(factors, positions[..., self._numbers], self.log_sigma(positions))
        return factors

    def factors(self, positions: np.ndarray) -> np.ndarray:
        factors = self._of_direct(positions)
        if self.is_restricted:
            return factors + self._reduced.to_standard @ self._of_restricted(positions)
        return factors

    def of_model(self, positions: np.ndarray) -> np.ndarray:
        """Return the factors for the model's own design."""
        factors = self._reduced.from_standard @ self._of_direct(positions)
        return factors + self._of_restricted(positions) if self.is_restricted else factors

    def slopes(self, positions: np.ndarray, values: Values) -> np.ndarray:
        """Return the gradient of the deviance along all that a position holds."""
        along_factor = 2 * (values.expected - values.observed)
        slopes = along_factor.reshape(len(positions), -1)
        if not self.size:
            return slopes
        steps = 1j * COMPLEX_STEP * np.eye(positions.shape[1])[-self.size :]
        changes = self.factors(positions[:, None] + steps).imag / COMPLEX_STEP
        along_numbers = np.einsum("pnij,pij->pn", changes, along_factor)
        if self._moves_sigma:
            along_numbers[:, -1] += values.sigma_slope
        return np.hstack([slopes, along_numbers])

    def locate(self, factors: np.ndarray, log_sigma: np.ndarray) -> np.ndarray:
        """Return positions that are like these factors, as far as the restriction allows."""
        positions = np.zeros((len(factors), self._count**2 + self.size))
        for block, frame, anchor, sd in self._direct:
            own = factors[:, block, block]
            if anchor is not None:
                own = frame @ lower(np.column_stack([anchor, frame]).T @ own)[:, 1:]
                own[..., 0] *= sd > 0
            self._square(positions)[:, block, block] = own
        positions[:, self._numbers] = self._restricted.locate(factors)
        if self._moves_sigma:
            positions[:, -1] = log_sigma
        return positions

    def noise(self, factors: np.ndarray) -> np.ndarray:
        """Return about the variance with which one level's rows show each effect."""
        shares = self._reduced.noise
        return np.asarray(shares[:, 0] + np.square(factors).sum(-1) @ shares[:, 1:].T)

    def chart(self, positions: np.ndarray, near: float = 0.0) -> Chart:
        """Return directions, after putting on a boundary what is nearer to it than ``near``."""
        positions, count = positions.copy(), len(positions)
        noise, square = self.noise(self.factors(positions)), self._square(positions)
        sizes = [(each.frame.shape[1], each.sd > 0) for each in self._direct]
        total = self.size + sum(size * (size + 1) // 2 + size * more for size, more in sizes)
        directions = np.zeros((count, total, positions.shape[1]))
        at_limit, moves, at = np.zeros((count, total), bool), self._square(directions), self.size
        for each in self._direct:
            block, columns, size = each.block, each.columns, each.frame.shape[1]
            own = each.frame.T @ square[:, block, columns]
            if size > 1:
                axes, sds, _ = np.linalg.svd(own)
            else:
                axes, sds = np.ones(own.shape), np.abs(own.diagonal(0, 1, 2))
            axes, is_zero = each.frame @ axes, sds < near * np.sqrt(noise[:, columns])
            sds[is_zero] = 0.0
            square[:, block, columns] = axes * sds[:, None]
            steps = axes.mT * np.sqrt(sds**2 + noise[:, columns])[..., None]
            for column in range(size):
                these = slice(at, at := at + size - column)
                moves[:, these, block, columns.start + column] = steps[:, column:]
                at_limit[:, these] = is_zero[:, column, None]
            if each.sd > 0:
                moves[:, at : (at := at + size), block, block.start] = steps
        if self.size:
            is_settled, scales = self._restricted.settle(positions[:, self._numbers], near)
            numbers = scales.shape[1]
            directions[:, : self.size, -self.size :] = np.eye(self.size)
            directions[:, :numbers] *= scales[..., None]
            at_limit[:, :numbers] = is_settled
        return Chart(positions, directions, at_limit)
