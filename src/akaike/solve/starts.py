"""Starting points that span the scales of the data.

The model's units say which scales a parameter has. The random numbers depend on the seed alone,
so a data set gets the same starts in a batch as on its own.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from akaike.engine.engine import Engine
from akaike.problem import ParameterSpace, SolverHints, TracedFunction

_QUANTILES = 129
_SAMPLE = 4096


class _Scales(NamedTuple):
    """For data sets x sources: quantiles, and the logarithms of the spread and the count."""

    quantiles: np.ndarray
    spread: np.ndarray
    log_count: np.ndarray


class _Plan(NamedTuple):
    """The random part of starts x entries guesses."""

    powers: np.ndarray  # x sources
    by_spread: np.ndarray  # else a source's scale is the size of one of its values
    rank: np.ndarray  # which of its values, as a position among the quantiles
    jitter: np.ndarray
    finer: np.ndarray  # how far to go from the spread towards the spacing of the values
    sign: np.ndarray
    place: np.ndarray  # the source that the guess is a value of, or -1
    outside: np.ndarray  # how many spreads beyond the source's range that value lies
    noise: np.ndarray


class Starts:
    """Draws starts for the tasks of an engine."""

    def __init__(self, engine: Engine, tasks: np.ndarray) -> None:
        self.engine, self.problem = engine, engine.problem
        datasets = engine.tasks.dataset[tasks]
        unique, where = (
            np.unique(datasets, return_inverse=True) if len(tasks) > 1 else (datasets, 0)
        )
        self.row = np.zeros(engine.count, int)
        self.row[tasks] = where
        self.datasets = unique
        self.scales = self._measure()

    def draw(self, tasks: np.ndarray, count: int, stage: int) -> np.ndarray:
        """Return tasks x count x slots starts, which grow wilder by stage.

        The first of stage 0 is the centre: the declared start, or else a plain guess.
        """
        space, rows = self.problem.space, self.row[tasks]
        plan = _plan(self.problem.density, space, self.engine.options.seed, count, stage)
        quantiles, spread, log_count = (each[rows] for each in self.scales)
        below, share = np.divmod(plan.rank, 1)
        below = below.astype(int)
        above = np.minimum(below + 1, _QUANTILES - 1)
        # From here on, arrays are tasks x sources x starts x entries.
        values = quantiles[..., below] * (1 - share) + quantiles[..., above] * share
        spread = spread[..., None, None]
        with np.errstate(all="ignore"):
            scale = np.where(plan.by_spread | (values == 0), spread, np.log(np.abs(values)))
            scale = scale - plan.finer * log_count[..., None, None]
            size = np.exp((scale * plan.powers.transpose(2, 0, 1)).sum(1) + plan.jitter)
            places = values + plan.outside * np.exp(spread)
            is_place = plan.place == np.arange(values.shape[1])[:, None, None]
            entries = np.where(plan.place >= 0, (places * is_place).sum(1), size * plan.sign)
            points = self._points(rows, entries, size, plan.noise)
        if stage == 0:
            for given in self._declared(tasks):
                points[:, 0] = np.where(np.isnan(given), points[:, 0], given)
        return np.where(np.isnan(points), 0.0, np.minimum(np.maximum(points, -1e150), 1e150))

    def suggested(self, tasks: np.ndarray) -> list[np.ndarray]:
        """Return the starts that the model's structure suggests, if any."""
        structure = self.engine.hints
        if type(structure).starts is SolverHints.starts:
            return []
        return [self._each_dataset(partial(structure.starts, self.problem), tasks)]

    def is_declared(self) -> bool:
        return self.problem.init is not None or self.engine.tasks.init is not None

    def _declared(self, tasks: np.ndarray) -> list[np.ndarray]:
        given = []
        if self.problem.init is not None:
            given.append(self._each_dataset(self.problem.init, tasks))
        if (init := self.engine.tasks.init) is not None:
            given.append(np.broadcast_to(init, (self.engine.count, self.engine.size))[tasks])
        return given

    def _each_dataset(self, function: Callable[[int], Any], tasks: np.ndarray) -> np.ndarray:
        datasets = self.engine.tasks.dataset[tasks].tolist()
        found = {dataset: function(dataset) for dataset in set(datasets)}
        return np.array([found[dataset] for dataset in datasets])

    def _points(
        self, rows: np.ndarray, entries: np.ndarray, size: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        space, datasets = self.problem.space, self.datasets[rows]
        noise = noise[:, space.owners]
        slots = np.empty((*entries.shape[:-1], space.size))
        for block, own, where in zip(space.parameters, space.slots, space.entries, strict=True):
            slots[..., own] = block.constraint.guess(entries[..., where], noise[:, own])
        low, high = self.problem.low[datasets, None], self.problem.high[datasets, None]
        points = space.unconstrain(slots, low, high)
        between = space.lower & space.upper
        # A guess outside its bounds gives its size, and half of those in an interval are even.
        fallback = np.where(between, 1.5 * noise, np.log(size[..., space.owners]))
        even = between & (noise * 1000 % 1 < 0.5) & space.entrywise
        return np.where(np.isfinite(points) & ~even, points, fallback)

    def _measure(self) -> _Scales:
        density = self.problem.density
        sources = density.units.sources
        quantiles = np.zeros((len(self.datasets), len(sources), _QUANTILES))
        count = np.zeros(quantiles.shape[:2])
        for row, dataset in enumerate(self.datasets):
            named = self.problem.dataset(dataset)
            columns = [named[name] for name in density.columns]
            for source, recipe in enumerate(sources):
                with np.errstate(all="ignore"):
                    values = np.ravel(recipe(columns))
                quantiles[row, source], count[row, source] = _quantiles(values), len(values)
        with np.errstate(all="ignore"):
            centred = quantiles - quantiles.sum(-1, keepdims=True) / _QUANTILES
            spread = np.log(np.hypot.reduce(centred, -1) / math.sqrt(_QUANTILES))
            size = np.log(np.abs(quantiles[..., 0]))
        # A column that does not vary still has a size, unless it is zero.
        spread = np.where(quantiles[..., 0] < quantiles[..., -1], spread, size)
        return _Scales(quantiles, np.where(np.isfinite(spread), spread, 0.0), np.log(count + 1))


def _quantiles(values: np.ndarray) -> np.ndarray:
    if len(values) > 2 * _SAMPLE:  # the extremes stay, since a support may end at them
        step = len(values) // _SAMPLE | 1
        values = np.append(values[::step], [values.min(), values.max()])
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        return np.zeros(_QUANTILES)
    ranks = np.arange(_QUANTILES) * ((len(values) - 1) / (_QUANTILES - 1))
    return np.interp(ranks, np.arange(len(values)), values)


@lru_cache(maxsize=64)
def _plan(
    density: TracedFunction, space: ParameterSpace, seed: int, count: int, stage: int
) -> _Plan:
    random = np.random.default_rng([seed, stage])
    units = density.units
    shape = (count, space.entry_count)
    sources = units.powers.shape[-1]

    def chance(probability: float) -> np.ndarray:
        return random.random(shape) < probability

    reading = np.arange(count) % len(units.powers)
    # Where the units are unknown, and now and then where they are known, try any.
    guessed = ~units.known[reading] | chance(0.12 if stage > 1 else 0.0)
    up, down = (
        random.integers(sources or 1, size=shape)[..., None] == np.arange(sources) for _ in range(2)
    )
    anything = 1.0 * up * chance(0.5)[..., None] - down * chance(0.35)[..., None]
    powers = np.where(guessed[..., None], anything, units.powers[reading])
    # Each entry's ranks cover the range evenly.
    rank = (random.permuted(np.indices(shape)[0], axis=0) + random.random(shape)) / count
    is_fine = chance(0.3) if stage else (np.arange(count) % 3 == 2)[:, None] & chance(0.7)
    finer = np.where(is_fine, random.random(shape), 0.0)
    by_spread = chance(0.5) | is_fine
    noise = random.normal(size=shape)
    jitter = noise * (0.7 if stage < 2 else np.where(chance(0.3), 2.5, 1.0))
    sign = np.where(chance(0.35), -1.0, 1.0)
    placed = chance(0.6) & ~is_fine
    outside = np.where(chance(0.12), (np.round(rank) - 0.5) * random.exponential(size=shape), 0.0)
    rank = np.where(outside != 0, np.round(rank), rank)
    sizes = np.repeat(
        [len(b.lower) for b in space.parameters], [e.stop - e.start for e in space.entries]
    )
    position = np.concatenate([np.zeros(0), *(np.arange(e.stop - e.start) for e in space.entries)])
    is_real = np.ones(space.entry_count, bool)
    is_real[space.owners] = ~space.bounded
    placed |= is_real & chance(0.5)
    # Many coefficients add up, so each must be smaller.
    jitter -= np.where(is_real, 0.5 * np.log(np.maximum(sizes / 3, 1)), 0.0)
    if stage == 0:
        powers[0] = np.where(units.known[0, :, None], units.powers[0], 0.0)
        rank[0] = (position + 0.5) / np.maximum(sizes, position + 1)
        by_spread[0], placed[0], sign[0] = True, is_real, ~is_real
        noise[0] = jitter[0] = outside[0] = 0.0
    is_single = (np.abs(powers).sum(-1) == 1) & (powers.sum(-1) == 1) & ((powers != 0).sum(-1) == 1)
    place = np.where(placed & is_single, (powers * np.arange(sources)).sum(-1), -1).astype(int)
    rank = rank * (_QUANTILES - 1)
    return _Plan(powers, by_spread, rank, jitter, finer, sign, place, outside, noise)
