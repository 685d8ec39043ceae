"""The coefficients of a stationary autoregression, or of an invertible moving average."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from akaike.problem import Constraint

_SHRINK = 1 - 1e-9  # shrinking the roots by this lets a coefficient be fixed on the boundary
_START_JITTER = 0.9  # the tanh of a normal draw with this sd covers -1 to 1 about evenly
# A longer recursion is compiled as a loop. Written out, its time to compile grows without bound.
_UNROLLED_STEPS = 4


def recur(step: Callable[..., Any], state: Any, inputs: tuple[Any, ...], xp: Any) -> Any:
    """Run ``state, output = step(state, *row)`` down the inputs, and return the stacked outputs."""
    if xp is not np and len(inputs[0]) > _UNROLLED_STEPS:
        with jax.disable_jit(False):  # the engine traces constraints with loops written out
            return jax.lax.scan(lambda state, row: step(state, *row), state, inputs)[1]
    outputs = []
    for row in zip(*inputs, strict=True):
        state, output = step(state, *row)
        outputs.append(output)
    return xp.stack(outputs)


def step_up(partials: Any, xp: Any) -> Any:
    """Turn partial autocorrelations into coefficients, by the Durbin-Levinson recursion.

    The coefficients so far are also carried in reverse, so that every step has the same shapes.
    """

    def step(state: Any, last: Any, place: Any) -> Any:
        coef, reverse = state
        higher = coef + last * (place - reverse)
        return (higher, xp.concatenate([last, (reverse - last * coef)[..., :-1]], -1)), higher

    inputs = xp.moveaxis(partials, -1, 0)[..., None], np.eye(partials.shape[-1])
    return recur(step, (xp.zeros_like(partials),) * 2, inputs, xp)[-1]


def step_down(coef: Any, xp: Any) -> Any:
    """Return orders x ... x lags: the coefficients of orders 1, 2, ..., filled up with zeros."""

    def step(state: Any, kept: Any) -> Any:
        coef, reverse = state
        last = reverse[..., :1]
        rest = xp.concatenate([reverse[..., 1:], xp.zeros_like(last)], -1)
        share = kept / (1 - last * last)
        return ((coef + last * rest) * share, (rest + last * coef) * share), coef

    return recur(step, (coef, coef[..., ::-1]), (np.tri(coef.shape[-1], k=-1)[::-1],), xp)[::-1]


def partials_of(orders: Any, xp: Any) -> Any:
    """Return the partial autocorrelations, which are the last coefficient of each order."""
    is_last = np.eye(len(orders), dtype=bool)
    return xp.where(is_last, xp.moveaxis(orders, 0, -2), 0.0).sum(-1)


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
        coef = step_up(self.sign * slots, xp) * self.sign
        direct = xp.where(is_order[..., None], 0.0, slots)
        direct = xp.where(free, direct / (1 - direct * direct), pinned)
        orders = step_down(direct * (self.sign * _SHRINK ** np.arange(1, size + 1)), xp)
        inside = (xp.abs(partials_of(orders, xp)) < 1).all(-1, keepdims=True)
        return xp.where(is_order[..., None], coef, xp.where(inside | ~free, direct, np.nan))

    def separate(self, entries: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.sign * partials_of(step_down(self.sign * entries, np), np)

    def guess(self, entries: np.ndarray, jitter: np.ndarray) -> np.ndarray:
        return np.tanh(_START_JITTER * jitter)
