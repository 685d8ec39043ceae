"""Which log-densities are those of independent observations, and how to weight their rows.

Every method that needs independent observations asks here first. The checks build on each other:
`_row_dependence`, then `pointwise_dependence`, then `observed`. Each takes the method's name as
``purpose``, for its message. Where the independent units are groups, `clusters` builds on these.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from akaike.declare.arguments import arguments
from akaike.declare.padding import Dependence, pointwise_counts
from akaike.errors import ModelError
from akaike.infer.fitted import Fitted
from akaike.infer.parameter_function import ParameterFunction
from akaike.problem import Padding, Problem, TracedFunction
from akaike.tracing.jax_compat import scan_counts
from akaike.tracing.rows import Mixing

# Relative: doubling true frequencies doubles each log-density, to within rounding error.
_PROPORTIONAL = 1e-10


def declared_response(fitted: Fitted) -> str | None:
    """Return the argument of the response that the model declares, if it reads that column."""
    model, columns = fitted.bound.model, fitted.columns(0)
    response = model.info.observation.response
    # The argument comes first: a predictor may have that name in the data.
    if response in columns:
        return response
    return next((name for name in columns if model.column(name) == response), None)


def check_ungrouped(fitted: Fitted, purpose: str) -> None:
    """Refuse a model that says that only whole groups of its rows are independent."""
    model = fitted.bound.model
    if (group := model.info.unit.group) is not None:
        raise ModelError(
            f"{purpose} needs independent rows, but in {model.name} only the groups of "
            f"{model.column(group)!r} are independent."
        )


def independent(fitted: Fitted, purpose: str, by_row: bool = True) -> Dependence:
    """Return how the log-densities run over rows, and refuse a model whose rows have an order.

    Unless they are needed ``by_row``, the user's word is enough where tracing shows nothing.
    """
    check_ungrouped(fitted, purpose)
    return _row_dependence(fitted, purpose, by_row, series=False)


def _row_dependence(fitted: Fitted, purpose: str, by_row: bool, series: bool) -> Dependence:
    """With ``series``, accept log-densities that are conditional on earlier rows.

    Their scores are uncorrelated, as those of independent rows are.
    """
    name, declared = fitted.bound.model.name, fitted.info.unit.rows
    dependence = fitted.bucket.layouts.dependence(declared)
    mixing = dependence.mixing & ~Mixing.POOLED
    if series and (mixing == Mixing.EARLIER or declared == "sequential"):
        return dependence
    if mixing == Mixing.UNKNOWN and declared == "independent":
        if by_row:
            raise ModelError(
                f"{purpose} needs to know which row each log-density of {name} belongs to. Return "
                "arrays with one entry for each row, from a function that works for any length."
            )
    elif series and mixing and declared != "joint":
        raise ModelError(
            f"{purpose} needs independent observations, or ones that are conditional on earlier "
            f"rows, but the log-densities of {name} may depend on later rows. If they do not, "
            "declare rows='independent' or 'sequential'. If groups of rows are independent, use "
            "per()."
        )
    elif mixing == Mixing.UNKNOWN:
        raise ModelError(
            f"{purpose} needs independent observations, but the log-densities of {name} may "
            "depend on other rows. If they are independent after all, declare rows='independent'."
        )
    elif mixing:
        has_tic = declared != "joint" and (mixing == Mixing.EARLIER or declared == "sequential")
        criteria = "AIC, AICc, BIC or tic" if has_tic else "AIC, AICc or BIC"
        raise ModelError(
            f"{purpose} needs independent observations, but the log-densities of {name} depend on "
            f"other rows or on their order, as in a series. Use {criteria} instead, or per() "
            "if there are several independent series."
        )
    return dependence


def frequencies(fitted: Fitted) -> str | None:
    """Return the column that says how often each row counts, if there is one.

    A ready-made model names it. In a user's, it is a column of whole numbers that sum to n, and to
    which the log-densities are proportional.
    """
    observation, columns = fitted.info.observation, fitted.columns(0)
    if (name := observation.weights) is not None:
        return name if (columns[name] != 1).any() else None
    if observation.is_complete:
        return None
    read = fitted.problem.density.columns
    candidates = (name for name in arguments(fitted.bound.model.n) if name in read)
    return next((name for name in candidates if _acts_as_frequencies(fitted, name)), None)


def _acts_as_frequencies(fitted: Fitted, name: str) -> bool:
    columns, n = fitted.columns(0), fitted.problem.n[fitted.datasets[0]]
    counts = columns[name]
    are_counts = counts.sum() == n and (counts >= 0).all() and (counts % 1 == 0).all()
    if not are_counts or fitted.bucket.layouts.exact.shapes != [counts.shape]:
        return False
    if (counts == 1).all():
        return False

    def log_densities_with(values: np.ndarray) -> np.ndarray:
        traced = ParameterFunction(fitted.bound.model.function, fitted, columns | {name: values})
        return traced.run(fitted.entries, None)[0]

    once, twice = log_densities_with(counts), log_densities_with(2 * counts)
    return np.allclose(twice, 2 * once, rtol=_PROPORTIONAL, atol=0.0, equal_nan=True)


def counts_of(fitted: Fitted, rows: int) -> np.ndarray:
    """Return how often each of so many rows counts."""
    name = frequencies(fitted)
    return np.ones(rows, int) if name is None else fitted.columns(0)[name].astype(int)


def counts_rows(fitted: Fitted, dependence: Dependence, purpose: str) -> bool:
    """Say whether an observation is a row with several log-densities, and not one of those.

    A model whose n counts neither is refused.
    """
    problem, dataset = fitted.problem, fitted.datasets[0]
    n, lengths = problem.n[dataset], problem.lengths[dataset]
    returned = int(pointwise_counts(problem.density, problem.padding, lengths[None])[0])
    if np.isnan(n) or n == returned or frequencies(fitted):
        return False
    if n == lengths[observed_row_sets(fitted, dependence)].sum():
        return True
    raise ModelError(
        f"{purpose} needs one log-density for each observation, but {fitted.bound.model.name} has "
        f"n = {n:g} and returns {returned}. Give each observation a row of its own, or multiply "
        "each log-density by a column of frequencies that sum to n."
    )


def observed_row_sets(fitted: Fitted, dependence: Dependence) -> list[int]:
    """Return the row sets whose rows are observations, as against tables of constants."""
    every = range(len(fitted.bucket.layouts.lengths))
    return sorted({along[0] for along in dependence.axes if along}) or list(every)


def observed(fitted: Fitted, purpose: str, by_row: bool = False) -> tuple[Dependence, bool]:
    """Check that a single fit's likelihood is a sum over independent observations.

    Return the answers of `independent` and of `counts_rows`.
    """
    dependence = pointwise_dependence(fitted, purpose, by_row)
    return dependence, counts_rows(fitted, dependence, purpose)


def pointwise_dependence(
    fitted: Fitted, purpose: str, by_row: bool = False, series: bool = False
) -> Dependence:
    """Check that each log-density is that of its own row: with ``series``, given earlier ones."""
    name, is_declared_series = fitted.bound.model.name, fitted.info.unit.rows == "sequential"
    if not all(fitted.problem.density.shapes):
        raise ModelError(
            f"{purpose} needs one log-density for each observation, but {name} returns a scalar, "
            "which belongs to none. Return the log-densities without summing them."
        )
    dependence = _row_dependence(fitted, purpose, by_row, series)
    if (
        dependence.mixing & Mixing.POOLED
        and not is_declared_series
        and _pools_estimates(fitted, dependence)
    ):
        raise ModelError(
            f"{purpose} needs independent observations, but each log-density of {name} depends on "
            "all rows, through a sum or mean that involves parameters. Make that a parameter "
            "itself."
        )
    return dependence


def _pools_estimates(fitted: Fitted, dependence: Dependence) -> bool:
    """Tell a pooled residual from a centred column, which is as good as a prepared one.

    A summary that only starts a recursion is soon forgotten, as the first variance of GARCH is.
    """
    layouts = fitted.bucket.layouts
    graph = layouts.exact.graph
    varying = graph.downstream(layouts.exact.parameters)

    # In a series, lags make arrays a little shorter or longer than the rows.
    slack = [length // 2 * bool(dependence.mixing & Mixing.EARLIER) for length in layouts.lengths]

    def has_rows(value: int) -> bool:
        return bool((abs(np.subtract.outer(graph.shape(value), layouts.lengths)) <= slack).any())

    pooled: set[int] = set()
    for node in graph.nodes:
        inputs, from_rows = node.inputs, any(map(has_rows, node.inputs))
        if node.name == "scan" and from_rows:
            first, count = scan_counts(node.equation)
            inputs = inputs[:first] + inputs[first + count :]
        elif node.name == "concatenate" and from_rows:
            inputs = tuple(filter(has_rows, inputs))
        if not pooled.isdisjoint(inputs):
            pooled.update(node.outputs)
        elif from_rows and node.name != "slice" and not varying.isdisjoint(node.inputs):
            pooled.update(value for value in node.outputs if not has_rows(value))
    return not pooled.isdisjoint(graph.outputs)


def by_rows(fitted: Fitted, dependence: Dependence) -> list[np.ndarray]:
    """For each returned array, say where each row's log-densities lie among the engine's."""
    arrays = []
    for places, along in zip(fitted.engine.unpadded(0), dependence.axes, strict=True):
        if along is None:
            name = fitted.bound.model.name
            raise ModelError(f"{name} returns log-densities that belong to no row.")
        rows_first = np.moveaxis(places, along[1], 0)
        arrays.append(rows_first.reshape(len(rows_first), math.prod(rows_first.shape[1:])))
    return arrays


def log_densities(
    fitted: Fitted, purpose: str, scores: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log-density of each observation, and how often that observation occurs.

    In a series, each is conditional on earlier rows. With ``scores``, those follow as further rows.
    """
    dependence = pointwise_dependence(fitted, purpose, series=True)
    if (is_gap := _gaps(fitted)).any():
        return fitted.pointwise(0, scores)[..., ~is_gap], np.ones((~is_gap).sum(), int)
    if counts_rows(fitted, dependence, purpose):
        pointwise = fitted.engine.pointwise(np.zeros(1, int), fitted.solution.point, scores)[0]
        by_length: dict[int, np.ndarray] = {}
        for places in by_rows(fitted, dependence):
            by_length[len(places)] = by_length.get(len(places), 0.0) + pointwise[:, places].sum(-1)
        values = np.concatenate(list(by_length.values()), 1)
        values = values if scores else values[0]
    else:
        values = fitted.pointwise(0, scores)
    counts = counts_of(fitted, values.shape[-1])
    return values[..., counts > 0] / counts[counts > 0], counts[counts > 0]


