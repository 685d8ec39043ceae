"""Find the highest maximum of a task.

Even with much data there can be two: one with large effects, and one with small effects at which
the coefficients explain how the levels differ. So there is always a start on either side, and one
without each block of effects. With few levels there can be more, and those are sought from many
starts.
"""

from typing import NamedTuple

import numpy as np

from akaike.models.linear_mixed.climbing import Local, climb, distinct, survey
from akaike.models.linear_mixed.coordinates import Coordinates
from akaike.models.linear_mixed.deviance import Deviance
from akaike.solve.thresholds import LAST_DIGITS

_FIRST_RATIOS = np.array([30.0, 1.0])  # of the sds at the first starts, to the noise of a level
# Updates by moments are far cheaper than Newton's steps, and go any distance at once. They end when
# no variance changes by more than this share, or after so many, since they only creep towards 0.
_SETTLED, _MOST_UPDATES = 0.1, 6
_WITHIN_REACH = 0.5  # where a Hessian is cheap, Newton's method takes over from here
_MET = 0.25  # starts from either side whose variances come so close have one maximum between them
_LEAST_SHRINKAGE = 1e-3  # of a variance in one update, so that none lands on 0
_NO_LEVELS = 1e-9  # added to counts of levels, which are 0 for an effect that no row has
# If each effect shows in so many levels, the likelihood is near enough to a quadratic to need no
# scattered starts.
_MANY_LEVELS = 10
# Further starts: so many for each direction and at most, as far as the work allows. That is in
# `Deviance.work` for one Newton step of all, and comes to about a second for the whole search.
_STARTS_PER_DIRECTION, _MOST_STARTS, _MOST_WORK = 6, 36, 3_000_000
_START_RATIOS = 0.05, 20.0  # between which their sds lie, against the noise of a level
# As lengths in a chart. What is so near a boundary is put on it, if that costs no more deviance
# than the last number. The second try is for a maximum with one sd at 0 and another close to it.
_NEAR_BOUNDARY, _BOUNDARY_COST = (0.03, 3e-4), 2e-8


class Found(NamedTuple):
    """The best of the climbs, as a `Local` of one position."""

    best: Local
    is_maximum: bool


def search(deviance: Deviance, coordinates: Coordinates) -> Found:
    noise, same_block = np.diag(np.sqrt(deviance.reduced.noise[:, 0])), deviance.reduced.same_block
    factors, log_sigma = _by_moments(deviance, coordinates, _FIRST_RATIOS[:, None, None] * noise)
    ends, is_maximum = climb(deviance, coordinates, coordinates.locate(factors, log_sigma))

    has_one_maximum = len(is_maximum) == 1 and is_maximum[0]
    is_clear = has_one_maximum and np.linalg.eigvalsh(ends.shown[0] * same_block)[0] >= _MANY_LEVELS
    if is_clear and len(deviance.reduced.blocks) == 1:
        return Found(ends, True)

    size, best = ends.gradient.shape[1], ends.take([int(ends.deviance.argmin())])
    if affordable := size and _MOST_WORK // (deviance.work * (size + 1)):
        others = _each_block_shrunk(deviance, coordinates.factors(best.positions[0]))
        if not is_clear:
            count = min(_STARTS_PER_DIRECTION * size, _MOST_STARTS, affordable)
            scales = np.sqrt(coordinates.noise(factors[0]))[:, None]
            others = np.vstack([others, scales * _scattered(count, same_block)])
        starts = coordinates.locate(others[:affordable], best.profiled[:, -1])
        more, are_maxima = climb(deviance, coordinates, starts)
        ends = Local(*map(np.concatenate, zip(ends, more, strict=True)))
        is_maximum = np.append(is_maximum, are_maxima)
    at = int((ends.deviance - _BOUNDARY_COST * is_maximum).argmin())
    best = ends.take([at])
    return (
        Found(_on_boundary(deviance, coordinates, best), True)
        if is_maximum[at]
        else Found(best, False)
    )


def _on_boundary(deviance: Deviance, coordinates: Coordinates, best: Local) -> Local:
    """Put a maximum exactly on the boundary that it has approached, if there is one."""
    for near in _NEAR_BOUNDARY:
        if not (chart := coordinates.chart(best.positions, near)).at_limit.any():
            break
        limit = survey(deviance, coordinates, chart)
        if limit.deviance[0] < best.deviance[0] + _BOUNDARY_COST + _rounding(deviance, best):
            return limit
    return best


def _rounding(deviance: Deviance, best: Local) -> float:
    """Return about how far rounding moves the deviance."""
    lost = best.ratio[0] ** (2 if deviance.loses_digits else 1)
    return float(LAST_DIGITS * (abs(best.deviance[0]) + deviance.reduced.n * lost))


def _by_moments(
    deviance: Deviance, coordinates: Coordinates, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return better factors and their ln sigma, whatever the restriction of the effects.

    Each update scales a covariance so that its modes would vary as much as is expected of them,
    and the same for sigma (the update of Fellner and Schall).
    """
    n, same_block = deviance.reduced.n, deviance.reduced.same_block
    identity = np.eye(len(same_block))
    for _ in range(_MOST_UPDATES):
        values = deviance(factors, None)
        log_sigma = values.profiled[:, -1]
        expected, observed = (
            factors.mT @ each * same_block + _NO_LEVELS * identity
            for each in (values.expected, values.observed)
        )
        if not np.isfinite(values.deviance.sum() + expected.sum() + observed.sum()):
            break
        counts, axes = np.linalg.eigh(expected)
        root = axes / np.sqrt(np.maximum(counts, _NO_LEVELS))[:, None] @ axes.mT
        left = np.maximum([n - observed.trace(0, 1, 2), n - counts.sum(1)], _NO_LEVELS * n)
        change = root @ observed @ root * (left[1] / left[0])[:, None, None] * same_block
        change += _LEAST_SHRINKAGE * (identity - change)
        try:
            factors = factors @ np.linalg.cholesky(change)
        except np.linalg.LinAlgError:  # rounding has spoilt the moments
            break
        largest = np.abs(change - identity).max()
        if len(factors) > 1:
            kept = distinct(coordinates, factors, values.deviance, _MET)
            factors, log_sigma = factors[kept], log_sigma[kept]
        is_enough = len(factors) == 1 and not deviance.is_dear and largest < _WITHIN_REACH
        if largest < _SETTLED or is_enough:
            break
    return factors, np.nan_to_num(log_sigma, neginf=0.0)


def _each_block_shrunk(deviance: Deviance, factor: np.ndarray) -> np.ndarray:
    """Return the factor with one block at a time near 0, so that others may take its part."""
    blocks, noise = deviance.reduced.blocks, np.diag(np.sqrt(deviance.reduced.noise[:, 0]))
    factors = factor[None].repeat(len(blocks), 0)
    for own, at in zip(factors, blocks, strict=True):
        own[at, at] = _START_RATIOS[0] * noise[at, at]
    return factors


def _scattered(count: int, same_block: np.ndarray) -> np.ndarray:
    """Return factors with any axes, and with lengths along those that cover `_START_RATIOS`."""
    random, size = np.random.default_rng(0), len(same_block)
    axes = np.linalg.qr(random.normal(size=(count, size, size)) * same_block)[0]
    lengths = np.tile(np.geomspace(*_START_RATIOS, count), (size, 1))
    return np.asarray(axes * random.permuted(lengths, axis=1).T[:, None])
