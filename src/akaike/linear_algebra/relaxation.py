"""The least that it can cost to set some of a linear model's coefficients to 0.

With estimates t in units of their standard errors and correlations C, moving to b adds
(b - t)' G (b - t) to the sum of squares, where G = C^-1. Split G as Q + d I, where d is its least
eigenvalue, so that the part in Q is convex. Any tangent plane lies below that part. With one in its
place the coefficients separate: each has its own cost of being 0, and the m cheapest bound any m.

Every plane gives a true bound. The search for a good one only makes the bound tighter.
"""

import numpy as np

# Steps in search of the plane. Fewer leave weaker bounds, so that more nodes are opened, and more
# cost time at every node.
_STEPS = 16

# The share of the plane's offset that is given away, lest cancellation leave a bound too high.
_SAFETY_MARGIN = 1e-9

_LEAST_SPREAD = 1e-9  # of G's eigenvalues, which is a divisor, and 0 for uncorrelated estimates


def least_added(t: np.ndarray, correlations: np.ndarray, price: np.ndarray) -> np.ndarray:
    """Return problems x (1 + size) lower bounds, for dropping any 0, 1, ... coefficients.

    They hold for any ``price``, and are tightest where dropping one is worth that much.
    """
    gram = np.linalg.inv(correlations)
    eigenvalues = np.linalg.eigvalsh(correlations)
    d, steepest = 1 / eigenvalues[:, -1:], 1 / eigenvalues[:, :1]
    shift = _point_of_contact(t, gram, d, steepest, price[:, None]) - t
    slope = _matvec(gram, shift) - d * shift
    offset = -(slope * (shift + slope / d)).sum(1, keepdims=True)
    costs = (d * t - slope) ** 2 / d
    together = (1 + _SAFETY_MARGIN) * offset + np.sort(costs).cumsum(1)
    # Dropping several also costs at least what the dearest of them costs alone.
    alone = np.sort(t * t)
    return np.c_[np.zeros(len(t)), np.maximum(together, alone)]


def _point_of_contact(
    t: np.ndarray, gram: np.ndarray, d: np.ndarray, steepest: np.ndarray, price: np.ndarray
) -> np.ndarray:
    """Approach the b at which the best plane touches, by accelerated proximal gradient steps.

    It minimises the part in Q plus the convex envelope of d (b - t)^2 + price (b != 0).
    ``steepest`` is the largest eigenvalue of G, which sets the step.
    """
    threshold = np.sqrt(d * price)
    spread = np.maximum(steepest - d, _LEAST_SPREAD)
    b = extrapolated = t * (t * t > price)
    for step in range(_STEPS):
        stepped = extrapolated - _matvec(gram, extrapolated - t) / steepest
        shrunk = np.clip((steepest * np.abs(stepped) - threshold) / spread, 0, np.abs(stepped))
        previous, b = b, np.copysign(shrunk, stepped)
        momentum = step / (step + 3)  # Nesterov's
        extrapolated = b + momentum * (b - previous)
    return b


def _matvec(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]
