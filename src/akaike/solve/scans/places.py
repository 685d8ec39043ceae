"""Scan the place of a peak, a knot or a change point along its column.

A *gap* lies between two neighbouring values of the column. A step's likelihood is constant within
each gap, and a knot's can have a maximum in each.
"""

import numpy as np

from akaike.engine.records import LaneResults
from akaike.solve.scans import unexplained
from akaike.solve.scans.dials import Dial
from akaike.solve.scans.trials import Trials, best_first

# The evenly spaced gaps that are tried first for a break, and for a peak.
_BREAK_GRID, _PEAK_GRID = 24, 4
# The ill explained stretches of rows, from each kind of series, that are tried as a peak, and as
# the rows between two steps.
_PEAK_STRETCHES, _PULSE_STRETCHES = 4, 2
# A peak is tried on either side of each other one, at these shares of the rows from it.
_BESIDE = np.array([-0.05, -0.012, 0.012, 0.05])
# Each zoom tries so many gaps on either side, around so many of the best results.
_ZOOM_GAPS, _ZOOMED = 6, 3
# The gaps that are tried from a step's exact scan, in which the other slots did not adapt.
_STEP_GAPS = 12
# For so many of the grid's best results, each other step is tried in so many gaps.
_PAIRED, _PAIRS = 8, 4
# The most Newton steps for the other slots. They are mostly linear, and need two or three.
_ADAPTING_STEPS = 20
# Their first damping. Far from 0 a level and a slope are nearly collinear, and any more holds back.
_UNDAMPED = 1e-7


def scan_peak(trials: Trials, dial: Dial, best: LaneResults) -> LaneResults:
    """Return climbs from peaks where the rows are worst explained, and from a few more."""
    gaps = _gaps(dial, best.point)
    middles = _ill_explained(trials, dial, best, _PEAK_STRETCHES)[:, 1]
    points = dial.turned(best.point, np.r_[gaps[_grid(len(gaps), _PEAK_GRID)], middles])
    found = trials.release(trials.race(trials.varied(dial, points), trials.held(dial)))
    return best_first(found, _split_another(trials, dial, gaps, best.point))


def _split_another(trials: Trials, dial: Dial, gaps: np.ndarray, point: np.ndarray) -> LaneResults:
    """Climb from beside each other peak, which may be covering two. Both must be free to move."""
    others = [other.reading(point) for other in trials.placed_besides(dial)]
    beside = np.searchsorted(gaps, others)[:, None] + np.round(_BESIDE * len(gaps)).astype(int)
    points = dial.turned(point, gaps.take(beside.ravel(), mode="clip"))
    return trials.release(trials.race(trials.varied(dial, points), trials.held()))


def _ill_explained(trials: Trials, dial: Dial, best: LaneResults, count: int) -> np.ndarray:
    """Return the first, middle and last position of so many stretches of each kind of series."""
    order = np.argsort(dial.positions)[: np.isfinite(dial.positions).sum()]
    kinds = unexplained.scores(trials, dial, best), unexplained.columns(trials, dial)
    # The dial's own column would make either end look extreme.
    trend = np.vander(dial.positions[order] - dial.positions[order].mean(), 2).T
    standard = [unexplained.standardised(series[:, order], trend) for series in kinds]
    rows = np.concatenate([worst_stretches(series, count) for series in standard])
    return dial.positions[order[rows]]


def worst_stretches(series: np.ndarray, most: int) -> np.ndarray:
    """Return the first, middle and last row of separate stretches with the largest sums."""
    count = series.shape[1]
    totals, rows = np.pad(series.cumsum(1), ((0, 0), (1, 0))), np.arange(count)
    strength, reach = np.zeros(count), np.zeros(count, int)
    for half in 2 ** np.arange(max(count.bit_length() - 3, 1)):  # up to a quarter of the rows
        first, last = np.maximum(rows - half, 0), np.minimum(rows + half + 1, count)
        squares = np.square(totals[:, last] - totals[:, first]).max(0, initial=0) / (last - first)
        reach[squares > strength] = half
        strength = np.maximum(strength, squares)
    found: list[int] = []
    while len(found) < most and strength.any():
        found.append(row := int(strength.argmax()))
        strength[np.abs(rows - row) <= np.maximum(reach, reach[row])] = 0
    middles = np.array(found, int)[:, None]
    return np.clip(middles + reach[middles] * [-1, 0, 1], 0, count - 1)


