"""The autocovariances of ARMA processes, for errors with an sd of 1.

Both polynomials of a process come with one length, m, filled up with zeros.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from akaike.models.stationary import partials_of, recur, step_down

# Each doubles the terms of a geometric series. So many exhaust any ratio below 1 in float64.
_DOUBLINGS = 58


def autocovariances(ar: Any, ma: Any) -> Any:
    """Return lags 0 to m.

    A value is its own error, plus the autoregression filtered by ``ar + ma``. Unlike the average
    itself, that filter is small where the two nearly cancel, and so loses no digits there.
    """
    size, orders = len(ar), step_down(ar, jnp)
    # NaN unless stationary. As a product it would keep the program from being one kernel.
    variance = jnp.exp(-jnp.log(1 - partials_of(orders, jnp) ** 2).sum())

    def step(earlier: Any, coef: Any) -> Any:
        correlation = (coef * earlier).sum()
        return jnp.concatenate([correlation[None], earlier[:-1]]), correlation

    by_lag = jnp.concatenate([orders, jnp.broadcast_to(ar, (size, size))])
    pure = recur(step, jnp.eye(size)[0], (by_lag,), jnp)
    two_sided = jnp.concatenate([pure[:size][::-1], jnp.ones(1), pure])
    filter_ = jnp.concatenate([jnp.zeros(1), ar + ma])

    def respond(waiting: Any, _: Any) -> Any:
        return jnp.concatenate([waiting[1:], jnp.zeros(1)]) + ar * waiting[0], waiting[0]

    with_own_error = jnp.concatenate([jnp.ones(1), recur(respond, ar + ma, (ar,), jnp)])
    filtered = _sliding_sums(_sliding_sums(two_sided, filter_), filter_[::-1])
    return with_own_error + variance * filtered


def of_product(ar: Any, lags: Any, sar: Any, seasonal_lags: Any, period: int) -> Any:
    """Return lags 0 to m of a seasonal process, from the `autocovariances` of its two factors.

    Lag k is the sum, over all whole j, of the seasonal lag j times the regular lag k - j period.
    The polynomials' product would give it too, but with few digits for a pattern that is nearly
    the same in every period, as many are.
    """
    longest = len(ar) + len(sar) * period
    near = longest // period + 1  # from this j on, k - j period has one sign for every k
    ahead = _continuations(ar, near * period + longest)
    seasonal = (_continuations(sar, near + len(sar) - 1) * seasonal_lags[1:]).sum(1)
    seasonal = jnp.concatenate([seasonal_lags[:1], seasonal])

    regular = (ahead * lags[1:]).sum(1)
    two_sided = jnp.concatenate([regular[::-1], lags[:1], regular])
    near_sum = sum(
        seasonal[abs(j)] * two_sided[len(regular) - j * period :][: longest + 1]
        for j in range(1 - near, near)
    )

    # The far terms follow both recursions, so their sum is a geometric series of matrices.
    def double(state: tuple[Any, Any, Any], _: None) -> Any:
        total, left, right = state
        total += _times(_times(left, total), right, transposed=True)
        return (total, _times(left, left), _times(right, right)), None

    first = seasonal[near:, None] * lags[1:]
    start = first, _continuations(sar, len(sar) + 1)[1:], ahead[period : period + len(ar)]
    (total, _, _), _ = jax.lax.scan(double, start, length=_DOUBLINGS)
    far, middle = (ahead * total[0]).sum(1), near * period - 1
    return near_sum + far[middle:] + far[middle - longest : middle + 1][::-1]


def _continuations(ar: Any, count: int) -> Any:
    """Return count x m: each of the values that an autoregression makes of m, from the first."""

    def step(values: Any, _: Any) -> Any:
        return advanced(values, ar[::-1, None]), values[0]

    return recur(step, jnp.eye(len(ar)), (np.zeros(count),), jnp)


def _times(left: Any, right: Any, transposed: bool = False) -> Any:
    """Multiply small matrices. A true product would keep the program from being one kernel."""
    return (left[:, None] * right).sum(2) if transposed else (left[..., None] * right).sum(1)


def multiplied(regular: Any, seasonal: Any, period: int) -> Any:
    """Multiply a polynomial in the lag by one in the seasonal lag. All omit their leading 1."""
    spread = (seasonal[:, None] * np.eye(1, period, period - 1)).ravel()
    margin = np.eye(len(regular))[-1]
    values = jnp.concatenate([margin, spread, 0 * margin])
    return _sliding_sums(values, jnp.concatenate([regular[::-1], jnp.ones(1)]))


def advanced(forecasts: Any, weights: Any) -> Any:
    """Move forecasts on by one row, along their first axis. The autoregression gives the last."""
    return jnp.concatenate([forecasts[1:], (weights * forecasts).sum(0, keepdims=True)])


def _sliding_sums(values: Any, weights: Any) -> Any:
    """Return ``np.correlate(values, weights)``. XLA's own is slow, and so are its derivatives."""
    length, count = len(values), len(values) - len(weights) + 1
    # Copies of the values, read in rows that are one longer, shift by one with each row.
    copies = jnp.broadcast_to(values, (count + 1, length)).ravel()
    windows = copies[: count * (length + 1)].reshape(count, length + 1)[:, : len(weights)]
    return (windows * weights).sum(1)
