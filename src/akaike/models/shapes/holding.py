"""Find a family's parameters among the slots, and maximise with one of them held."""

from dataclasses import replace

import numpy as np

from akaike.engine.engine import Engine
from akaike.problem import Problem, Restrictions, Solution, Tasks, VariedParameter
from akaike.solve.batch import solve


def formula_of(problem: Problem, name: str) -> VariedParameter | None:
    """Return the predictor that a parameter follows, if it follows one."""
    varied = problem.scalar_form.varied if problem.scalar_form else ()
    return next((each for each in varied if name in each.targets), None)


def slots_of(problem: Problem, name: str) -> slice:
    """Return the slots of a parameter or of its coefficients. Here they are its entries too."""
    formula = formula_of(problem, name)
    return problem.space.entries_named(formula.coefficients if formula else name)


def may_move(engine: Engine, tasks: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Say which tasks' restrictions allow a move in their direction, and in nothing else."""
    moved = engine.restrictions.take(tasks).expand(directions * engine.free(tasks))
    return np.isclose(moved, directions).all(1)


def declared_starts(engine: Engine, tasks: np.ndarray) -> np.ndarray:
    """Return the family's own starts, which lie far from the ends of its shape."""
    assert engine.problem.init is not None
    return np.nan_to_num([engine.problem.init(each) for each in engine.tasks.dataset[tasks]])


def solve_holding(engine: Engine, tasks: np.ndarray, slot: int, points: np.ndarray) -> Solution:
    """Search in full, from these points too, with one slot held where they have it."""
    problem, datasets, weights = engine.problem, engine.tasks.dataset[tasks], engine.tasks.weights
    source, pinned = (each.copy() for each in engine.restrictions.take(tasks))
    values = problem.space.constrain(points, problem.low[datasets], problem.high[datasets])
    source[:, slot], pinned[:, slot] = -1, values[:, slot]
    held = Tasks(
        datasets, Restrictions(source, pinned), weights and (lambda rows: weights(tasks[rows]))
    )
    solution = solve(replace(problem, hints=None), held, engine.options, points)
    solution.point[:, slot] = points[:, slot]
    solution.no_se[:, slot] = True
    solution.k += 1
    return solution
