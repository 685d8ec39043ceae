"""Plots of one fit."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from akaike.errors import FitError, ModelError
from akaike.fitting.one_fit import PROFILE_LEVEL, PROFILE_POINTS, OneFit, entries_of
from akaike.infer import quantile_residuals
from akaike.infer.effects import given_effects
from akaike.infer.fitted_distribution import fitted_shares, sampled_argument
from akaike.infer.profile import cutoffs_of
from akaike.infer.residuals import has_levels, is_censored, response_of
from akaike.plots import categories, means, samples
from akaike.plots.common import LEVEL, MOST_CURVES, MOST_ROWS, first_of
from akaike.show import Chart


def check_converged(fit: OneFit) -> None:
    if not fit.converged:
        raise FitError(f"{fit.name} has no maximum to plot. {fit.message}", fit)


def _has_mean(fit: OneFit) -> bool:
    check_converged(fit)
    return fit.fitted.info.mean is not None


def default_kind(fit: OneFit) -> str:
    """Return "fit" where the model says enough for it, and else "estimates"."""
    if not _has_mean(fit):
        has_response = fit.fitted.info.observation.response is not None
        return "fit" if has_response and sampled_argument(fit.fitted) else "estimates"
    try:
        response_of(fit.fitted)
    except ModelError:
        return "estimates"
    return "fit"


def with_data(fits: Sequence[OneFit], ax: Any, title: str, x: str | None) -> Any:
    """Draw the models' means if all have one, and else their distributions."""
    if not all(map(_has_mean, fits)):
        return samples.draw(fits, ax, title)
    of_levels = [fit for fit in fits if has_levels(fit.fitted)]
    if not of_levels:
        return means.draw(fits, ax, title, x)
    if len(of_levels) < len(fits):
        title += ", models of categories only"
    return categories.draw(of_levels, ax, title, x)


def data_and_model(fit: OneFit, ax: Any, x: str | None = None) -> Any:
    return with_data([fit], ax, fit.name, x)


def _residuals(fit: OneFit) -> tuple[str, np.ndarray, np.ndarray]:
    """Return the response's name, the fitted means and the residuals."""
    mean = means.observed_means(fit)[0]
    y_name, y = means.response(fit)
    return y_name, mean, y - mean


def residuals(fit: OneFit, ax: Any, x: str | None = None) -> Any:
    if _has_mean(fit) and has_levels(fit.fitted):
        return categories.residuals(fit, ax, x)
    y_name, mean, values = _residuals(fit)
    predictors = means.Predictors([fit])
    positions = mean if x is None else predictors.columns[predictors.check(x)]
    chart = Chart(ax, fit.name, x or f"fitted {y_name}", "residual")
    means.draw_rows(chart, fit, positions, values)
    chart.level(0)
    if x in predictors.levels:
        chart.columns(predictors.levels[x])
    return chart.finish()


def _quantile_residuals(fit: OneFit) -> np.ndarray | None:
    """Return None where plain residuals serve as well, or the model says too little."""
    info = fit.fitted.info
    is_plain = info.is_least_squares and info.is_mean_linear and info.has_residual
    if info.survival is not None and not is_plain:
        return quantile_residuals.from_tails(given_effects(fit.fitted))
    sds = quantile_residuals.error_sds(fit.fitted)
    return None if sds is None else _residuals(fit)[2] / sds


def qq(fit: OneFit, ax: Any) -> Any:
    """Residuals against normal quantiles or, without a mean, the sample against the model's."""
    from scipy.special import ndtri  # slow to import

    if _has_mean(fit) and has_levels(fit.fitted):
        raise ModelError(f"The categories of {fit.name} have no quantiles. Use plot('residuals').")
    if _has_mean(fit) and is_censored(fit.fitted):
        expected, seen = map(
            ndtri, samples.midpoints(fitted_shares(given_effects(fit.fitted)), top=1.0)
        )
        chart = Chart(ax, fit.name, "normal quantile", "quantile residual")
    elif _has_mean(fit):
        scaled = _quantile_residuals(fit)
        seen = _residuals(fit)[2] if scaled is None else scaled
        seen = np.sort(seen[~np.isnan(seen)])  # a gap has no residual
        expected = ndtri((np.arange(len(seen)) + 0.5) / len(seen))
        expected *= seen.std() if scaled is None else 1
        label = "residual" if scaled is None else "quantile residual"
        chart = Chart(ax, fit.name, "normal quantile", label)
    else:
        column, expected, seen = samples.quantiles(fit)
        chart = Chart(ax, fit.name, "fitted quantile", column)
    chart.points(expected, seen)
    chart.diagonal(float(np.median(seen)))
    return chart.finish()


def profile(fit: OneFit, ax: Any, name: str | None = None) -> Any:
    """One parameter on its own scale, or several on that of their standard errors."""
    estimate, se = fit.by_label("entries"), fit.by_label("se")
    with_se = list(compress(fit.labels, se > 0))
    labels = [name] if name is not None else with_se[:MOST_CURVES] or fit.labels[:1]
    curves = {label: fit.profile(label, None, PROFILE_LEVEL, PROFILE_POINTS) for label in labels}
    y_label, cutoff_label = "profile log-likelihood less the maximum", "95% interval"
    if len(labels) == 1:
        values, loglik = curves[labels[0]]
        chart = Chart(ax, fit.name, labels[0], y_label)
        chart.curve(values, loglik - fit.loglik, None)
    else:
        title = first_of(fit.name, len(labels), len(with_se))
        chart = Chart(ax, title, "standard errors from the estimate", y_label)
        for label, (values, loglik) in curves.items():
            row = fit.labels.index(label)
            chart.curve((values - estimate[row]) / se[row], loglik - fit.loglik, label)
        if np.isfinite(fit.fitted.residual_df[0]):  # then sigma has a cutoff of its own
            cutoff_label += f" of {labels[0]}"
    (entry,) = entries_of(fit.fitted, labels[:1]).values()
    chart.level(-(cutoffs_of(fit.fitted, LEVEL)[entry].item() ** 2) / 2, cutoff_label)
    return chart.finish()


def estimates(fit: OneFit, ax: Any) -> Any:
    check_converged(fit)
    labels = fit.labels[:MOST_ROWS]
    low, high = np.reshape(list(fit.confint(LEVEL, "wald", labels).values()), (-1, 2)).T
    title = first_of(fit.name, len(labels), len(fit.labels))
    chart = Chart(ax, title, "estimate and 95% interval")
    chart.intervals(chart.rows(labels), fit.by_label("entries")[:MOST_ROWS], low, high)
    return chart.finish()
