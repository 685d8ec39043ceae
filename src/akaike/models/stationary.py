"""The coefficients of a stationary autoregression, or of an invertible moving average."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from akaike.problem import Constraint

_SHRINK = 1 - 1e-9  # shrinking the roots by this lets a coefficient be fixed on the boundary
_START_JITTER = 0.9  # the tanh of a normal draw with this sd covers -1 to 1 about evenly


def step_up(partials: list[Any]) -> list[Any]:
    """Turn partial autocorrelations into coefficients, by the Durbin-Levinson recursion."""
    coef: list[Any] = []
    for last in partials:
        coef = [a - last * b for a, b in zip(coef, coef[::-1], strict=True)] + [last]
    return coef


def step_down(coef: list[Any]) -> list[list[Any]]:
    """Return the coefficients of orders 1, 2, ...; each ends in a partial autocorrelation."""
    orders = [coef]
    while len(coef) > 1:
        *rest, last = coef
        share = 1 / (1 - last * last)
        coef = [(a + last * b) * share for a, b in zip(rest, rest[::-1], strict=True)]
        orders.append(coef)
    return orders[::-1]


@dataclass(frozen=True)
class Stationary(Constraint):
    """Coefficients c for which 1 - sign (c1 z + c2 z^2 + ...) has no root inside the unit circle.

    The slots are partial autocorrelations. A restriction other than a lower order is not a box in
    those, so under one each slot stands for its own entry, and what lies outside becomes NaN.
    """

    sign: int = 1
    rule = "that of a stationary, invertible process"

    def bounds(self, shape: tuple[int, ...], low: Any, high: Any) -> tuple[Any, Any]:
        return -1.0, 1.0

    def combine(self, slots: Any, pinned: Any, xp: Any) -> Any:
        size, free = pinned.shape[-1], xp.isnan(pinned)
        is_order = (free | (pinned == 0)).all(-1) & (free[..., :-1] | ~free[..., 1:]).all(-1)
        slots = xp.where(free, slots, 0.0)
        coef = xp.stack(step_up([self.sign * slots[..., j] for j in range(size)]), -1) * self.sign
        direct = xp.where(is_order[..., None], 0.0, slots)
        direct = xp.where(free, direct / (1 - direct * direct), pinned)
        orders = step_down([self.sign * direct[..., j] * _SHRINK ** (j + 1) for j in range(size)])
        inside = xp.stack([xp.abs(each[-1]) < 1 for each in orders], -1).all(-1, keepdims=True)
        return xp.where(is_order[..., None], coef, xp.where(inside | ~free, direct, np.nan))

    def separate(self, entries: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            orders = step_down(list(self.sign * np.moveaxis(entries, -1, 0)))
        return self.sign * np.stack([each[-1] for each in orders], -1)

    def guess(self, entries: np.ndarray, jitter: np.ndarray) -> np.ndarray:
        return np.tanh(_START_JITTER * jitter)
