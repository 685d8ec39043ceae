"""The exact likelihood of an ARMA process, from the forecast of each value by those before it.

Both filters carry the forecasts of the next m values, where m is the longest lag, and take time in
proportion to the rows. A row costs m operations in an unbroken series, and m^2 in one with gaps.
Variances are those for errors with an sd of 1.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from akaike.densities.special import LOG_ROOT_2PI
from akaike.models.stationary import partials_of, recur, step_down


class Filter(NamedTuple):
    """What a program depends on besides its shapes. ``period`` is None without seasonal terms."""

    period: int | None = None
    allows_gaps: bool = False


def density(kind: Filter, y: Any, mean: Any, sigma: Any, **coefficients: Any) -> Any:
    """Return each value's log-density given the earlier ones, and 0 at a gap."""
    errors, variances = _innovations(kind, y, mean, **coefficients)
    squares = (errors / sigma) ** 2 / variances
    values = -0.5 * (squares + jnp.log(variances)) - (jnp.log(sigma) + LOG_ROOT_2PI)
    return jnp.where(jnp.isnan(y), 0.0, values) if kind.allows_gaps else values


def expectation(kind: Filter, y: Any, mean: Any, **coefficients: Any) -> Any:
    """Return each value's expectation given the earlier ones, at a gap as anywhere else."""
    errors, _ = _innovations(kind, y, mean, **coefficients)
    return (_filled(y, mean) if kind.allows_gaps else y) - errors


def _filled(y: Any, mean: Any) -> Any:
    """Put the mean in each gap, since even a masked NaN would spoil the derivatives."""
    return jnp.where(jnp.isnan(y), mean, y)


def _innovations(
    kind: Filter, y: Any, mean: Any, ar: Any, ma: Any, sar: Any = None, sma: Any = None
) -> tuple[Any, Any]:
    """Return the one-step errors and their variances. ``mean`` may have a value for each row."""
    if kind.period is not None:
        ar, ma = -_multiplied(-ar, -sar, kind.period), _multiplied(ma, sma, kind.period)
    lags = autocovariances(ar, ma)
    if kind.allows_gaps:
        return _with_gaps(_filled(y, mean) - mean, ~jnp.isnan(y), lags, ar[::-1])
    return _unbroken(y - mean, lags, ar[::-1])


def _multiplied(regular: Any, seasonal: Any, period: int) -> Any:
    """Multiply a polynomial in the lag by one in the seasonal lag. All omit their leading 1."""
    spread = (seasonal[:, None] * np.eye(1, period, period - 1)).ravel()
    margin = np.eye(len(regular))[-1]
    values = jnp.concatenate([margin, spread, 0 * margin])
    return _sliding_sums(values, jnp.concatenate([regular[::-1], jnp.ones(1)]))


def autocovariances(ar: Any, ma: Any) -> Any:
    """Return lags 0 to m for unit errors: those of the autoregression, filtered by the average."""
    size, orders = len(ar), step_down(ar, jnp)
    # NaN unless stationary. As a product it would keep the program from being one kernel.
    variance = jnp.exp(-jnp.log(1 - partials_of(orders, jnp) ** 2).sum())

    def step(earlier: Any, coef: Any) -> Any:
        correlation = (coef * earlier).sum()
        return jnp.concatenate([correlation[None], earlier[:-1]]), correlation

    by_lag = jnp.concatenate([orders, jnp.broadcast_to(ar, (size, size))])
    pure = recur(step, jnp.eye(size)[0], (by_lag,), jnp)
    two_sided = jnp.concatenate([pure[:size][::-1], jnp.ones(1), pure])
    filter_ = jnp.concatenate([jnp.ones(1), ma])
    return variance * _sliding_sums(_sliding_sums(two_sided, filter_), filter_[::-1])


def _sliding_sums(values: Any, weights: Any) -> Any:
    """Return ``np.correlate(values, weights)``. XLA's own is slow, and so are its derivatives."""
    length, count = len(values), len(values) - len(weights) + 1
    # Copies of the values, read in rows that are one longer, shift by one with each row.
    copies = jnp.broadcast_to(values, (count + 1, length)).ravel()
    windows = copies[: count * (length + 1)].reshape(count, length + 1)[:, : len(weights)]
    return (windows * weights).sum(1)


def _advanced(forecasts: Any, weights: Any) -> Any:
    """Move forecasts on by one row, along their first axis. The autoregression gives the last."""
    return jnp.concatenate([forecasts[1:], (weights * forecasts).sum(0, keepdims=True)])


def _unbroken(centred: Any, lags: Any, weights: Any) -> tuple[Any, Any]:
    """Run the Kalman filter in Chandrasekhar's form, which carries vectors in place of a matrix."""

    def step(carry: tuple[Any, ...], value: Any) -> tuple[Any, Any]:
        forecasts, gain, change, variance = carry
        error, precision = value - forecasts[0], 1 / variance
        ratio, moved = change[0] * precision, _advanced(change, weights)
        following = (
            _advanced(forecasts, weights) + gain * (error * precision),
            gain - ratio * moved,
            moved - ratio * gain,
            variance - ratio * change[0],
        )
        return following, (error, variance)

    variance, gain = lags[0], lags[1:]
    return jax.lax.scan(step, (jnp.zeros_like(gain), gain, gain, variance), centred)[1]


def _with_gaps(centred: Any, is_seen: Any, lags: Any, weights: Any) -> tuple[Any, Any]:
    """Run the Kalman filter with the covariance of the forecasts, to which a gap adds nothing.

    Chandrasekhar's form needs every step to be alike.
    """

    def step(carry: tuple[Any, Any], row: tuple[Any, Any]) -> tuple[Any, Any]:
        (forecasts, covariance), (value, seen) = carry, row
        error, variance = value - forecasts[0], lags[0] - covariance[0, 0]
        moved = _advanced(covariance, weights[:, None])
        gain, precision = lags[1:] - moved[:, 0], seen / variance
        moved = jnp.concatenate([moved[:, 1:], (moved * weights).sum(1, keepdims=True)], 1)
        following = (
            _advanced(forecasts, weights) + gain * (error * precision),
            moved + gain[:, None] * gain * precision,
        )
        return following, (error, variance)

    start = jnp.zeros_like(weights), jnp.zeros((len(weights),) * 2, weights.dtype)
    return jax.lax.scan(step, start, (centred, is_seen.astype(weights.dtype)))[1]
