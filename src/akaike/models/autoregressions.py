"""Autoregressive moving averages, on the exact Gaussian likelihood."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from akaike.data.checks import all_within
from akaike.declare import Declaration, Model, positive, real
from akaike.declare.info import IndependentUnit, ModelInfo, Observation
from akaike.declare.signatures import ready_made, with_signature
from akaike.densities.special import LOG_ROOT_2PI
from akaike.densities.summary import Summary
from akaike.errors import checked_count
from akaike.models.building import column_names
from akaike.models.series_starts import Series
from akaike.models.stationary import Stationary, partials_of, recur, step_down
from akaike.problem import Problem, SolverHints

_LOW_ORDER = 2  # the commonest orders get a program that is twice as fast
_ORDERS_A_PROGRAM = 3  # higher orders share programs by threes, so that a comparison compiles few
# The partial autocorrelations of so few coefficients fill a small cube, which the few dozen starts
# of the first two stages cover. With more, one wide stage follows.
_FEW_COEFFICIENTS, _NARROW_STAGES = 3, 2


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
        hints=_AverageHints(p, q) if q else _AutoregressionHints(),
    )


def ar(p: int, y: str = "y") -> Model:
    """An autoregression: ``arma(p, 0)``, with k = p + 2.

    >>> import akaike as ak
    >>> ak.models.ar(1).name
    'ar(1)'
    """
    return arma(p, 0, y).named(f"ar({p})")


class _AutoregressionHints(SolverHints):
    stages = _NARROW_STAGES


class _AverageHints(SolverHints):
    """Starts from the series, for a model with a moving average."""

    def __init__(self, p: int, q: int) -> None:
        self.p, self.q = p, q
        self.stages = _NARROW_STAGES + (p + q > _FEW_COEFFICIENTS)

    def starts(self, problem: Problem, dataset: int) -> np.ndarray:
        y, space = problem.dataset(dataset)["y"], problem.space
        mean, sd = y.mean(), y.std() or 1.0
        series = Series((y - mean) / sd, self.p + self.q)
        processes = series.proposals(self.p, self.q)
        entries = np.zeros((len(processes), space.entry_count))
        for row, process in zip(entries, processes, strict=True):
            row[space.entries_named("mean")] = mean
            row[space.entries_named("ar")][: self.p] = -process.ar[1:]
            row[space.entries_named("ma")][: self.q] = process.ma[1:]
            row[space.entries_named("sigma")] = sd * (series.error_sd(process) or 1.0)
        pairs = zip(space.parameters, space.entries, strict=True)
        slots = np.hstack([each.constraint.separate(entries[:, at]) for each, at in pairs])
        points = space.unconstrain(slots, problem.low[dataset], problem.high[dataset])
        return np.where(np.isfinite(points), points, 0.0)


def _correlations(p: int, y: np.ndarray) -> np.ndarray:
    y = y - y.mean()
    sums = np.array([y[lag:] @ y[: max(len(y) - lag, 0)] for lag in range(1, p + 1)])
    return sums / (y @ y or 1.0)


def _yule_walker(p: int, /, y: np.ndarray) -> np.ndarray:
    lags = np.append(1.0, _correlations(p, y))
    return np.linalg.solve(lags[np.abs(np.arange(p)[:, None] - np.arange(p))], lags[1:])


def _explained(p: int, y: np.ndarray) -> float:
    return float(_yule_walker(p, y) @ _correlations(p, y))


def _autocovariances(ar: Any, ma: Any) -> Any:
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


def _innovations(y: Any, mean: Any, ar: Any, ma: Any) -> tuple[Any, Any]:
    """Return the one-step errors, and their variances for unit errors.

    This is the Kalman filter in Chandrasekhar's form, which carries vectors in place of a matrix.
    """
    lags, weights = _autocovariances(ar, ma), ar[::-1]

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

    variance, gain = lags[0], lags[1:]
    return jax.lax.scan(step, (jnp.zeros_like(gain), gain, gain, variance), y - mean)[1]


def _density(y: Any, mean: Any, ar: Any, ma: Any, sigma: Any) -> Any:
    errors, variances = _innovations(y, mean, ar, ma)
    squares = (errors / sigma) ** 2 / variances
    return -0.5 * (squares + jnp.log(variances)) - (jnp.log(sigma) + LOG_ROOT_2PI)


def _expectation(y: Any, mean: Any, ar: Any, ma: Any) -> Any:
    return y - _innovations(y, mean, ar, ma)[0]
