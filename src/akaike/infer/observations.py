"""Which terms of a likelihood are independent observations, and how to weight its rows."""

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
from akaike.tracing.rows import Mixing


def independent(fitted: Fitted, purpose: str, by_row: bool = True) -> Dependence:
    """Return how a model's terms run over rows, and refuse a model whose rows have an order.

    Unless the terms are needed ``by_row``, the user's word is enough where tracing shows nothing.
    """
    model = fitted.bound.model
    if (group := model.info.unit.group) is not None:
        raise ModelError(
            f"{purpose} needs independent rows, but in {model.name} only the groups of "
            f"{model.column(group)!r} are independent."
        )
    found = fitted.bucket.layouts.dependence(model.info.unit.rows)
    ordered = found.mixing & ~Mixing.POOLED
    if ordered == Mixing.UNKNOWN and model.info.unit.rows == "independent":
        if by_row:
            raise ModelError(
                f"{purpose} needs to know which row each term of {model.name} belongs to. Return "
                "arrays with one entry for each row, from a function that works for any length."
            )
    elif ordered:
        cure = " If they are independent after all, declare rows='independent'."
        raise ModelError(
            f"{purpose} needs independent observations, but the terms of {model.name} "
            + (f"may depend on other rows.{cure}" if ordered == Mixing.UNKNOWN else _SERIES)
        )
    return found


_SERIES = "depend on other rows or on their order, as in a series. Use AIC, AICc or BIC instead."


def frequencies(fitted: Fitted) -> str | None:
    """Return the column that says how often each row counts, if there is one.

    A ready-made model names it. In a user's, it is a column of whole numbers that sum to n, and to
    which the terms are proportional.
    """
    model, columns = fitted.bound.model, fitted.columns(0)
    if (name := model.info.observation.weights) is not None:
        return name if (columns[name] != 1).any() else None
    for name in arguments(model.n):
        counts = columns[name] if name in fitted.problem.density.columns else np.zeros(0)
        n = fitted.problem.n[fitted.datasets[0]]
        whole = counts.sum() == n and (counts >= 0).all() and (counts % 1 == 0).all()
        if whole and fitted.bucket.layouts.exact.shapes == [counts.shape] and (counts != 1).any():
            once, twice = (
                ParameterFunction(model.function, fitted, columns | {name: each}).run(
                    fitted.entries, None
                )[0]
                for each in (counts, 2 * counts)
            )
            if np.allclose(twice, 2 * once, 1e-10, 0.0, equal_nan=True):
                return name
    return None


def counts_of(fitted: Fitted, rows: int) -> np.ndarray:
    """Return how often each of so many rows counts."""
    name = frequencies(fitted)
    return np.ones(rows, int) if name is None else fitted.columns(0)[name].astype(int)


def counts_rows(fitted: Fitted, found: Dependence, purpose: str) -> bool:
    """Say whether an observation is a whole row, not a term. Refuse a model where it is neither."""
    problem, dataset = fitted.problem, fitted.datasets[0]
    n, lengths = problem.n[dataset], problem.lengths[dataset]
    terms = int(pointwise_counts(problem.density, problem.padding, lengths[None])[0])
    if np.isnan(n) or n == terms or frequencies(fitted):
        return False
    if n == lengths[observed_row_sets(fitted, found)].sum():
        return True
    raise ModelError(
        f"{purpose} needs one term for each observation, but {fitted.bound.model.name} has "
        f"n = {n:g} and {terms} terms. Give each observation a row of its own, or multiply each "
        "term by a column of frequencies that sum to n."
    )


def observed_row_sets(fitted: Fitted, found: Dependence) -> list[int]:
    """Return the families whose rows are observations, as against tables of constants."""
    every = range(len(fitted.bucket.layouts.lengths))
    return sorted({along[0] for along in found.axes if along}) or list(every)


def observed(fitted: Fitted, purpose: str, by_row: bool = False) -> tuple[Dependence, bool]:
    """Check that a single fit's likelihood is a sum over independent observations."""
    name = fitted.bound.model.name
    if not all(fitted.problem.density.shapes):
        raise ModelError(
            f"{purpose} needs one term for each observation, but {name} returns a scalar, which "
            "belongs to none. Return the log-densities without summing them."
        )
    found = independent(fitted, purpose, by_row)
    if found.mixing & Mixing.POOLED and _pools_estimates(fitted):
        raise ModelError(
            f"{purpose} needs independent observations, but each term of {name} depends on all "
            "rows, through a sum or mean that involves parameters. Make that a parameter itself."
        )
    return found, counts_rows(fitted, found, purpose)


def _pools_estimates(fitted: Fitted) -> bool:
    """Tell a pooled residual from a centred column, which is as good as a prepared one."""
    layouts = fitted.bucket.layouts
    graph = layouts.exact.graph
    varying = graph.downstream(layouts.exact.parameters)

    def has_rows(value: int) -> bool:
        return not set(graph.shape(value)).isdisjoint(layouts.lengths)

    return any(
        not varying.isdisjoint(node.inputs)
        and any(map(has_rows, node.inputs))
        and not all(map(has_rows, node.outputs))
        for node in graph.nodes
    )


def by_rows(fitted: Fitted, found: Dependence) -> list[np.ndarray]:
    """For each returned array, place its terms among the engine's, as rows x terms of a row."""
    places = []
    for own, along in zip(fitted.engine.unpadded(0), found.axes, strict=True):
        if along is None:
            raise ModelError(f"{fitted.bound.model.name} returns terms that belong to no row.")
        own = np.moveaxis(own, along[1], 0)
        places.append(own.reshape(len(own), math.prod(own.shape[1:])))
    return places


def terms(fitted: Fitted, purpose: str, scores: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the log-density of each observation, and how often that observation occurs.

    With ``scores``, those follow the log-densities as further rows.
    """
    found, whole_rows = observed(fitted, purpose)
    if whole_rows:
        values = fitted.engine.pointwise(np.zeros(1, int), fitted.solution.point, scores)[0]
        sums: dict[int, np.ndarray] = {}
        for places in by_rows(fitted, found):
            sums[len(places)] = sums.get(len(places), 0.0) + values[:, places].sum(-1)
        values = np.concatenate(list(sums.values()), 1)[slice(None) if scores else 0]
    else:
        values = fitted.pointwise(0, scores)
    counts = counts_of(fitted, values.shape[-1])
    return values[..., counts > 0] / counts[counts > 0], counts[counts > 0]


def weightable(fitted: Fitted, found: Dependence) -> tuple[Problem, Padding]:
    """Return the problem in a form whose rows take weights."""
    problem, layouts = fitted.problem, fitted.bucket.layouts
    rows = problem.padding or Padding(layouts.row_sets, found.axes, layouts.lengths)
    return replace(problem, padding=rows, init=problem.init and cache(problem.init)), rows


def with_columns(fitted: Fitted, density: TracedFunction, own: Mapping[str, np.ndarray]) -> Problem:
    """Return a problem whose data sets are a fit's own, but for columns with a new leading axis."""
    problem, columns, dataset = fitted.problem, fitted.columns(0), fitted.datasets[0]
    init = problem.init and cache(problem.init)
    same = np.full(max(map(len, own.values())), dataset)
    return replace(
        problem,
        density=density,
        shared={name: columns[name] for name in density.columns if name not in own},
        columns={name: own[name] for name in density.columns if name in own},
        padding=None,
        dataset=lambda i: columns | {name: each[i] for name, each in own.items()},
        init=None if init is None else lambda i: init(dataset),
        **{name: getattr(problem, name)[same] for name in ("lengths", "low", "high", "n")},
    )
