"""Find, on each walk of a profile, the distance at which the likelihood has fallen far enough.

The *signed root* is the square root of twice the fall, and an interval ends where it equals the
cutoff z. For a parabola it is the distance in standard errors, so the ratio of distance to root
is almost constant, and that ratio is what is interpolated.

Each walk keeps a bracket: the farthest distance known to be inside the interval, and the nearest
known to be outside. Where interpolation does not gain, the walk strides outwards until it has a
bracket, and then halves it. It finishes in one of four ways:

- the root reaches the cutoff;
- the bracket closes on a jump, as where the data become impossible;
- the profile levels off, so the interval goes on to the entry's bound or to infinity;
- too many of its points have no maximum, and the end is NaN.
"""

from typing import NamedTuple

import numpy as np

from akaike.infer.profile_walks import Walks

# Enough to stride out to `_FARTHEST_UNITS`, and then to halve a bracket down to `_CLOSED_BRACKET`.
_MOST_ROUNDS = 80
# Points with no maximum, on one walk. Each costs a full search, but a few may be mere overshoots.
_MOST_FAILURES = 8

# In the root: this near the cutoff, one more interpolation gives about seven digits.
_REACHED = 1e-4
# Of the distance: a last interpolation that moves further rests on rounding error, and is ignored.
_LARGEST_LAST_MOVE = 1e-2
# Interpolation is trusted while each round leaves less than this share of the root's error.
# Much nearer 1, it could creep along more slowly than halving would.
_SLOWEST_GAIN = 0.7
# Of the distance, or of a standard error if that is more: a bracket this narrow holds a jump.
_CLOSED_BRACKET = 1e-8

# The longest stride: added to the distance on a logarithmic scale, and else a factor on it. Longer
# ones leave the other parameters far from their starts, and shorter ones take more rounds.
LONGEST_LOG_STRIDE = 3.0
_LARGEST_GROWTH = 4.0
# Only a long stride can show that a profile is level: one of this share of the longest on a
# logarithmic scale, and else of the distance.
_LONG_LOG_SHARE, _LONG_SHARE = 0.9, 0.5

# In log-likelihood: a change over a long stride that counts as none. It counts only once the
# profile has clearly fallen, since one that has yet to start falling is level too.
_NO_CHANGE = 1e-4
_HAS_FALLEN = 10 * _NO_CHANGE
# In log-likelihood: from an estimate at a limit, a walk that has fallen less is still at it.
_STILL_AT_LIMIT = 0.01
# Beyond these a walk would find only rounding error. On a logarithmic scale, exp(-40) is below
# the precision of float64; any other is measured in standard errors.
_FARTHEST_LOG, _FARTHEST_UNITS = 40.0, 1e7


class _Points(NamedTuple):
    """One point of the profile on each of some walks. ``ratio`` is distance / root."""

    fall: np.ndarray
    root: np.ndarray
    ratio: np.ndarray

    def take(self, which: np.ndarray) -> "_Points":
        return _Points(self.fall[which], self.root[which], self.ratio[which])

    def put(self, which: np.ndarray, points: "_Points") -> None:
        self.fall[which], self.root[which], self.ratio[which] = points


def _interpolate(cutoff: np.ndarray, new: _Points, old: _Points) -> np.ndarray:
    """Return the distance at which the root is the cutoff, if the ratio is linear in the root."""
    change = (new.ratio - old.ratio) * (cutoff - new.root) / (new.root - old.root)
    return cutoff * (new.ratio + change)


