"""The best subsets that a search has met so far, and the score that any other must reach."""

from collections.abc import Callable

import numpy as np

from akaike.selection.fitter import Maxima
from akaike.selection.lattice import Lattice, distinct

# A criterion, as a function of the log-likelihood and k. Lower is better.
Score = Callable[[np.ndarray, np.ndarray], np.ndarray]

# In log-likelihood: more than the error of any maximum that serves as a bound. A challenger is
# given this much and an incumbent loses it, so that error never rules out a subset that belongs.
_SLACK = 1e-4

# Added to the cutoff, absolutely and relatively, so that rounding in the criterion breaks no tie.
_ABSOLUTE_TIE = 1e-8
_RELATIVE_TIE = 1e-13

# Stands in for infinity where that would give NaN, as in inf - inf.
HUGE = 1e300

# In log-likelihood, what AIC asks for a parameter. A poor price only weakens the bounds.
_DEFAULT_PRICE = 1.0


class Incumbents:
    """The ``top`` subsets with the lowest scores so far, and all that could tie with them.

    Attributes:
        subsets: Those subsets, best first.
        maxima: Their maxima.
        failures: Some of the subsets that were met and had no maximum.
    """

    def __init__(self, lattice: Lattice, score: Score, top: int) -> None:
        self.lattice, self.score, self.top = lattice, score, top
        self.subsets = self.failures = np.zeros((0, lattice.size), bool)
        self.maxima = Maxima.empty(0)
        # The score and the k of the last subset that is sure of a place.
        self._cutoff, self._cutoff_k = np.inf, np.inf

    def could_admit(self, loglik: np.ndarray, k: np.ndarray) -> np.ndarray:
        """Say where a subset with this log-likelihood and k could be among the best."""
        with np.errstate(all="ignore"):
            best_case = self.score(loglik + _SLACK, k)
        # Infinite scores, such as AICc's with too few rows, are ranked by k.
        is_beaten = (best_case > self._cutoff) | ((best_case == np.inf) & (k > self._cutoff_k))
        return ~is_beaten

    def offer(self, subsets: np.ndarray, maxima: Maxima) -> None:
        """Take in those of the subsets that are models and could be among the best."""
        has_failed = np.isnan(maxima.loglik)
        if has_failed.any() and len(self.failures) < self.top:
            new_failures = subsets[has_failed & self.lattice.allows(subsets)]
            failures = np.concatenate([self.failures, new_failures])
            self.failures = failures[distinct(failures)]
        rows = np.flatnonzero(~has_failed & self.could_admit(maxima.loglik, maxima.k))
        rows = rows[self.lattice.allows(subsets[rows])]
        if len(rows):
            joined = np.concatenate([self.subsets, subsets[rows]])
            self._keep_best(joined, self.maxima.followed_by(maxima.take(rows)))

    def _keep_best(self, subsets: np.ndarray, maxima: Maxima) -> None:
        """Rank subsets, lower the cutoff if there are enough, and keep those that reach it."""
        rows = distinct(subsets)
        worst_case = self.score(maxima.loglik[rows] - _SLACK, maxima.k[rows])
        order = np.lexsort((maxima.k[rows], worst_case))
        rows, worst_case = rows[order], worst_case[order]
        if len(rows) >= self.top and not np.isnan(last := worst_case[self.top - 1]):
            self._cutoff = last + _ABSOLUTE_TIE + _RELATIVE_TIE * min(abs(last), HUGE)
            self._cutoff_k = maxima.k[rows[self.top - 1]]
        rows = rows[self.could_admit(maxima.loglik[rows], maxima.k[rows])]
        self.subsets, self.maxima = subsets[rows], maxima.take(rows)

    def price(self) -> float:
        """Return the log-likelihood that the criterion asks for a parameter, near the leader."""
        if not len(self.subsets):
            return _DEFAULT_PRICE
        loglik, k = self.maxima.loglik[0], self.maxima.k[0]
        with np.errstate(all="ignore"):
            leader, less_likely, larger = self.score(
                np.array([loglik, loglik - 1, loglik]), np.array([k, k, k + 1])
            )
            price = (larger - leader) / (less_likely - leader)
        return float(price) if 0 < price < np.inf else _DEFAULT_PRICE
