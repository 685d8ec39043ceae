"""Information in densities of one variable, by quadrature of their logarithms.

A density may lie anywhere and at any scale. `landmarks` finds its peaks and the edges of its
support on a grid, and `quadrature` integrates around those. The mass of p must come to 1, which
checks both the user's density and the search: if it does not, a finer grid is tried.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from akaike.information.discrete import nats_per_unit
from akaike.information.landmarks import (
    NEAREST,
    Landmarks,
    OnArrays,
    find,
    on_arrays,
    search_grid,
)
from akaike.information.quadrature import integrate

LogDensity = Callable[[Any], Any]

_REAL_LINE = (-math.inf, math.inf)
# Points per decade of the first grid, and of a slower one for a peak that the first has missed.
_GRID_DENSITIES = (100, 10_000)
# If the mass is this close to 1, no peak that matters was missed, and the finer grid is skipped.
_MASS_FOUND = 1e-7
# If it is not even this close, p is no density. A smaller error, as from a constant that was typed
# with few digits, is divided out.
_MASS_ACCEPTED = 1e-4
# Where p has less mass than this per unit of ln|x|, a ln q that is not finite is taken for an
# overflow in its formula, and is left out. `_q_ends_before_p` finds a true edge of q there.
_NEGLIGIBLE_MASS = 1e-12
# An ln q that falls to -inf from this range has underflowed, as exp does between -708 and -745.
_UNDERFLOW_RANGE = (-800, -680)
_OVERFLOW_BELOW = -1e250  # One that falls from below this has overflowed, as floats do at 1e308.
# Supports whose edges agree to within this share, some tens of roundings, are the same.
_EDGE_ROUNDING = 1e-14


def differential_entropy(
    logp: LogDensity,
    support: tuple[float, float] = _REAL_LINE,
    *,
    points: ArrayLike = (),
    base: float | None = None,
) -> float:
    """-integral of p ln p over ``support``.

    ``logp`` may be written with scipy, NumPy or ``jax.numpy``. If p does not integrate to 1, this
    raises ``ValueError``. ``points`` marks spikes that the search for peaks would miss.

    >>> round(differential_entropy(lambda x: -x, support=(0, np.inf)), 9)
    1.0
    """
    return _expectation(lambda p, _: -p, logp, logp, support, points) / nats_per_unit(base)


def continuous_cross_entropy(
    logp: LogDensity,
    logq: LogDensity,
    support: tuple[float, float] = _REAL_LINE,
    *,
    points: ArrayLike = (),
    base: float | None = None,
) -> float:
    """-integral of p ln q, and +inf if q rules out what p allows. See `differential_entropy`.

    >>> round(continuous_cross_entropy(lambda x: 0.0, lambda x: -x, support=(0, 1)), 9)
    0.5
    """
    return _expectation(lambda _, q: -q, logp, logq, support, points) / nats_per_unit(base)


def continuous_kl_divergence(
    logp: LogDensity,
    logq: LogDensity,
    support: tuple[float, float] = _REAL_LINE,
    *,
    points: ArrayLike = (),
    base: float | None = None,
) -> float:
    """The integral of p ln(p / q); +inf if q rules out what p allows. See `differential_entropy`.

    >>> from scipy.stats import norm
    >>> round(continuous_kl_divergence(norm(1000, 0.01).logpdf, norm(1000.02, 0.01).logpdf), 6)
    2.0
    """
    return _expectation(np.subtract, logp, logq, support, points) / nats_per_unit(base)


def _expectation(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray],
    logp: LogDensity,
    logq: LogDensity,
    support: tuple[float, float],
    points: ArrayLike,
) -> float:
    """The mean under p of function(ln p, ln q)."""
    low, high = map(float, support)
    if not low < high:
        raise ValueError(f"support must be (low, high) with low < high, not {support}.")
    truth, model = on_arrays(logp), on_arrays(logq)
    marked = np.ravel(np.asarray(points, float))

    def integrand(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x = np.clip(x, np.nextafter(low, high), np.nextafter(high, low))
        log_p = truth(x)
        log_q = log_p if logq is logp else model(x)
        # Formulas overflow far out. If real mass is dropped with them, the total shows it.
        log_p = np.where(np.isfinite(log_p), log_p, -np.inf)
        matters = log_p + np.log(np.abs(x)) > math.log(_NEGLIGIBLE_MASS)
        if (undefined := matters & np.isnan(log_q)).any():
            raise ValueError(
                f"logq is NaN at {x[undefined][0]:g}, which p allows. Return -inf where q is 0."
            )
        counted = np.isfinite(log_q) | (matters & (log_q < 0))
        return log_p, np.where(counted, function(log_p, log_q), 0.0)

    with np.errstate(all="ignore"):
        for per_decade in _GRID_DENSITIES:
            grid = search_grid(low, high, marked, per_decade)
            of_p = find(truth, grid)
            of_q = of_p if logq is logp else find(model, grid)
            anchors = np.concatenate([marked, of_p.peaks, of_p.inside, of_q.peaks, of_q.inside])
            mass, total = integrate(integrand, low, high, anchors)
            if abs(mass - 1) < _MASS_FOUND:
                break
        if not abs(mass - 1) < _MASS_ACCEPTED:
            raise ValueError(
                f"exp(logp) integrates to {mass:.6g} over ({low:g}, {high:g}), not to 1. Check its "
                "constant and support=, and give the place of any narrow spike in points=."
            )
        if _q_ends_before_p(truth, model, of_q, low, high):
            return math.inf
        return float(total / mass)


def _q_ends_before_p(
    truth: OnArrays, model: OnArrays, of_q: Landmarks, low: float, high: float
) -> bool:
    """Whether q has an edge beyond which p goes on, however little mass lies there."""
    last_log_q = model(of_q.inside)
    lowest, highest = _UNDERFLOW_RANGE
    underflows = (last_log_q > lowest) & (last_log_q < highest)
    overflows = last_log_q < _OVERFLOW_BELOW
    is_artefact = (underflows | overflows) & (abs(of_q.inside) > NEAREST)
    # Step beyond each edge. For one near 0, the scale of rounding is the width of p, about 1 / p.
    scale = np.maximum(abs(of_q.outside), np.fmin(1.0, np.exp(-truth(of_q.outside))))
    beyond = of_q.outside + np.sign(of_q.outside - of_q.inside) * _EDGE_ROUNDING * scale
    beyond = beyond[~is_artefact & (beyond > low) & (beyond < high)]
    return bool(((model(beyond) == -np.inf) & (truth(beyond) > -np.inf)).any())
