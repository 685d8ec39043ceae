"""Search by values alone over the slots that place the jumps of a wave.

The likelihood of a sawtooth or a square wave is made of small smooth *pieces*, and jumps wherever a
row passes from one side of the wave's jump to the other. A climb cannot leave its piece. So those
slots are held in every climb, and are moved at random: first to any phase, and then by ever smaller
steps around the best so far. They are the frequency, perhaps a phase, and any *lengths*, which
leave the angle alone, as the duration of a pulse does.
"""

from typing import NamedTuple

import numpy as np

from akaike.engine.engine import WARM
from akaike.engine.records import LaneResults
from akaike.solve.scans.dials import Dial, slot_grid
from akaike.solve.scans.trials import Trials, best_first
from akaike.tracing.sites import Role

# The phases that are tried from each point, and in cycles over the span how far the frequency moves
# with them, which is about the error of a periodogram.
_PHASES, _FREQUENCY_ERROR = 12, 0.05
# A harmonic of a brief pulse has as much power, and is easier to hit. So these shares of the best
# frequency get a pass of their own.
_SUBHARMONICS = np.array([1 / 2, 1 / 2, 1 / 3])
# In cycles, the size of the moves: at first; where a piece is surely wider; and at last. That
# leaves about 1e-6 of the log-likelihood to gain, and no rounding error can cross the rim.
_WIDEST, _WITHIN_A_PIECE, _NARROWEST = 0.2, 1e-4, 1e-8
# Each round's moves are this share of the last round's, unless that one gained more than the second
# number, in log-likelihood, times the root of their size. It may then be sliding along a rim.
_NARROWING, _SLIDING_GAIN = 0.5, 0.1
_MOST_ROUNDS = 60
# The search starts wide again until so many passes in a row have gained less log-likelihood.
_IDLE_PASSES, _HIGHER_PIECE = 2, 0.02
_MOST_PASSES = 8
# The moves of a round, for each slot that places the jumps. They share so many of the best results.
_MOVES_PER_SLOT, _PARENTS = 16, 4
# Newton steps for the other slots, which are mostly linear. They have more to do at a new phase.
_ADAPTING_STEPS, _STEPS_AT_NEW_PHASE = 3, 8
# As a share of a slot's size, the move that shows how it turns the wave.
_NUDGE = 1e-6
# A length moves by so many times its size for each cycle, since a pulse lasts only part of one.
_LENGTH_PER_CYCLE = 4


def scan_phase(trials: Trials, dial: Dial, best: LaneResults) -> LaneResults:
    """Return the best results for a wave of known frequency."""
    return search_across_jumps(trials, dial, np.tile(best.point, (_PARENTS, 1)))


def search_across_jumps(trials: Trials, dial: Dial, points: np.ndarray) -> LaneResults:
    """Return the best results around some points, which need have only the right frequency."""
    search = _Search(trials, dial)
    found, idle = search.narrow(search.at_any_phase(points), _WIDEST, _WITHIN_A_PIECE), 0
    if dial.role is Role.WAVE and np.isfinite(found.value[0]):
        slower = dial.turned(found.point[0], dial.reading(found.point[0]) * _SUBHARMONICS)
        found = best_first(
            search.narrow(search.at_any_phase(slower), _WIDEST, _WITHIN_A_PIECE), found
        )
    for _ in range(_MOST_PASSES):
        if idle == _IDLE_PASSES or not np.isfinite(found.value[0]):
            break
        # A new result must catch up by itself, since the best so far has had many small moves.
        start = found if idle else search.at_any_phase(found.point[:1])
        again = search.narrow(start, _WIDEST, _WITHIN_A_PIECE)
        idle = 0 if again.value[0] > found.value[0] + _HIGHER_PIECE else idle + 1
        found = best_first(again, found)
    return search.narrow(found, _WITHIN_A_PIECE, _NARROWEST)


class _Rates(NamedTuple):
    """For each slot that places the jumps: a move by its size, and the cycles that this makes."""

    axes: np.ndarray
    turning: np.ndarray  # of the phase in mid-data
    speeding: np.ndarray  # over the span


