"""What the residuals about a model's mean say: least-squares quality and overdispersion."""

import numpy as np

from akaike import least_squares
from akaike.declare.arguments import arguments
from akaike.errors import ModelError, listing
from akaike.infer import predict
from akaike.infer.density_check import moments
from akaike.infer.fitted import Fitted
from akaike.infer.observations import check_ungrouped, counts_of, declared_response, observed
from akaike.infer.parameter_function import ParameterFunction


def response_of(fitted: Fitted) -> str:
    """Return the argument that the mean describes: as declared, or the one that the mean omits."""
    model, observation = fitted.bound.model, fitted.info.observation
    if observation.proportion is not None:
        return observation.proportion
    if observation.response is not None:
        if (declared := declared_response(fitted)) is None:
            raise ModelError(f"{model.name} does not read its response, {observation.response!r}.")
        return declared
    mean = arguments(predict.mean_of(fitted))
    others = [name for name in fitted.problem.density.columns if name not in mean]
    if len(others) != 1:
        choice = f": it could be any of {listing(others)}" if others else ""
        raise ModelError(
            f"The response of {model.name} is not known{choice}. Give response= to ak.model."
        )
    return others[0]


def _response_and_mean(fitted: Fitted) -> tuple[np.ndarray, np.ndarray, int]:
    """Return both as flat arrays, and the number of coefficients estimated for the mean."""
    columns = fitted.columns(0)
    traced = ParameterFunction(predict.mean_of(fitted), fitted, columns)
    mean, y = traced.run(fitted.entries, None)[0][0], columns[response_of(fitted)]
    if mean.ndim and mean.shape != y.shape:
        raise ModelError(
            f"The mean of {fitted.bound.model.name} has shape {mean.shape} and its response has "
            f"{y.shape}. Have mean= return one value for each observation."
        )
    return y.ravel(), np.broadcast_to(mean, y.shape).ravel(), _coefficient_count(fitted, traced)


def _coefficient_count(fitted: Fitted, mean: ParameterFunction) -> int:
    """Count the free slots on which the mean depends, less any that are redundant."""
    space, restrictions, graph = fitted.space, fitted.restrictions_of(0), mean.density.graph
    is_used = np.zeros(space.entry_count, bool)
    for where, value in zip(mean.places.values(), mean.density.parameters, strict=True):
        is_used[where] |= not graph.downstream([value]).isdisjoint(graph.outputs)
    slots = np.unique(restrictions.source[is_used[space.owners] & (restrictions.source >= 0)])
    redundant = restrictions.free.sum() - fitted.solution.k[0]
    return int(len(slots) - min(redundant, fitted.solution.no_se[0, slots].sum()))


def quality(fitted: Fitted) -> least_squares.Quality:
    """Measure the mean against the response. A row with a frequency is repeated that often."""
    y, mean, m = _response_and_mean(fitted.reconditioned)
    counts = counts_of(fitted, len(y)) * ~np.isnan(y)  # a gap has no residual
    mean = mean.repeat(counts) if fitted.solution.ranked[0] else np.full(counts.sum(), np.nan)
    return least_squares.quality(y.repeat(counts), mean, m)


def pearson(fitted: Fitted) -> np.ndarray:
    """Return each row's (y - E y) / sd y, for a model that knows its variance."""
    info, columns = fitted.info, fitted.columns(0)
    assert info.variance is not None and info.observation.response is not None
    mean = predict.evaluate(predict.mean_of(fitted), fitted, columns, se=False).estimate[0]
    pairs = zip(fitted.space.parameters, fitted.space.entries, strict=True)
    parameters = {each.name: fitted.entries[0, where].reshape(each.shape) for each, where in pairs}
    trials = info.observation.read(columns).get("trials", 1)
    excess = columns[info.observation.response] - trials * mean
    sd = np.sqrt(trials * info.variance(mean, parameters))
    return np.divide(excess, sd, out=np.zeros(excess.shape), where=sd > 0)


def dispersion(fitted: Fitted) -> float:
    """Return the sum of squared Pearson residuals over the residual degrees of freedom."""
    model, columns = fitted.bound.model, fitted.columns(0)
    if not model.info.observation.discrete:
        raise ModelError(
            f"c_hat is for counts, and {model.name} is not declared as a model of them. Use a "
            "count or binomial regression, or give discrete=True and response= to ak.model."
        )
    check_ungrouped(fitted, "c_hat")
    if model.info.variance is not None:
        residuals = pearson(fitted)
    else:
        observed(fitted, "c_hat")
        name = response_of(fitted)
        centre, variance = moments(fitted, name)
        residuals = (columns[name] - centre) / np.sqrt(np.where(variance > 0, variance, np.inf))
    counts = counts_of(fitted, len(residuals))
    df = counts.sum() - fitted.solution.k[0]
    if df <= 0:
        raise ModelError(f"c_hat needs more rows than parameters. Simplify {model.name}.")
    return float(counts @ np.square(residuals) / df)