def _gaps(fitted: Fitted) -> np.ndarray:
    """Mark the rows in which a ready-made series has kept a missing value."""
    response = declared_response(fitted) if fitted.info.observation.is_complete else None
    return np.zeros(0, bool) if response is None else np.isnan(fitted.columns(0)[response])


def weightable(fitted: Fitted, dependence: Dependence) -> tuple[Problem, Padding]:
    """Return the problem in a form whose rows take weights."""
    problem, layouts = fitted.problem, fitted.bucket.layouts
    padding = problem.padding or Padding(layouts.row_sets, dependence.axes, layouts.lengths)
    return replace(problem, padding=padding, init=problem.init and cache(problem.init)), padding


def with_columns(
    fitted: Fitted, density: TracedFunction, stacked: Mapping[str, np.ndarray]
) -> Problem:
    """Return a problem with a data set for each row of ``stacked``. Other columns are the fit's."""
    problem, columns, dataset = fitted.problem, fitted.columns(0), fitted.datasets[0]
    init = problem.init and cache(problem.init)
    repeated = np.full(max(map(len, stacked.values())), dataset)
    return replace(
        problem,
        density=density,
        shared={name: columns[name] for name in density.columns if name not in stacked},
        columns={name: stacked[name] for name in density.columns if name in stacked},
        padding=None,
        dataset=lambda i: columns | {name: values[i] for name, values in stacked.items()},
        init=None if init is None else lambda i: init(dataset),
        lengths=problem.lengths[repeated],
        low=problem.low[repeated],
        high=problem.high[repeated],
        n=problem.n[repeated],
    )
