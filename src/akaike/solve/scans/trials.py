"""Short climbs on one task, which show how good a frequency or a place is."""

import numpy as np

from akaike.engine.engine import COLD, WARM, Engine
from akaike.engine.records import LaneResults, Stop
from akaike.solve.polish import polish
from akaike.solve.race import is_worth_racing, race
from akaike.solve.ranking import same_value
from akaike.solve.scans.dials import Dial
from akaike.solve.starts import Starts
from akaike.solve.thresholds import EXPLORING_LOOP_TRIPS
from akaike.tracing.sites import Role

# Newton steps. The first show which trials are promising, and so many of those take the second.
_FIRST_STEPS, _MORE_STEPS = 6, 20
_PROMISING = 8
# So many of those then move their dials too, for so many steps.
_RELEASED, _RELEASED_STEPS = 4, 40
# Where a Hessian is dear, waves are tried by gradients alone, and the trials are halved so often.
_HALVINGS = 2
# A frequency's first steps are then this share of another slot's, to stay on their own peak.
_DIAL_SCALE = 0.01

# In trials x `Engine.work`, what one dial may spend on fresh companions: about a tenth of a second.
_VARIATION_WORK = 3e6
# The sets of companions that are tried with each reading. About half of all phases lead to the
# maximum, and fewer of the widths of a peak.
_FEWEST_VARIATIONS, _MOST_PHASES, _MOST_VARIATIONS = 3, 4, 8


