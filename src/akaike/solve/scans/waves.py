"""Scan a frequency, from the periodograms of what the fit leaves unexplained.

The likelihood has about one maximum for each cycle over the span of the data, so a grid of climbs
would cost the square of the rows. A transform finds the few that are worth a climb.
"""

import itertools

import numpy as np

from akaike.engine.engine import WARM
from akaike.engine.records import LaneResults, Stop
from akaike.solve.scans import unexplained
from akaike.solve.scans.dials import Dial
from akaike.solve.scans.jumps import search_across_jumps
from akaike.solve.scans.trials import Trials, best_first
from akaike.solve.thresholds import HELD_STEPS

# Frequencies for each cycle over the span. With fewer, a peak between two would lose its rank.
_OVERSAMPLING = 4
# Uneven times are rounded to so many bins in the fastest cycle. That loses a fifth of its power.
_BINS_PER_CYCLE = 4
# Uneven times have no Nyquist limit. Without a bound, the scan ends at so many cycles in the median
# gap. It always ends at the second number over the span, or one for each row if that is more.
_CYCLES_PER_GAP = 4
_MOST_CYCLES = 1 << 15
# Times are evenly spaced, perhaps with some missing, if they are this near to whole steps.
_OFF_STEP = 1e-3
# In cycles over the span. A slower wave is a trend, to which a climb from this one leads.
_SLOWEST = 0.25
# In cycles over the span. A wave this fast is far from any trend, and from one twice as fast.
_UNLIKE_A_TREND = 2.3

# The peaks that are tried from each periodogram, if they have this share of the highest's power.
_PEAKS = 5
_LEAST_POWER = 0.4
# The highest peak may be a harmonic, as it is of a squared sine or of an eccentric orbit.
_HARMONICS = np.array([2, 3])
# A wave with jumps spreads its power over many harmonics, and a brief pulse over the most. The sums
# of so many each give so many frequencies to try.
_SUMMED_HARMONICS, _FUNDAMENTALS = (3, 8), 2
# A wave with more companions than a height and a phase has a shape, with maxima of its own. It is
# tried so many more times at its best frequency, unless trials are dear.
_PLAIN_COMPANIONS = 2
_RESHAPED = 6
# In cycles over the span. Frequencies that are nearer than this lead to the same maximum.
_SAME_PEAK = 0.2
# In cycles over the span: from the width of a peak down to where Newton's method can finish. Each
# grid reaches beyond the spacing of the last, since the other waves have moved since.
_ZOOM_WIDTHS = 0.3 * 0.4 ** np.arange(14)
_ZOOM_GRID = np.linspace(-1, 1, 7)


def without_slow_waves(trials: Trials, start: np.ndarray) -> np.ndarray:
    """Speed up the waves that would stand in for a trend, as they do at first on calendar years.

    Such a wave gets a huge height that other slots cancel, and no short trial can undo that.
    """
    for multiple, dial in enumerate(trials.waves, 1):
        if dial.reading(start) < _UNLIKE_A_TREND:
            faster = dial.turned(start, np.array([multiple * _UNLIKE_A_TREND]))[0]
            start = faster if np.isfinite(faster).all() else start  # its bounds may forbid that
    return start


def scan_wave(trials: Trials, dial: Dial, best: LaneResults) -> LaneResults:
    """Return climbs from the likeliest frequencies. Each is held until its phase has settled."""
    points = dial.turned(best.point, _likely_cycles(trials, dial, best))
    if dial in trials.jumping:
        return search_across_jumps(trials, dial, np.vstack([best.point, points]))
    found = trials.race(trials.varied(dial, points), trials.held(dial))
    if np.isfinite(found.value[0]):
        found = best_first(found, _reshape(trials, dial, found.point[0]))
    return trials.release(found)


def zoom_on_waves(trials: Trials, best: LaneResults) -> LaneResults:
    """Improve a result that still climbs, by ever finer grids of each frequency, all held.

    Where times are far from 0, a small change of frequency turns the phase many times. The valley
    is then a helix, which Newton's method takes thousands of steps to follow.
    """
    if best.stop != Stop.STILL_CLIMBING or not np.isfinite(best.value):
        return best
    for width, dial in itertools.product(_ZOOM_WIDTHS, trials.waves):
        points = dial.turned(best.point, dial.reading(best.point) + width * _ZOOM_GRID)
        found = trials.climb(points, trials.held(*trials.waves), HELD_STEPS, WARM)
        best = found[0] if found.value[0] > best.value else best
    return best


def _reshape(trials: Trials, dial: Dial, point: np.ndarray) -> LaneResults:
    """Try half of the best frequency, which may be a harmonic, and more shapes at that one."""
    has_shape = dial.companions.sum() > _PLAIN_COMPANIONS and not trials.is_dear
    multiples = np.array([0.5] + [1.0] * _RESHAPED * bool(has_shape))
    points = dial.turned(point, dial.reading(point) * multiples)
    return trials.race(trials.varied(dial, points), trials.held(dial))


