"""Scan each dial of one task in turn, for as long as that finds higher ground."""

import itertools

import numpy as np

from akaike.engine.records import LaneResults
from akaike.solve.scans.jumps import scan_phase
from akaike.solve.scans.places import scan_break, scan_peak
from akaike.solve.scans.trials import Trials
from akaike.solve.scans.waves import scan_wave, without_slow_waves, zoom_on_waves
from akaike.tracing.sites import Role

_SCANS = {
    Role.WAVE: scan_wave,
    Role.BREAK: scan_break,
    Role.PEAK: scan_peak,
    Role.PHASE: scan_phase,
}
# In log-likelihood. A smaller gain only polishes the same maximum, and gives no reason to go on.
NEW_MAXIMUM = 1e-3
# The most turns for each dial. Two or three are usual, and knots that creep along take more.
_MOST_SWEEPS = 8


def sweep_from_starts(trials: Trials, starts: np.ndarray) -> LaneResults:
    """Build up a fit with one dial after another.

    Until its turn each is held, or it would settle on noise, or on an alias.
    """
    trials.waiting = np.any([dial.held for dial in trials.dials], 0)
    starts = np.array([without_slow_waves(trials, start) for start in starts])
    return sweep(trials, trials.with_score_squares(trials.race(starts, trials.held())[0]))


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
    return zoom_on_waves(trials, best)