class Trials:
    """Climbs for one task. Points have one leading axis, and results come back best first.

    Attributes:
        waves, jumping: The dials that are frequencies, and those whose waves jump.
        waiting: Slots that stay held in every climb, since their turn has not come.
        unattached: Slots that belong to no wave or peak, such as a level or the noise.
        fresh: Random starts, from which companions are drawn.
        is_dear: Whether trials do without Hessians.
    """

    def __init__(self, engine: Engine, starts: Starts, task: int, dials: list[Dial]) -> None:
        self.engine, self.task, self.dials = engine, task, dials
        self.waves = [dial for dial in dials if dial.role is Role.WAVE]
        self.jumping = [dial for dial in dials if dial.jumps.any()]
        self.waiting = np.zeros(engine.size, bool)
        belongs = [self.waiting, *(dial.held | dial.companions for dial in dials)]
        self.unattached = ~np.any(belongs, 0)
        self._centre = starts.draw(np.array([task]), 1, 0)[0, 0]
        self.fresh = starts.draw(np.array([task]), _MOST_VARIATIONS**2, 1)[0]
        self._starts, self._used = starts, 0
        has_only_smooth_waves = len(self.waves) == len(dials) and not self.jumping
        self.is_dear = has_only_smooth_waves and is_worth_racing(engine)

    def held(self, *dials: Dial) -> np.ndarray:
        """Return the slots to hold so that these dials stay. No climb may move a wave's jumps."""
        jumps = (dial.jumps for dial in self.jumping)
        return np.any([self.waiting, *jumps, *(dial.held for dial in dials)], 0)

    def placed_besides(self, dial: Dial) -> list[Dial]:
        """Return the other dials of the same role that have had a turn."""
        alike = (other for other in self.dials if other is not dial and other.role is dial.role)
        return [other for other in alike if not self.waiting[other.slot]]

    def climb(
        self, points: np.ndarray, hold: np.ndarray, steps: int, damping: float = COLD
    ) -> LaneResults:
        engine = self.engine
        points = points[np.isfinite(points).all(1)]
        if not len(points):
            return LaneResults.nowhere((1,), engine.size)
        tasks, limit = np.full(len(points), self.task), min(steps, engine.options.max_steps)
        return best_first(
            engine.run(
                tasks,
                points,
                limit,
                hold=hold,
                damping=damping,
                max_loop_trips=EXPLORING_LOOP_TRIPS,
            )
        )

    def is_step(self, dial: Dial, point: np.ndarray) -> bool:
        """Say whether a dial is a change point, on which no row's log-density has a slope."""
        if dial.role is not Role.BREAK:
            return False
        return not self.climb(point[None], ~dial.held, 0).score_squares[0, dial.slot]

    def race(self, points: np.ndarray, hold: np.ndarray) -> LaneResults:
        """Climb a little from all points, and further from the best. Return those."""
        if self.is_dear:
            return self._race_without_hessians(points, np.where(hold, 0.0, 1.0), _HALVINGS)
        promising = self.climb(points, hold, _FIRST_STEPS)[:_PROMISING]
        return self.climb(promising.point, hold, _MORE_STEPS)

    def release(self, results: LaneResults) -> LaneResults:
        """Climb from the best results with the dials free."""
        points = results.point[:_RELEASED]
        if self.is_dear:
            scale = np.select([self.held(), self.held(*self.dials)], [0.0, _DIAL_SCALE], 1.0)
            leader = self._race_without_hessians(points, scale, 0)[:1]
            if polished := self.polished(leader[0]):
                return polished
            points = leader.point
        return self.climb(points, self.held(), _RELEASED_STEPS, damping=WARM)

    def polished(self, result: LaneResults) -> LaneResults | None:
        """Return the one regular maximum beside a result, if trials are dear and that is plain."""
        if not self.is_dear:
            return None
        found = polish(self.engine, np.array([self.task]), result[None], None, self.held())
        return found if found.stop[0] == Stop.REGULAR else None

    def with_score_squares(self, result: LaneResults) -> LaneResults:
        """Return a race's result with the squared scores at its point, or a rough guess at them."""
        if not self.is_dear:
            return self.climb(result.point[None], self.held(), 0)[0]
        variances = np.square(result.cov_factor).sum(1)
        result.score_squares[:] = np.where(variances > 0, 1 / variances, 0.0)
        return result

    def _race_without_hessians(
        self, points: np.ndarray, scale: np.ndarray, halvings: int
    ) -> LaneResults:
        """Return rough results. ``scale`` multiplies the size of each slot, and 0 holds it."""
        tasks, points = np.array([self.task]), points[None, np.isfinite(points).all(1)]
        if not points.size:
            return LaneResults.nowhere((1,), self.engine.size)
        sizes = self._starts.sizes(tasks, points) * scale
        return best_first(race(self.engine, tasks, points, sizes, halvings, None)[0])

    def varied(self, dial: Dial, points: np.ndarray) -> np.ndarray:
        """Return the points, and copies with the dial's companions drawn afresh.

        At a wrong frequency or place, a height has shrunk to nothing and a phase means nothing.
        One copy starts from the centre, in case the noise has adapted to the wrong fit too.
        """
        companions = dial.companions & self.engine.free(np.array(self.task))
        companions &= ~np.any([other.held for other in self.dials], 0)
        affordable = _VARIATION_WORK / (max(len(points), 1) * self.engine.work * self.engine.blocks)
        most = _MOST_PHASES if dial.role is Role.WAVE else _MOST_VARIATIONS
        count = int(np.clip(affordable, _FEWEST_VARIATIONS, most))
        copies = np.repeat(points, count - 2 if companions.any() else 0, 0)
        fresh = self.fresh.take(self._used + np.arange(len(copies)), 0, mode="wrap")
        self._used += len(copies)
        central = np.where(companions | self.unattached, self._centre, points)
        return np.concatenate([points, central, np.where(companions, fresh, copies)])


def best_first(*results: LaneResults) -> LaneResults:
    """Join results and put them in order, with no repeats of one maximum."""
    joined = LaneResults(np.concatenate([each.buffer for each in results]), results[0].slots)
    ranked = joined[np.argsort(-joined.value, kind="stable")]
    return ranked[np.r_[True, ~same_value(ranked.value[1:], ranked.value[:-1])]]
