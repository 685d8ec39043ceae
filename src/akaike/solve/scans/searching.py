"""Join the scans to the ordinary search.

The scans go first. Random starts then have a high result to beat, so few of their climbs are worth
finishing. They are still needed, for the maxima that the other slots may have.
"""

from collections.abc import Callable

import numpy as np

from akaike.engine.engine import MANY_SLOTS, Engine
from akaike.engine.records import LaneResults, Stop
from akaike.solve.likely_starts import has_components
from akaike.solve.multistart import Multistart
from akaike.solve.ranking import is_unfinished, ranking_value, same_maximum
from akaike.solve.scans.dials import find_dials
from akaike.solve.scans.settling import settled
from akaike.solve.scans.sweeps import NEW_MAXIMUM, sweep, sweep_from_starts
from akaike.solve.scans.trials import Trials
from akaike.solve.stopping import FIRST_WIDE_STAGE
from akaike.solve.verdicts import apply_vetoes
from akaike.tracing.sites import Role

# Runs the ordinary search, from tasks x any x slots known points, for at most so many stages.
Search = Callable[[Multistart, np.ndarray | None, int], None]

# The starts from which the other slots are first fitted, and the first of them at which a slot is
# moved to see what it does.
_STARTS, _PROBED_STARTS = 6, 3
# If the scans' result stands for so many stages, it is taken. Random starts seldom agree on it,
# and would go on for long for that reason alone.
_STAGES_TO_STAND = FIRST_WIDE_STAGE + 1
# In log-likelihood. Random starts that beat the scans by this have found what those do not cover.
_BEATEN = 0.1


def is_scanned(engine: Engine) -> bool:
    """Scans take Newton steps, which cost too much with many slots."""
    is_small = engine.size < MANY_SLOTS and engine.problem.mixed is None
    return is_small and not engine.hints.concave and engine.problem.density.needs_scan


def search_with_scans(
    search: Multistart, known: np.ndarray | None, stages: int, ordinary: Search
) -> None:
    """Do the work of ``ordinary``, with scans before it, and after it where it finds more."""
    engine, board, rows = search.engine, search.board, np.arange(len(search.tasks))
    starts = search.starts.draw(search.tasks, _STARTS, 0)
    trials = []
    for task, points in zip(search.tasks.tolist(), starts, strict=True):
        dials = list(find_dials(engine, task, points[:_PROBED_STARTS]))
        trials.append(Trials(engine, search.starts, task, dials))
    has_dials = np.array([bool(each.dials) for each in trials])
    for row in rows[has_dials].tolist():
        _enter(search, row, trials[row], sweep_from_starts(trials[row], starts[row]))
    if not has_dials.any():  # they are fixed, or their column has too few values
        ordinary(search, known, stages)
        return
    scanned = board.best[rows]

    to_stand = _stages_to_stand(search)
    ordinary(search, known, min(stages, to_stand))
    beaten = ~(ranking_value(board.best) <= ranking_value(scanned) + _BEATEN) | ~has_dials
    if beaten.any() and stages > to_stand:
        longer = Multistart(engine, search.tasks[beaten], search.starts)
        ordinary(longer, board.best.point[beaten, None], stages)
        search.enter(rows[beaten], longer.board.top[:, :1])
    higher = ranking_value(board.best) > ranking_value(scanned) + NEW_MAXIMUM
    for row in rows[higher & has_dials].tolist():
        _enter(search, row, trials[row], sweep(trials[row], board.best[row]))

    # A random start may reach an alias, and lead by a rounding error.
    is_as_finished = (scanned.stop == Stop.REGULAR) | (board.best.stop != Stop.REGULAR)
    tied = same_maximum(scanned, board.best) & is_as_finished & ~is_unfinished(scanned)
    board.best[tied] = scanned[tied]

    # Several dials are scanned one at a time, which can miss a move of two together.
    covers = np.array([len(each.dials) == 1 for each in trials]) & (
        not has_components(engine.problem)
    )
    board.count_scans(rows[has_dials], scanned[has_dials], covers[has_dials])


def _stages_to_stand(search: Multistart) -> int:
    """Spare the wide stage where only frequencies are known to make many maxima.

    It serves to move several slots at once, as peaks and breaks may need. Dear starts spare more.
    """
    problem = search.engine.problem
    has_only_waves = all(site.role in (Role.WAVE, Role.PHASE) for site in problem.density.sites)
    if not has_only_waves or has_components(problem):
        return _STAGES_TO_STAND
    return 1 if search.races else FIRST_WIDE_STAGE


def _enter(search: Multistart, row: int, trials: Trials, found: LaneResults) -> None:
    """Finish the climb from a scan's result, and put the result on the leaderboard."""
    rows, point = np.array([row]), found.point
    if result := settled(trials, point) or trials.polished(found):
        apply_vetoes(search.engine, search.tasks[rows], result[None])
        search.board.record(rows, result[None], 0)
    elif np.isfinite(point).all():
        search.climb(rows, point[None, None].copy())