class _Search:
    """Random moves of one wave's jumps, and the climbs after them."""

    def __init__(self, trials: Trials, dial: Dial) -> None:
        self.trials, self.dial, self.slots = trials, dial, np.flatnonzero(dial.jumps)
        self.random = np.random.default_rng([trials.engine.options.seed, dial.slot])

    def at_any_phase(self, points: np.ndarray) -> LaneResults:
        """Climb from these points' frequencies, with all else about the wave drawn afresh."""
        moved = [points[:0]]
        for point in self.trials.varied(self.dial, points[np.isfinite(points).all(1)]):
            rates = self._rates(point)
            copies = self._moved(point, rates, _FREQUENCY_ERROR, self.random.random(_PHASES))
            for slot in self.slots[rates.turning == 0].tolist():
                copies[:, slot] = self.random.choice(self._telling(point, slot), _PHASES)
            moved.append(copies)
        hold = self.trials.held()
        return self.trials.climb(np.concatenate(moved), hold, _STEPS_AT_NEW_PHASE)

    def narrow(self, found: LaneResults, width: float, narrowest: float) -> LaneResults:
        """Improve on results by moves of ``width`` cycles, and then by ever smaller ones."""
        for _ in range(_MOST_ROUNDS):
            if width < narrowest or not np.isfinite(found.value[0]):
                break
            parents = found[:_PARENTS]
            count = _MOVES_PER_SLOT * len(self.slots) // len(parents.point)
            moved = [
                self._moved(point, self._rates(point), width, self.random.normal(0, width, count))
                for point in parents.point
            ]
            points, hold = np.concatenate([parents.point, *moved]), self.trials.held()
            found = best_first(self.trials.climb(points, hold, _ADAPTING_STEPS, WARM), parents)
            if not found.value[0] > parents.value[0] + _SLIDING_GAIN * np.sqrt(width):
                width *= _NARROWING
        return found

    def _rates(self, point: np.ndarray) -> _Rates:
        bounded = self.trials.engine.problem.space.bounded
        axes = np.diag(np.where(bounded | (point == 0), 1.0, np.abs(point)))[self.slots]
        here, *nudged = self.dial.phase_and_cycles(np.vstack([point, point + _NUDGE * axes]))
        return _Rates(axes, *((nudged - here) / _NUDGE).T)

    def _moved(
        self, point: np.ndarray, rates: _Rates, width: float, shifts: np.ndarray
    ) -> np.ndarray:
        """Return a point for each shift of the phase. Frequency and lengths move by ``width``.

        Where times are far from 0, a change of frequency turns the phase many times. What is left
        over of whole turns is put right by the slot of the phase, or else by the frequency's own.
        """
        is_own, turns = rates.speeding * (self.slots == self.dial.slot) != 0, rates.turning != 0
        per_cycle = np.where(is_own, 1 / rates.speeding, _LENGTH_PER_CYCLE * ~turns)
        moves = self.random.normal(0, width, (len(shifts), len(self.slots))) * per_cycle
        points = point + moves @ rates.axes
        if turns.any():
            shifter = np.argmax(turns * (2 - is_own))
            before, *after = self.dial.phase_and_cycles(np.vstack([point, points]))[:, 0]
            miss = before + shifts - after
            points += np.outer(miss - np.round(miss), rates.axes[shifter] / rates.turning[shifter])
        return points

    def _telling(self, point: np.ndarray, slot: int) -> np.ndarray:
        """Return the values of a length at which some rows lie on either side of its jump."""
        engine, grid = self.trials.engine, slot_grid(self.trials.engine.problem.space, slot)
        # A random start has a height, which a fit at the wrong length may have lost.
        points = np.tile(np.where(self.dial.jumps, point, self.trials.fresh[0]), (len(grid), 1))
        points[:, slot] = grid
        values = engine.values(np.array([self.trials.task]), points[None], None)[0]
        tells = (values != values[0]) & (values != values[-1])
        return grid[tells] if tells.any() else point[[slot]]
