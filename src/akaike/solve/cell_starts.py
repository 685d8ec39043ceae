"""Starts for formulas in a model with a frequency or a place, which no slope leads to.

Scans move one slot at a time, and a frequency that follows a formula is no slot. So the model with
scalars is fitted, scans included, to all rows and to each *cell* of rows whose predictors are
alike. The coefficients then start where they best give each cell its own estimates.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from akaike.engine.engine import Engine, Options
from akaike.formulas.evaluation import whitening
from akaike.problem import Problem, Restrictions, ScalarForm, Solution, Tasks
from akaike.solve.formula_starts import scalar_problem
from akaike.solve.ranking import ranking_value

Solve = Callable[[Problem, Tasks, Options], Solution]

_MOST_CELLS = 64  # each costs a search. Designs with more distinct rows are cut into bins
_BINS = 8  # enough to show a trend, and few enough that each has the rows to find its own maximum
_ROWS_A_SLOT = 3  # a cell with fewer rows than this for each slot would fit its noise
_BINNING_ROUNDS = 10  # of k-means, which need not converge to give compact bins
_TRIAL_STEPS = 30  # of Newton's method, after which the starts are compared
_DONORS = 4  # so many of the largest cells each lend the parameters that have no formula


def needs_cells(engine: Engine) -> bool:
    form = None if engine.problem.mixed else engine.problem.scalar_form
    return form is not None and engine.size > 0 and form.density.needs_scan


def starts_from_cells(engine: Engine, known: np.ndarray | None, solve: Solve) -> np.ndarray | None:
    """Return each task's best start, among those from cells and any that is ``known``."""
    problem, tasks = engine.problem, np.arange(engine.count)
    if not needs_cells(engine) or (scalar := scalar_problem(problem)) is None:
        return known
    options = replace(engine.options, optimizer=None)
    datasets, place = np.unique(engine.tasks.dataset, return_inverse=True)
    points = np.array([_proposals(problem, scalar, i, options, solve) for i in datasets])[place]
    if known is not None:
        known = np.broadcast_to(known, (engine.count, engine.size))
        points = np.concatenate([points, known[:, None]], 1)
    count = points.shape[1]
    results = engine.run(tasks.repeat(count), points.reshape(-1, engine.size), _TRIAL_STEPS)
    best = np.nan_to_num(ranking_value(results), nan=-np.inf).reshape(-1, count).argmax(1)
    return results.point[tasks * count + best]


def _proposals(
    problem: Problem, scalar: Problem, dataset: int, options: Options, solve: Solve
) -> np.ndarray:
    """Return starts x slots. The first is constant, at the fit to all rows."""
    form, data = problem.scalar_form, problem.dataset(dataset)
    assert form is not None
    designs = {each.coefficients: data[each.design] for each in form.varied}
    cells = _cells(np.hstack(list(designs.values())), scalar.space.size)
    everything = np.arange(len(data[form.varied[0].design]))
    estimates = _estimates(form, scalar, dataset, [everything, *cells], options, solve)
    whole = np.nan_to_num(estimates[0], posinf=0.0, neginf=0.0)
    by_cell = np.where(np.isfinite(estimates[1:]), estimates[1:], whole)
    donors = np.resize(np.vstack([whole, whole, by_cell[:_DONORS]]), (2 + _DONORS, len(whole)))

    source = dict(zip((p.name for p in scalar.space.parameters), scalar.space.slots, strict=True))
    points = np.zeros((len(donors), problem.space.size))
    for parameter, slots in zip(problem.space.parameters, problem.space.slots, strict=True):
        if (own := source.get(parameter.name)) is None:  # of random effects, which are left out
            continue
        if parameter.name not in designs:
            points[:, slots] = donors[:, own]
            continue
        design = designs[parameter.name]
        basis = whitening(design)
        points[:, slots] = whole[own] * (basis @ (design.mean(0) @ basis))
        if cells:
            sizes = np.sqrt([len(rows) for rows in cells])[:, None]
            centres = np.array([design[rows].mean(0) for rows in cells]) @ basis
            shift = np.linalg.lstsq(sizes * centres, sizes * (by_cell[:, own] - whole[own]))[0]
            points[1:, slots] += basis @ shift[:, 0]
    return points


def _cells(design: np.ndarray, slots: int) -> list[np.ndarray]:
    """Return the rows of each cell, largest first."""
    distinct, cell = np.unique(design, axis=0, return_inverse=True)
    least = _ROWS_A_SLOT * slots
    if len(distinct) > min(_MOST_CELLS, max(len(design) // least, _BINS)):
        white = distinct @ whitening(distinct)
        centres = white[np.linspace(0, len(white) - 1, _BINS).astype(int)]
        for _ in range(_BINNING_ROUNDS):
            nearest = (np.square(centres).sum(1) - 2 * white @ centres.T).argmin(1)
            centres = np.array([white[nearest == k].mean(0) for k in np.unique(nearest)])
        cell = nearest[cell]
    cells = [np.flatnonzero(cell.ravel() == k) for k in np.unique(cell)]
    return sorted((rows for rows in cells if len(rows) >= least), key=len, reverse=True)


def _estimates(
    form: ScalarForm,
    scalar: Problem,
    dataset: int,
    parts: list[np.ndarray],
    options: Options,
    solve: Solve,
) -> np.ndarray:
    """Fit the model with scalars to parts of a data set. Return its points, or NaN for none."""
    space = scalar.space
    free = Restrictions(np.arange(space.size), np.full(space.entry_count, np.nan))
    points = np.full((len(parts), space.size), np.nan)
    for members, problem in form.on_parts(int(form.members[dataset]), parts):
        if problem.space.signature == space.signature:
            solution = solve(problem, Tasks(np.arange(problem.size), free), options)
            # A part may have other bounds than the whole.
            values = space.constrain(solution.point, problem.low, problem.high)
            found = space.unconstrain(values, scalar.low[dataset], scalar.high[dataset])
            points[members] = np.where(solution.ranked[:, None], found, np.nan)
    return points
