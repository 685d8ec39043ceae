"""Line up the parameters of different models, so that they can be averaged."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from akaike.declare.arguments import REQUIRED, arguments
from akaike.declare.info import LinearPredictor
from akaike.errors import DataError, ModelError
from akaike.formulas.terms import Term
from akaike.infer import predict
from akaike.infer.effects import structure_of
from akaike.infer.fitted import Fitted
from akaike.infer.intervals import Estimate, joined
from akaike.infer.parameter_function import parameters_of
from akaike.infer.quantities import takes_dict, varied_parameters

LACKING = "not all models have them"
_RESCALED = "their scale or meaning differs between models"


def term_label(quantity: str | None, term: Term) -> str:
    """Name a term of a `LinearPredictor`. The same term may be in several formulas."""
    return term.name if quantity is None else f"{quantity} ~ {term.name}"


def terms_of(fitted: Fitted) -> list[str]:
    """Return what a model estimates: the terms of its formulas, or else its free parameters."""
    terms = [] if fitted.info.own_predictor else list(fitted.restricted.labels)
    for predictor in fitted.info.predictors:
        coefficients = fitted.space.entries_named(predictor.coefficients)
        is_present = fitted.restrictions_of(0).pinned[coefficients] != 0
        labels = fitted.space.labels[coefficients]
        terms = [name for name in terms if name not in labels]
        if predictor.quantity and not fitted.info.own_predictor:
            terms.append(predictor.quantity)
        terms += [
            term_label(predictor.quantity, term)
            for term in predictor.formula.terms
            if term.factors and is_present[list(term.columns)].any()
        ]
    if fitted.info.own_predictor:
        terms += [name for name in _sds(fitted) if name in fitted.restricted.labels]
    return terms


def _stands_for_zero(name: str, models: Sequence[Fitted]) -> bool:
    """Say whether lacking this parameter, or its last entries, means having 0 there."""
    if all(name in _optional_vectors(fitted) for fitted in models):
        return True
    if any(name in _sds(fitted) for fitted in models):
        return True
    # A coefficient, if every model has a formula for the same thing.
    owners = [(p, f) for f in models for p in f.info.predictors if name in _coefficients(f, p)]
    if not owners:
        return False
    quantity = owners[0][0].quantity
    # A scalar is the formula 1, and so a special case only of those with an intercept.
    has_intercept = all(f"{quantity}.Intercept" in _coefficients(f, p) for p, f in owners)
    return all(
        any(each.quantity == quantity for each in fitted.info.predictors)
        or (has_intercept and _slot_of_scalar(fitted, quantity) is not None)
        for fitted in models
    )


def _sds(fitted: Fitted) -> dict[str, str]:
    """Return the sd of each random effect, with the coefficients of the predictor it adds to."""
    if (structure := structure_of(fitted)) is None:
        return {}
    space, added_to = fitted.space, (at for block in structure.blocks for at in block.predictors)
    names = (space.parameters[structure.predictors[at].parameter].name for at in added_to)
    return dict(zip(space.labels[space.entries[structure.sds]], names, strict=True))


def _coefficients(fitted: Fitted, predictor: LinearPredictor) -> list[str]:
    return fitted.space.labels[fitted.space.entries_named(predictor.coefficients)]


def _slot_of_scalar(fitted: Fitted, name: str | None) -> int | None:
    """Return the slot of an estimated scalar. It is what the intercept of a formula would be."""
    where = fitted.restricted.names.get(name or "")
    if where is None or where.shape or name not in fitted.restricted.free:
        return None
    return int(np.flatnonzero(fitted.space.owners == fitted.restricted.leader[where])[0])


def _optional_vectors(fitted: Fitted) -> frozenset[str]:
    """Return those that models of this kind have at any length, or not at all, as ARMA's are."""
    return fitted.info.absent_is_zero - {p.name for p in fitted.space.parameters if p.spread}


def _scale(fitted: Fitted, name: str) -> Hashable | None:
    """Return what gives a parameter its meaning, besides its name, if the model says."""
    if coefficients := _sds(fitted).get(name):
        return fitted.info.scales.get(coefficients)
    names = fitted.restricted.names
    own = names.get(name, names.get(name.removesuffix(".Intercept"), np.zeros(0, int)))
    entries = own.ravel()[:1].tolist()
    for parameter, where in zip(fitted.space.parameters, fitted.space.entries, strict=True):
        if any(where.start <= entry < where.stop for entry in entries):
            return fitted.info.scales.get(parameter.name)
    return None


