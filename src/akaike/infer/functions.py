"""Evaluate a user's function of parameters and columns, such as a model's mean."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from akaike import runtime
from akaike.data import Need, Source
from akaike.data.sheet import Sheet
from akaike.declare.arguments import REQUIRED, arguments
from akaike.declare.columns import by_argument, prepared
from akaike.declare.trace import data_names
from akaike.declare.tracer import Tracer
from akaike.errors import ModelError
from akaike.infer.determined import arbitrary
from akaike.infer.fitted import Fitted
from akaike.infer.intervals import Estimate
from akaike.models.regressions import Regression
from akaike.problem import Density
from akaike.tracing import bounds
from akaike.tracing.evaluate import PATIENCE, stage

_RANGES = {"exp": (0.0, np.inf), "logistic": (0.0, 1.0)}


def parameters_of(fitted: Fitted, function: Any = None) -> dict[str, np.ndarray]:
    """Return the entries behind every name that a function may take."""
    space, model = fitted.space, fitted.bound.model
    pairs = zip(space.blocks, space.entries, strict=True)
    blocks = {b.name: np.arange(e.start, e.stop).reshape(b.shape) for b, e in pairs}
    # A coefficient may be named like a column of the model's own functions.
    is_own = function is not None and function in (model.function, model.mean)
    return blocks if is_own else blocks | fitted.restricted.names


def columns_for(
    function: Callable[..., Any], fitted: Fitted, data: Any, known: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """Read from new data what a function needs, coded and prepared as it was for the fit."""
    model, batch = fitted.bound.model, fitted.bound.batch
    parameters = {**known, **parameters_of(fitted, function)}
    wanted = {k: v is REQUIRED for k, v in arguments(function).items() if k not in parameters}
    if model.prepare is not None and not fitted.bound.made.isdisjoint(wanted):
        wanted = {name: needed for name, needed in wanted.items() if name not in fitted.bound.made}
        wanted |= {name: default is REQUIRED for name, default in arguments(model.prepare).items()}
        wanted.pop("_dataset", None)
    else:
        model = replace(model, prepare=None)
    levels = {model.column(name): batch.levels[name] for name in wanted if name in batch.levels}
    need = Need(
        tuple(model.column(name) for name, needed in wanted.items() if needed),
        tuple(model.column(name) for name, needed in wanted.items() if not needed),
        frozenset(levels),
        levels,
    )
    member = int(fitted.group.members[fitted.datasets[0]]) if len(fitted.datasets) == 1 else None
    read = by_argument(model, Source.one(data).read([need])[0], wanted)
    return prepared(model, read, member).shared


def _own_columns(fitted: Fitted) -> dict[str, np.ndarray]:
    """Return the data of the fit by argument, and also by their names in the data."""
    columns, model = fitted.columns(0), fitted.bound.model
    return {model.column(name): each for name, each in reversed(columns.items())} | columns


def mean_of(fitted: Fitted) -> Callable[..., Any]:
    model = fitted.bound.model
    if model.mean is None:
        raise ModelError(f"{model.name} has no mean. Give mean= to ak.model.")
    return model.mean


def given(function: Any) -> Callable[..., Any]:
    if not callable(function):
        raise ModelError(f"A function that takes parameters by name is needed, not {function!r}.")
    return function


def derive(
    function: Callable[..., Any] | None,
    fitted: Fitted,
    data: Any,
    se: bool = True,
    constants: Mapping[str, np.ndarray] | None = None,
) -> Estimate:
    """Evaluate a function, or for None the mean, on new data or on the first row's own."""
    if function is None and len(fitted.datasets) == 1:
        fitted = fitted.steady
    elif function is None and fitted.cancels:
        rows = [derive(None, fitted.take([row]), data, se) for row in range(len(fitted.datasets))]
        return Estimate(*np.concatenate([[each.estimate, each.se] for each in rows], 1))
    is_mean, function = function is None, function or mean_of(fitted)
    known = dict(constants or {})
    columns = _own_columns(fitted) if data is None else columns_for(function, fitted, data, known)
    found = evaluate(function, fitted, columns | known, se)
    if is_mean:
        found = _without_arbitrary(found, fitted, columns)
    if not is_mean or found.estimate.shape[1:] not in ((), (1,)):
        return found
    # A mean that reads no column is the same in every row.
    if data is not None and not columns.keys() - fitted.bound.made:
        sheet = Sheet(data)
        columns = {name: sheet.array(name)[0] for name in sheet.names[:1]}
    read = columns.keys() - fitted.bound.made or columns.keys()
    lengths = {len(columns[name]) for name in read if columns[name].shape}
    if len(lengths) != 1:
        return found
    estimate, spread = (
        v.reshape(-1, 1).repeat(max(lengths), 1) for v in (found.estimate, found.se)
    )
    return Estimate(estimate, spread, found.limits)


