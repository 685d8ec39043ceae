"""What a regression tells the solver: its closed form if it has one, and where to start."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from akaike.declare import Declaration, positive
from akaike.declare.signatures import with_signature
from akaike.formulas import transforms
from akaike.linear_algebra import project
from akaike.models.conditioning.formulas import FormulaPowersHints
from akaike.models.linear import LinearDesign, factor_design
from akaike.models.regressions.density import density_columns
from akaike.models.regressions.records import Layout, Specification
from akaike.problem import Elementwise, SolverHints

# Added to successes and to failures, or to a count, so that its logit or logarithm is finite.
_HALF_A_COUNT = 0.5


@dataclass(frozen=True, eq=False)
class _NoClosedForm(SolverHints):
    concave: bool


def solver_hints(asked: Specification, layout: Layout) -> SolverHints:
    if not asked.is_normal_linear:
        return _NoClosedForm(asked.family.form.concave)
    powers = layout.designs["mean"].powers
    return LinearDesign(asked.formula.steps) if powers is None else FormulaPowersHints(powers)


def declared_parameters(asked: Specification, layout: Layout) -> dict[str, Declaration]:
    """Declare the coefficients and the family's parameters, each with its start."""
    columns, mean = density_columns(asked, layout), layout.designs["mean"]
    start = with_signature(lambda **data: _linked_fit(asked, data).coef, columns)
    coefficients = Declaration(Elementwise(), init=start, levels=mean.names, spread=True)
    declarations = {mean.arguments.coefficients: coefficients}
    rules = asked.family.form.parameters.values()
    for name, rule in zip(layout.family_parameters, rules, strict=True):
        if isinstance(rule, Declaration):  # as in a user's family
            declarations[name] = rule
        else:
            start = with_signature(partial(_start_from_residuals, asked, rule), columns)
            declarations[name] = positive(start)
    return declarations


def _start_from_residuals(
    asked: Specification, rule: Callable[[float], float], /, **data: np.ndarray
) -> float:
    return rule(_linked_fit(asked, data).residual_sd)


class _LinkedFit(NamedTuple):
    coef: np.ndarray
    residual_sd: float


def _linked_fit(asked: Specification, data: dict[str, np.ndarray]) -> _LinkedFit:
    """Regress the response, on the scale of the link, by least squares."""
    y = transforms.forward(asked.formula.steps, data["y"], np)[0]
    design, weights = data[asked.mean.design], np.ones(len(y)) * data.get("weights", 1)
    if asked.family.support.whole:
        y = y + _HALF_A_COUNT
        if "logit" in asked.family.form.links:
            y = y / (data.get("trials", 1) + 2 * _HALF_A_COUNT)
    with np.errstate(all="ignore"):
        linked = asked.link.forward(y) if asked.link else np.zeros(len(y))
        weights *= np.isfinite(linked)
        linked = np.where(weights > 0, linked - data.get("offset", 0.0), 0.0)
        factor, size = factor_design(design[None], linked[None], weights[None]), design.shape[1]
        fit = project(factor, np.eye(size)[None], np.zeros((1, size)))
    residual_sd = float(fit.distance[0] / np.sqrt(max(weights.sum(), 1)))
    return _LinkedFit(fit.coef[0], residual_sd or 1.0)