def parameters(models: Sequence[Fitted]) -> tuple[dict[str, Estimate], dict[str, str]]:
    """Return each parameter with a leading axis over models, and why any other is left out."""
    estimates, left_out = {}, {}
    for name in dict.fromkeys(name for fitted in models for name in fitted.restricted.names):
        if reason := _why_not_averaged(name, models):
            left_out[name] = reason
        else:
            estimates[name] = _lined_up(name, models)
    # A number that follows a formula in other models was averaged as the intercept of that.
    return estimates, {k: why for k, why in left_out.items() if f"{k}.Intercept" not in estimates}


def _why_not_averaged(name: str, models: Sequence[Fitted]) -> str | None:
    places = [fitted.restricted.names.get(name) for fitted in models]
    shapes = {None if where is None else where.shape for where in places}
    levels = {
        parameter.levels
        for fitted in models
        for parameter in fitted.space.parameters
        if parameter.name == name and not parameter.spread
    }
    if len(levels) > 1 or (len(shapes) > 1 and not _stands_for_zero(name, models)):
        return LACKING
    scales = {_scale(fitted, name) for fitted in models}
    return _RESCALED if len(scales - {None}) > 1 else None


def _lined_up(name: str, models: Sequence[Fitted]) -> Estimate:
    """Return one parameter in all models, with 0 for the entries that a model lacks."""
    places = [fitted.restricted.names.get(name) for fitted in models]
    longest = max(where.shape for where in places if where is not None)
    estimate, se = np.zeros((2, len(models), *longest))
    for i, (fitted, where) in enumerate(zip(models, places, strict=True)):
        if where is not None:
            present: Any = (i, *map(slice, where.shape))
            estimate[present], se[present] = fitted.identified[0, where], fitted.se[0, where]
        elif (slot := _slot_of_scalar(fitted, name.removesuffix(".Intercept"))) is not None:
            is_known = not fitted.solution.no_se[0, slot]
            estimate[i] = fitted.solution.point[0, slot] if is_known else np.nan
            se[i] = np.linalg.norm(fitted.slot_cov_factor[0, slot]) if is_known else np.nan
    return Estimate(estimate, se)


def values(
    function: Callable[..., Any] | None,
    models: Sequence[Fitted],
    data: Any,
    se: bool,
    effects: bool,
) -> Estimate:
    """Evaluate a function, or each model's mean, with a leading axis over models."""
    known = [parameters_of(fitted).keys() | varied_parameters(fitted) for fitted in models]
    wanted = [name for name in arguments(function) if any(name in names for names in known)]
    needs_all = any(takes_dict(function, fitted) for fitted in models)
    zeros = _zeros(sorted(set().union(*known)) if needs_all else wanted, models)
    estimates = []
    for fitted, names in zip(models, known, strict=True):
        lacking = {}
        for name in (name for name in wanted if name not in names):
            default = arguments(function)[name]
            if default is REQUIRED and name not in zeros:
                raise ModelError(
                    f"{fitted.bound.model.name} has no parameter {name!r}. Give that argument a "
                    "default to stand for it, or average over models that all have it."
                )
            lacking[name] = zeros[name] if default is REQUIRED else np.asarray(default, float)
        # Where a parameter is a number, the intercept of its formula is not 0.
        absent = {k: zero for k, zero in zeros.items() if k.removesuffix(".Intercept") not in names}
        estimates.append(predict.derive(function, fitted, data, se, lacking, effects, absent))

    def stacked(arrays: list[np.ndarray]) -> np.ndarray:
        return np.stack(np.broadcast_arrays(*(array[0] for array in arrays)))

    try:
        return joined(estimates, stacked)
    except ValueError:
        raise DataError("The models give results of different shapes, with no average.") from None


def _zeros(names: Sequence[str], models: Sequence[Fitted]) -> dict[str, np.ndarray]:
    """Return what stands for each of these parameters in a model that lacks it, if that is 0."""
    zeros = {}
    for name in names:
        shapes = [f.restricted.names[name].shape for f in models if name in f.restricted.names]
        if 0 < len(shapes) < len(models) and _stands_for_zero(name, models):
            zeros[name] = np.zeros(max(shapes))
    return zeros
