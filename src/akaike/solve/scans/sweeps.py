"""Scan each dial of one task in turn, for as long as that finds higher ground."""

import itertools

import numpy as np

from akaike.engine.records import LaneResults, Stop
from akaike.solve.scans.places import scan_break, scan_peak
from akaike.solve.scans.trials import Trials
from akaike.solve.scans.waves import scan_wave, zoom_on_waves
from akaike.tracing.sites import Role

_SCANS = {Role.WAVE: scan_wave, Role.BREAK: scan_break, Role.PEAK: scan_peak}
# In log-likelihood. A smaller gain only polishes the same maximum, and gives no reason to go on.
NEW_MAXIMUM = 1e-3
# The most turns for each dial. Two or three are usual, and knots that creep along take more.
_MOST_SWEEPS = 8
# In cycles over the span. A wave this fast is far from any trend, and from one twice as fast.
_UNLIKE_A_TREND = 2.3


def sweep_from_starts(trials: Trials, starts: np.ndarray) -> LaneResults:
    """Build up a fit with one dial after another.

    Until its turn each is held, or it would settle on noise, or on an alias.
    """
    trials.waiting = trials.held(*trials.dials)
    starts = np.array([_without_slow_waves(trials, start) for start in starts])
    first = trials.race(starts, trials.waiting).point[:1]
    return sweep(trials, trials.climb(first, trials.waiting, 0)[0])


def _without_slow_waves(trials: Trials, start: np.ndarray) -> np.ndarray:
    """Speed up the waves that would stand in for a trend, as they do at first on calendar years.

    Such a wave gets a huge height that other slots cancel, and no short trial can undo that.
    """
    for multiple, dial in enumerate(trials.waves, 1):
        if dial.reading(start) < _UNLIKE_A_TREND:
            faster = dial.turned(start, np.array([multiple * _UNLIKE_A_TREND]))[0]
            start = faster if np.isfinite(faster).all() else start  # its bounds may forbid that
    return start


def sweep(trials: Trials, best: LaneResults) -> LaneResults:
    """Return the best result, once no dial can improve on it. It may be a held climb's."""
    dials, settled = trials.dials, 0
    for dial in itertools.islice(itertools.cycle(dials), _MOST_SWEEPS * len(dials)):
        if settled == len(dials) or not np.isfinite(best.value):
            break
        trials.waiting = trials.waiting & ~dial.held
        found = _SCANS[dial.role](trials, dial, best)[0]  # type: ignore[index]
        settled = 1 if found.value > best.value + NEW_MAXIMUM else settled + 1
        if found.value > best.value:
            best = found
    trials.waiting = np.zeros_like(trials.waiting)
    if best.stop == Stop.STILL_CLIMBING and np.isfinite(best.value):
        best = zoom_on_waves(trials, best)
    return best
