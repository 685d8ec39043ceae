"""Profile-likelihood intervals and curves. The ends of all intervals are sought side by side."""

import warnings
from functools import cached_property
from typing import NamedTuple

import numpy as np

from akaike.errors import FitError, FitWarning, ModelError, listing
from akaike.infer.fitted import Fitted
from akaike.infer.pinning import Pinning
from akaike.infer.wald import Scale, checked_level, critical
from akaike.problem import Solution, Status
from akaike.solve.starts import Starts
from akaike.solve.warm import one_newton_step, solve_warm

_ROUNDS = 80
_FAILURES = 8
_CLOSE = 1e-4  # in the signed root; one more interpolation then gives about seven digits
_LEVEL = 1e-4  # a change in log-likelihood, over a long stride, that counts as none
_STRIDE = 3.0  # the longest step on a logarithmic scale
_GROWTH = 4.0


class Profile(NamedTuple):
    """The highest log-likelihood with one parameter held at each of some values."""

    values: np.ndarray
    loglik: np.ndarray


def cutoffs_of(fitted: Fitted, level: float) -> np.ndarray:
    """Return, for each entry, the root of twice the fall at the ends of its interval.

    That is z, except in least squares, where it is the fall that the t test amounts to.
    """
    n, df = fitted.problem.n[fitted.datasets[0]], fitted.df(fitted.space.entry_count)[0]
    t = critical(level, df)
    return np.where(np.isfinite(df), np.sqrt(n * np.log1p(t**2 / df)), t)


def _interpolate(
    z: np.ndarray, root: np.ndarray, ratio: np.ndarray, old_root: np.ndarray, old_ratio: np.ndarray
) -> np.ndarray:
    """Return the distance at which the root is z, from two ratios of distance to root."""
    return z * (ratio + (ratio - old_ratio) * (z - root) / (root - old_root))


