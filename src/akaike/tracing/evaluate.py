"""Run a graph in float64, with cheaper and safer forms of a few operations."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike import runtime
from akaike.tracing import logarithm
from akaike.tracing.graph import Graph, Node, flatten, inner_jaxprs, is_narrow, rule_of, scan_counts
from akaike.tracing.rows import ELEMENTWISE
from akaike.tracing.special import (
    Rescaled,
    element,
    lgamma,
    log,
    power,
    updated,
    weighted_logarithm,
)

_RESTORABLE_DIGITS = 5
_FEW = 8
_CALLBACKS = ("pure_callback", "io_callback")
_ROUNDING = {"add", "sub", "mul", "div", "exp", "log", "pow", "lgamma", "logistic", "erf", "tanh"}
_PLAIN = ELEMENTWISE.union(
    {"broadcast_in_dim", "concatenate", "custom_jvp_call", "iota", "reduce_max", "reduce_sum"},
    {"reshape", "rev", "scan", "slice", "squeeze", "stack", "unstack"},
)
MAX_LOOP_TRIPS = 200_000  # trips of a while loop, after which it is taken to have no end

Body = Callable[..., list[Any]]


def stage(
    graph: Graph, columns: Sequence[Any], max_loop_trips: Any = np.inf, own_logs: bool = False
) -> Callable[..., list[Any]]:
    """Fix the last inputs of a graph, and return it as a function of the others.

    Whatever depends on the columns alone is computed here, outside the fitting loop. A while
    loop that makes more than ``max_loop_trips`` trips gives NaN, so a wild start cannot hang a fit.
    The function also takes ``shake``, a relative error for each value, to stand for rounding.
    """
    parameters = graph.inputs[: len(graph.inputs) - len(columns)]
    varying = graph.downstream(parameters)
    fixed = {value: widen(array) for value, array in graph.constants.items()}
    fixed.update(zip(graph.inputs[len(parameters) :], columns, strict=True))
    log_of_data = inline(partial(logarithm.apply, "log", own_logs and not graph.verbatim))
    for node in graph.nodes:
        if varying.isdisjoint(node.inputs):
            operands = [fixed[value] for value in node.inputs]
            if node.name == "log" and operands[0].dtype == float:
                fixed[node.outputs[0]] = log_of_data(*operands)
            else:
                rule = apply if node.bodies else _apply_plainly
                fixed.update(
                    zip(node.outputs, rule(graph, max_loop_trips, node, operands), strict=True)
                )
    rescaled = {} if graph.verbatim else dict(_rescaled_columns(graph, fixed, log_of_data))

    def function(values: Sequence[Any], shake: Any = None) -> list[Any]:
        known = fixed | _shaken(parameters, values, shake)
        for node in graph.nodes:
            if not varying.isdisjoint(node.inputs):
                parts = rescaled.get(node.inputs[0])
                parts = parts and parts._replace(scalar=known[parts.scalar])
                results = apply(graph, max_loop_trips, node, [known[v] for v in node.inputs], parts)
                errors = shake if node.name in _ROUNDING else None
                known.update(_shaken(node.outputs, results, errors))
        return [known[value] for value in graph.outputs]

    return function


def _rescaled_columns(
    graph: Graph, fixed: Mapping[int, Any], log_of_data: Callable[[Any], Any]
) -> Iterator[tuple[int, Rescaled]]:
    """Find the likes of x / scale under a logarithm or a power. Each scalar is a value's number."""
    bases = {node.inputs[0] for node in graph.nodes if node.name in ("log", "pow")}
    for node in graph.nodes:
        if node.name in ("mul", "div") and node.outputs[0] in bases and _is_real(graph, node):
            divisors = node.inputs[1:] if node.name == "div" else ()
            for column, scalar in (node.inputs, node.inputs[::-1]):
                is_column = column in fixed and graph.shape(column) and fixed[column].dtype == float
                if is_column and scalar not in fixed and not graph.shape(scalar):
                    size = log_of_data(lax.abs(fixed[column]))
                    size = lax.neg(size) if column in divisors else size
                    yield node.outputs[0], Rescaled(size, scalar, scalar in divisors)


def _is_real(graph: Graph, node: Node) -> bool:
    return bool(graph.types[node.outputs[0]].dtype.kind == "f")


def _shaken(numbers: Sequence[int], values: Sequence[Any], shake: Any) -> dict[int, Any]:
    known = dict(zip(numbers, values, strict=True))
    for number, value in known.items() if shake is not None else ():
        if value.dtype == float:
            # Rows go different ways, or the parameters could make up for it.
            up = np.random.default_rng(number).random(value.shape) < 0.5
            known[number] = value * (1 + shake[number] * np.where(up, 1.0, -1.0))
    return known


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Trace a loop-free function without jax.numpy's inner jits, which are slow to transform."""
    return jax.disable_jit()(function)


