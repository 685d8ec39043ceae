"""Plots of a comparison."""

from collections.abc import Callable
from typing import Any

import numpy as np

from akaike.api.averaging import Average
from akaike.api.comparison import Comparison
from akaike.api.plots.means import LEVEL
from akaike.api.plots.single import MOST_CURVES, MOST_ROWS, first_of, with_data
from akaike.api.scores import usual_criteria
from akaike.errors import FitError
from akaike.infer.wald import critical
from akaike.show import Chart

_BY_SIZE = "The best model of each size"
_SIZE = "k, the number of parameters"


def weights(result: Comparison, ax: Any, top: int = MOST_ROWS) -> Any:
    names, criterion = result._names(top), result._criterion.title
    notes = ["not ranked" if np.isnan(d) else f"Δ = {d:.2f}" for d in result.delta[:top]]
    chart = Chart(ax, first_of(f"Ranked by {criterion}", top, len(result)), f"{criterion} weight")
    chart.bars(names, result.weight[:top], notes)
    return chart.finish()


def _ranked(result: Comparison) -> np.ndarray:
    ranks = np.flatnonzero(~np.isnan(result.loglik))
    if not len(ranks):
        raise FitError("No model has a maximum, so there is nothing to plot.")
    return ranks


def fit(result: Comparison, ax: Any, x: str | None = None, top: int = MOST_CURVES) -> Any:
    ranks = _ranked(result)
    title = first_of(f"Ranked by {result._criterion.title}", top, len(ranks))
    return with_data([result[rank] for rank in ranks[:top].tolist()], ax, title, x)


def _best_of_each_size(result: Comparison) -> np.ndarray:
    ranks = _ranked(result)
    return ranks[np.unique(result.k[ranks], return_index=True)[1]]


def criteria(result: Comparison, ax: Any) -> Any:
    ranked = [result.rank_by(name) for name in usual_criteria(result.n)]
    best = [_best_of_each_size(each) for each in ranked]
    chart = Chart(ax, _BY_SIZE, _SIZE, "difference from the lowest score")
    for each, ranks in zip(ranked, best, strict=True):
        chart.curve(each.k[ranks], each.delta[ranks], each._criterion.title, marked=True)
    chart.whole_x()
    chart.compress_y(10)
    return chart.finish()


def quality(**titles: str) -> Callable[..., Any]:
    """Return the plot of these fields of `Fit.quality` against model size."""

    def draw(result: Comparison, ax: Any) -> Any:
        ranks = _best_of_each_size(result)
        found = [result[rank].quality for rank in ranks.tolist()]
        chart = Chart(ax, _BY_SIZE, _SIZE, ", ".join(titles.values()))
        for field, title in titles.items():
            values = [getattr(each, field) for each in found]
            chart.curve(result.k[ranks], values, title if len(titles) > 1 else None, marked=True)
        chart.whole_x()
        return chart.finish()

    return draw


def importance(result: Comparison, ax: Any, top: int = MOST_ROWS) -> Any:
    found = result.importance()
    shares = list(found.values())[:top]
    x = f"summed {result._criterion.title} weight"
    chart = Chart(ax, first_of("Importance", top, len(found)), x)
    chart.bars(list(found)[:top], shares, [f"{share:.2f}" for share in shares])
    return chart.finish()


def averages(result: Average, ax: Any) -> Any:
    table = result.to_frame()
    shown, reach = table[:MOST_ROWS], critical(LEVEL) * table.se[:MOST_ROWS]
    title = first_of("Averaged over models", MOST_ROWS, len(table))
    chart = Chart(ax, title, "estimate and 95% interval")
    centre = shown.estimate
    chart.intervals(chart.rows(list(shown.index)), centre, centre - reach, centre + reach)
    return chart.finish()
