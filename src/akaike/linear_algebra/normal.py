"""What a least-squares residual says under normal errors: sigma, log-likelihood and covariance.

Throughout, ``distance`` is the square root of the residual sum of squares, and ``n`` the total
weight of the observations. A log-likelihood here lacks its `Factor.constant`.
"""

from typing import NamedTuple

import numpy as np

from akaike.linear_algebra.projection import Projection

_LEAST_SIGMA = 1e-300  # stands in for the 0 of an exact fit, so that ln sigma is finite


class NormalMaximum(NamedTuple):
    """Maxima of the normal likelihood, one a row.

    Attributes:
        point: The coefficients, and then ln sigma.
        cov_factor: F, such that ``F @ F.T`` is the inverse of the information about ``point``.
        loglik: +inf where sigma is 0.
    """

    point: np.ndarray
    cov_factor: np.ndarray
    sigma: np.ndarray
    loglik: np.ndarray


def estimated_sigma(distance: np.ndarray, n: np.ndarray | float) -> np.ndarray:
    """Return the maximum-likelihood estimate, which divides by n and not by n - m."""
    return distance / np.sqrt(n)


def log_sigma_se(n: np.ndarray | float) -> np.ndarray:
    """Return the standard error of ln sigma, which depends on n alone."""
    return 1 / np.sqrt(2 * n)


@np.errstate(divide="ignore", invalid="ignore")
def normal_loglik(
    distance: np.ndarray, n: np.ndarray | float, sigma: np.ndarray | None = None
) -> np.ndarray:
    """Return the log-likelihood at ``sigma``, or by default at its estimate."""
    if sigma is None:
        sigma, chi_square = estimated_sigma(distance, n), n
    else:
        chi_square = (distance / sigma) ** 2
    return -0.5 * chi_square - n * np.log(sigma * np.sqrt(2 * np.pi))


def normal_maximum(
    fit: Projection, n: np.ndarray | float, fixed_sigma: np.ndarray | float = np.nan
) -> NormalMaximum:
    """Complete least-squares fits. Sigma is estimated wherever ``fixed_sigma`` is NaN."""
    count, size = fit.coef.shape
    is_estimated = np.isnan(fixed_sigma)
    sigma = np.where(is_estimated, estimated_sigma(fit.distance, n), fixed_sigma)
    point = np.empty((count, size + 1))
    point[:, :-1] = fit.coef
    point[:, -1] = np.log(np.maximum(sigma, _LEAST_SIGMA))
    cov_factor = np.zeros((count, size + 1, size + 1))
    np.multiply(sigma[:, None, None], fit.cov_factor, out=cov_factor[:, :-1, :-1])
    cov_factor[:, -1, -1] = np.where(is_estimated, log_sigma_se(n), 0.0)
    loglik = np.where(sigma == 0, np.inf, normal_loglik(fit.distance, n, sigma))
    return NormalMaximum(point, cov_factor, sigma, loglik)