def rounded_constants(graph: Graph) -> list[float]:
    """Return captured single-precision numbers whose lost digits cannot be restored."""
    found = []
    for nested in graph.walk():
        for array in nested.constants.values():
            if is_narrow(array.dtype):
                values = widen(array.real.ravel()[:1000])
                found += [
                    float(value)
                    for value in values[
                        np.isfinite(values) & (np.frexp(values)[0] * 2**16 % 1 != 0)
                    ]
                    if float(f"{value:.{_RESTORABLE_DIGITS}g}") != value
                ][:1]
    return found


def is_plain(graph: Graph, node: Node) -> bool:
    """Say whether a node and its derivatives need nothing of XLA's runtime."""
    return node.name in _PLAIN or _touches_one_of_few(graph, node)


def _touches_one_of_few(graph: Graph, node: Node) -> bool:
    """Recognise ``values[choice]`` and ``values.at[choice]``, as in each trial of a scan."""
    if node.name not in ("dynamic_slice", "scatter", "scatter-add"):
        return False
    if graph.verbatim or node.params.get("mode") == lax.GatherScatterMode.CLIP:
        return False
    vector, *others = (graph.shape(value) for value in node.inputs)
    if len(vector) != 1 or vector[0] > _FEW:
        return False
    return graph.shape(node.outputs[0]) == (1,) if len(others) == 1 else others == [(1,), ()]


def _wide(dtype: Any) -> Any:
    return np.promote_types(dtype, np.float64) if is_narrow(dtype) else dtype


def widen(array: Any) -> Any:
    """Read a narrow float as the shortest decimal that rounds to it: 0.1 was meant as 0.1."""
    if not is_narrow(array.dtype):
        return array
    if array.dtype.kind == "c":
        return np.asarray(widen(array.real) + 1j * widen(array.imag))
    exact = array.astype(np.float64)
    with np.errstate(invalid="ignore"):
        return np.where(exact * 256 % 1 == 0, exact, array.astype(str).astype(np.float64))


def _call(graph: Graph, max_loop_trips: Any, *arguments: Any) -> list[Any]:
    return graph.propagate(arguments, widen, partial(apply, graph, max_loop_trips))


def apply(
    graph: Graph,
    max_loop_trips: Any,
    node: Node,
    operands: list[Any],
    parts: Rescaled | None = None,
) -> Sequence[Any]:
    """Run one operation of a graph. ``parts`` are those of its first operand, if it has any."""
    bodies = [partial(_call, body, max_loop_trips) for body in node.bodies]
    if node.name == "scan":
        return run_scan(graph, node, operands, *bodies)
    if node.name == "while":
        return run_while(max_loop_trips, node, operands, *bodies)
    if node.name == "cond":
        return lax.switch(operands[0], bodies, *operands[1:])
    if node.name == "custom_jvp_call":
        if any(is_narrow(aval.dtype) for aval in node.bodies[0].types):
            return bodies[0](*operands)
        if not node.bodies[0].operations().isdisjoint(_CALLBACKS):
            return _with_own_rule(node)(*operands)
        return node.apply(operands)
    if node.name == "lgamma":
        return [lgamma(*operands)]
    is_real_power = node.name == "pow" and _is_real(graph, node) and not graph.verbatim
    if is_real_power and node.inputs[1] not in graph.constants:
        return [inline(power)(*operands, node.inputs[0] in graph.logged, parts)]
    if node.name == "log":
        return [inline(log)(*operands, parts)]
    if _touches_one_of_few(graph, node):
        if node.name == "dynamic_slice":
            return [inline(element)(*operands)]
        return [inline(updated)(*operands, node.name == "scatter-add")]
    if node.name == "mul" and node.outputs[0] in graph.weighted_logarithms:
        weight, logarithm = (
            operands if graph.weighted_logarithms[node.outputs[0]] else operands[::-1]
        )
        return [inline(weighted_logarithm)(weight, logarithm)]
    return _apply_plainly(graph, max_loop_trips, node, operands)


def _apply_plainly(
    graph: Graph, max_loop_trips: Any, node: Node, operands: list[Any]
) -> Sequence[Any]:
    if node.name in _CALLBACKS:
        opaque = jax.custom_jvp(lambda *arrays: _call_back(graph, node, list(arrays)))
        opaque.defjvp(_no_derivative)  # bytes would silently have a slope of zero
        return opaque(*operands)
    if node.outputs and node.outputs[0] in graph.only_as_floats:
        operands = [lax.convert_element_type(each, float) for each in operands]
    # A scatter holds code too, but only a sum or the like, which JAX writes again for any type.
    holds_code = any(inner_jaxprs(list(node.params.values()))) and "scatter" not in node.name
    if holds_code or node.name == "bitcast_convert_type":
        return _in_own_precision(graph, node, operands)
    return node.bind(operands, {key: _wide(value) for key, value in node.params.items()})


