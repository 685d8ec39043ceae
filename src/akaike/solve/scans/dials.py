"""Set a slot to a given frequency or place, in whatever form the model has it.

A period, a frequency and its logarithm all decide one *reading*: for a wave the cycles over the
span of the data, and for a place its position along the column. The model's own site gives the
reading of any value, and a search for a root gives the value of any reading.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from akaike.engine.engine import Engine
from akaike.engine.site_values import SiteValues
from akaike.problem import Ordered, ParameterSpace
from akaike.tracing.sites import Role, Site

# The values among which a reading is bracketed: of a slot with a bound, and of one with none. Both
# cover 30 decades. Positive ones come first, so that a frequency of either sign is made positive.
_BOUNDED_SLOTS = np.linspace(-35, 35, 128)
_REAL_VALUES = np.r_[np.geomspace(1e15, 1e-15, 95), 0, -np.geomspace(1e-15, 1e15, 95)]
# A root is good to this share of the span, or of the frequency. Rows are further apart than that.
_TOLERANCE = 1e-10
_MOST_ITERATIONS = 40
# As a share of a site's size. A smaller change in it is rounding error.
_ROUNDING = 1e-12
# With fewer distinct values, a column has too few maxima to need a scan.
_FEWEST_POSITIONS = 5


class Dial:
    """A free slot that is a frequency or a place.

    Attributes:
        positions: For each row, its time as a share of the span, or its position in the units of
            the reading. It is NaN where the slot has no effect.
        held: The slots to hold so that the reading stays.
        companions: The other slots of the same wave or peak.
        jumps: The free slots that place the wave's jumps, if it has any.
    """

    def __init__(self, engine: Engine, task: int, slot: int, sites: SiteValues) -> None:
        self.space, self.slot, self.sites = engine.problem.space, slot, sites
        self.restrictions = engine.restrictions.take(task)
        dataset = engine.tasks.dataset[task]
        self.bounds = engine.problem.low[dataset], engine.problem.high[dataset]
        self.number = next(at for at, own in enumerate(self.space.slots) if slot < own.stop)
        own, constraint = (
            self.space.slots[self.number],
            self.space.parameters[self.number].constraint,
        )
        self.constraint = constraint.between(*self.bounds, own)
        self.is_ordered = isinstance(constraint, Ordered)
        self.entries = self.space.owners[self.restrictions.source == slot]  # with those tied to it
        self.held = np.arange(self.space.size) == slot
        self.held[own] |= self.is_ordered
        self.free = engine.free(np.array(task))
        self.values = _REAL_VALUES
        if self.is_ordered:  # the first slot has the bounds of all entries
            low = self.bounds[0][own.start] if self.space.lower[own.start] else -np.inf
            high = self.bounds[1][own.start] if self.space.upper[own.start] else np.inf
            self.values = _REAL_VALUES.clip(low, high)
        elif self.space.bounded[slot]:
            points = np.repeat(_BOUNDED_SLOTS[:, None], self.space.size, 1)
            self.values = self.space.constrain(points, *self.bounds)[:, slot]

    def attach(self, point: np.ndarray) -> bool:
        """Find the site that this slot moves, by moving it from a point. Say if there is one."""
        sites = self.sites.problem.density.sites
        before = self.natural(point)
        after = self.natural(point + (np.arange(len(point)) == self.slot) * _step(point[self.slot]))
        after = self._with(before, after[self.entries[:1]])[0]
        moved = []
        pairs = zip(*map(self.sites.in_first_block, (before, after)), strict=True)
        for number, (first, second) in enumerate(pairs):
            if self.number in sites[number].parameters:
                change = np.nan_to_num(second - first, posinf=0, neginf=0)
                size = np.ptp(change, 0) if sites[number].role is Role.WAVE else abs(change).max(0)
                is_moved = size > _ROUNDING * np.abs(np.nan_to_num(first, neginf=0)).max(0)
                moved += [(size[at], number, at) for at in np.flatnonzero(is_moved).tolist()]
        if not moved:
            return False
        _, self.site, self.component = min(moved)  # of harmonics, the slowest is the fundamental
        self.role = sites[self.site].role
        self.companions = self._companions(sites[self.site].companions)
        self._place_jumps(site for site in sites if self.number in site.parameters)

        first, second = (
            self.sites.in_all_rows(each, self.site, self.component) for each in (before, after)
        )
        if self.role is Role.WAVE:
            self.positions = (second - first) / np.ptp(second - first)
        else:
            self.positions = np.where(np.isfinite(first) & (first != second), first, np.nan)
        in_first_block = self.positions[:: self.sites.blocks]
        if len(np.unique(in_first_block[np.isfinite(in_first_block)])) < _FEWEST_POSITIONS:
            return False
        self.ends = [int(np.nanargmin(in_first_block)), int(np.nanargmax(in_first_block))]
        self.at_ends = in_first_block[self.ends]
        return True

    def natural(self, point: np.ndarray) -> np.ndarray:
        restrictions = self.restrictions
        return self.space.natural(restrictions.expand(point), restrictions.pinned, *self.bounds)

    def reading(self, point: np.ndarray) -> float:
        entries = self.natural(point)
        return float(self._readings(entries, entries[self.entries[:1]])[0])

    def phase_and_cycles(self, points: np.ndarray) -> np.ndarray:
        """Return points x 2: a wave's angle in mid-data, and its change over the span, in turns."""
        turns = self.sites.at(self.natural(points), self.site, self.ends, self.component)
        return np.column_stack([turns.mean(1), np.diff(turns)]) / (2 * np.pi)

    def reach(self, point: np.ndarray) -> tuple[float, float]:
        """Return the least and the greatest reading that the slot's bounds allow."""
        readings = self._readings(self.natural(point), self.values)
        return np.fmin.reduce(readings), np.fmax.reduce(readings)

    def between_neighbours(self, point: np.ndarray) -> tuple[float, float]:
        """Return the readings between which an ordered vector keeps its order."""
        entries, here = self.natural(point), self.reading(point)
        own = entries[self.space.entries[self.number]] if self.is_ordered else entries[:0]
        others = self._readings(entries, np.append(own[own != entries[self.entries[0]]], np.nan))
        return others[others < here].max(initial=-np.inf), others[others > here].min(initial=np.inf)

    def turned(self, point: np.ndarray, readings: np.ndarray) -> np.ndarray:
        """Return a copy of the point for each reading. One that is out of reach gives NaN."""
        entries = self.natural(point)
        values = self._invert(entries, np.asarray(readings, float))
        natural = np.tile(self.space.constrain(point, *self.bounds), (len(values), 1))
        natural[:, self.slot] = values
        if self.is_ordered:
            own = np.sort(self._with(entries, values)[:, self.space.entries[self.number]])
            natural[:, self.space.slots[self.number]] = self.constraint.separate(own)
        return np.where(self.held, self.space.unconstrain(natural, *self.bounds), point)

    def _with(self, entries: np.ndarray, values: np.ndarray) -> np.ndarray:
        copies = np.tile(entries, (len(values), 1))
        copies[:, self.entries] = values[:, None]
        return copies

    def _readings(self, entries: np.ndarray, values: np.ndarray) -> np.ndarray:
        ends = self.sites.at(self._with(entries, values), self.site, self.ends, self.component)
        if self.role is Role.WAVE:
            return np.abs(ends[:, 1] - ends[:, 0]) / (2 * np.pi * np.ptp(self.at_ends))
        return self.at_ends[0] - ends[:, 0]

    def _invert(self, entries: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Bracket each target, then alternate false position, exact for a line, with bisection."""

        def scaled(readings: np.ndarray) -> np.ndarray:
            return np.log(readings) if self.role is Role.WAVE else readings / np.ptp(self.at_ends)

        goal = scaled(targets)
        misses = scaled(self._readings(entries, self.values)) - goal[:, None]
        crosses = np.sign(misses[:, :-1]) * np.sign(misses[:, 1:]) <= 0
        crosses &= np.isfinite(misses[:, :-1] - misses[:, 1:])
        rows, at = np.arange(len(goal)), crosses.argmax(1)
        ends = self.values[np.stack([at, at + 1])]
        end_misses = np.stack([misses[rows, at], misses[rows, at + 1]])
        roots, going = np.full(len(goal), np.nan), crosses.any(1)
        for iteration in range(_MOST_ITERATIONS):
            if not going.any():
                break
            share = 0.5 if iteration % 2 else end_misses[0] / (end_misses[0] - end_misses[1])
            roots = np.where(going, ends[0] + share * (ends[1] - ends[0]), roots)
            miss = scaled(self._readings(entries, roots)) - goal
            side = (np.sign(miss) != np.sign(end_misses[0])).astype(int)
            ends[side, rows], end_misses[side, rows] = roots, miss
            going &= np.abs(miss) > _TOLERANCE
        return roots

    def _place_jumps(self, sites: Iterable[Site]) -> None:
        placing = set[int]().union(*(site.jumps for site in sites))
        self.jumps = (self._companions(placing) | self.held & bool(placing)) & self.free

    def _companions(self, parameters: set[int]) -> np.ndarray:
        """Mark these parameters' slots. Of a vector as long as this one, only the same position."""
        marks, own = np.zeros(self.space.size, bool), self.space.slots[self.number]
        for slots in (self.space.slots[number] for number in parameters):
            is_alike = slots.stop - slots.start == own.stop - own.start
            marks[slots.start + self.slot - own.start if is_alike else slots] = True
        return marks & ~self.held


class PhaseDial(Dial):
    """A slot that places the jumps of a wave whose frequency is known. It has no reading."""

    def attach(self, point: np.ndarray) -> bool:
        sites = self.sites.problem.density.sites
        self.site = next(at for at, site in enumerate(sites) if self.number in site.jumps)
        self.role, self.ends = Role.PHASE, [0, 0]
        self.companions = self._companions(sites[self.site].companions)
        self._place_jumps([sites[self.site]])
        after = point + self.jumps * _step(point[self.slot])
        first, second = (
            self.sites.in_first_block(self.natural(at))[self.site] for at in (point, after)
        )
        self.component = int(np.nan_to_num(np.abs(second - first)).max(0).argmax())
        return True


def slot_grid(space: ParameterSpace, slot: int) -> np.ndarray:
    """Return values of a slot that cover every likely size of its parameter."""
    return _BOUNDED_SLOTS if space.bounded[slot] else _REAL_VALUES


def _step(value: float) -> float:
    """Return a move of a slot that shows beside its size, and that no exponential overflows."""
    return 1 + abs(value) / 8


def find_dials(engine: Engine, task: int, points: np.ndarray) -> Iterator[Dial]:
    """Yield a task's dials. Each is tried at one point after another, as 0 may be no period."""
    problem = engine.problem
    sites = SiteValues(problem, engine.tasks.dataset[task])
    placed = np.zeros(engine.size, bool)
    for kind, numbers in (
        (Dial, {number for site in problem.density.sites for number in site.parameters}),
        (PhaseDial, {number for site in problem.density.sites for number in site.jumps}),
    ):
        for slot in _settable_slots(problem.space, numbers):
            dial = kind(engine, task, slot, sites)
            is_new = kind is Dial or not placed[slot]
            if dial.free[slot] and is_new and any(map(dial.attach, points)):
                placed |= dial.jumps
                yield dial


def _settable_slots(space: ParameterSpace, numbers: set[int]) -> Iterator[int]:
    for number in sorted(numbers):
        constraint = space.parameters[number].constraint
        if constraint.entrywise or isinstance(constraint, Ordered):
            yield from range(space.size)[space.slots[number]]
