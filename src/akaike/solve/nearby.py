"""Solve tasks from given points alone, where a search for other maxima is not worth its cost."""

import numpy as np

from akaike.engine import Engine
from akaike.problem import Solution
from akaike.solve.multistart import Multistart
from akaike.solve.probes import typical_points
from akaike.solve.starts import Starts
from akaike.solve.status import classify
from akaike.solve.thresholds import HELD_STEPS

# Random starts, for the tasks whose given points are impossible or lead to a low maximum.
_RANDOM_STARTS = 4


@np.errstate(all="ignore")
def solve_nearby(engine: Engine, points: np.ndarray, to_reach: float) -> Solution:
    """Climb from tasks x any x slots points. Tasks that stay below ``to_reach`` count as failed."""
    solution = engine.problem.closed_form(engine.tasks)
    if solution is not None and solution.ranked.all():
        return solution
    tasks, solution = np.arange(engine.count), Solution.empty(engine.count, engine.size)
    ends = engine.run(tasks, points, HELD_STEPS)
    best = ends[tasks, ends.value.argmax(1)]
    if len(short := tasks[best.value < to_reach]):
        random = typical_points(Starts(engine, short), short)[:, :_RANDOM_STARTS]
        ends = engine.run(short, random, HELD_STEPS)
        best[short] = ends[np.arange(len(short)), ends.value.argmax(1)]
    if len(reached := tasks[best.value >= to_reach]):
        search = Multistart(engine, reached)
        search.enter(np.arange(len(reached)), best[reached, None])
        solution.put(reached, classify(search))
    return solution
