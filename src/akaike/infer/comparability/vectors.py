"""Total the density of a row of several values, which is possible where it is normal.

No grid can cover many dimensions. But if the log-density is quadratic, a few evaluations give its
slope and curvature, and the integral has a closed form.
"""

from collections.abc import Sequence

import numpy as np

from akaike.infer.comparability.finding import UNCHANGED, Finding, Kind
from akaike.infer.comparability.row_density import RowDensity

_MOST_DIMENSIONS = 40  # since the curvature takes their square in evaluations
# Random points at which the quadratic is checked, and their spread in standard deviations. They
# lie beyond the points that fixed it, where heavier tails would show.
_CHECKS, _CHECK_SPREAD = 4, 2
# In log-density, both relative and absolute: room for the rounding error of second differences.
_IS_QUADRATIC = 1e-6
_TINY = 1e-300  # added to a standard deviation, so that a constant column has a logarithm


def examine_vectors(
    density: RowDensity, estimates: np.ndarray, others: Sequence[np.ndarray]
) -> Finding:
    """Say what the rows lack, if they are normal and lack the same at all these parameters."""
    data, count = density.columns[density.name], len(density.rows)
    size, unclear = data[0].size, Finding(np.full(count, Kind.UNCLEAR), np.full(count, np.nan))
    if size > _MOST_DIMENSIONS or not others or not density.is_real:
        return unclear
    units, axes = data.reshape(len(data), size).std(0) + _TINY, np.eye(size)
    first, second = np.triu_indices(size)
    checks = np.random.default_rng(0).normal(0, _CHECK_SPREAD, (_CHECKS, size))
    moves = np.vstack([np.zeros(size), axes, axes[first] + axes[second], checks])
    values = data[density.rows, None] + (moves * units).reshape(-1, *data.shape[1:])
    totals = []
    for entries in (estimates, *others):
        total = _log_integral(density(entries, {density.name: values}), checks)
        if total is None:
            return unclear
        totals.append(total + np.log(units).sum())
    if (np.ptp(totals, axis=0) > UNCHANGED).any():
        return unclear
    return Finding(np.full(count, Kind.DENSITY), -totals[0], discrete=False)


def _log_integral(logs: np.ndarray, checks: np.ndarray) -> np.ndarray | None:
    """Integrate each row from its log-densities at the moves, or return None if it is not normal.

    The moves are: none, a unit along each axis, along each pair of axes, and the ``checks``.
    """
    size = checks.shape[1]
    first, second = np.triu_indices(size)
    centre, single, paired, checked = np.split(logs, np.cumsum([1, size, len(first)]), 1)
    hessian = np.zeros((len(logs), size, size))
    hessian[:, first, second] = paired - single[:, first] - single[:, second] + centre
    hessian[:, second, first] = hessian[:, first, second]
    slope = single - centre - hessian.diagonal(0, 1, 2) / 2
    expected = centre + slope @ checks.T + ((checks @ hessian) * checks).sum(-1) / 2
    if not np.allclose(checked, expected, rtol=_IS_QUADRATIC, atol=_IS_QUADRATIC):
        return None
    if (np.linalg.eigvalsh(hessian) >= 0).any():
        return None
    from_peak = np.linalg.solve(hessian, slope[..., None])[..., 0]
    peak = centre[:, 0] - (slope * from_peak).sum(1) / 2
    return peak - np.linalg.slogdet(hessian / (2 * np.pi))[1] / 2
