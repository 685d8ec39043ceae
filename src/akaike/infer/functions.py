"""Evaluate a user's function of parameters and columns, such as a model's mean."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from akaike.data import Need, Source
from akaike.declare.arguments import REQUIRED, arguments
from akaike.declare.columns import by_argument, prepared
from akaike.declare.indices import checked, describe
from akaike.declare.trace import Tracer
from akaike.errors import ModelError
from akaike.infer.fitted import Fitted
from akaike.tracing.evaluate import stage


def parameters_of(fitted: Fitted) -> dict[str, np.ndarray]:
    """Return the entries behind every name that a function may take."""
    space = fitted.space
    pairs = zip(space.blocks, space.entries, strict=True)
    blocks = {b.name: np.arange(e.start, e.stop).reshape(b.shape) for b, e in pairs}
    return fitted.restricted.names | blocks


def columns_for(function: Callable[..., Any], fitted: Fitted, data: Any) -> dict[str, np.ndarray]:
    """Read from new data what a function needs, coded and prepared as it was for the fit."""
    model, batch = fitted.bound.model, fitted.bound.batch
    parameters = parameters_of(fitted)
    wanted = {k: v is REQUIRED for k, v in arguments(function).items() if k not in parameters}
    if model.prepare is not None and not fitted.bound.made.isdisjoint(wanted):
        wanted = {name: needed for name, needed in wanted.items() if name not in fitted.bound.made}
        wanted |= {name: default is REQUIRED for name, default in arguments(model.prepare).items()}
    else:
        model = replace(model, prepare=None)
    levels = {model.column(name): batch.levels[name] for name in wanted if name in batch.levels}
    need = Need(
        tuple(model.column(name) for name, needed in wanted.items() if needed),
        tuple(model.column(name) for name, needed in wanted.items() if not needed),
        frozenset(levels),
        levels,
    )
    return prepared(model, by_argument(model, Source.one(data).read([need])[0], wanted)).shared


def evaluate(
    function: Callable[..., Any], fitted: Fitted, row: int, columns: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Return the function's value at one row's estimates."""
    name = f"{getattr(function, '__name__', 'the function')} for {fitted.bound.model.name}"
    tracer = Tracer(function, name)
    places = {k: v for k, v in parameters_of(fitted).items() if k in arguments(function)}
    values = [fitted.entries[row][where] for where in places.values()]
    arrays = {name: columns[name] for name in tracer.columns(columns, list(places))}
    density = tracer.trace(
        tuple((name, where.shape, np.dtype(float)) for name, where in places.items()),
        tuple((name, array.shape, array.dtype) for name, array in arrays.items()),
    )
    program = density.derive(
        "evaluate", lambda: jax.jit(checked(lambda given, data: stage(density.graph, data)(given)))
    )
    with jax.enable_x64(True):
        error, results = program(values, list(arrays.values()))
        if text := error.get():
            raise ModelError(f"In {name}: {describe(text)}")
    return np.array(results[0] if len(results) == 1 else results)