def scan_break(trials: Trials, dial: Dial, best: LaneResults) -> LaneResults:
    """Return climbs from the best gaps: of a grid, and then of ever finer ones around its best."""
    gaps = _gaps(dial, best.point)
    # A climb stalls where any knot meets a row, so all are held while gaps are compared.
    hold = trials.held(dial, *trials.placed_besides(dial))

    def with_trials(found: LaneResults, points: list[np.ndarray]) -> LaneResults:
        climbed = trials.climb(np.concatenate(points), hold, _ADAPTING_STEPS, _UNDAMPED)
        return best_first(climbed, found)

    grid = np.union1d(_grid(len(gaps), _BREAK_GRID), _near_the_ends(len(gaps)))
    found = with_trials(best[None], [_revived(trials, dial, dial.turned(best.point, gaps[grid]))])
    # Two steps may each be the best given the other, and better both moved.
    for other in trials.placed_besides(dial):
        if trials.is_step(other, found.point[0]):
            pulses = with_trials(best[None], _pulses(trials, dial, other, best))
            found, points = best_first(found, pulses), found.point[:_PAIRED]
            points = np.concatenate([points, pulses.point[:_ZOOMED]])
            found = with_trials(found, [_best_steps(trials, other, at, _PAIRS) for at in points])

    is_step, spacing = trials.is_step(dial, found.point[0]), len(gaps) / _BREAK_GRID
    while True:
        spacing = max(spacing / _ZOOM_GAPS, 1)
        points = found.point[:_ZOOMED]
        found = with_trials(found, [_around(dial, gaps, at, spacing) for at in points])
        if is_step:
            points = found.point[:_ZOOMED]
            found = with_trials(found, [_best_steps(trials, dial, at, _STEP_GAPS) for at in points])
        if spacing == 1:
            return with_trials(found, [trials.release(found).point])


def _pulses(trials: Trials, dial: Dial, other: Dial, best: LaneResults) -> list[np.ndarray]:
    """Return points with two steps around an ill explained stretch, where neither gains alone."""
    early, late = sorted((dial, other), key=lambda each: each.slot)
    gaps, points = _gaps(dial, best.point), [best.point[None]]
    for first, _, last in _ill_explained(trials, dial, best, _PULSE_STRETCHES):
        start, end = gaps.take(
            np.searchsorted(gaps, np.array([[first], [last]])) - np.array([[1], [0]]), mode="clip"
        )
        # In an ordered vector one step cannot pass the other, so either may have to go first.
        points.append(late.turned(early.turned(best.point, start)[0], end))
        points.append(early.turned(late.turned(best.point, end)[0], start))
    return points


def _gaps(dial: Dial, point: np.ndarray) -> np.ndarray:
    """Return the middle of each gap that the slot's bounds allow, or of the part that they do."""
    values = np.unique(np.clip(dial.positions[np.isfinite(dial.positions)], *dial.reach(point)))
    return (values[1:] + values[:-1]) / 2 if len(values) > 1 else values


def _grid(count: int, size: int) -> np.ndarray:
    return np.unique(((np.arange(size) + 0.5) * count / size).astype(int))


def _near_the_ends(count: int) -> np.ndarray:
    """Return gaps that crowd towards both ends, where a few rows decide a whole segment."""
    inwards = 3 ** np.arange(int(np.log(max(count / _BREAK_GRID, 1)) / np.log(3)) + 1)
    return np.clip(np.r_[inwards, count - 1 - inwards], 0, count - 1)


def _revived(trials: Trials, dial: Dial, points: np.ndarray) -> np.ndarray:
    """Vary the companions if any has a bound, from which no climb comes back."""
    is_bounded = (dial.companions & trials.engine.problem.space.bounded).any()
    return trials.varied(dial, points) if is_bounded else points


def _around(dial: Dial, gaps: np.ndarray, point: np.ndarray, spacing: float) -> np.ndarray:
    """Return points with the break in the gaps around its own, so many gaps apart."""
    here = np.abs(gaps - dial.reading(point)).argmin()
    near = np.round(here + spacing * np.arange(-_ZOOM_GAPS, _ZOOM_GAPS + 1)).astype(int)
    return dial.turned(point, gaps[np.unique(np.clip(near, 0, len(gaps) - 1))])


def _best_steps(trials: Trials, dial: Dial, point: np.ndarray, count: int) -> np.ndarray:
    """Return points with a step in the best few of all gaps, given the other slots.

    A row has one log-density before the step and one after it, so a running sum of their
    differences gives the likelihood in every gap. Where rows are dependent, that is only a guide.
    """
    gaps, (low, high) = _gaps(dial, point), dial.between_neighbours(point)
    gaps = gaps[(gaps > low) & (gaps < high)]
    if len(gaps) < 2:
        return point[None]
    values = unexplained.row_values(trials, dial.turned(point, gaps[[0, -1]]), len(dial.positions))
    if values is None:
        return point[None]
    gains = np.nan_to_num(values[1] - values[0], posinf=0, neginf=0)
    profile = np.bincount(np.searchsorted(gaps, dial.positions), gains, len(gaps))[: len(gaps)]
    return dial.turned(point, gaps[unexplained.highest_peaks(profile.cumsum(), count)])
