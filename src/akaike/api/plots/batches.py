"""Plots over many data sets."""

from typing import Any

import numpy as np

from akaike.api.comparisons import Comparisons
from akaike.api.fits import Fits
from akaike.api.plots.means import LEVEL
from akaike.api.plots.single import MOST_ROWS, first_of
from akaike.errors import DataError, FitError, ModelError, counted, listing, suggestion
from akaike.show import Chart

_MOST_STRIPES = 100
_MOST_COLOURS = 9


def _estimates(fits: Fits, name: str | None) -> np.ndarray:
    """Return data sets x parameters, or the column of one parameter."""
    if not fits.converged.any():
        raise FitError(f"{fits.name} has no maximum on any data set, so there is nothing to plot.")
    if not fits.labels:
        raise ModelError(f"{fits.name} has no free parameter to plot.")
    values = fits._by_label("entries")
    if name is not None and name not in fits.labels:
        known = fits.labels
        raise ModelError(f"name= must be one of {listing(known)}.{suggestion(name, known)}")
    return values if name is None else values[:, fits.labels.index(name)]


def spread(fits: Fits, ax: Any, name: str | None = None) -> Any:
    """The range of every parameter, or the histogram of one."""
    name = fits.labels[0] if name is None and len(fits.labels) == 1 else name
    values, title = (
        _estimates(fits, name),
        f"{fits.name} on {counted(fits.converged.sum(), 'data set')}",
    )
    if name is not None:
        chart = Chart(ax, title, f"estimate of {name}", "density")
        chart.histogram(values[np.isfinite(values)])
        return chart.finish()
    values, title = values[:, :MOST_ROWS], first_of(title, MOST_ROWS, len(fits.labels))
    chart = Chart(ax, title, "estimates, with their median and central 95%")
    rows = chart.rows(fits.labels[:MOST_ROWS])
    chart.points(values.ravel(), np.add.outer(np.linspace(0.1, 0.4, len(values)), rows).ravel())
    chart.intervals(rows, *np.nanquantile(values, [0.5, 0.025, 0.975], 0))
    return chart.finish()


def estimates(fits: Fits, ax: Any, name: str | None = None) -> Any:
    """One parameter, by default the first, in each data set."""
    name = next(iter(fits.labels), "") if name is None else name
    values, ends = _estimates(fits, name), fits.confint(LEVEL, names=name)[name]
    chart = Chart(ax, fits.name, "data set", f"{name} and its 95% interval")
    chart.intervals(np.arange(len(fits)), values, *ends, across=False)
    chart.columns(fits.keys)
    return chart.finish()


def _title(result: Comparisons) -> str:
    return f"Ranked by {result._basis}"


def frequency(result: Comparisons, ax: Any, top: int = MOST_ROWS) -> Any:
    order = np.argsort(-result.frequency, kind="stable")[:top]
    chart = Chart(ax, first_of(_title(result), top, len(result.names)), "share of data sets won")
    names = [result.names[i] for i in order]
    chart.bars(names, result.frequency[order], [f"{wins:,}" for wins in result._wins[order]])
    return chart.finish()


def weights(result: Comparisons, ax: Any, x: Any = None) -> Any:
    """Who wins where: the weights in each data set, in order of ``x``, one value for each."""
    if x is not None and np.shape(x) != (len(result),):
        raise DataError(f"x= needs one value for each of the {len(result):,} data sets.")
    order = np.arange(len(result)) if x is None else np.argsort(x, kind="stable")
    keys = result.keys if x is None else np.asarray(x).tolist()
    stripes = np.array_split(order, min(len(order), _MOST_STRIPES))
    shares = np.array([result.weight[stripe].mean(0) for stripe in stripes]).T
    names = result.names
    if len(names) > _MOST_COLOURS + 1:
        kept, rest = np.split(np.argsort(-shares.sum(1), kind="stable"), [_MOST_COLOURS])
        names = [*(names[i] for i in kept), f"{len(rest)} others"]
        shares = np.vstack([shares[kept], shares[rest].sum(0)])
    y = "weight" if len(stripes) == len(order) else "mean weight of neighbouring data sets"
    chart = Chart(ax, _title(result), "data set" if x is None else getattr(x, "name", "") or "x", y)
    chart.stack(shares, names)
    chart.columns([keys[stripe[0]] for stripe in stripes])
    return chart.finish(outside=True)
