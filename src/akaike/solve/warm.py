"""Solve tasks that differ little from one whose maximum is known."""

import numpy as np

from akaike.engine import Engine
from akaike.engine.engine import WARM
from akaike.engine.records import Stop
from akaike.problem import Solution, Tasks
from akaike.solve import solve
from akaike.solve.status import regular_solution

_STEPS = 40
_ARRIVED = 1e-6  # a Newton decrement after which one step leaves an error near 1e-9


@np.errstate(all="ignore")
def one_newton_step(engine: Engine, starts: np.ndarray) -> tuple[Solution, np.ndarray]:
    """Evaluate each task once, and return the maximum of the quadratic there.

    Also return the Newton decrement, which is inf where the quadratic has no maximum.
    """
    lanes = np.arange(engine.count)
    ends = engine.run(lanes, starts, 0)
    solution = regular_solution(engine, lanes, ends)
    whitened = ends.gradient[:, None] @ solution.cov_factor
    decrement = np.square(whitened).sum((1, 2))
    curved = ((ends.pivots > 1e-9 * ends.score_squares) & (ends.score_squares > 0)).all(
        1, where=engine.free(lanes)
    )
    curved &= np.isfinite(decrement) & np.isfinite(ends.value)
    solution.point = starts + np.where(
        curved[:, None], (solution.cov_factor * whitened).sum(-1), 0.0
    )
    solution.loglik = ends.value + decrement / 2
    return solution, np.where(curved, decrement, np.inf)


def solve_warm(engine: Engine, starts: np.ndarray, close: bool = False) -> Solution:
    """Climb from the starts, and search in full wherever that ends at no plain maximum.

    Where starts are ``close``, one evaluation may do. The covariance is then that at the start.
    """
    problem, tasks, rest = engine.problem, engine.tasks, np.arange(engine.count)
    solution = problem.closed_form(tasks)
    if solution is not None and solution.ranked.all():
        return solution
    solution = Solution.empty(engine.count, engine.size)
    if close:
        solution, decrement = one_newton_step(engine, starts)
        starts = np.where(decrement[:, None] < 1, solution.point, starts)
        rest = rest[(decrement > _ARRIVED) | engine.is_degenerate(rest, starts)]
    if len(rest):
        ends = engine.run(rest, starts[rest], _STEPS, damping=WARM)
        solution.put(rest, regular_solution(engine, rest, ends))
        rest = rest[(ends.stop != Stop.REGULAR) | engine.is_degenerate(rest, ends.point)]
    if len(rest):
        whole = tasks.weights
        weights = None if whole is None else lambda some: whole(rest[some])
        again = Tasks(tasks.dataset[rest], engine.restrictions.take(rest), weights)
        solution.put(rest, solve(problem, again, engine.options, starts[rest]))
    return solution


def refit(engine: Engine, starts: np.ndarray | None, close: bool = False) -> Solution:
    """Find the highest maxima. Only a concave likelihood is sure to have them near the starts."""
    if starts is not None and engine.hints.concave and engine.options.optimizer is None:
        return solve_warm(engine, np.broadcast_to(starts, (engine.count, engine.size)), close)
    return solve(engine.problem, engine.tasks, engine.options, starts)
