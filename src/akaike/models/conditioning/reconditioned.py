"""The model that stands in for a fit whose coefficients cancel, wherever its curve is evaluated.

It is a normal linear model on the curves of a `Basis`. Its free coefficients have the same slots
as those of the powers, and the others have no effect, since what they add is in its offset.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from akaike.declare import Model
from akaike.declare.signatures import ready_made, with_signature
from akaike.densities import normal
from akaike.densities.special import weighted
from akaike.formulas import transforms
from akaike.models.linear import LinearDesign


def reconditioned(
    model: Model, curves: Callable[..., np.ndarray], inputs: Sequence[str], hints: LinearDesign
) -> Model:
    """Return the stand-in for a model with the response ``y``, and ``coef`` and an sd.

    Args:
        curves: From the ``inputs``, by name, to the value of each curve along a new last axis.
        hints: Those of the new model. They hold any transform of the response.
    """

    def prepare(offset: Any = 0.0, **columns: np.ndarray) -> dict[str, np.ndarray]:
        values = curves(**columns)
        return {"design": values[..., :-1], "offset": values[..., -1] + offset}

    info = model.info
    if any(predictor.offset for predictor in info.predictors):
        inputs = [*inputs, "offset"]
    read = ["y", "design", "offset", *info.observation.sampling]
    _, sd = model.declarations
    return replace(
        model,
        function=ready_made(_log_densities, [hints.steps, sd], read, model.declarations),
        info=replace(
            info,
            mean=ready_made(_mean, [hints.steps], ["design", "offset", "coef"]),
            predictors=tuple(each._replace(offset="offset") for each in info.predictors),
            made_columns=tuple(each for each in info.made_columns if each.name != "design"),
            conditioning=None,
            prepare_remembers_fit=True,
        ),
        prepare=with_signature(prepare, inputs),
        specialize=None,
        hints=hints,
    )


def _log_densities(steps: transforms.Steps, sd: str, /, **values: Any) -> Any:
    y, jacobian = transforms.forward(steps, values["y"], jnp)
    pointwise = normal.logpdf(y, values["design"] @ values["coef"] + values["offset"], values[sd])
    pointwise = pointwise + jacobian if steps else pointwise
    return weighted(values["weights"], pointwise) if "weights" in values else pointwise


def _mean(steps: transforms.Steps, /, design: Any, offset: Any, coef: Any) -> Any:
    return transforms.back(steps, design @ coef + offset, jnp)
