"""Information in arrays of probabilities, over the last axis.

Invalid probabilities raise ``ValueError``. Under ``jit`` or ``vmap``, where values cannot be
inspected, they give NaN.
"""

import math
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from akaike.criteria import float_arrays

# How far a sum may be from 1: wide enough for probabilities that were normalised in float32.
_SUM_TOLERANCE = 2e-6


def nats_per_unit(base: float | None) -> float:
    """Return the size in nats of the unit that a base of logarithms gives: ln 2 for bits."""
    if base is None:
        return 1.0
    if not 0 < base < math.inf or base == 1:
        raise ValueError(f"base must be a positive number other than 1, not {base}.")
    return math.log(base)


def _require(xp: Any, values: Any, valid: Any, complaint: str, evidence: Any) -> Any:
    """Return the values if all are valid, and else raise with the first ``evidence`` that is not.

    ``xp`` is NumPy or ``jax.numpy``. While JAX traces, invalid values become NaN instead.
    """
    if isinstance(evidence, jax.core.Tracer):
        return values * xp.where(valid, 1.0, xp.nan)
    if not valid.all():
        raise ValueError(complaint.format(np.asarray(evidence)[~np.asarray(valid)].flat[0]))
    return values


def _distribution(xp: Any, p: Any, name: str) -> Any:
    if p.ndim == 0:
        raise ValueError(f"{name} must hold one probability per outcome, not a single number.")
    p = _require(xp, p, p >= 0, name + " holds {}, which is not a probability.", p)
    total = xp.sum(p, axis=-1, keepdims=True)
    complaint = name + " must sum to 1 over its last axis, but sums to {}."
    return _require(xp, p, abs(total - 1) <= _SUM_TOLERANCE, complaint, total)


def _log(xp: Any, p: Any) -> Any:
    return xp.where(p == 0, -xp.inf, xp.log(xp.where(p == 0, 1.0, p)))


def _logs_where_possible(p: ArrayLike, q: ArrayLike) -> tuple[Any, Any, Any]:
    """Return p, ln p and ln q, with both logarithms 0 for outcomes that p rules out."""
    xp, truth, model = float_arrays(p, q)
    truth, model = _distribution(xp, truth, "p"), _distribution(xp, model, "q")
    if truth.shape[-1] != model.shape[-1]:
        raise ValueError(f"p has {truth.shape[-1]} outcomes, but q has {model.shape[-1]}.")
    log_p = _log(xp, xp.where(truth == 0, 1.0, truth))
    log_q = _log(xp, xp.where(truth == 0, 1.0, model))
    return truth, log_p, log_q


def surprisal(p: ArrayLike, *, base: float | None = None) -> Any:
    """-ln p, for each probability.

    >>> surprisal([1, 0.25, 0], base=2)
    array([ 0.,  2., inf])
    """
    xp, chance = float_arrays(p)
    valid = (chance >= 0) & (chance <= 1)
    chance = _require(xp, chance, valid, "p holds {}, which is not a probability.", chance)
    return (0.0 - _log(xp, chance)) / nats_per_unit(base)  # A minus sign would give -0.0.


def entropy(p: ArrayLike, *, base: float | None = None) -> Any:
    """Shannon's entropy, -sum p ln p, with 0 ln 0 = 0.

    >>> print(entropy([0.5, 0.25, 0.25, 0], base=2))
    1.5
    """
    return cross_entropy(p, p, base=base)


def cross_entropy(p: ArrayLike, q: ArrayLike, *, base: float | None = None) -> Any:
    """-sum p ln q, and +inf if q rules out something that p allows.

    >>> print(cross_entropy([1, 0], [0.25, 0.75], base=2))
    2.0
    """
    truth, _, log_q = _logs_where_possible(p, q)
    return (0.0 - (truth * log_q).sum(axis=-1)) / nats_per_unit(base)


def kl_divergence(p: ArrayLike, q: ArrayLike, *, base: float | None = None) -> Any:
    """The Kullback-Leibler divergence, sum p ln(p / q); +inf if q rules out what p allows.

    >>> kl_divergence([0.5, 0.5], [[0.5, 0.5], [0.9, 0.1], [1, 0]]).round(3)
    array([0.   , 0.511,   inf])
    """
    truth, log_p, log_q = _logs_where_possible(p, q)
    return (truth * (log_p - log_q)).sum(axis=-1) / nats_per_unit(base)
