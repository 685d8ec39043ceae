"""Information criteria, and the weights that follow from them.

Every function broadcasts. NumPy or Python input gives NumPy float64 without running JAX; JAX input
gives JAX output, also under ``jit``, ``vmap`` and ``grad``. A smaller score is better.

To add a criterion, write its formula here, as a function of ``loglik`` and ``k`` and, if it needs
them, of ``n`` and ``c_hat``. Then give it one line in `CRITERIA`, in ``ranking/criterion.py``. That
is all that ``compare(criterion=...)``, ``rank_by``, subsets, batches and the bootstrap need. To
advertise it, list it in ``__all__`` below and in docs/criteria.md.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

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

Numbers = Any
"""A number, a list of numbers, or a NumPy or JAX array."""


def float_arrays(*values: Any) -> tuple[Any, ...]:
    """Return the values' array namespace, then each value as a float array in it."""
    xp: Any = jnp if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values)) else np
    return xp, *(xp.asarray(value, dtype=float) for value in values)


def aic(loglik: Numbers, k: Numbers) -> Any:
    """Akaike's criterion, -2 ln L + 2k.

    >>> print(aic(-47.0, 3))
    100.0
    """
    _, loglik, k = float_arrays(loglik, k)
    return 2 * (k - loglik)


def aicc(loglik: Numbers, k: Numbers, n: Numbers) -> Any:
    """AIC corrected for small samples, AIC + 2k(k + 1) / (n - k - 1), and +inf for n <= k + 1.

    >>> aicc(-47.0, 3, [16, 4])
    array([102.,  inf])
    """
    xp, loglik, k, n = float_arrays(loglik, k, n)
    spare = n - k - 1
    score = aic(loglik, k) + 2 * k * (k + 1) / xp.where(spare <= 0, 1.0, spare)
    return xp.where((spare <= 0) & ~xp.isnan(score), xp.inf, score)[()]


def bic(loglik: Numbers, k: Numbers, n: Numbers) -> Any:
    """The Bayesian (Schwarz) criterion, -2 ln L + k ln n.

    >>> print(bic(-47.0, 3, 100).round(3))
    107.816
    """
    xp, loglik, k, n = float_arrays(loglik, k, n)
    return k * xp.log(n) - 2 * loglik


def hqic(loglik: Numbers, k: Numbers, n: Numbers) -> Any:
    """The Hannan-Quinn criterion, -2 ln L + 2k ln ln n, and +inf for n <= 1, where it has no value.

    >>> print(hqic(-47.0, 3, 100).round(3))
    103.163
    """
    xp, loglik, k, n = float_arrays(loglik, k, n)
    score = aic(loglik, k * xp.log(xp.log(xp.where(n <= 1, xp.e, n))))
    return xp.where((n <= 1) & ~xp.isnan(score), xp.inf, score)[()]


def qaic(loglik: Numbers, k: Numbers, c_hat: Numbers) -> Any:
    """AIC for overdispersed counts, -2 ln L / c_hat + 2k.

    A ``c_hat`` below 1 counts as 1, and one above 1 as one more parameter.

    >>> qaic(-47.0, 3, [0.5, 2.0])
    array([100.,  55.])
    """
    return aic(*_quasi(loglik, k, c_hat))


def qaicc(loglik: Numbers, k: Numbers, n: Numbers, c_hat: Numbers) -> Any:
    """QAIC + 2k(k + 1) / (n - k - 1), where k counts ``c_hat`` as it does in `qaic`.

    >>> print(qaicc(-47.0, 3, 25, 2.0))
    57.0
    """
    return aicc(*_quasi(loglik, k, c_hat), n)


def _quasi(loglik: Numbers, k: Numbers, c_hat: Numbers) -> tuple[Any, Any]:
    xp, loglik, k, c_hat = float_arrays(loglik, k, c_hat)
    return loglik / xp.maximum(c_hat, 1.0), k + (c_hat > 1)


def delta(scores: Numbers) -> Any:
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


def relative_likelihood(scores: Numbers) -> Any:
    """exp(-delta / 2) over the last axis, and 0 for a score of NaN or +inf.

    >>> relative_likelihood([100, 102, 110]).round(3)
    array([1.   , 0.368, 0.007])
    """
    xp, gap = float_arrays(delta(scores))
    return xp.exp(-0.5 * xp.where(xp.isnan(gap), xp.inf, gap))


def weights(scores: Numbers) -> Any:
    """Relative likelihoods scaled to sum to 1 over the last axis; all 0 where none is ranked.

    >>> weights([100, 102, 110]).round(3)
    array([0.727, 0.268, 0.005])
    """
    xp, likelihood = float_arrays(relative_likelihood(scores))
    total = xp.sum(likelihood, axis=-1, keepdims=True)
    return likelihood / xp.where(total > 0, total, 1.0)
