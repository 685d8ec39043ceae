"""The data with the fitted means of one model or several."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from akaike.api.fit import Fit
from akaike.declare.arguments import arguments
from akaike.errors import DataError, ModelError, listing, suggestion
from akaike.infer.predict import mean_of
from akaike.infer.residuals import response_of
from akaike.show import Chart

LEVEL = 0.95
_GRID = 200


def response(fit: Fit) -> tuple[str, np.ndarray]:
    """Return the name and the values of what a model describes."""
    fitted = fit._fitted
    name = response_of(fitted)
    return fitted.bound.model.column(name), fitted.columns(0)[name].ravel()


def own_mean(fit: Fit, interval: float | None = None) -> np.ndarray:
    """Return the mean of each observation, with the ends of its band if asked, as rows."""
    found = fit.predict(interval=interval)
    shape = fit._fitted.columns(0)[response_of(fit._fitted)].shape
    return np.array([np.broadcast_to(v, shape).ravel() for v in (found if interval else [found])])


class Predictors:
    """The columns that the means of some fits read, by their names in the data."""

    def __init__(self, fits: Sequence[Fit]) -> None:
        self.columns: dict[str, np.ndarray] = {}
        self.levels: dict[str, tuple] = {}
        self.is_series = False
        for fit in fits:
            bound, read = fit._fitted.bound, fit._run.columns(fit._dataset)
            names = [*arguments(mean_of(fit._fitted))]
            if not bound.made.isdisjoint(names):
                names += arguments(bound.model.prepare)
            own = [bound.model.column(n) for n in names if n not in bound.model.declarations]
            self.columns |= {name: read[name] for name in own if name in read}
            self.levels |= fit._run.batch.levels
            self.is_series |= bound.model.info.unit.rows in ("sequential", "joint")
        name, y = response(fits[0])
        self.is_series |= name in self.columns
        self.varying = [k for k, v in self.columns.items() if v.shape == y.shape and k != name]

    def check(self, x: str) -> str:
        if x not in self.varying:
            known = listing(map(repr, self.varying)) or "none"
            raise ModelError(
                f"x= must be a predictor, and there are {known}.{suggestion(x, self.varying)}"
            )
        return x

    def along(self, x: str) -> tuple[np.ndarray, dict[str, Any]]:
        """Return a grid of one predictor, and data that hold the others at typical values."""
        seen = self.columns[x]
        grid = np.unique(seen) if x in self.levels else np.linspace(seen.min(), seen.max(), _GRID)
        data: dict[str, Any] = dict(self.columns)
        for name in self.varying:
            values = self.columns[name]
            coded = name in self.levels
            typical = np.bincount(values).argmax() if coded else np.sort(values)[len(values) // 2]
            data[name] = grid if name == x else np.full(len(grid), typical)
            if coded:
                data[name] = [self.levels[name][code] for code in data[name]]
        return grid, data


def draw(fits: Sequence[Fit], ax: Any, title: str, x: str | None) -> Any:
    """Plot against the one predictor or ``x``, against the row, or else against the fitted mean."""
    predictors, (name, y) = Predictors(fits), response(fits[0])
    interval = LEVEL if len(fits) == 1 else None
    labels = ["mean and 95% band"] if interval else [fit.name for fit in fits]
    if x is None and len(predictors.varying) > 1 and not predictors.is_series:
        means = [own_mean(fit)[0] for fit in fits]
        chart = Chart(ax, title, f"fitted {name}", name)
        for fit, mean in zip(fits, means, strict=True):
            chart.points(mean, y, None if interval else fit.name)
        chart.diagonal(float(y.mean()))
        return chart.finish()

    x = next(iter(predictors.varying), None) if x is None else predictors.check(x)
    at = np.arange(len(y)) if x is None else predictors.columns[x]
    curves = [_curve(fit, predictors, x, at, interval) for fit in fits]
    if len(predictors.varying) > 1 and not predictors.is_series:
        title += ", other predictors at typical values"
    chart = Chart(ax, title, x or "row", name)
    chart.points(at, y)
    for i, (label, (grid, mean, *band)) in enumerate(zip(labels, curves, strict=True)):
        if x in predictors.levels:
            low, high = band or (mean, mean)
            chart.intervals(grid + 0.06 * (i + 1), mean, low, high, False, label)
            chart.columns(predictors.levels[x])
        else:
            chart.curve(grid, mean, label, band or None)
    return chart.finish()


def _curve(
    fit: Fit, predictors: Predictors, x: str | None, at: np.ndarray, interval: float | None
) -> Sequence[np.ndarray]:
    """Return positions and means, then the ends of the band if there is one."""
    if x is not None and not predictors.is_series:
        grid, data = predictors.along(x)
        try:
            found = fit.predict(data, interval)
            return [grid, *(v * np.ones(len(grid)) for v in (found if interval else [found]))]
        except (DataError, ModelError):
            # An index, or a mean written for these very rows, has no values in between.
            if len(predictors.varying) > 1:
                raise
    order = np.argsort(at, kind="stable")
    return [at[order], *own_mean(fit, interval)[:, order]]
