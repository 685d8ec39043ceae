"""The mass of a density and the integral of a function against it, at every scale at once.

The range is cut into panels that shrink geometrically towards each anchor, such as a peak, so that
some panel fits a feature of any width. Each panel gets a Gauss-Legendre rule, and is halved until
its result settles. Floats reach neither infinity nor far into a pole, so the last stretch towards
such an end is integrated in closed form, as a power law.
"""

import itertools
import warnings
from collections.abc import Callable

import numpy as np

from akaike.errors import FitWarning
from akaike.information.landmarks import FARTHEST, NEAREST

# From points x to ln p(x) and g(x), for the integral of p g.
Integrand = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

# Each panel is this many times narrower than the last, on the way to an anchor. The narrowest still
# spans _NARROWEST_PANEL steps of float64.
_PANEL_RATIO = 4
_NARROWEST_PANEL = 4
# In each panel, fewer nodes would need more halvings, and more would be wasted on the empty ones.
_NODES = 12
# A panel has settled when halving changes it by less than this share of the whole integral, or of 1
# if that is larger: some tens of roundings.
_SETTLED = 1e-14
# An integrand with rounding errors of its own never settles. Halving stops when little of float64's
# 53 bits is left, or when more panels than this are unsettled, as their number then only doubles.
_MOST_HALVINGS = 50
_MOST_PANELS = 4096
_WARNING_ERROR = 1e-5  # What has not settled by then gives a warning, if it is above this share.
_USER_STACK_LEVEL = 5  # from `_refine` to the caller of a function in `continuous`

# A power law is fitted through two points, at these multiples of a distance from the end.
_PROBES = np.array([1.0, 4.0])
# Near a finite end, that distance is the geometric mean of the rounding of x and the scale of x,
# over this. Nearer, the rounding would spoil the fit. Further out, p would be less of a power law.
_PROBE_DIVISOR = 16
# A finite end is a pole if ln p rises by this much from the outer probe to the inner. A smooth
# density barely changes over so short a distance.
_LEAST_POLE_RISE = 0.01
# The range must be this many times the inner probe's distance, so that both lie in their own half.
_LEAST_WIDTH = 8
# g is taken for a power of the distance, and not a logarithm, if it is above _LEAST_POWER_SIZE and
# grows by _LEAST_POWER_GROWTH between the probes. The logarithm of a float is at most 745.
_LEAST_POWER_SIZE = 1e3
_LEAST_POWER_GROWTH = 1.1
_LEAST_DECAY = 1e-9  # A smaller exponent of decay is a rounded 0, and the integral diverges.


def integrate(integrand: Integrand, low: float, high: float, anchors: np.ndarray) -> np.ndarray:
    """Return the integrals of p and of p g, with panels that shrink towards each anchor."""
    start, below = _cut_off_end(integrand, low, 1.0, high - low)
    stop, above = _cut_off_end(integrand, high, -1.0, high - low)
    anchors = np.unique(np.clip([start, 0.0, stop, *anchors], start, stop))
    cuts = [anchors]
    for left, right in itertools.pairwise(anchors):
        cuts += [
            left + _cut_distances(left, right - left),
            right - _cut_distances(right, right - left),
        ]
    return below + _refine(integrand, np.unique(np.concatenate(cuts))) + above


def _cut_distances(anchor: float, gap: float) -> np.ndarray:
    """Return distances from an anchor, from half the gap to the next one down to nearly 0."""
    finest = max(_NARROWEST_PANEL * np.spacing(abs(anchor)), NEAREST)
    return np.exp(np.arange(np.log(gap / 2), np.log(finest), -np.log(_PANEL_RATIO)))


def _cut_off_end(
    integrand: Integrand, end: float, inward: float, width: float
) -> tuple[float, np.ndarray]:
    """Return where panels must stop short of an end, and the integrals over what they leave.

    ``inward`` is 1 at the lower end of the range and -1 at the upper, and ``width`` is its length.
    """
    if np.isinf(end):
        probes = -inward * FARTHEST / _PROBES
        distances = np.abs(probes)
    else:
        gap = max(np.sqrt(np.spacing(abs(end)) * min(width, abs(end))) / _PROBE_DIVISOR, NEAREST)
        probes = end + inward * gap * _PROBES
        distances = np.abs(probes - end)
    log_p, g = integrand(probes)
    is_pole = log_p[0] > log_p[1] + _LEAST_POLE_RISE and _LEAST_WIDTH * distances[0] < width
    if np.isfinite(end) and not is_pole:
        return end, np.zeros(2)
    return probes[0], _power_law_integrals(distances, log_p, g)


def _power_law_integrals(distances: np.ndarray, log_p: np.ndarray, g: np.ndarray) -> np.ndarray:
    """Return the integrals of p and of p g from the first of two probes to the end.

    Per unit of ln(distance), the mass decays exponentially, and g is linear or exponential.
    """
    step = abs(np.log(distances[1] / distances[0]))
    log_mass = log_p + np.log(distances)
    mass, decay = np.exp(log_mass[0]), (log_mass[1] - log_mass[0]) / step
    if not (mass > 0 and np.isfinite(g).all()):
        return np.zeros(2)
    if abs(g[0]) > _LEAST_POWER_SIZE and g[0] / g[1] > _LEAST_POWER_GROWTH:
        net_decay = decay - np.log(g[0] / g[1]) / step
        weighted = g[0] / net_decay if net_decay > _LEAST_DECAY else g[0] * np.inf
    else:
        weighted = (g[0] + (g[0] - g[1]) / step / decay) / decay
    return mass * np.array([1 / decay if decay > 0 else np.inf, weighted])


def _refine(integrand: Integrand, cuts: np.ndarray) -> np.ndarray:
    """Halve Gauss-Legendre panels until halving changes nothing."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)

    def integrals(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return the integrals of p and of p g, as 2 x panels."""
        half_width = (right - left)[:, None] / 2
        log_p, g = integrand(left[:, None] + half_width * (1 + nodes))
        mass = np.exp(log_p + np.log(half_width * weights))
        return np.stack([mass, np.where(mass > 0, mass * g, 0.0)]).sum(axis=-1)

    left, right = cuts[:-1], cuts[1:]
    coarse = integrals(left, right)
    settled_total = np.zeros(2)
    scale = np.maximum(np.abs(coarse).sum(axis=1, keepdims=True), 1.0)
    for _ in range(_MOST_HALVINGS):
        middle = left / 2 + right / 2
        left, right = np.stack([left, middle]), np.stack([middle, right])
        halves = integrals(left.ravel(), right.ravel()).reshape(2, 2, -1)
        fine = halves.sum(axis=1)
        error = (np.abs(fine - coarse) / scale).max(axis=0)
        unsettled = error > _SETTLED
        settled_total += fine[:, ~unsettled].sum(axis=1)
        left, right = left[:, unsettled].ravel(), right[:, unsettled].ravel()
        coarse = halves[:, :, unsettled].reshape(2, -1)
        if not 0 < left.size <= _MOST_PANELS:
            break
    if (uncertainty := error[unsettled].sum()) > _WARNING_ERROR:
        message = f"The integral did not settle: its relative error may reach {uncertainty:.0e}."
        warnings.warn(message, FitWarning, stacklevel=_USER_STACK_LEVEL)
    return settled_total + coarse.sum(axis=1)
