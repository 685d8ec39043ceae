"""The least that it can cost to set some of a linear model's coefficients to 0.

With estimates t in units of their standard errors and correlations C, moving to b adds
(b - t)' G (b - t) to the sum of squares, where G = C^-1. Split G as Q + d I with Q >= 0. Any
tangent plane lies below the part in Q, and with one in its place the coefficients separate.
"""

import numpy as np

_STEPS = 16
_ROUNDING = 1e-9  # given away, lest terms that cancel leave a bound too high


def least_added(t: np.ndarray, correlations: np.ndarray, price: np.ndarray) -> np.ndarray:
    """Return problems x (1 + size) lower bounds, for dropping any 0, 1, ... coefficients.

    They hold for any ``price``, and are tightest where dropping one is worth that much.
    """
    values, gram = np.linalg.eigvalsh(correlations), np.linalg.inv(correlations)
    d, steepest = 1 / values[:, -1:], 1 / values[:, :1]
    shift = _relaxed(t, gram, d, steepest, price[:, None]) - t
    slope = _times(gram, shift) - d * shift
    base = -(slope * (shift + slope / d)).sum(1, keepdims=True)
    together = (1 + _ROUNDING) * base + np.sort((d * t - slope) ** 2 / d).cumsum(1)
    return np.c_[np.zeros(len(t)), np.maximum(together, np.sort(t * t))]


def _relaxed(
    t: np.ndarray, gram: np.ndarray, d: np.ndarray, steepest: np.ndarray, price: np.ndarray
) -> np.ndarray:
    """Approach the best point of contact, by accelerated proximal gradient steps.

    It minimises the part in Q plus the convex envelope of d (b - t)^2 + price (b != 0).
    """
    threshold, room = np.sqrt(d * price), np.maximum(steepest - d, 1e-9)
    point = ahead = t * (t * t > price)
    for step in range(_STEPS):
        z = ahead - _times(gram, ahead - t) / steepest
        size = np.clip((steepest * np.abs(z) - threshold) / room, 0, np.abs(z))
        point, before = np.copysign(size, z), point
        ahead = point + step / (step + 3) * (point - before)
    return point


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]
