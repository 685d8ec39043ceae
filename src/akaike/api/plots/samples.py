"""A sample, perhaps censored, with the distributions that were fitted to it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from akaike.api.fit import Fit
from akaike.errors import ModelError
from akaike.infer.density_check import conditional, ways_to_total
from akaike.infer.observations import counts_of, frequencies, independent
from akaike.show import Chart

_ROUNDS = 5000
_SETTLED = 1e-10
_GRID = 300


def sampled_argument(fit: Fit) -> str | None:
    """Return the argument whose rows all have one distribution, if the model is of that kind."""
    fitted = fit._fitted
    columns = fitted.columns(0)
    arrays = {name for name in fitted.problem.density.columns if columns[name].shape}
    names = list(arrays - {frequencies(fitted), *fitted.info.observation.sampling.values()})
    return names[0] if len(names) == 1 and columns[names[0]].ndim == 1 else None


class Sample:
    """Values that lie from ``low`` to ``high``, each seen only for exceeding its ``entry``."""

    def __init__(self, fit: Fit) -> None:
        fitted, argument = fit._fitted, sampled_argument(fit)
        if argument is None:
            raise ModelError(
                f"{fit.name} has no mean, and is not one distribution for one column. Give mean= "
                "to ak.model, or use plot('estimates')."
            )
        independent(fitted, "A plot of the distribution", by_row=False)
        model, columns = fitted.bound.model, fitted.columns(0)
        known = model.info.observation.read(columns)
        self.argument, self.name, self.low = argument, model.column(argument), columns[argument]
        self.high = np.where(known.get("event", 1) == 1, known.get("upper", self.low), np.inf)
        self.entry = known.get("entry", np.full(len(self.low), -np.inf))
        self.counts = counts_of(fitted, len(self.low))
        self.is_plain = bool((self.low == self.high).all()) and "entry" not in known
        # A count's interval holds its lower end, unless it is censored by an event code.
        self.closed = (self.low == self.high) | (
            bool(model.info.observation.discrete) and "upper" in known
        )
        ends = np.r_[self.low, self.high]
        self.seen = ends[np.isfinite(ends)]

    def masses(self) -> tuple[np.ndarray, np.ndarray]:
        """Return values and their probabilities, by Turnbull's (1976) self-consistent estimate.

        Under right-censoring alone it is that of Kaplan and Meier.
        """
        values = np.unique(self.high)
        size = len(values)
        first = np.where(
            self.closed, *(np.searchsorted(values, self.low, side) for side in ("left", "right"))
        )
        stop = np.searchsorted(values, self.high, "right")
        entered = np.minimum(np.searchsorted(values, self.entry, "right"), first)
        mass = np.full(size, 1 / size)
        for _ in range(_ROUNDS):
            total = np.r_[0, mass.cumsum()]
            seen = self.counts / np.maximum(total[stop] - total[first], 1e-300)
            unseen = self.counts / np.maximum(1 - total[entered], 1e-300)
            change = np.bincount(first, seen, size + 1) - np.bincount(stop, seen, size + 1)
            change -= np.bincount(entered, unseen, size + 1)
            expected = mass * np.maximum(change.cumsum()[:size] + unseen.sum(), 0)
            mass, before = expected / expected.sum(), mass
            if np.abs(mass - before).max() < _SETTLED:
                break
        return values, mass


class Distribution(NamedTuple):
    """A fitted distribution on a grid."""

    grid: np.ndarray
    density: np.ndarray
    cdf: np.ndarray
    whole: bool

    def quantile(self, p: np.ndarray) -> np.ndarray:
        if self.whole:
            return self.grid[np.minimum(np.searchsorted(self.cdf, p), len(self.grid) - 1)]
        return np.interp(p, self.cdf, self.grid)


@np.errstate(all="ignore")
def distribution(fit: Fit, sample: Sample) -> Distribution:
    """Sum a model's own density over the first usual support on which it comes to 1."""
    least, most = sample.seen.min(), sample.seen.max()
    # Poles lie at 0 or 1, and tails may be heavy.
    reach = (most - least or 1.0) * np.geomspace(1e-20, 1e9, 4000)
    around = np.add.outer([0, 1, least, most], np.r_[-reach, reach]).ravel()
    points = np.r_[around, np.linspace(least, most, 4000), sample.seen]
    row = int(np.argmin(sample.entry))
    for whole, (low, high) in ways_to_total(
        sample.seen, fit._fitted.bound.model.info.observation.discrete, None
    ):
        grid = np.unique(points.round().clip(-1e15, 1e15) if whole else points)
        density = np.exp(conditional(fit._fitted, sample.argument, row, whole)(grid))
        density = np.where((grid >= low) & (grid <= high) & np.isfinite(density), density, 0.0)
        trapezoids = np.r_[0, np.diff(grid) * (density[1:] + density[:-1]) / 2]
        cdf = trapezoids.cumsum() + whole * density / 2
        if abs(cdf[-1] - 1) < 0.02:
            return Distribution(grid, density, cdf / cdf[-1], whole)
    raise ModelError(
        f"The density of {fit.name} does not come to 1 over {sample.name!r}. See check_density, "
        "or use plot('estimates')."
    )


def draw(fits: Sequence[Fit], ax: Any, title: str) -> Any:
    """Plot densities over a histogram, or survival curves where a histogram would mislead."""
    sample = Sample(fits[0])
    found = [distribution(fit, Sample(fit)) for fit in fits]
    whole, least, most = found[0].whole, sample.seen.min(), sample.seen.max()
    x = np.linspace(least, most, _GRID)
    x = np.unique(x.round()) if whole else x
    if sample.is_plain:
        chart = Chart(ax, title, sample.name, "probability" if whole else "density")
        chart.histogram(sample.low, sample.counts, whole)
    else:
        values, mass = sample.masses()
        chart = Chart(ax, title, sample.name, "probability of exceeding")
        survival = np.r_[1, 1 - mass.cumsum()[np.isfinite(values)]]
        at = np.r_[least, values[np.isfinite(values)], most]
        chart.steps(at, np.append(survival, survival[-1]), "data")
    for fit, each in zip(fits, found, strict=True):
        y = np.interp(x, each.grid, each.density if sample.is_plain else 1 - each.cdf)
        chart.curve(x, y, fit.name, marked=whole and len(x) < 60)
    return chart.finish()


def quantiles(fit: Fit) -> tuple[str, np.ndarray, np.ndarray]:
    """Return the column's name, the fitted quantiles, and the values that they should match."""
    sample = Sample(fit)
    values, mass = sample.masses()
    shown = np.isfinite(values) & (mass > 0.01 / sample.counts.sum())
    expected = distribution(fit, sample).quantile(mass.cumsum() - mass / 2)
    return sample.name, expected[shown], values[shown]
