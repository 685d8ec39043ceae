"""Put a maximum into the problem's slots, with its covariance, status and reasons."""

import numpy as np

from akaike.linear_algebra import Projection
from akaike.linear_algebra.normal import log_sigma_se
from akaike.models.linear_mixed.climbing import Local
from akaike.models.linear_mixed.coordinates import Coordinates
from akaike.models.linear_mixed.deviance import Deviance
from akaike.models.linear_mixed.reduction import Reduced
from akaike.models.linear_mixed.restricted import Layout, tangents
from akaike.problem import Restrictions, Solution, Status, reasons
from akaike.problem.correlation import pairs
from akaike.solve.boundary import status_of

# An sd of 0 is given as this share of its noise, and a correlation of 1 has this slot. Both are
# finite, and too near their limits to change the likelihood.
_SD_AT_LIMIT, _CORRELATION_AT_LIMIT = 1e-9, 35.0
_NO_SD = 1e-7  # as a share of its noise: an sd that is 0 but for the error of the climb
_SPACING = 1e-6  # of the central differences that give the slopes of the slots
# An eigenvalue of the Hessian, scaled to a diagonal of 1, that is only the error of a ridge's. A
# diagonal counts as at least the second number, in deviance, since it may be such an error itself.
_FLAT, _LEAST_DIAGONAL = 2e-5, 1e-3
# A slot has a part in a ridge if it changes by this share of the largest change along it.
_LEAST_PART = 1e-3
# If the effects leave the residual fewer degrees of freedom, sigma is on its way to 0.
NO_FREEDOM = 1e-3


def residual_freedom(reduced: Reduced, best: Local) -> float:
    return float(reduced.n - best.shown[0].trace())


def solution_at(
    deviance: Deviance,
    coordinates: Coordinates,
    layout: Layout,
    held: Restrictions,
    fit: Projection,
    best: Local,
) -> Solution:
    """``fit`` is the least squares from which the deviance starts."""
    reduced, free, sigma = deviance.reduced, held.free, layout.sigma
    directions, changes = (each[0, ~best.at_limit[0]] for each in (best.directions, best.changes))
    hessian = best.hessian[0][np.ix_(*[~best.at_limit[0]] * 2)]
    count, log_sigma = len(directions), best.profiled[0, -1]
    around = best.positions + _SPACING * np.vstack([0 * best.positions, directions, -directions])
    slots, limits, is_idle = _slots(reduced, layout, held, coordinates.of_model(around))
    point, slopes = slots[0], (slots[1 : count + 1] - slots[count + 1 :]).T / (2 * _SPACING)
    point[:sigma] = fit.coef[0] + deviance.basis @ best.profiled[0, :-1]
    point[sigma : layout.sds.stop] += log_sigma
    slopes[:sigma] = deviance.basis @ changes[:, :-1].T
    slopes[sigma : layout.sds.stop] += changes[:, -1]
    if free[sigma] and residual_freedom(reduced, best) < NO_FREEDOM:
        limits[sigma] = 0.0
    at_limit = free & (np.arange(len(free))[:, None] == list(limits)).any(1)
    slopes[~free | at_limit | is_idle] = 0.0

    scales = np.sqrt(np.maximum(hessian.diagonal(), _LEAST_DIAGONAL))
    curvatures, axes = np.linalg.eigh(hessian / scales / scales[:, None])
    moves, is_ridge = slopes @ (axes / scales[:, None]), curvatures < _FLAT
    is_flat, redundant = free & is_idle, int(fit.redundant[0]) + len(coordinates.absent)
    is_flat[:sigma] = fit.no_se[0]
    # The numbers of a restricted block do not all have a meaning on a boundary.
    if (ridges := is_ridge.sum() - at_limit[sigma]) > 0 and not (
        coordinates.is_restricted and at_limit.any()
    ):
        parts = np.abs(moves[sigma:, is_ridge]).max(1)
        is_flat[sigma:] |= parts > _LEAST_PART * parts.max()
        redundant += int(ridges)

    solution = Solution.empty(1, len(free))
    factor, rank = solution.cov_factor[0], deviance.basis.shape[1]
    factor[:sigma, :rank] = np.exp(log_sigma) * deviance.basis @ best.roots[0]
    if coordinates.log_sigma(best.positions) is None:  # every sd is a multiple of sigma
        factor[sigma : layout.sds.stop, sigma] = log_sigma_se(reduced.n)
    spread = moves[:, ~is_ridge] * np.sqrt(2 / curvatures[~is_ridge])
    factor[:, len(free) - spread.shape[1] :] = spread
    factor[~free | at_limit | is_idle] = 0.0
    solution.point[0] = np.where(free, point, 0.0)
    solution.loglik[0] = reduced.plain.constant[0] - best.deviance[0] / 2
    solution.no_se[0], solution.k[0] = is_flat | at_limit, free.sum() - redundant
    solution.status[:] = status_of(is_flat[None], at_limit[None], at_limit[None])
    solution.starts[0] = solution.agreed[0] = 1
    why: list[reasons.Reason] = []
    if entries := tuple(np.flatnonzero(at_limit).tolist()):
        why.append(reasons.AtLimit(entries, limits=tuple(limits[each] for each in entries)))
    if entries := tuple(np.flatnonzero(is_flat & ~at_limit).tolist()):
        why.append(reasons.Flat(entries, redundant=redundant))
    solution.reasons = {0: tuple(why)} if why else {}
    return solution


