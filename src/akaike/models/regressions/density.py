"""The log-density and the mean of a regression that has met data, as functions for JAX."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax.numpy as jnp

from akaike.declare import Declaration
from akaike.declare.signatures import ready_made, with_signature
from akaike.densities.family import evaluate
from akaike.densities.links import Link
from akaike.densities.special import weighted
from akaike.formulas import transforms
from akaike.models.regressions.records import Layout, PredictorArguments, Specification


def density_columns(asked: Specification, layout: Layout) -> list[str]:
    """Return the arguments by which the log-density takes the data."""
    return ["y", *(design.arguments.design for design in layout.designs.values()), *asked.extras]


def density_function(
    asked: Specification, layout: Layout, declarations: Mapping[str, Declaration]
) -> Callable[..., Any]:
    columns, density = density_columns(asked, layout), asked.family.form.density
    options = density, asked.link, asked.formula.steps, asked.mean, layout.family_parameters
    if asked.family.ours:
        return ready_made(_log_densities, options, columns, declarations)
    # A user's family may change between fits, so its traces are not kept.
    return with_signature(partial(_log_densities, *options), columns, declarations)


def mean_function(asked: Specification) -> Callable[..., Any] | None:
    if asked.link is None:
        return None
    mean = asked.mean
    read = [name for name in (mean.design, mean.coefficients, mean.offset) if name]
    return ready_made(_mean, [asked.link, asked.formula.steps, mean], read)


def inverse_link(asked: Specification) -> Callable[..., Any] | None:
    """Return `LinearPredictor.inverse` for the mean."""
    if asked.link is None:
        return None
    return partial(evaluate, _on_scale_of_y, (asked.link, asked.formula.steps))


def _log_densities(
    density: Callable[..., Any],
    link: Link | None,
    steps: transforms.Steps,
    mean: PredictorArguments,
    family_parameters: tuple[str, ...],
    /,
    **values: Any,
) -> Any:
    y, jacobian = transforms.forward(steps, values["y"], jnp)
    eta, trials = _linear_predictor(mean, values), values.get("trials", 1.0)
    pointwise = density(link, y, trials, eta, *(values[name] for name in family_parameters))
    pointwise = pointwise + jacobian if steps else pointwise
    return weighted(values["weights"], pointwise) if "weights" in values else pointwise


def _mean(link: Link, steps: transforms.Steps, mean: PredictorArguments, /, **values: Any) -> Any:
    return _on_scale_of_y((link, steps), _linear_predictor(mean, values))


def _linear_predictor(arguments: PredictorArguments, values: Mapping[str, Any]) -> Any:
    offset = 0.0 if arguments.offset is None else values.get(arguments.offset, 0.0)
    return values[arguments.design] @ values[arguments.coefficients] + offset


def _on_scale_of_y(scale: tuple[Link, transforms.Steps], eta: Any) -> Any:
    link, steps = scale
    return transforms.back(steps, link.inverse(eta), jnp)
