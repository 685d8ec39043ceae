"""A traced function as a flat list of operations, which every analysis reads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

# A custom reverse rule forbids forward derivatives, so its function is differentiated instead.
_CALLS = {"jit", "closed_call", "core_call", "remat2", "checkpoint", "custom_vjp_call"}
_ARITHMETIC = {"add", "sub", "mul", "neg", "square", "integer_pow", "reduce_sum"}
_SPREADING_NAN = {"add", "sub", "mul", "div", "neg", "reduce_sum", "broadcast_in_dim"}
_BODIES = {
    "scan": ("jaxpr",),
    "while": ("cond_jaxpr", "body_jaxpr"),
    "custom_jvp_call": ("call_jaxpr",),
}
# Random numbers are built from the bits of a float, so they exist only in their own precision.
_BIT_LEVEL = {"random_bits", "random_gamma", "threefry2x32"}


class Node(NamedTuple):
    """One operation. Values are numbered; ``bodies`` are the functions that it calls."""

    name: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    bodies: tuple["Graph", ...]
    equation: Any

    @property
    def params(self) -> dict[str, Any]:
        return self.equation.params

    def bind(self, operands: Sequence[Any], params: dict[str, Any]) -> Sequence[Any]:
        """Apply the primitive, and return its results as a sequence even if there is one."""
        primitive = self.equation.primitive
        results = primitive.bind(*operands, **params)
        return results if primitive.multiple_results else [results]

    def apply(self, operands: Sequence[Any]) -> Sequence[Any]:
        """Run the operation just as it was traced."""
        if self.name == "custom_jvp_call":
            return apply_equation(self.equation, operands)
        return self.bind(operands, self.params)


@dataclass
class Graph:
    """Operations in order, with calls inlined and constants copied.

    Attributes:
        custom_gradient: Whether a function with a reverse rule of its own was inlined.
        has_index_mode: Whether the user said, with ``mode=``, what an index out of range means.
        verbatim: Whether it must run as it was written, with no faster form of any operation.
    """

    nodes: list[Node] = field(default_factory=list)
    types: list[Any] = field(default_factory=list)
    constants: dict[int, Any] = field(default_factory=dict)
    inputs: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()
    custom_gradient: bool = False
    has_index_mode: bool = False
    verbatim: bool = False

    def shape(self, value: int) -> tuple[int, ...]:
        return getattr(self.types[value], "shape", ())

    def walk(self) -> Iterator["Graph"]:
        """Yield this graph and every nested one."""
        yield self
        for node in self.nodes:
            for body in node.bodies:
                yield from body.walk()

    def as_written(self) -> "Graph":
        """Return the graph with ``verbatim`` set, in its bodies too."""
        nodes = [
            node._replace(bodies=tuple(body.as_written() for body in node.bodies))
            for node in self.nodes
        ]
        return replace(self, nodes=nodes, verbatim=True)

    def operations(self) -> set[str]:
        return {node.name for graph in self.walk() for node in graph.nodes}

    @cached_property
    def only_as_floats(self) -> set[int]:
        """Integer arithmetic that only ever becomes floats. Done in floats, it cannot overflow."""
        found, needed = set[int](), set(self.outputs)
        for node in reversed(self.nodes):
            kind = getattr(self.types[node.outputs[0]].dtype, "kind", "") if node.outputs else ""
            if node.name in _ARITHMETIC and kind == "i" and node.outputs[0] not in needed:
                found.update(node.outputs)
            elif not (node.name == "convert_element_type" and kind == "f"):
                needed.update(node.inputs)
        return found

    @cached_property
    def logged(self) -> set[int]:
        """The values that make the result NaN if negative, since their logarithm is added to it."""
        fatal, found = set(self.outputs if len(self.outputs) == 1 else ()), set()
        for node in reversed(self.nodes):
            if not fatal.isdisjoint(node.outputs):
                if node.name in _SPREADING_NAN:
                    fatal.update(node.inputs)
                elif node.name == "log":
                    found.add(node.inputs[0])
        return found

    @cached_property
    def weighted_logarithms(self) -> dict[int, bool]:
        """The products of a weight and a logarithm, and whether the weight comes first."""
        logarithms = {node.outputs[0] for node in self.nodes if node.name in ("log", "log1p")}
        found = {}
        for node in self.nodes:
            if node.name == "broadcast_in_dim" and node.inputs[0] in logarithms:
                logarithms.update(node.outputs)
            if node.name == "mul" and len(weights := set(node.inputs) - logarithms) == 1:
                (weight,) = weights
                # One number that multiplies a whole column is a parameter, and is not 0.
                per_row = self.shape(weight) == self.shape(node.outputs[0])
                if (
                    per_row
                    and not logarithms.isdisjoint(node.inputs)
                    and weight not in self.constants
                ):
                    found[node.outputs[0]] = weight == node.inputs[0]
        return found

    def downstream(self, values: Sequence[int]) -> set[int]:
        """Return the values that depend on the given ones, themselves included."""
        reached = set(values)
        for node in self.nodes:
            if not reached.isdisjoint(node.inputs):
                reached.update(node.outputs)
        return reached

    def pruned(self) -> "Graph":
        """Return the graph without the operations that no output needs."""
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(node.inputs)
                kept.append(node)
        return replace(self, nodes=kept[::-1])

    def propagate(
        self,
        inputs: Sequence[Any],
        constant: Callable[[Any], Any],
        rule: Callable[[Node, list[Any]], Sequence[Any]],
    ) -> list[Any]:
        """Carry any kind of value from the inputs to the outputs, by one rule per node."""
        known = {value: constant(array) for value, array in self.constants.items()}
        known.update(zip(self.inputs, inputs, strict=True))
        for node in self.nodes:
            results = rule(node, [known[value] for value in node.inputs])
            known.update(zip(node.outputs, results, strict=True))
        return [known[value] for value in self.outputs]


def flatten(closed: Any) -> Graph:
    """Turn a jaxpr into a graph. Constants that it does not hold become its first inputs."""
    graph, jaxpr = Graph(), getattr(closed, "jaxpr", closed)
    if jaxpr.constvars and not getattr(closed, "consts", ()):
        closed = jaxpr = jaxpr.replace(
            constvars=[],
            invars=[*jaxpr.constvars, *jaxpr.invars],
            debug_info=jaxpr.debug_info.with_unknown_names(),
        )
    graph.inputs = tuple(_number(graph, var.aval) for var in jaxpr.invars)
    graph.outputs = tuple(_inline(graph, closed, graph.inputs))
    return graph


def apply_equation(equation: Any, operands: Sequence[Any]) -> Sequence[Any]:
    """Call a function that has its own rule. A jaxpr is the one public way to keep that rule."""
    from jax.extend.core import ClosedJaxpr, jaxpr_as_fun  # the import takes 20 ms

    pairs = zip(equation.invars, operands, strict=True)
    arguments = {var: value for var, value in pairs if not is_literal(var)}
    called = equation.params["call_jaxpr"].jaxpr
    jaxpr = called.replace(
        constvars=[],
        invars=list(arguments),
        outvars=equation.outvars,
        eqns=[equation],
        effects=equation.effects,
        debug_info=called.debug_info.with_unknown_names(),
    )
    return jaxpr_as_fun(ClosedJaxpr(jaxpr, []))(*arguments.values())


def rule_of(equation: Any) -> tuple[Any, list[int]]:
    """Trace a function's own rule, from its operands and then some tangents to its tangents.

    Also return which operands have those. The first are values that it closed over, and have none.
    """
    types = [var.aval for var in equation.invars]
    places = range(equation.params["num_consts"], len(types))
    varying = [at for at in places if jax.dtypes.issubdtype(types[at].dtype, np.inexact)]

    def derivative(operands: list[Any], tangents: list[Any]) -> Any:
        def function(*moved: Any) -> Any:
            given = dict(enumerate(operands)) | dict(zip(varying, moved, strict=True))
            return apply_equation(equation, list(given.values()))

        return jax.jvp(function, [operands[at] for at in varying], tangents)[1]

    return jax.make_jaxpr(derivative)(types, [types[at] for at in varying]), varying


def is_jaxpr(value: Any) -> bool:
    return hasattr(value, "eqns")


def is_literal(var: Any) -> bool:
    return hasattr(var, "val")


def is_narrow(dtype: Any) -> bool:
    """Say whether this is a floating-point type with fewer digits than float64."""
    return isinstance(dtype, np.dtype) and dtype in (np.float32, np.float16, np.complex64)


def inner_jaxprs(value: Any) -> Iterator[Any]:
    """Yield the jaxprs in an option of an operation, or in a tuple or a list of options."""
    if is_jaxpr(value):
        yield value
    elif isinstance(value, tuple | list):
        for each in value:
            yield from inner_jaxprs(each)


def scan_counts(graph: Graph, node: Node) -> tuple[int, int]:
    """Return how many constants and carries a scan has. JAX versions record them differently."""
    (body,) = node.bodies

    def unstacked(outer: Sequence[int], inner: Sequence[int]) -> int:
        pairs = zip(outer, inner, strict=True)
        return sum(len(graph.shape(a)) == len(body.shape(b)) for a, b in pairs)

    carries = unstacked(node.outputs, body.outputs)
    return unstacked(node.inputs, body.inputs) - carries, carries


def _is_logsumexp(name: str, params: dict[str, Any]) -> bool:
    """Newer JAX gives it a rule, which would hide that it is plain arithmetic."""
    called = params["call_jaxpr"].jaxpr if name == "custom_jvp_call" else None
    return called is not None and called.debug_info.func_name == "_logsumexp_impl"


def _draws(equation: Any) -> bool:
    """Say whether an operation makes random numbers, at any depth."""
    inner = inner_jaxprs(list(equation.params.values()))
    return equation.primitive.name in _BIT_LEVEL or any(
        _draws(each) for jaxpr in inner for each in jaxpr.eqns
    )


def is_narrow_draw(equation: Any) -> bool:
    """Recognise the likes of ``jax.random.normal(key, dtype=float32)``, which is not inlined."""
    return any(is_narrow(var.aval.dtype) for var in equation.outvars) and _draws(equation)


def _number(graph: Graph, aval: Any) -> int:
    graph.types.append(aval)
    return len(graph.types) - 1


def _constant(graph: Graph, aval: Any, value: Any) -> int:
    number = _number(graph, aval)
    # A copy: the user may change the array, and JAX can crash on one seen in two precisions.
    is_known = isinstance(aval.dtype, np.dtype) and not isinstance(value, jax.core.Tracer)
    graph.constants[number] = np.array(value) if is_known else value
    return number


def _inline(graph: Graph, closed: Any, arguments: Sequence[int]) -> list[int]:
    jaxpr = getattr(closed, "jaxpr", closed)
    known = dict(zip(jaxpr.invars, arguments, strict=True))
    for var, value in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
        known[var] = _constant(graph, var.aval, value)

    def read(var: Any) -> int:
        return _constant(graph, var.aval, var.val) if is_literal(var) else known[var]

    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        inputs = tuple(read(var) for var in equation.invars)
        is_call = name in _CALLS and not (name == "jit" and is_narrow_draw(equation))
        if is_call or _is_logsumexp(name, params):
            graph.custom_gradient |= name == "custom_vjp_call"
            called = params["call_jaxpr" if "call_jaxpr" in params else "jaxpr"]
            outputs = _inline(graph, called, inputs)
        else:
            outputs = [_number(graph, var.aval) for var in equation.outvars]
            called = params.get("branches") or [params[key] for key in _BODIES.get(name, ())]
            bodies = tuple(map(flatten, called))
            graph.nodes.append(Node(name, inputs, tuple(outputs), bodies, equation))
        known.update(zip(equation.outvars, outputs, strict=True))
    return [read(var) for var in jaxpr.outvars]
