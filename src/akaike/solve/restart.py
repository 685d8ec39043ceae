"""Solve a model again where one of its special cases has a higher likelihood.

A restriction can never beat the model that it restricts. If it seems to, the model's search has
missed the maximum, and the restriction's estimates are a good place to start from.
"""

import numpy as np

from akaike.engine import Options
from akaike.problem import Problem, Solution, Status, Tasks
from akaike.problem.reasons import BelowRestriction
from akaike.solve.batch import solve

# In log-likelihood. Two fits of one regular maximum differ by less than this.
_HIGHER = 1e-7
# A supremum is known less exactly than a maximum, so only a larger gap proves a failure.
_SURELY_HIGHER = 1e-3


def is_beaten(loglik: np.ndarray, special_case: np.ndarray) -> np.ndarray:
    """Say where the log-likelihood of a special case is the higher one."""
    return special_case > loglik + _HIGHER


def restart(
    problem: Problem,
    tasks: Tasks,
    options: Options,
    solution: Solution,
    starts: np.ndarray,
    special_case: np.ndarray,
) -> bool:
    """Improve the tasks' ``solution`` in place, and say whether any row of it rose.

    ``starts`` and ``special_case`` are the estimates and the log-likelihoods to beat. A row that
    stays below its special case is not the maximum, so it is marked as failed.
    """
    again = solve(problem, tasks, options, starts)
    before = np.where(solution.ranked, solution.loglik, -np.inf)
    better = np.flatnonzero(again.ranked & is_beaten(before, again.loglik))
    solution.put(better, again.take(better))
    below = np.flatnonzero(solution.ranked & (special_case > solution.loglik + _SURELY_HIGHER))
    solution.status[below] = Status.FAILED
    solution.reasons.update(dict.fromkeys(below.tolist(), (BelowRestriction(),)))
    return len(better) > 0
