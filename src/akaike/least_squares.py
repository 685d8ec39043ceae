"""How closely fitted values follow the data."""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from akaike import criteria
from akaike.errors import DataError

__all__ = ["Quality", "quality"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Quality:
    """Measures of a fit of m coefficients to N points.

    The three criteria drop the likelihood's constant and do not count sigma, so they compare only
    with each other, not with `Fit.aic`.

    Attributes:
        residuals: y - fitted.
        ss: the sum of squared residuals.
        rms: sqrt(ss / N).
        ss_rel: ss / sum y^2; NaN if every y is 0.
        rms_rel: sqrt(ss_rel).
        r2: 1 - ss / sum (y - mean y)^2; NaN if y is constant.
        r2_adj: 1 - (1 - r2)(N - 1) / (N - m); NaN for N <= m.
        aic_rss: N ln(ss / N) + 2m.
        aicc_rss: aic_rss + 2m(m + 1) / (N - m - 1); +inf for N <= m + 1.
        bic_rss: N ln(ss / N) + m ln N.
    """

    residuals: Any = field(repr=False)
    ss: Any
    rms: Any
    ss_rel: Any
    rms_rel: Any
    r2: Any
    r2_adj: Any
    aic_rss: Any
    aicc_rss: Any
    bic_rss: Any


def quality(y: ArrayLike, fitted: ArrayLike, m: ArrayLike) -> Quality:
    """Measure a fit with ``m`` coefficients over the last axis. `Quality` gives the formulas.

    >>> result = quality([1, 2, 3, 6], [0, 3, 3, 6], m=2)
    >>> print(result.ss, result.r2.round(3), result.aic_rss.round(3))
    2.0 0.857 1.227
    """
    xp, observed, predicted, size = criteria.float_arrays(y, fitted, m)
    if observed.ndim == 0 or observed.shape[-1] == 0:
        raise DataError("y needs at least one point along its last axis.")
    n = observed.shape[-1]
    if predicted.shape[-1:] not in ((), (n,)):
        raise DataError(
            f"y has shape {observed.shape} and fitted has {predicted.shape}: "
            "their last axes must hold the same points."
        )

    def ratio(top: Any, bottom: Any) -> Any:
        return top / xp.where(bottom > 0, bottom, xp.nan)

    residuals = observed - predicted
    ss = xp.sum(residuals**2, axis=-1)
    ss_rel = ratio(ss, xp.sum(observed**2, axis=-1))
    # Shifted first, so that a constant y has a variance of exactly 0.
    unexplained = ratio(ss, n * xp.var(observed - observed[..., :1], axis=-1))
    with np.errstate(divide="ignore"):
        loglik = -0.5 * n * xp.log(ss / n)
    return Quality(
        residuals=residuals,
        ss=ss,
        rms=xp.sqrt(ss / n),
        ss_rel=ss_rel,
        rms_rel=xp.sqrt(ss_rel),
        r2=1 - unexplained,
        r2_adj=1 - ratio(unexplained * (n - 1), n - size),
        aic_rss=criteria.aic(loglik, size),
        aicc_rss=criteria.aicc(loglik, size, n),
        bic_rss=criteria.bic(loglik, size, n),
    )