def unbounded(layout: Layout, held: Restrictions, fit: Projection) -> Solution:
    """Return the solution for data that the model fits exactly."""
    solution = Solution.empty(1, len(held.source))
    solution.point[0] = 0.0
    solution.point[0, : layout.sigma] = fit.coef[0]
    solution.point[0, layout.sigma] = np.log(np.finfo(float).tiny)
    solution.loglik[0], solution.status[0] = np.inf, Status.UNBOUNDED
    solution.k[0], solution.starts[0], solution.agreed[0] = held.free.sum(), 1, 1
    solution.reasons[0] = (reasons.Diverges((layout.sigma,), grows=False),)
    return solution


def _slots(
    reduced: Reduced, layout: Layout, held: Restrictions, factors: np.ndarray
) -> tuple[np.ndarray, dict[int, float], np.ndarray]:
    """Return the slots of the sds and correlations at some factors of the model, for sigma = 1.

    For the first factor, also return the limit of each entry that is at one, and which slots have
    no meaning because an sd is 0.
    """
    slots, is_idle = np.zeros((len(factors), len(held.source))), np.zeros(len(held.source), bool)
    noise, sds, fixed = (
        reduced.noise_of_sds,
        np.linalg.norm(factors, axis=2),
        held.pinned[layout.sds],
    )
    is_zero = np.where(np.isnan(fixed), sds[0] < _NO_SD * noise, fixed == 0)
    slots[:, layout.sds] = np.log(np.where(is_zero, _SD_AT_LIMIT * noise, sds))
    limits = dict.fromkeys((layout.sds.start + np.flatnonzero(is_zero)).tolist(), 0.0)
    for block, own in zip(reduced.blocks, layout.correlations, strict=True):
        if own.start == own.stop:
            continue
        # An effect with an sd of 0 gets a direction of its own, and so correlations of 0.
        absent = is_zero[block]
        rows = np.where(absent[:, None], 0.0, factors[:, block, block] / sds[:, block, None])
        rows = np.concatenate([rows, np.diag(absent)[None].repeat(len(rows), 0)], 2)
        below, columns = np.transpose(pairs(own.stop - own.start))
        is_idle[own], found = absent[below] | absent[columns], tangents(rows)
        correlations = (rows[:, below] * rows[:, columns]).sum(2)
        for at in np.flatnonzero(~np.isfinite(found[0]) & ~is_idle[own]).tolist():
            is_one = np.isclose(abs(correlations[0, at]), 1, rtol=0, atol=_SD_AT_LIMIT)
            limits[own.start + at] = float(np.sign(correlations[0, at])) if is_one else np.nan
        if len(below) > 1 and (held.source[own] < 0).any():  # its slots are not partial ones
            found = np.tan(np.arcsin(np.clip(correlations, -1, 1)))
        found = 2 * np.arcsinh(np.where(np.isnan(found), 0.0, found))
        slots[:, own] = np.where(np.isinf(found), np.sign(found) * _CORRELATION_AT_LIMIT, found)
    return slots, limits, is_idle
