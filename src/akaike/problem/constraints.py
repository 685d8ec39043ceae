"""The sets that a parameter can live in, and how its slots make up its entries.

`ParameterSpace` first maps each slot into an interval of its own, which `Constraint.bounds` gives.
A constraint then combines those numbers into the entries. For example, an ordered vector is made of
any number and some positive gaps. ``pinned`` holds the entries that a restriction fixes, and NaN
elsewhere. ``combine`` takes NumPy or JAX as ``xp``, and works over the last axis. Where a parameter
is an array of simplexes or covariances, its constraint is that of each one.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from akaike.errors import ModelError

_START_SUM_TOLERANCE = 1e-6  # starting shares may be given to six digits
_FIXED_SUM_TOLERANCE = 1e-9  # fixed shares are used as they are, so they must be closer
_NO_SHARE = 1e-12  # a share this small is what rounding leaves of 0
_ASYMMETRY = 1e-12  # relative: what rounding may leave between two entries that are equal
# The sd of the random log-odds in a start. Larger ones would start some shares next to 0.
_ODDS_JITTER = 0.7
_OUTSIDE = -2.0  # no sd and no correlation, so it marks a matrix that is not positive definite
_TINY = 1e-300  # keeps a division by 0 finite


@dataclass(frozen=True)
class Constraint:
    """The base of all constraints: each entry is its own slot."""

    entrywise: ClassVar[bool] = False  # whether entries are free of each other
    fusable: ClassVar[bool] = True  # whether `combine` is arithmetic alone, with no indexing
    rule: ClassVar[str] = ""  # what a value must be, for messages

    def shape(self, size: tuple[int, ...]) -> tuple[int, ...]:
        """Return the parameter's shape, from the declared one."""
        return size

    def owners(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return the entry that each slot stands for."""
        return np.arange(math.prod(shape))

    def listed(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return the entries that a table of estimates shows."""
        return np.arange(math.prod(shape))

    def bounds(self, shape: tuple[int, ...], low: Any, high: Any) -> tuple[Any, Any]:
        """Return the interval of each slot, from the declared bounds."""
        return low, high

    def limits(self, shape: tuple[int, ...], low: Any, high: Any) -> tuple[Any, Any]:
        """Return the interval of each entry, from those of the slots."""
        return (low, high) if self.entrywise else (-np.inf, np.inf)

    def limits_given(self, pinned: np.ndarray, low: Any, high: Any) -> tuple[Any, Any]:
        """Narrow the entries' `limits` to what those that are pinned leave for the others."""
        return low, high

    def between(self, low: Any, high: Any, slots: slice) -> "Constraint":
        """Return this constraint, told of its slots' bounds if it must be to combine them."""
        return self

    def combine(self, slots: Any, pinned: Any, xp: Any) -> Any:
        return xp.where(xp.isnan(pinned), slots, pinned)

    def separate(self, entries: np.ndarray) -> np.ndarray:
        """Invert ``combine``. Entries that break the constraint give slots outside their bounds."""
        return entries

    def guess(self, entries: np.ndarray, jitter: np.ndarray) -> np.ndarray:
        """Return slots for a start, from guesses at the entries and a normal draw a slot."""
        return entries

    def pin(self, pinned: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Check the pinned entries. Return them completed, and which slots they use up."""
        return pinned, ~np.isnan(pinned)


@dataclass(frozen=True)
class Elementwise(Constraint):
    """Entries that each lie in an interval."""

    entrywise = True


@dataclass(frozen=True)
class Simplex(Constraint):
    """Shares that sum to 1. The slots are odds against the last share."""

    rule = "shares that sum to 1"

    def owners(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.arange(shape[0] - 1)

    def bounds(self, shape: tuple[int, ...], low: Any, high: Any) -> tuple[Any, Any]:
        return 0.0, np.inf

    def limits(self, shape: tuple[int, ...], low: Any, high: Any) -> tuple[Any, Any]:
        return 0.0, 1.0

    def limits_given(self, pinned: np.ndarray, low: Any, high: Any) -> tuple[Any, Any]:
        return low, high - np.isnan(pinned) * np.nansum(pinned, -1, keepdims=True)

    def combine(self, slots: Any, pinned: Any, xp: Any) -> Any:
        free = xp.isnan(pinned)
        odds = xp.concatenate([slots, xp.ones((*slots.shape[:-1], 1))], -1) * free
        fixed = xp.where(free, 0.0, pinned)
        total = odds.sum(-1, keepdims=True) + ~free.any(-1, keepdims=True)
        return xp.where(free, odds / total * (1 - fixed.sum(-1, keepdims=True)), fixed)

    def separate(self, entries: np.ndarray) -> np.ndarray:
        whole = np.abs(entries.sum(-1, keepdims=True) - 1) < _START_SUM_TOLERANCE
        return np.where(whole, entries[..., :-1] / np.maximum(entries[..., -1:], _NO_SHARE), -1.0)

    def guess(self, entries: np.ndarray, jitter: np.ndarray) -> np.ndarray:
        return np.exp(_ODDS_JITTER * jitter)

    def pin(self, pinned: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        free = np.isnan(pinned)
        rest = 1 - np.nansum(pinned)
        if rest < -_FIXED_SUM_TOLERANCE or (rest > _FIXED_SUM_TOLERANCE and not free.any()):
            raise ModelError(f"The entries of {name!r} must sum to 1.")
        if free.sum() == 1 or rest <= _NO_SHARE:
            return np.where(free, max(rest, 0.0), pinned), np.ones(len(pinned) - 1, bool)
        held = ~free
        held[np.flatnonzero(free)[-1]] = True  # the other odds are against this share
        return pinned, held[:-1]


@dataclass(frozen=True)
class Ordered(Constraint):
    """Increasing numbers. The slots are the first of them and the gaps."""

    rule = "in increasing order"

    def bounds(self, shape: tuple[int, ...], low: Any, high: Any) -> tuple[Any, Any]:
        return np.where(np.arange(shape[0]) == 0, -np.inf, 0.0), np.inf

    def limits_given(self, pinned: np.ndarray, low: Any, high: Any) -> tuple[Any, Any]:
        floor = np.fmax.accumulate(pinned, -1)
        ceiling = np.fmin.accumulate(pinned[..., ::-1], -1)[..., ::-1]
        free = np.isnan(pinned)
        return np.fmax(low, np.where(free, floor, low)), np.fmin(
            high, np.where(free, ceiling, high)
        )

    def combine(self, slots: Any, pinned: Any, xp: Any) -> Any:
        free = xp.isnan(pinned)
        top = xp.where(free, -np.inf, pinned).max(-1, keepdims=True)
        rising = xp.cumsum(xp.where(free, slots, 0.0), -1) + xp.where(free[..., :1], 0.0, top)
        return xp.where(free, rising, pinned)

    def separate(self, entries: np.ndarray) -> np.ndarray:
        return np.diff(entries, prepend=0.0)

    def guess(self, entries: np.ndarray, jitter: np.ndarray) -> np.ndarray:
        return self.separate(np.sort(entries))

    def pin(self, pinned: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        held = ~np.isnan(pinned)
        if not held[: held.sum()].all():
            raise ModelError(f"Only the first entries of the ordered {name!r} can be fixed.")
        return self._pin_in_order(pinned, name)

    def _pin_in_order(self, pinned: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        held = ~np.isnan(pinned)
        if (np.diff(pinned[held]) < 0).any():
            raise ModelError(f"The entries of {name!r} must be in increasing order.")
        return pinned, held


@dataclass(frozen=True)
class Covariance(Constraint):
    """A positive definite matrix. The slots are standard deviations and partial correlations."""

    fusable = False
    rule = "symmetric and positive definite"

    def shape(self, size: tuple[int, ...]) -> tuple[int, ...]:
        return size * 2

    def owners(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.ravel_multi_index(np.tril_indices(shape[0]), shape)

    def listed(self, shape: tuple[int, ...]) -> np.ndarray:
        return self.owners(shape)

    def bounds(self, shape: tuple[int, ...], low: Any, high: Any) -> tuple[Any, Any]:
        diagonal = np.equal(*np.tril_indices(shape[0]))
        return np.where(diagonal, 0.0, -1.0), np.where(diagonal, np.inf, 1.0)

    def limits(self, shape: tuple[int, ...], low: Any, high: Any) -> tuple[Any, Any]:
        return np.where(np.eye(shape[0], dtype=bool), 0.0, -np.inf).ravel(), np.inf

    def combine(self, slots: Any, pinned: Any, xp: Any) -> Any:
        size = math.isqrt(pinned.shape[-1])
        # Slices, since the derivative of indexing is a loop that is slow to compile. Each row runs
        # on into the next, beyond its diagonal.
        firsts, identity = np.arange(size).cumsum(), np.eye(size)
        square = xp.stack([slots[..., first : first + size] for first in firsts], -2)
        below = xp.where(np.tri(size, k=-1, dtype=bool), square, 0.0)
        remaining = xp.exp(0.5 * xp.log1p(-below * below) @ np.tri(size, k=-1).T)
        factor = (below + identity) * remaining
        # With entries pinned, the slots are ordinary correlations, so that each gives one entry.
        whole = xp.isnan(pinned).all(-1)[..., None, None]
        correlation = xp.where(whole, factor @ factor.mT, below + below.mT + identity)
        variance = pinned[..., :: size + 1]
        sd = xp.where(
            xp.isnan(variance), xp.where(identity, square, 0.0).sum(-1), xp.sqrt(variance)
        )
        matrix = correlation * sd[..., None] * sd[..., None, :]
        return super().combine(matrix.reshape(*matrix.shape[:-2], -1), pinned, xp)

    def separate(self, entries: np.ndarray) -> np.ndarray:
        size = math.isqrt(entries.shape[-1])
        matrix = entries.reshape(size, size)
        if not np.allclose(matrix, matrix.T) or np.linalg.eigvalsh(matrix)[0] <= 0:
            return np.full(size * (size + 1) // 2, _OUTSIDE)
        sd = np.sqrt(np.diag(matrix))
        factor = np.linalg.cholesky(matrix / np.outer(sd, sd))
        slots = factor / np.sqrt(np.maximum(1 - np.cumsum(factor**2, 1) + factor**2, _TINY))
        np.fill_diagonal(slots, sd)
        return slots[np.tril_indices(size)]

    def guess(self, entries: np.ndarray, jitter: np.ndarray) -> np.ndarray:
        size = math.isqrt(entries.shape[-1])
        sd = np.sqrt(np.abs(entries[..., self.owners((size, size))]))
        return np.where(np.equal(*np.tril_indices(size)), sd, np.tanh(jitter / size))

    def pin(self, pinned: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        size = math.isqrt(len(pinned))
        matrix = pinned.reshape(size, size)
        if (np.abs(matrix - matrix.T) > _ASYMMETRY * np.abs(matrix)).any():
            raise ModelError(f"The covariance {name!r} must be symmetric.")
        if not np.isnan(matrix).any() and np.linalg.eigvalsh(matrix)[0] < 0:
            raise ModelError(f"The covariance {name!r} must be {self.rule}.")
        pinned = np.fmax(matrix, matrix.T).ravel()
        return pinned, ~np.isnan(pinned[self.owners((size, size))])
