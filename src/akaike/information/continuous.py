"""Information in densities of one variable, by quadrature of their logarithms."""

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
    term: Callable[[np.ndarray, np.ndarray], np.ndarray],
    logp: LogDensity,
    logq: LogDensity,
    support: tuple[float, float],
    points: ArrayLike,
) -> float:
    """The mean under p of term(ln p, ln q)."""
    low, high = map(float, support)
    if not low < high:
        raise ValueError(f"support must be (low, high) with low < high, not {support}.")
    truth, model = on_arrays(logp), on_arrays(logq)
    hints = np.ravel(np.asarray(points, float))

    def integrand(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x = np.clip(x, np.nextafter(low, high), np.nextafter(high, low))
        log_p = truth(x)
        log_q = log_p if logq is logp else model(x)
        # Formulas overflow far out. If real mass is dropped with them, the total shows it.
        log_p = np.where(np.isfinite(log_p), log_p, -np.inf)
        matters = log_p + np.log(np.abs(x)) > math.log(1e-12)
        if (undefined := matters & np.isnan(log_q)).any():
            raise ValueError(
                f"logq is NaN at {x[undefined][0]:g}, which p allows. Return -inf where q is 0."
            )
        counted = np.isfinite(log_q) | (matters & (log_q < 0))
        return log_p, np.where(counted, term(log_p, log_q), 0.0)

    with np.errstate(all="ignore"):
        for per_decade in (100, 10_000):
            grid = search_grid(low, high, hints, per_decade)
            of_p = find(truth, grid)
            of_q = of_p if logq is logp else find(model, grid)
            anchors = np.concatenate([hints, of_p.peaks, of_p.inside, of_q.peaks, of_q.inside])
            mass, total = integrate(integrand, low, high, anchors)
            if abs(mass - 1) < 1e-7:
                break
        if not abs(mass - 1) < 1e-4:
            raise ValueError(
                f"exp(logp) integrates to {mass:.6g} over ({low:g}, {high:g}), not to 1. Check its "
                "constant and support=, and give the place of any narrow spike in points=."
            )
        return math.inf if _ends_early(truth, model, of_q, low, high) else float(total / mass)


def _ends_early(truth: OnArrays, model: OnArrays, of_q: Landmarks, low: float, high: float) -> bool:
    """Whether q has an edge beyond which p goes on, however little mass lies there."""
    last = model(of_q.inside)
    # -inf also comes from exp(ln q) underflowing, or from ln q itself overflowing.
    numerical = (((last > -800) & (last < -680)) | (last < -1e250)) & (abs(of_q.inside) > NEAREST)
    # A step beyond the edge, so that supports which agree up to rounding do agree.
    scale = np.maximum(abs(of_q.outside), np.fmin(1.0, np.exp(-truth(of_q.outside))))
    beyond = of_q.outside + np.sign(of_q.outside - of_q.inside) * 1e-14 * scale
    beyond = beyond[~numerical & (beyond > low) & (beyond < high)]
    return bool(((model(beyond) == -np.inf) & (truth(beyond) > -np.inf)).any())
