"""Evaluate a regression that a user calls as a function, on columns and at given parameters.

The columns meet the model as they do in a fit, so they are checked, and they alone decide the
levels, centres and knots of the design.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from akaike.criteria import float_arrays
from akaike.data import Source
from akaike.declare import Model
from akaike.declare.arguments import arguments
from akaike.declare.calling import in_float64
from akaike.errors import ModelError, counted, listing


def evaluate_call(make_model: Callable[[], Model], /, **values: Any) -> Any:
    """Return each row's log-density. The model is made anew, since this function is part of it."""
    model = make_model()
    if absent := [name for name in model.declarations if name not in values]:
        raise ModelError(f"{model.name} needs a value for {listing(absent)}.")
    given = [values.pop(name) for name in model.declarations]
    if any(isinstance(each, jax.core.Tracer) for each in values.values()):
        raise ModelError(
            f"{model.name} builds its design from the columns' values, which are not known while "
            "JAX traces a function. Give it NumPy arrays from outside that function."
        )
    assert model.specialize is not None
    model, batch = model.specialize(model, Source.one(values).read([model.column_request])[0])

    parameters = dict(zip(model.declarations, given, strict=True))
    for predictor in model.info.predictors:
        name = predictor.coefficients
        labels = model.declarations[name].levels or ()
        parameters[name] = _in_order(model.name, parameters[name], labels)
    data = batch.dataset(0)
    columns = {name: data[name] for name in arguments(model.function) if name not in parameters}
    return in_float64(model.function, columns | parameters)


def _in_order(model_name: str, coef: Any, labels: Sequence[str]) -> Any:
    """Return coefficients in the order of the design, from a sequence or from values by name."""
    needs = f"{model_name} needs {counted(len(labels), 'coefficient')}: {listing(labels)}."
    # A pandas Series has names too, and is no Mapping.
    names = list(coef.keys()) if hasattr(coef, "keys") else []
    if isinstance(coef, Mapping) or any(isinstance(name, str) for name in names):
        if unknown := [name for name in names if name not in labels]:
            raise ModelError(f"{needs} It has no {listing(map(repr, unknown))}.")
        if absent := [label for label in labels if label not in names]:
            raise ModelError(f"{needs} Give a value for {listing(map(repr, absent))}.")
        coef = [coef[label] for label in labels]
    xp, coef = float_arrays(coef)
    if xp.atleast_1d(coef).shape != (len(labels),):
        raise ModelError(needs)
    return xp.atleast_1d(coef)