class EndSearch:
    """The search on all walks, side by side. ``cutoffs`` has one for each entry of the fit.

    Attributes:
        distance: Where each walk looks next.
        previous: Where it looked last; at first the estimate, whose ratio is a standard error.
        inner, outer: Its bracket.
        is_outer_unknown: Whether ``outer`` counts as outside only because it has no maximum.
        end: The distance of its end, once that is found.
    """

    def __init__(self, walks: Walks, cutoffs: np.ndarray) -> None:
        count = len(walks.entries)
        self.walks, self.cutoff, self.is_log = walks, cutoffs[walks.entries], walks.scale.bounded
        wald_end = self.cutoff * walks.unit
        self.distance = np.minimum(wald_end, np.where(self.is_log, LONGEST_LOG_STRIDE, np.inf))
        self.previous = _Points(np.zeros(count), np.zeros(count), walks.unit.copy())
        self.inner, self.outer = np.zeros(count), np.full(count, np.inf)
        self.is_outer_unknown, self.failures = np.zeros(count, bool), np.zeros(count, int)
        self.end = np.full(count, np.nan)

    def run(self) -> np.ndarray:
        """Return the entry's value at the end of each walk, or NaN where it cannot be found."""
        self._improve_first_distance()
        which = self.walks.every
        for _ in range(_MOST_ROUNDS):
            is_finished = self._round(which)
            which = which[~is_finished & (self.failures[which] < _MOST_FAILURES)]
            if not len(which):
                break
        return self.walks.values(self.walks.every, self.end)

    def _improve_first_distance(self) -> None:
        """Correct the Wald end by one cheap evaluation, which often saves a round."""
        root = self.walks.rough_root(self.distance)
        which = np.flatnonzero(np.isfinite(root))
        if len(which):
            # The fall stays 0: a rough one must not show that the profile is level.
            rough = _Points(np.zeros(len(root)), root, self.distance / root)
            self.distance[which] = _interpolate(self.cutoff, rough, self.previous)[which]
            self.previous.put(which, rough.take(which))

    def _round(self, which: np.ndarray) -> np.ndarray:
        """Evaluate one more point on these walks, and say which of them are finished."""
        distance, cutoff, old = self.distance[which], self.cutoff[which], self.previous.take(which)
        fall = self.walks.fall(which, distance)
        root = np.sqrt(2 * fall)
        new = _Points(fall, root, distance / root)
        stride = distance - self.inner[which]
        self._narrow_bracket(which, distance, new)
        inner, outer = self.inner[which], self.outer[which]

        guess = _interpolate(cutoff, new, old)
        is_bracketed = (guess >= inner) & (guess <= outer)
        error = np.abs(root - cutoff)
        is_gaining = is_bracketed & (error < _SLOWEST_GAIN * np.abs(old.root - cutoff))
        self.distance[which] = self._next_distance(which, distance, guess, is_gaining)
        self.previous.put(which, new)

        has_reached = error < _REACHED
        is_guess_good = is_bracketed & (np.abs(guess / distance - 1) < _LARGEST_LAST_MOVE)
        crossing = np.where(is_guess_good, guess, cutoff * new.ratio)
        self.end[which[has_reached]] = crossing[has_reached]

        closed_width = _CLOSED_BRACKET * np.maximum(inner, self.walks.unit[which])
        has_jump = ~has_reached & (outer - inner < closed_width)
        self.end[which[has_jump]] = np.where(self.is_outer_unknown[which], np.nan, inner)[has_jump]

        is_level = self._is_level(which, distance, stride, fall, old.fall)
        is_endless = ~has_reached & np.isinf(outer) & is_level
        self.end[which[is_endless]] = np.inf
        return has_reached | has_jump | is_endless

    def _narrow_bracket(self, which: np.ndarray, distance: np.ndarray, new: _Points) -> None:
        is_inside, is_unknown = new.root < self.cutoff[which], np.isnan(new.fall)
        self.inner[which[is_inside]] = distance[is_inside]
        self.outer[which[~is_inside]] = distance[~is_inside]
        self.is_outer_unknown[which[~is_inside]] = is_unknown[~is_inside]
        self.failures[which] += is_unknown

    def _next_distance(
        self, which: np.ndarray, distance: np.ndarray, guess: np.ndarray, is_gaining: np.ndarray
    ) -> np.ndarray:
        """Take the guess while that gains. Otherwise stride outwards, or halve the bracket."""
        inner, outer, is_log = self.inner[which], self.outer[which], self.is_log[which]
        farthest = np.where(is_log, distance + LONGEST_LOG_STRIDE, distance * _LARGEST_GROWTH)
        outwards = np.where(is_gaining, np.minimum(guess, farthest), farthest)
        within = np.where(is_gaining, guess, (inner + outer) / 2)
        return np.where(np.isinf(outer), outwards, within)

    def _is_level(
        self,
        which: np.ndarray,
        distance: np.ndarray,
        stride: np.ndarray,
        fall: np.ndarray,
        old_fall: np.ndarray,
    ) -> np.ndarray:
        """Say which walks have levelled off for good."""
        walks, is_log = self.walks, self.is_log[which]
        long_stride = np.where(is_log, _LONG_LOG_SHARE * LONGEST_LOG_STRIDE, _LONG_SHARE * distance)
        is_unchanged = (stride > long_stride) & (np.abs(fall - old_fall) < _NO_CHANGE)
        is_level = is_unchanged & (fall > _HAS_FALLEN)
        is_level |= walks.is_at_limit[which] & (fall < _STILL_AT_LIMIT)
        is_level |= distance > np.where(is_log, _FARTHEST_LOG, _FARTHEST_UNITS * walks.unit[which])
        if not is_level.any():  # which saves drawing the typical values
            return is_level
        # A walk from a limit towards ordinary values is level at first, but will fall.
        return is_level & walks.is_past_typical(which, distance)