class _Walks:
    """Walks from the estimate, down and up for each entry, to where the likelihood has fallen.

    Distances are on the scale without bounds. There the root of twice the fall is almost
    proportional to the distance, so their ratio is what is interpolated.
    """

    def __init__(self, fitted: Fitted, entries: np.ndarray) -> None:
        self.fitted, self.pinning = fitted, Pinning(fitted)
        self.entries, self.side = np.tile(entries, 2), np.repeat([-1.0, 1.0], len(entries))
        self.scale = scale = Scale(*fitted.limits[:, 0, self.entries])
        estimate, se = fitted.entries[0, self.entries], fitted.se[0, self.entries]
        # An estimate that has rounded onto its bound is infinitely far from everything.
        self.place = np.nan_to_num(scale.forward(estimate), posinf=36.0, neginf=-700.0)
        self.known = se > 0
        self.at_limit = ~self.known & (fitted.solution.status[0] == Status.BOUNDARY)
        guess = np.where(scale.bounded, 1.0, np.where(estimate == 0, 1.0, np.abs(estimate) / 4))
        self.unit = np.where(self.known, se * scale.slope(estimate), guess)
        self.origin = self.pinning.origins(self.entries)
        # How the other slots follow, for each unit of distance: at first, as the covariance says.
        along = fitted.cov_factor[0, self.entries] @ fitted.slot_cov_factor[0].T
        plain = np.isin(self.entries, fitted.space.owners[fitted.space.entrywise]) & self.known
        plain &= fitted.solution.status[0] == Status.OK
        per_unit = (self.side / (se * self.unit))[:, None]
        self.heading = np.where(plain[:, None], along * per_unit, 0.0)
        self.quadratic = plain  # whether the likelihood is almost a parabola this far out
        self.inner = np.zeros(len(self.entries))  # the farthest distance within the interval
        self.reached, self.last = np.zeros(len(self.entries)), self.origin.copy()

    @cached_property
    def _typical(self) -> np.ndarray:
        """Where the scales of the data would put each entry. Limits lie away from there."""
        task = np.zeros(1, int)
        centre = Starts(self.fitted.engine, task).draw(task, 1, 0)[:, 0]
        return self.scale.forward(self.fitted.natural(centre)[0, self.entries])

    def values(self, at: np.ndarray, distance: np.ndarray) -> np.ndarray:
        scale = Scale(self.scale.low[at], self.scale.high[at])
        return scale.back(self.place[at] + self.side[at] * distance)

    def solve(self, at: np.ndarray, values: np.ndarray, starts: np.ndarray) -> Solution:
        fitted = self.fitted
        engine = self.pinning.engine(self.entries[at], values)
        found = solve_warm(engine, starts, close=self.quadratic[at].all())
        gain = np.where(found.ranked, found.loglik - fitted.solution.loglik[0], 0.0)
        higher = gain > np.where(self.at_limit[at], 0.05, 1e-3)
        if higher.any():
            lane = int(np.argmax(gain * higher))
            label = fitted.space.labels[self.entries[at[lane]]]
            raise FitError(
                f"The profile found a higher maximum than the fit of {fitted.bound.model.name}: "
                f"the log-likelihood is {found.loglik[lane]:.6g} at {label} = {values[lane]:.6g}, "
                f"against {fitted.solution.loglik[0]:.6g}. Fit again with init= near that value, "
                "or with more starts=."
            )
        return found

    def _aim(self, distance: np.ndarray) -> np.ndarray:
        """Return the root of twice the fall, roughly, from one evaluation; NaN if that is poor."""
        at = np.arange(len(distance))
        engine = self.pinning.engine(self.entries, self.values(at, distance))
        if not self.quadratic.any() or engine.problem.closed_form(engine.tasks):
            return np.full(len(at), np.nan)
        found, decrement = one_newton_step(engine, self.origin + self.heading * distance[:, None])
        root = np.sqrt(2 * (self.fitted.solution.loglik[0] - found.loglik))
        self.quadratic &= (decrement < 0.1) & (np.abs(root * self.unit / distance - 1) < 0.1)
        heading = (found.point - self.origin) / distance[:, None]
        self.heading[self.quadratic] = heading[self.quadratic]
        return np.where(self.quadratic, root, np.nan)

    def _fall(self, at: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """Return the fall in log-likelihood: inf if the data are impossible, NaN if unknown."""
        starts = self.last[at] + self.heading[at] * (distance - self.reached[at])[:, None]
        found = self.solve(at, self.values(at, distance), starts)
        plain = found.status == Status.OK
        point, moved = np.nan_to_num(found.point[plain]), at[plain]
        self.heading[moved] = (point - self.origin[moved]) / distance[plain, None]
        self.last[moved], self.reached[moved] = point, distance[plain]
        usable = found.ranked | (found.loglik == -np.inf)
        return np.where(
            usable, np.maximum(self.fitted.solution.loglik[0] - found.loglik, 0), np.nan
        )

    def ends(self, level: float) -> np.ndarray:
        """Return the value at the end of each walk, or NaN where it cannot be found."""
        cutoffs = z = cutoffs_of(self.fitted, level)[self.entries]
        count, bounded, inner = len(self.entries), self.scale.bounded, self.inner
        at, result = np.arange(count), np.full(count, np.nan)
        outer, unsure, failures = np.full(count, np.inf), np.zeros(count, bool), np.zeros(count)
        distance = np.minimum(z * self.unit, np.where(bounded, _STRIDE, np.inf))
        roots, ratios, falls = np.zeros(count), self.unit.copy(), np.zeros(count)
        rough = self._aim(distance)
        if (aimed := np.isfinite(rough)).any():
            guess = _interpolate(z, rough, distance / rough, roots, ratios)
            roots[aimed], ratios[aimed] = rough[aimed], (distance / rough)[aimed]
            distance[aimed] = guess[aimed]
        for _ in range(_ROUNDS):
            here, z = distance[at], cutoffs[at]
            fall = self._fall(at, here)
            root = np.sqrt(2 * fall)
            inside = root < z
            stride = here - inner[at]
            inner[at[inside]], outer[at[~inside]] = here[inside], here[~inside]
            unsure[at[~inside]] = np.isnan(fall[~inside])
            failures[at] += np.isnan(fall)

            ratio = here / root
            guess = _interpolate(z, root, ratio, roots[at], ratios[at])
            low, high = inner[at], outer[at]
            sound = (guess >= low) & (guess <= high)
            crossed = np.abs(root - z) < _CLOSE
            farthest = np.where(bounded[at], here + _STRIDE, here * _GROWTH)
            gaining = sound & (np.abs(root - z) < 0.7 * np.abs(roots[at] - z))
            onward = np.where(gaining, np.minimum(guess, farthest), farthest)
            distance[at] = np.where(
                np.isinf(high), onward, np.where(gaining, guess, (low + high) / 2)
            )

            cliff = ~crossed & (high - low < 1e-8 * np.maximum(low, self.unit[at]))
            endless = np.isinf(high) & ~crossed
            endless &= self._is_endless(at, here, stride, fall, falls[at])
            result[at[crossed]] = np.where(
                sound & (np.abs(guess / here - 1) < 1e-2), guess, z * ratio
            )[crossed]
            result[at[cliff]] = np.where(unsure[at], np.nan, low)[cliff]
            result[at[endless]] = np.inf
            roots[at], ratios[at], falls[at] = root, ratio, fall
            at = at[~(crossed | cliff | endless) & (failures[at] < _FAILURES)]
            if not len(at):
                break
        return self.values(np.arange(count), result)

    def _is_endless(
        self,
        at: np.ndarray,
        distance: np.ndarray,
        stride: np.ndarray,
        fall: np.ndarray,
        before: np.ndarray,
    ) -> np.ndarray:
        """Say which walks have levelled off for good. Going on would only find rounding noise."""
        bounded = self.scale.bounded[at]
        long = stride > np.where(bounded, 0.9 * _STRIDE, distance / 2)
        level = long & (np.abs(fall - before) < _LEVEL) & (fall > 10 * _LEVEL)
        level |= self.at_limit[at] & (fall < 0.01)
        level |= distance > np.where(bounded, 40.0, 1e7 * self.unit[at])
        if not level.any():
            return level
        return level & ((self.place - self._typical)[at] * self.side[at] + distance > 0)


@np.errstate(all="ignore")
def profile_intervals(fitted: Fitted, entries: np.ndarray, level: float) -> np.ndarray:
    """Return 2 x all entries: the ends of the intervals of those wanted, and of their equals."""
    level, leader = checked_level(level), fitted.restricted.leader.copy()
    fixed = ~np.isnan(fitted.restricted.restrictions.pinned)
    ends = np.where(fixed, fitted.entries[[0, 0]], np.nan)
    for block, where in zip(fitted.space.parameters, fitted.space.entries, strict=True):
        if not block.constraint.entrywise:  # a covariance has each entry twice
            own = leader[where].reshape(block.shape)
            leader[where] = np.maximum(own, own.T).ravel()
    wanted = np.unique(leader[entries[~fixed[entries]]])
    if len(wanted) and fitted.solution.ranked[0]:
        ends[:, wanted] = _Walks(fitted, wanted).ends(level).reshape(2, -1)
        if lost := [fitted.space.labels[at] for at in wanted if np.isnan(ends[:, at]).any()]:
            warnings.warn(
                f"The profile of {listing(lost)} in {fitted.bound.model.name} leads to values at "
                "which the other parameters have no maximum, so an end of the interval is NaN. "
                "Use method='wald' or ak.bootstrap.",
                FitWarning,
                stacklevel=4,
            )
    return ends[:, leader]


@np.errstate(all="ignore")
def profile_curve(
    fitted: Fitted, entry: int, values: np.ndarray | None, level: float, points: int
) -> Profile:
    """Return the profile at these values, or by default across the interval of this level."""
    walks, label = _Walks(fitted, np.array([entry])), fitted.space.labels[entry]
    low, high = fitted.limits[:, 0, entry]
    if values is not None and not ((values >= low) & (values <= high) & np.isfinite(values)).all():
        raise ModelError(f"The values for {label!r} must be finite, from {low:g} to {high:g}.")
    if values is None:
        ends = walks.ends(level)
        # Where the interval has no end, the curve shows the part in which it levels off.
        reach = np.minimum(walks.inner, np.where(walks.scale.bounded, _STRIDE, 20 * walks.unit))
        ends = np.where(np.isfinite(ends), ends, walks.values(np.arange(2), reach))
        values = np.linspace(ends[0], ends[1], points)
    offset = Scale(low, high).forward(values) - walks.place[0]
    at = (offset > 0).astype(int)
    reach = np.minimum(np.abs(offset), np.maximum(walks.reached, 3 * walks.unit)[at])
    found = walks.solve(at, values, walks.origin[at] + walks.heading[at] * reach[:, None])
    return Profile(values, np.where(found.ranked | (found.loglik == -np.inf), found.loglik, np.nan))