def _likely_cycles(trials: Trials, dial: Dial, best: LaneResults) -> np.ndarray:
    times = dial.positions - dial.positions.min()
    steps = whole_steps(times)
    low, high = _band(times, steps, *dial.reach(best.point))
    trend = np.vander(times, 2).T
    known = np.concatenate([trend, *_other_waves(trials, dial, best.point)])
    found = [np.zeros(0)]
    for series in (
        unexplained.standardised(unexplained.scores(trials, dial, best), trend),
        unexplained.standardised(unexplained.columns(trials, dial), known),
    ):
        if len(series) and low < high:
            grid, power = periodogram(times, series, steps, low, high)
            if dial in trials.jumping:  # first, since they are the more precise
                found += [_fundamentals(grid, power, count) for count in _SUMMED_HARMONICS]
            peaks = _peaks(grid, power)
            found += [peaks, (peaks[:1, None] / _HARMONICS).ravel()]
    cycles = np.concatenate(found)
    is_repeat = np.tril(np.abs(cycles[:, None] - cycles) < _SAME_PEAK, -1).any(1)
    return cycles[~is_repeat]


def _other_waves(trials: Trials, dial: Dial, point: np.ndarray) -> list[np.ndarray]:
    """Return the sine and cosine of each wave that the fit has already, which would hide more."""
    angles = [
        2 * np.pi * other.reading(point) * other.positions for other in trials.placed_besides(dial)
    ]
    usable = [each for each in angles if len(each) == len(dial.positions) and np.isfinite(each[0])]
    return [np.stack([np.sin(angle), np.cos(angle)]) for angle in usable]


def whole_steps(times: np.ndarray) -> int | None:
    """Return the number of equal steps from 0 to 1 on which all times lie, if there is one."""
    gaps = np.diff(np.unique(times))
    least = gaps[gaps > _OFF_STEP * np.median(gaps)].min()
    steps = int(np.round(gaps / least).sum())
    if steps > 2 * max(_MOST_CYCLES, 2 * len(times)):
        return None
    return steps if np.abs(times * steps - np.round(times * steps)).max() < _OFF_STEP else None


def _band(times: np.ndarray, steps: int | None, least: float, most: float) -> tuple[float, float]:
    """Return the cycles to scan. Of aliases, which fit equally well, that takes the slowest."""
    low, limit = max(least, _SLOWEST), max(_MOST_CYCLES, len(times))
    if steps is not None:
        return low, min(most, steps / 2 if low < steps / 2 else low + steps)
    if most > limit:
        most = min(_CYCLES_PER_GAP / np.median(np.diff(np.unique(times))), limit)
    return low, most


def periodogram(
    times: np.ndarray, series: np.ndarray, steps: int | None, low: float, high: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid of cycles over times from 0 to 1, and the most power that any series has."""
    bins = steps or int(_BINS_PER_CYCLE * high) + 1
    size = 1 << int(_OVERSAMPLING * bins).bit_length()
    where = np.round(times * bins).astype(int)
    power = np.zeros(size // 2 + 1)
    for each in series:
        power = np.maximum(power, np.abs(np.fft.rfft(np.bincount(where, each), size)) ** 2)
    grid = np.arange(int(np.ceil(low * size / bins)), int(high * size / bins) + 1)
    folded = np.minimum(grid % size, -grid % size)  # beyond Nyquist's limit the power repeats
    return grid * (bins / size), power[folded]


def _fundamentals(cycles: np.ndarray, power: np.ndarray, count: int) -> np.ndarray:
    """Return the frequencies whose first ``count`` harmonics have the most power together."""
    if not len(cycles):
        return cycles
    finer = np.linspace(cycles[0], cycles[-1], count * len(cycles))
    summed = np.zeros(len(finer))
    for harmonic in range(1, count + 1):
        summed += np.interp(harmonic * finer, cycles, power, right=0.0)
    return _peaks(finer, summed)[:_FUNDAMENTALS]


def _peaks(cycles: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Return the highest peaks, each at the top of the parabola through its neighbours.

    Where times are far from 0, a climb can correct the frequency only by turning the phase too.
    """
    at = unexplained.highest_peaks(power, _PEAKS)
    at = at[power[at] >= _LEAST_POWER * power.max(initial=0)]
    before, after = power.take(at - 1, mode="clip"), power.take(at + 1, mode="clip")
    shift = np.nan_to_num((after - before) / (2 * (2 * power[at] - before - after)))
    return np.interp(at + shift, np.arange(len(cycles)), cycles) if len(at) else cycles[:0]
