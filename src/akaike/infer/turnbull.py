"""The empirical distribution of a censored or truncated sample, after Turnbull (1976).

Each round shares every observation out among the values that it allows, in proportion to their
present masses, and adds those that truncation must have hidden. The shares are the next masses.
Under right-censoring alone, the result is the estimate of Kaplan and Meier.
"""

from typing import NamedTuple

import numpy as np

# The rounds end when no mass changes by more than this, which is far below what a plot can show.
_SETTLED = 1e-10
# They converge slowly where intervals overlap much, and a plot should not wait for that.
_MOST_ROUNDS = 5000
# The least probability to divide by, so that an interval without mass gives no infinity.
_TINY = 1e-300


class Sample(NamedTuple):
    """Values that lie above ``low`` and up to ``high``, each seen only for exceeding ``entry``.

    Attributes:
        includes_low: Whether the value may be ``low`` itself, as one that was seen exactly is.
        counts: How often each row occurred.
    """

    low: np.ndarray
    high: np.ndarray
    includes_low: np.ndarray
    entry: np.ndarray
    counts: np.ndarray

    @property
    def finite_ends(self) -> np.ndarray:
        ends = np.r_[self.low, self.high]
        return ends[np.isfinite(ends)]


def turnbull(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Return sorted values and their probabilities. Mass beyond all of them lies at infinity."""
    values = np.unique(sample.high)
    size = len(values)
    # A row allows values[first:stop], and could only have been seen among values[entered:].
    first = np.where(
        sample.includes_low,
        np.searchsorted(values, sample.low, "left"),
        np.searchsorted(values, sample.low, "right"),
    )
    stop = np.searchsorted(values, sample.high, "right")
    entered = np.minimum(np.searchsorted(values, sample.entry, "right"), first)
    mass = np.full(size, 1 / size)
    for _ in range(_MOST_ROUNDS):
        mass_below = np.r_[0, mass.cumsum()]
        seen = sample.counts / np.maximum(mass_below[stop] - mass_below[first], _TINY)
        hidden = sample.counts / np.maximum(1 - mass_below[entered], _TINY)
        # A row adds ``seen`` to values[first:stop] and ``hidden`` to values[:entered]. These are
        # the steps of that sum from one value to the next.
        steps = np.bincount(first, seen, size + 1) - np.bincount(stop, seen, size + 1)
        steps -= np.bincount(entered, hidden, size + 1)
        expected = mass * np.maximum(steps.cumsum()[:size] + hidden.sum(), 0)
        mass, previous = expected / expected.sum(), mass
        if np.abs(mass - previous).max() < _SETTLED:
            break
    return values, mass
