"""Information criteria, and the weights that follow from them.

Every function broadcasts. NumPy or Python input gives NumPy float64 without running JAX; JAX input
gives JAX output, also under ``jit``, ``vmap`` and ``grad``. A smaller score is better.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

__all__ = [
    "aic",
    "aicc",
    "bic",
    "delta",
    "hqic",
    "qaic",
    "qaicc",
    "relative_likelihood",
    "weights",
]


def float_arrays(*values: Any) -> tuple[Any, ...]:
    """Return the values' array namespace, then each value as a float array in it."""
    xp: Any = jnp if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values)) else np
    return xp, *(xp.asarray(value, dtype=float) for value in values)


def aic(loglik: ArrayLike, k: ArrayLike) -> Any:
    """Akaike's criterion, -2 ln L + 2k.

    >>> print(aic(-47.0, 3))
    100.0
    """
    _, ll, size = float_arrays(loglik, k)
    return 2 * (size - ll)


def aicc(loglik: ArrayLike, k: ArrayLike, n: ArrayLike) -> Any:
    """AIC corrected for small samples, AIC + 2k(k + 1) / (n - k - 1), and +inf for n <= k + 1.

    >>> aicc(-47.0, 3, [16, 4])
    array([102.,  inf])
    """
    xp, ll, size, count = float_arrays(loglik, k, n)
    spare = count - size - 1
    score = aic(ll, size) + 2 * size * (size + 1) / xp.where(spare <= 0, 1.0, spare)
    return xp.where((spare <= 0) & ~xp.isnan(score), xp.inf, score)[()]


def bic(loglik: ArrayLike, k: ArrayLike, n: ArrayLike) -> Any:
    """The Bayesian (Schwarz) criterion, -2 ln L + k ln n.

    >>> print(bic(-47.0, 3, 100).round(3))
    107.816
    """
    xp, ll, size, count = float_arrays(loglik, k, n)
    return size * xp.log(count) - 2 * ll


def hqic(loglik: ArrayLike, k: ArrayLike, n: ArrayLike) -> Any:
    """The Hannan-Quinn criterion, -2 ln L + 2k ln ln n, and +inf for n <= 1, where it has no value.

    >>> print(hqic(-47.0, 3, 100).round(3))
    103.163
    """
    xp, ll, size, count = float_arrays(loglik, k, n)
    score = aic(ll, size * xp.log(xp.log(xp.where(count <= 1, xp.e, count))))
    return xp.where((count <= 1) & ~xp.isnan(score), xp.inf, score)[()]


def qaic(loglik: ArrayLike, k: ArrayLike, c_hat: ArrayLike) -> Any:
    """AIC for overdispersed counts, -2 ln L / c_hat + 2k.

    A ``c_hat`` below 1 counts as 1, and one above 1 as one more parameter.

    >>> qaic(-47.0, 3, [0.5, 2.0])
    array([100.,  55.])
    """
    return aic(*_quasi(loglik, k, c_hat))


def qaicc(loglik: ArrayLike, k: ArrayLike, n: ArrayLike, c_hat: ArrayLike) -> Any:
    """QAIC + 2k(k + 1) / (n - k - 1), where k counts ``c_hat`` as it does in `qaic`.

    >>> print(qaicc(-47.0, 3, 25, 2.0))
    57.0
    """
    return aicc(*_quasi(loglik, k, c_hat), n)


def _quasi(loglik: ArrayLike, k: ArrayLike, c_hat: ArrayLike) -> tuple[Any, Any]:
    xp, ll, size, dispersion = float_arrays(loglik, k, c_hat)
    return ll / xp.maximum(dispersion, 1.0), size + (dispersion > 1)


def delta(scores: ArrayLike) -> Any:
    """Each score minus the smallest, over the last axis. NaN stays NaN and spoils no other entry.

    >>> delta([102.0, 100.0, float("nan")])
    array([ 2.,  0., nan])
    """
    xp, score = float_arrays(scores)
    best = xp.min(xp.where(xp.isnan(score), xp.inf, score), axis=-1, keepdims=True, initial=xp.inf)
    gap = score - xp.where(xp.isfinite(best), best, 0.0)
    # A score of -inf wins outright, though inf - inf has no value.
    outright = xp.where(score == best, 0.0, xp.inf)
    return xp.where((best == -xp.inf) & ~xp.isnan(score), outright, gap)


def relative_likelihood(scores: ArrayLike) -> Any:
    """exp(-delta / 2) over the last axis, and 0 for a score of NaN or +inf.

    >>> relative_likelihood([100, 102, 110]).round(3)
    array([1.   , 0.368, 0.007])
    """
    xp, gap = float_arrays(delta(scores))
    return xp.exp(-0.5 * xp.where(xp.isnan(gap), xp.inf, gap))


def weights(scores: ArrayLike) -> Any:
    """Relative likelihoods scaled to sum to 1 over the last axis; all 0 where none is ranked.

    >>> weights([100, 102, 110]).round(3)
    array([0.727, 0.268, 0.005])
    """
    xp, likelihood = float_arrays(relative_likelihood(scores))
    total = xp.sum(likelihood, axis=-1, keepdims=True)
    return likelihood / xp.where(total > 0, total, 1.0)
