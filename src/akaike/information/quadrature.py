"""The mass of a density and the integral of a function against it, at every scale at once."""

import itertools
import warnings
from collections.abc import Callable

import numpy as np

from akaike.errors import FitWarning
from akaike.information.landmarks import FARTHEST, NEAREST

# From points x to ln p(x) and g(x), for the integral of p g.
Integrand = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_MOST_PANELS = 4096


def integrate(integrand: Integrand, low: float, high: float, anchors: np.ndarray) -> np.ndarray:
    """Return the integrals of p and of p g, with panels that shrink towards each anchor."""
    start, below = _trim(integrand, low, 1.0, high - low)
    stop, above = _trim(integrand, high, -1.0, high - low)
    anchors = np.unique(np.clip([start, 0.0, stop, *anchors], start, stop))
    cuts = [anchors]
    for left, right in itertools.pairwise(anchors):
        cuts += [left + _ladder(left, right - left), right - _ladder(right, right - left)]
    return below + _refine(integrand, np.unique(np.concatenate(cuts))) + above


def _ladder(anchor: float, gap: float) -> np.ndarray:
    finest = max(4 * np.spacing(abs(anchor)), NEAREST)
    return np.exp(np.arange(np.log(gap / 2), np.log(finest), -np.log(4)))


def _trim(
    integrand: Integrand, end: float, inward: float, width: float
) -> tuple[float, np.ndarray]:
    """Return where panels must stop short of an end, and the integrals over what they leave.

    Floats reach neither infinity nor far into a pole, so p continues there as a power law.
    """
    if np.isinf(end):
        x = -inward * FARTHEST / np.array([1.0, 4.0])
        distance = np.abs(x)
    else:
        # This balances the rounding of x against the error of the power law.
        gap = max(np.sqrt(np.spacing(abs(end)) * min(width, abs(end))) / 16, NEAREST)
        x = end + inward * gap * np.array([1.0, 4.0])
        distance = np.abs(x - end)
    log_p, g = integrand(x)
    if np.isfinite(end) and not (log_p[0] > log_p[1] + 0.01 and 8 * distance[0] < width):
        return end, np.zeros(2)
    # Per unit of ln(distance), the mass decays exponentially and g is linear or exponential.
    step = abs(np.log(distance[1] / distance[0]))
    log_mass = log_p + np.log(distance)
    mass, decay = np.exp(log_mass[0]), (log_mass[1] - log_mass[0]) / step
    if not (mass > 0 and np.isfinite(g).all()):
        return x[0], np.zeros(2)
    if abs(g[0]) > 1e3 and g[0] / g[1] > 1.1:
        net = decay - np.log(g[0] / g[1]) / step
        weighted = g[0] / net if net > 1e-9 else g[0] * np.inf
    else:
        weighted = (g[0] + (g[0] - g[1]) / step / decay) / decay
    return x[0], mass * np.array([1 / decay if decay > 0 else np.inf, weighted])


def _refine(integrand: Integrand, cuts: np.ndarray) -> np.ndarray:
    """Halve Gauss-Legendre panels until halving changes nothing."""
    nodes, weights = np.polynomial.legendre.leggauss(12)

    def panels(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        half = (right - left)[:, None] / 2
        log_p, g = integrand(left[:, None] + half * (1 + nodes))
        mass = np.exp(log_p + np.log(half * weights))
        return np.stack([mass, np.where(mass > 0, mass * g, 0.0)]).sum(axis=-1)

    left, right = cuts[:-1], cuts[1:]
    coarse = panels(left, right)
    total = np.zeros(2)
    scale = np.maximum(np.abs(coarse).sum(axis=1, keepdims=True), 1.0)
    for _ in range(50):
        middle = left / 2 + right / 2
        left, right = np.stack([left, middle]), np.stack([middle, right])
        halves = panels(left.ravel(), right.ravel()).reshape(2, 2, -1)
        fine = halves.sum(axis=1)
        error = (np.abs(fine - coarse) / scale).max(axis=0)
        rough = error > 1e-14
        total += fine[:, ~rough].sum(axis=1)
        left, right = left[:, rough].ravel(), right[:, rough].ravel()
        coarse = halves[:, :, rough].reshape(2, -1)
        if not 0 < left.size <= _MOST_PANELS:
            break
    if (doubt := error[rough].sum()) > 1e-5:
        message = f"The integral did not settle: its relative error may reach {doubt:.0e}."
        warnings.warn(message, FitWarning, stacklevel=5)
    return total + coarse.sum(axis=1)
