"""Minus twice the log-likelihood at given factors, with the coefficients at their best."""

from typing import NamedTuple

import numpy as np

from akaike.linear_algebra import Projection, upper
from akaike.models.linear_mixed.reduction import Reduced

_WORK_AT_ONCE = 1 << 17  # numbers: enough to spread Python's overhead, and few enough for the cache
_DEAR = 20_000  # numbers for one point, beyond which they cost more than that overhead
# As a share of what least squares leaves. Cross-products cannot tell a smaller residual from none.
_CROSSED_ROUNDING = 1e-7


class Values(NamedTuple):
    """The likelihood at some points.

    Attributes:
        profiled: The coefficients of the orthonormal columns, and then ln sigma.
        roots: The inverse of the triangle of those columns, which gives their covariance.
        expected, observed: The slope of the deviance along the factor is twice their difference.
        sigma_slope: Its slope along ln sigma.
    """

    deviance: np.ndarray
    profiled: np.ndarray
    roots: np.ndarray
    expected: np.ndarray
    observed: np.ndarray
    sigma_slope: np.ndarray


def with_origin(reduced: Reduced, matrix: np.ndarray) -> np.ndarray:
    """Turn a matrix that combines [X y] into one that combines the columns of the pieces."""
    return np.vstack([reduced.origin @ matrix, matrix])


class Deviance:
    """The likelihood of a data set under one restriction of its coefficients.

    It fits the residual of least squares to an orthonormal basis of the free columns.

    Attributes:
        basis: Takes the coefficients of that basis to changes of the free coefficients.
        work: About how many numbers one point needs.
    """

    def __init__(self, reduced: Reduced, fit: Projection, ties: np.ndarray, pinned: np.ndarray):
        self.reduced, self.basis = reduced, fit.cov_factor[0][:, fit.cov_factor[0].any(0)]
        matrix = np.zeros((len(pinned) + 1, self.basis.shape[1] + 1))
        matrix[:-1, :-1] = ties @ self.basis
        matrix[:-1, -1], matrix[-1, -1] = -(ties @ fit.coef[0] + pinned), 1.0
        self._matrix, self._distance = matrix, float(fit.distance[0])
        self._pieces = [
            each.columns.combined(with_origin(reduced, matrix)) for each in reduced.pieces
        ]
        self.work = sum(each.work for each in self._pieces)
        self.is_dear, self.loses_digits = self.work > _DEAR, self._pieces[0].loses_digits

    def __call__(self, factors: np.ndarray, log_sigma: np.ndarray | None) -> Values:
        """Take points x effects x effects factors. Without ``log_sigma``, sigma is at its best."""
        step = max(1, _WORK_AT_ONCE // self.work)
        if len(factors) <= step:
            return self._values(factors, log_sigma)
        parts = (slice(first, first + step) for first in range(0, len(factors), step))
        found = [
            self._values(factors[at], None if log_sigma is None else log_sigma[at]) for at in parts
        ]
        return Values(*map(np.concatenate, zip(*found, strict=True)))

    def _values(self, factors: np.ndarray, log_sigma: np.ndarray | None) -> Values:
        n, left = self.reduced.n, [each.eliminate(factors) for each in self._pieces]
        square = (
            left[0].triangle if len(left) == 1 else upper(np.hstack([e.triangle for e in left]))
        )
        is_sound = square.diagonal(0, 1, 2)[:, :-1].all(1) & np.isfinite(square).all((1, 2))
        if not is_sound.all():
            square[~is_sound] = np.eye(square.shape[1])
        roots = np.linalg.inv(square[:, :-1, :-1])
        profiled = np.empty(square.shape[:2])
        profiled[:, :-1] = (roots @ square[:, :-1, -1:])[..., 0]
        multipliers = -profiled
        multipliers[:, -1] = 1.0

        distance = np.abs(square[:, -1, -1])
        profiled[:, -1] = np.log(distance / np.sqrt(n)) if log_sigma is None else log_sigma
        sigma = np.exp(profiled[:, -1])
        multipliers /= sigma[:, None]
        expected, observed = np.zeros((2, *factors.shape))
        for each in left:
            posteriors = each.posteriors(multipliers, False)
            for (_, at), posterior in zip(self.reduced.groupings, posteriors, strict=True):
                expected[:, at, at] += posterior.expected
                observed[:, at, at] += posterior.observed
        chi_square = np.square(distance / sigma)
        deviance = sum(each.log_det for each in left) + chi_square
        deviance += n * (2 * profiled[:, -1] + np.log(2 * np.pi))
        deviance[~(is_sound & np.isfinite(deviance))] = np.inf
        return Values(deviance, profiled, roots, expected, observed, 2 * (n - chi_square))

    def fits_exactly(self) -> bool:
        """Say whether the coefficients and the effects together leave nothing but rounding."""
        rows = np.vstack([each.within() for each in self._pieces])
        # The columns had a length of 1, so what is left of one may be rounding error too.
        directions, lengths, _ = np.linalg.svd(rows[:, :-1], full_matrices=False)
        directions = directions[:, lengths > _CROSSED_ROUNDING]
        left = rows[:, -1] - directions @ (rows[:, -1] @ directions)
        rounding = self.reduced.plain.rounding_error[0, 0] @ np.abs(self._matrix[:, -1])
        rounding += _CROSSED_ROUNDING * self._distance * self.loses_digits
        return bool(np.linalg.norm(left) <= rounding)
