"""Plots of one fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from akaike.api.fit import Fit
from akaike.api.plots import means, samples
from akaike.api.uncertainty import places
from akaike.errors import FitError, ModelError
from akaike.infer.profile import cutoffs_of
from akaike.infer.residuals import response_of
from akaike.show import Chart

MOST_ROWS = 20
MOST_CURVES = 6


def first_of(title: str, shown: int, total: int) -> str:
    return title if shown >= total else f"{title} (the first {shown} of {total:,})"


def _check_converged(result: Fit) -> None:
    if not result.converged:
        raise FitError(f"{result.name} has no maximum to plot. {result.message}", result)


def _has_mean(result: Fit) -> bool:
    _check_converged(result)
    return result._fitted.bound.model.info.mean is not None


def default(result: Fit) -> str:
    """Return "fit" where the model says enough for it, and else "estimates"."""
    if not _has_mean(result):
        declared = result._fitted.bound.model.info.observation.response is not None
        return "fit" if declared and samples.sampled_argument(result) else "estimates"
    try:
        response_of(result._fitted)
    except ModelError:
        return "estimates"
    return "fit"


def with_data(fits: Sequence[Fit], ax: Any, title: str, x: str | None) -> Any:
    """Draw the models' means if all have one, and else their distributions."""
    if all(map(_has_mean, fits)):
        return means.draw(fits, ax, title, x)
    return samples.draw(fits, ax, title)


def fit(result: Fit, ax: Any, x: str | None = None) -> Any:
    return with_data([result], ax, result.name, x)


def _residuals(result: Fit) -> tuple[str, np.ndarray, np.ndarray]:
    _check_converged(result)
    (mean,), (name, y) = means.own_mean(result), means.response(result)
    return name, mean, y - mean


def residuals(result: Fit, ax: Any, x: str | None = None) -> Any:
    name, at, values = _residuals(result)
    predictors = means.Predictors([result])
    if x is not None:
        at = predictors.columns[predictors.check(x)]
    chart = Chart(ax, result.name, x or f"fitted {name}", "residual")
    chart.points(at, values)
    chart.level(0)
    if x in predictors.levels:
        chart.columns(predictors.levels[x])
    return chart.finish()


def qq(result: Fit, ax: Any) -> Any:
    if _has_mean(result):
        from scipy.special import ndtri

        seen = np.sort(_residuals(result)[2])
        expected = seen.std() * ndtri((np.arange(len(seen)) + 0.5) / len(seen))
        chart = Chart(ax, result.name, "normal quantile", "residual")
    else:
        name, expected, seen = samples.quantiles(result)
        chart = Chart(ax, result.name, "fitted quantile", name)
    chart.points(expected, seen)
    chart.diagonal(float(np.median(seen)))
    return chart.finish()


def profile(result: Fit, ax: Any, name: str | None = None) -> Any:
    """One parameter on its own scale, or several on that of their standard errors."""
    table = result.to_frame()
    usable = table.index[table.se > 0].tolist()
    names = [name] if name is not None else usable[:MOST_CURVES] or result.labels[:1]
    curves = {each: result.profile(each) for each in names}
    alone = len(names) == 1
    title = result.name if alone else first_of(result.name, len(names), len(usable))
    x = names[0] if alone else "standard errors from the estimate"
    chart = Chart(ax, title, x, "profile log-likelihood less the maximum")
    for each, (values, loglik) in curves.items():
        at = values if alone else (values - table.estimate[each]) / table.se[each]
        chart.curve(at, loglik - result.loglik, None if alone else each)
    (first,) = places(result._fitted, names[:1]).values()
    differs = bool(np.isfinite(result._fitted.residual_df[0]))  # sigma's from a coefficient's
    label = "95% interval" + f" of {names[0]}" * (differs and not alone)
    chart.level(-(cutoffs_of(result._fitted, means.LEVEL)[first].item() ** 2) / 2, label)
    return chart.finish()


def estimates(result: Fit, ax: Any) -> Any:
    _check_converged(result)
    names = result.labels[:MOST_ROWS]
    ends = np.reshape(list(result.confint(means.LEVEL, names=names).values()), (-1, 2))
    title = first_of(result.name, len(names), len(result.labels))
    chart = Chart(ax, title, "estimate and 95% interval")
    chart.intervals(chart.rows(names), result._estimates()["estimate"][:MOST_ROWS], *ends.T)
    return chart.finish()
