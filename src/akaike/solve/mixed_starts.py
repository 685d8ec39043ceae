"""Starts for a model with random effects, each of whose steps costs an integral.

So the search for the other parameters is made without the effects, and only a few starts around
that result are climbed with them. A regression knows good starts, and needs no such search.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from akaike.engine.engine import Engine, Options
from akaike.problem import Problem, Restrictions, Solution, SolverHints, Tasks
from akaike.solve.starts import Starts

Solve = Callable[[Problem, Tasks, Options], Solution]

# With fewer clusters, even a concave model often has two maxima in an sd, one of them at 0.
_MANY_CLUSTERS = 30
_STARTS, _STAGES = 3, 2  # in the first stage, and the most stages. A later one has twice the starts
# The second start has so many times larger sds, on the scale of their logarithm, and the third as
# much smaller. Between them they reach a maximum at 0, and one at which the groups differ most.
_LOG_SD_STEP = 1.4
_JITTER = 0.5  # the sd of a change in a bounded slot, or in a predictor, in that of its effects
# An effect's sd starts at so many standard errors of what one group would show of it.
_GROUP_ERRORS = 1.5


class _AroundCentre(SolverHints):
    """The hints of a mixed problem, for some of its data sets."""

    stages, most_starts = _STAGES, _STARTS

    def __init__(self, problem: Problem, centres: dict[int, tuple[np.ndarray, np.ndarray]]) -> None:
        assert problem.mixed is not None
        self.centres, effects = centres, problem.mixed.effects
        self.concave = effects.is_concave and problem.mixed.tiers[0].count >= _MANY_CLUSTERS
        self.sds, self.bounded = problem.space.slots[effects.sds], problem.space.bounded

    def random_starts(self, dataset: int, count: int, seed: list[int]) -> np.ndarray:
        centre, spread = self.centres[dataset]
        normal, other = np.random.default_rng(seed).normal(size=(2, count, len(centre)))
        changes = _JITTER * (normal * self.bounded + other @ spread.T)
        changes[:, self.sds] += _LOG_SD_STEP * np.resize([0, 1, -1], count)[:, None]
        changes[0] *= seed[-1] > 0  # the first of stage 0 is the centre
        return centre + changes


def with_mixed_starts(problem: Problem, tasks: Tasks, options: Options, solve: Solve) -> Problem:
    """Return a mixed problem with hints that give these tasks their starts."""
    assert problem.mixed is not None and problem.init is not None
    datasets, size = np.unique(tasks.dataset), problem.space.size
    centres = np.array([problem.init(dataset) for dataset in datasets.tolist()])
    spreads = np.zeros((len(datasets), size, size))
    if np.isnan(centres).any():
        centres, spreads = _from_fits_without_effects(problem, tasks, centres, options, solve)
    by_dataset = dict(zip(datasets.tolist(), zip(centres, spreads, strict=True), strict=True))
    hints = _AroundCentre(problem, by_dataset)
    return replace(problem, hints=hints, init=lambda dataset: by_dataset[dataset][0])


def without_effects(problem: Problem) -> Problem:
    """Return the conditional problem, at effects of 0."""
    assert problem.mixed is not None
    arrays = problem.mixed.arrays
    shared = {name: each for name, each in problem.shared.items() if name not in arrays}
    columns = {name: each for name, each in problem.columns.items() if name not in arrays}
    return replace(problem, shared=shared, columns=columns, mixed=None, hints=None)


def _from_fits_without_effects(
    problem: Problem, tasks: Tasks, declared: np.ndarray, options: Options, solve: Solve
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres, and factors of the spread of what one group would show."""
    assert problem.mixed is not None
    effects, space, datasets = problem.mixed.effects, problem.space, np.unique(tasks.dataset)
    sds, plain = space.slots[effects.sds], without_effects(problem)
    held = tasks.restrictions
    if held.source.size > space.size:  # they differ between tasks
        held = Restrictions(np.arange(space.size), np.full(space.entry_count, np.nan))
    source, pinned = held.source.ravel().copy(), held.pinned.ravel().copy()
    source[sds.start :], pinned[space.entries[effects.sds].start :] = -1, 0.0
    each_dataset = Tasks(datasets, Restrictions(source, pinned))
    options = replace(options, optimizer=None, starts=None)
    fits = solve(plain, each_dataset, options)

    # A parameter that heads for a limit without the effects may not do so with them.
    every = np.arange(len(datasets))
    guesses = Starts(Engine(plain, each_dataset, options), every).draw(every, 1, 0)[:, 0]
    is_known = fits.ranked[:, None] & ~fits.no_se & (source >= 0)
    centres = np.where(is_known, fits.point, guesses)
    centres[:, sds.start :] = declared[:, sds.start :]
    spreads = np.nan_to_num(fits.cov_factor) * is_known[..., None]
    for centre, spread, dataset in zip(centres, spreads, datasets.tolist(), strict=True):
        data = problem.dataset(dataset)
        sizes = np.sqrt(np.square(effects.multipliers(data)).mean(0))
        for block in effects.blocks:
            groups = len(np.unique(data[effects.groupings[block.grouping]]))
            for effect, number in enumerate(block.predictors, block.first):
                predictor = effects.predictors[number]
                design = data[predictor.design]
                first = space.slots[predictor.parameter].start + predictor.first
                own = slice(first, first + design.shape[1])
                error = np.linalg.norm(design.mean(0) @ spread[own]) * np.sqrt(groups)
                size = _GROUP_ERRORS * error or np.abs(design @ centre[own]).mean() or 1.0
                if np.isnan(centre[sds][effect]):
                    centre[sds][effect] = np.log(size / (sizes[effect] or 1.0))
    return centres, spreads