def _in_own_precision(graph: Graph, node: Node, operands: list[Any]) -> list[Any]:
    """Run an operation that cannot be widened, as it reads bits or holds code of its own."""
    given = [graph.types[value].dtype for value in node.inputs]
    pairs = zip(operands, given, strict=True)
    narrowed = [lax.convert_element_type(x, dtype) if is_narrow(dtype) else x for x, dtype in pairs]
    return [x.astype(_wide(x.dtype)) if is_narrow(x.dtype) else x for x in node.apply(narrowed)]


def _with_own_rule(node: Node) -> Callable[..., list[Any]]:
    """Rebuild a function that has its own rule, so that the callbacks in both keep float64."""
    function = jax.custom_jvp(lambda *operands: _call(node.bodies[0], MAX_LOOP_TRIPS, *operands))

    @function.defjvp
    def _(primals: Any, tangents: Any) -> Any:
        rule, varying = rule_of(node.equation)
        moved = (tangents[at] for at in varying)
        return function(*primals), _call(flatten(rule).pruned(), MAX_LOOP_TRIPS, *primals, *moved)

    return function


def _no_derivative(primals: Any, tangents: Any) -> Any:
    raise NotImplementedError("A callback has no derivative.")


def _call_back(graph: Graph, node: Node, operands: list[Any]) -> list[Any]:
    """Pass arrays as bytes: XLA may call back on a thread where JAX narrows them to float32."""
    given, wanted = ([graph.types[value] for value in side] for side in (node.inputs, node.outputs))

    def on_host(*raw: Any) -> list[np.ndarray]:
        pairs = zip(raw, given, strict=True)
        arrays = [np.array(each).view(aval.dtype).reshape(aval.shape) for each, aval in pairs]
        with runtime.scope():
            results = zip(node.params["callback"](*arrays), wanted, strict=True)
            return [np.ravel(each).astype(aval.dtype).view(np.uint8) for each, aval in results]

    pairs = zip(operands, given, strict=True)
    raw = [jnp.ravel(each).astype(aval.dtype).view(np.uint8) for each, aval in pairs]
    shapes = [jax.ShapeDtypeStruct((aval.size * aval.dtype.itemsize,), np.uint8) for aval in wanted]
    results = zip(
        jax.pure_callback(on_host, shapes, *raw, vmap_method="sequential"), wanted, strict=True
    )
    arrays = [each.view(aval.dtype).reshape(aval.shape) for each, aval in results]
    return [each.astype(_wide(each.dtype)) for each in arrays]


def run_scan(graph: Graph, node: Node, operands: list[Any], body: Body) -> list[Any]:
    """Run a scan with this function for its body. Any further results of that are stacked."""
    constants, carries = scan_counts(graph, node)

    def step(carry: list[Any], row: list[Any]) -> tuple[list[Any], list[Any]]:
        results = body(*operands[:constants], *carry, *row)
        return results[:carries], results[carries:]

    options = {key: node.params[key] for key in ("length", "reverse", "unroll")}
    start, rows = operands[constants : constants + carries], operands[constants + carries :]
    last, stacked = lax.scan(step, start, rows, **options)
    return [*last, *stacked]


def run_while(
    max_loop_trips: Any, node: Node, operands: list[Any], test: Body, body: Body
) -> list[Any]:
    """Run a while loop with these functions. If it outlasts the patience, it gives NaN."""
    first = node.params["cond_nconsts"]
    second = first + node.params["body_nconsts"]

    def going(carry: list[Any]) -> jax.Array:
        return test(*operands[:first], *carry)[0]

    def step(state: tuple[Any, list[Any]]) -> tuple[Any, list[Any]]:
        trips, carry = state
        moved = body(*operands[first:second], *carry)
        if np.ndim(active := going(carry)):  # under vmap, each element stops on its own
            moved = [jnp.where(active.T, a.T, b.T).T for a, b in zip(moved, carry, strict=True)]
        return trips + 1, moved

    trips, last = lax.while_loop(
        lambda state: jnp.any(going(state[1])) & (state[0] < max_loop_trips),
        step,
        (0, operands[second:]),
    )
    return [
        jnp.where(trips < max_loop_trips, value, jnp.nan) if value.dtype == float else value
        for value in last
    ]
