"""Line up the parameters of different models, so that they can be averaged."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from akaike.declare.arguments import REQUIRED, arguments
from akaike.errors import DataError, ModelError
from akaike.infer import predict
from akaike.infer.fitted import Fitted
from akaike.infer.intervals import Estimate, joined
from akaike.infer.parameter_function import parameters_of

LACKING = "not all models have them"
_RESCALED = "their scale or meaning differs between models"


def terms_of(fitted: Fitted) -> list[str]:
    """Return what a model estimates: the terms of its formula, or else its free parameters."""
    if not fitted.info.predictors:
        return list(fitted.restricted.labels)
    terms = []
    for predictor in fitted.info.predictors:
        coefficients = fitted.space.entries_named(predictor.coefficients)
        is_present = fitted.restricted.restrictions.pinned[coefficients] != 0
        terms += [
            term.name
            for term in predictor.formula.terms
            if term.factors and is_present[list(term.columns)].any()
        ]
    return terms


def _stands_for_zero(name: str, models: Sequence[Fitted]) -> bool:
    """Say whether lacking this parameter, or its last entries, means having 0 there."""
    optional = [
        [each for each in model.space.parameters if each.name in model.info.absent_is_zero]
        for model in models
    ]
    if all(any(each.name == name and not each.spread for each in own) for own in optional):
        return True
    coefficients = [[each for each in own if each.spread] for own in optional]
    names = {level for own in coefficients for each in own for level in each.levels or ()}
    return all(coefficients) and name in names


def _scale(fitted: Fitted, name: str) -> Hashable | None:
    """Return what gives a parameter its meaning, besides its name, if the model says."""
    entries = fitted.restricted.names[name].ravel()[:1].tolist()
    for parameter, where in zip(fitted.space.parameters, fitted.space.entries, strict=True):
        if any(where.start <= entry < where.stop for entry in entries):
            return fitted.info.scales.get(parameter.name)
    return None


def parameters(models: Sequence[Fitted]) -> tuple[dict[str, Estimate], dict[str, str]]:
    """Return each parameter with a leading axis over models, and why any other is left out."""
    found, left_out = {}, {}
    for name in dict.fromkeys(name for each in models for name in each.restricted.names):
        places = [each.restricted.names.get(name) for each in models]
        shapes = {None if where is None else where.shape for where in places}
        levels = {
            b.levels
            for each in models
            for b in each.space.parameters
            if b.name == name and not b.spread
        }
        scales = {_scale(each, name) for each in models if name in each.restricted.names} - {None}
        if len(levels) > 1 or (len(shapes) > 1 and not _stands_for_zero(name, models)):
            left_out[name] = LACKING
            continue
        if len(scales) > 1:
            left_out[name] = _RESCALED
            continue
        both = np.zeros((2, len(models), *max(each for each in shapes if each is not None)))
        for i, (each, where) in enumerate(zip(models, places, strict=True)):
            if where is not None:
                at: Any = (slice(None), i, *map(slice, where.shape))
                both[at] = each.entries[0, where], each.se[0, where]
        found[name] = Estimate(*both)
    return found, left_out


def values(
    function: Callable[..., Any] | None, models: Sequence[Fitted], data: Any, se: bool
) -> Estimate:
    """Evaluate a function, or each model's mean, with a leading axis over models."""
    known = [parameters_of(each) for each in models]
    shared = [name for name in arguments(function) if any(name in own for own in known)]
    found = []
    for each, own in zip(models, known, strict=True):
        lacking = {}
        for name in (name for name in shared if name not in own):
            default = arguments(function)[name]
            if default is REQUIRED and not _stands_for_zero(name, models):
                raise ModelError(
                    f"{each.bound.model.name} has no parameter {name!r}. Give that argument a "
                    "default to stand for it, or average over models that all have it."
                )
            lacking[name] = np.asarray(0.0 if default is REQUIRED else default, float)
        found.append(predict.derive(function, each, data, se, lacking))
    try:
        return joined(found, lambda arrays: np.stack(np.broadcast_arrays(*(a[0] for a in arrays))))
    except ValueError:
        raise DataError("The models give results of different shapes, with no average.") from None