def _without_arbitrary(
    mean: Estimate, fitted: Fitted, columns: Mapping[str, np.ndarray]
) -> Estimate:
    """Put NaN for the predictions that the data do not determine, as for a level they lack."""

    def slopes(row: int, at: Mapping[str, np.ndarray], directions: np.ndarray) -> np.ndarray:
        if isinstance(fitted.problem.structure, Regression):  # a link's slope may round to 0
            return directions[:, : at["design"].shape[1]] @ at["design"].T
        # One direction for each slot, so that one program serves all rows.
        padded = np.zeros((1, fitted.space.size, directions.shape[1]))
        padded[0, : len(directions)] = directions
        found = Traced(mean_of(fitted), fitted, at).run(fitted.entries[[row]], padded)[1]
        return found[0, : len(directions)].reshape(len(directions), -1)

    if not (unknown := arbitrary(fitted, columns, slopes)):
        return mean
    marks = np.zeros(mean.estimate.shape, bool)
    for row, own in unknown.items():
        marks[row] = own.reshape(marks.shape[1:])
    estimate, se = (np.where(marks, np.nan, each) for each in (mean.estimate, mean.se))
    return Estimate(estimate, se, mean.limits)


class Traced:
    """A function of a model's parameters and of columns, as a graph."""

    def __init__(
        self, function: Callable[..., Any], fitted: Fitted, columns: Mapping[str, np.ndarray]
    ) -> None:
        self.name = f"{getattr(function, '__name__', 'the function')} for {fitted.bound.model.name}"
        parameters, bound = parameters_of(fitted, function), fitted.bound
        # The model's own functions keep the values of the time of the fit.
        own = [each for each in (bound.tracer, bound.mean) if each and each.function is function]
        tracer = own[0] if own else Tracer(function, self.name)
        self.places = {k: v for k, v in parameters.items() if k in arguments(function)}
        read = data_names(function, self.name, {**parameters, **columns}, list(self.places))
        self.arrays = [columns[name] for name in read]
        self.density = tracer.trace(
            tuple((name, where.shape, np.dtype(float)) for name, where in self.places.items()),
            tuple((name, columns[name].shape, columns[name].dtype) for name in read),
        )

    def split(self, entries: np.ndarray) -> list[np.ndarray]:
        """Pick the function's parameters from the last axis."""
        return [entries[..., where] for where in self.places.values()]

    def run(self, entries: np.ndarray, directions: np.ndarray | None) -> list[np.ndarray]:
        """Return values at rows x entries, and slopes along rows x any x entries directions."""
        density, rows = self.density, len(entries)
        count = None if directions is None else directions.shape[1]
        program = density.derive(("evaluate", rows, count), lambda: _program(density, rows, count))
        along = [] if directions is None else self.split(directions)
        with runtime.scope():
            faults, results = jax.device_get(program(self.split(entries), along, self.arrays))
        if text := bounds.describe(faults[np.argmax(faults[:, 1])]):
            raise ModelError(f"In {self.name}: {text}")
        return [np.array(each) for each in results]


def _limits(traced: Traced, function: Any, fitted: Fitted) -> tuple[float, float]:
    """Return the range of a result, as far as a link or the last operation shows it."""
    graph, plan = traced.density.graph, fitted.problem.structure
    last = "".join(node.name for node in graph.nodes if node.outputs == graph.outputs)
    is_mean = function is fitted.bound.model.mean
    if is_mean and isinstance(plan, Regression) and plan.link and not plan.formula.steps:
        last = {"identity": "", "log": "exp"}.get(plan.link.name, "logistic")
    return _RANGES.get(last, (-np.inf, np.inf))


def _program(density: Density, rows: int, directions: int | None) -> Callable[..., Any]:
    def whole(values: Any, along: Any, columns: Any) -> Any:
        staged = stage(density.graph, columns, PATIENCE)

        def function(point: Any) -> jax.Array:
            results = staged(point)
            return results[0] if len(results) == 1 else jnp.stack(jnp.broadcast_arrays(*results))

        def one(point: Any, tangents: Any) -> Any:
            if directions is None:
                return (function(point),)
            slope = partial(jax.jvp, function, (point,))
            return jax.vmap(slope, out_axes=(None, 0), axis_size=directions)((tangents,))

        def checked(row: Any) -> Any:
            _, point, tangents = row
            return bounds.first_fault(density.graph, [*point, *columns]), one(point, tangents)

        return jax.lax.map(checked, (np.arange(rows), values, along))

    return jax.jit(whole)


def evaluate(
    function: Callable[..., Any], fitted: Fitted, columns: Mapping[str, np.ndarray], se: bool = True
) -> Estimate:
    """Return the function at each row's estimates, and perhaps its delta-method standard error."""
    traced = Traced(function, fitted, columns)
    limits = _limits(traced, function, fitted)
    if not se:
        (value,) = traced.run(fitted.entries, None)
        return Estimate(value, np.broadcast_to(np.nan, value.shape), limits)
    # One more direction shows whether the result moves with an entry that has no standard error.
    lacking = np.isnan(fitted.root).any(-1)
    probe = lacking * np.sqrt(np.arange(2, 2 + lacking.shape[1]) + np.pi)
    root = np.where(lacking[..., None], 0.0, fitted.root)
    value, slopes = traced.run(fitted.entries, np.concatenate([probe[:, None], root.mT], 1))
    spread = np.sqrt(np.square(slopes[:, 1:]).sum(1))
    return Estimate(value, np.where(slopes[:, 0] == 0, spread, np.nan), limits)
