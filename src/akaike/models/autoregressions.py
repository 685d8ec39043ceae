"""Autoregressive moving averages, on the exact Gaussian likelihood."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from akaike.declare import Declaration, Model, positive, real
from akaike.declare.info import IndependentUnit, ModelInfo, Observation
from akaike.densities.special import LOG_ROOT_2PI
from akaike.densities.summary import Summary
from akaike.errors import checked_count
from akaike.models.building import column_names, ready_made, with_signature
from akaike.models.checks import all_within
from akaike.models.stationary import Stationary, step_down
from akaike.problem import SolverHints

_LOW_ORDER = 2  # the commonest orders get a program that is twice as fast
_ORDERS_A_PROGRAM = 3  # higher orders share programs by threes, so that a comparison compiles few


def arma(p: int, q: int, y: str = "y") -> Model:
    """y[t] - mean = sum ar[i] (y[t-1-i] - mean) + e[t] + sum ma[j] e[t-1-j], e ~ Normal(0, sigma).

    The process is stationary and invertible. The likelihood is exact, so every order has the same
    n. ``predict`` gives the expectation of each value from those before it.

    >>> import akaike as ak
    >>> ak.models.arma(2, 1).name
    'arma(2,1)'
    """
    p, q = checked_count("The order p", p), checked_count("The order q", q)
    order = max(p, q)
    capacity = _LOW_ORDER if order <= _LOW_ORDER else order + -order % _ORDERS_A_PROGRAM
    start = with_signature(partial(_yule_walker, p), ["y"])
    declarations = {
        "mean": real(lambda y: y.mean()),
        "ar": Declaration(Stationary(1), init=start, shape=p, capacity=capacity),
        "ma": Declaration(Stationary(-1), init=0.0, shape=q, capacity=capacity),
        "sigma": positive(lambda y: Summary(y).sd * np.sqrt(1 - _explained(p, y))),
    }
    return Model(
        ready_made(_density, [], ["y"], declarations),
        f"arma({p},{q})",
        ModelInfo(
            Observation("y", discrete=False, is_complete=True),
            IndependentUnit("sequential"),
            mean=ready_made(_expectation, [], ["y", "mean", "ar", "ma"]),
            absent_is_zero=frozenset({"ar", "ma"}),
        ),
        renames=column_names(y=y),
        specialize=partial(all_within, ["y"]),
        hints=_SeriesHints(),
    )


def ar(p: int, y: str = "y") -> Model:
    """An autoregression: ``arma(p, 0)``, with k = p + 2.

    >>> import akaike as ak
    >>> ak.models.ar(1).name
    'ar(1)'
    """
    return arma(p, 0, y).named(f"ar({p})")


class _SeriesHints(SolverHints):
    stages = 2  # partial autocorrelations fill a small cube, which a few dozen starts cover


def _correlations(p: int, y: np.ndarray) -> np.ndarray:
    y = y - y.mean()
    sums = np.array([y[lag:] @ y[: max(len(y) - lag, 0)] for lag in range(1, p + 1)])
    return sums / (y @ y or 1.0)


def _yule_walker(p: int, /, y: np.ndarray) -> np.ndarray:
    lags = np.append(1.0, _correlations(p, y))
    return np.linalg.solve(lags[np.abs(np.arange(p)[:, None] - np.arange(p))], lags[1:])


def _explained(p: int, y: np.ndarray) -> float:
    return float(_yule_walker(p, y) @ _correlations(p, y))


def _autocovariances(ar: list[Any], ma: list[Any]) -> list[Any]:
    """Return lags 0 to m for unit errors: those of the autoregression, filtered by the average."""
    size, orders = len(ar), step_down(ar)
    variance: Any = 1.0
    for order in orders:
        variance = jnp.where(jnp.abs(order[-1]) < 1, variance / (1 - order[-1] ** 2), jnp.nan)
    pure: list[Any] = [variance]
    for coef in orders + [ar] * size:
        pure.append(sum(c * g for c, g in zip(coef, pure[::-1], strict=False)))
    filter_ = [1.0, *ma]
    overlap = [
        sum(a * b for a, b in zip(filter_, filter_[j:], strict=False)) for j in range(size + 1)
    ]
    return [
        sum(overlap[abs(j)] * pure[abs(lag + j)] for j in range(-size, size + 1))
        for lag in range(size + 1)
    ]


def _innovations(y: Any, mean: Any, ar: Any, ma: Any) -> tuple[Any, Any]:
    """Return the one-step errors, and their variances for unit errors.

    This is the Kalman filter in Chandrasekhar's form, which carries vectors in place of a matrix.
    """
    variance, *lags = _autocovariances(list(ar), list(ma))
    weights = ar[::-1]

    def advance(vector: Any) -> Any:
        return jnp.concatenate([vector[1:], (weights * vector).sum(keepdims=True)])

    def step(carry: tuple[Any, ...], value: Any) -> tuple[Any, Any]:
        forecasts, gain, change, variance = carry
        error, precision = value - forecasts[0], 1 / variance
        ratio, moved = change[0] * precision, advance(change)
        following = (
            advance(forecasts) + gain * (error * precision),
            gain - ratio * moved,
            moved - ratio * gain,
            variance - ratio * change[0],
        )
        return following, (error, variance)

    gain = jnp.stack(lags)
    return jax.lax.scan(step, (jnp.zeros_like(gain), gain, gain, variance), y - mean)[1]


def _density(y: Any, mean: Any, ar: Any, ma: Any, sigma: Any) -> Any:
    errors, variances = _innovations(y, mean, ar, ma)
    squares = (errors / sigma) ** 2 / variances
    return -0.5 * (squares + jnp.log(variances)) - (jnp.log(sigma) + LOG_ROOT_2PI)


def _expectation(y: Any, mean: Any, ar: Any, ma: Any) -> Any:
    return y - _innovations(y, mean, ar, ma)[0]
