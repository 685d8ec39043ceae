"""A graph's form and its constants, apart, written so that they mean the same in another process.

A function that reads a setting gives graphs of one form whose constants differ. With the
constants of an earlier time, a new trace at other shapes becomes the function of that time.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from akaike.tracing.graph import Graph, flatten
from akaike.tracing.identity import array_key
from akaike.tracing.jax_compat import is_jaxpr

# These run from their bodies. Any other operation runs as it was traced, with its own constants.
_REBUILT = ("scan", "while", "cond")


class Imprint(NamedTuple):
    form: bytes
    constants: list[Any]

    @staticmethod
    def of(graph: Graph) -> "Imprint":
        form = hashlib.blake2b(repr(_form(graph)).encode()).digest()
        return Imprint(form, list(_constants(graph)))


def restored(graph: Graph, now: Imprint, then: Imprint) -> Graph | None:
    """Give a graph the constants that its function had earlier, or return None if that fails.

    ``now`` and ``then`` are of the same function at one set of shapes, and ``graph`` at any.
    """
    if now.form != then.form:
        return None
    pairs = zip(now.constants, then.constants, strict=True)
    changed = [i for i, (new, old) in enumerate(pairs) if _differ(new, old)]
    if not changed:
        return graph
    constants = list(_constants(graph))
    if len(constants) != len(now.constants):
        return None
    for i in changed:
        # A constant that varies with the shapes as well has no known earlier value.
        if _differ(constants[i], now.constants[i]):
            return None
        constants[i] = then.constants[i]
    return _with_constants(graph, iter(constants))


def _differ(first: Any, second: Any) -> bool:
    return array_key(first) != array_key(second)


def _constants(graph: Graph) -> Iterator[Any]:
    yield from graph.constants.values()
    for node in graph.nodes:
        if node.name in _REBUILT:
            for body in node.bodies:
                yield from _constants(body)


def _with_constants(graph: Graph, values: Iterator[Any]) -> Graph:
    constants = {number: next(values) for number in graph.constants}
    nodes = [
        node._replace(bodies=tuple(_with_constants(body, values) for body in node.bodies))
        if node.name in _REBUILT
        else node
        for node in graph.nodes
    ]
    return replace(graph, constants=constants, nodes=nodes)


def _form(graph: Graph) -> list[Any]:
    form = [[str(aval) for aval in graph.types], graph.outputs]
    for node in graph.nodes:
        if node.name in _REBUILT:
            options = [node.params.get("reverse"), *map(_form, node.bodies)]
        else:
            options = [(key, _option(value)) for key, value in sorted(node.params.items())]
        form.append([node.name, node.inputs, options])
    return form


def _option(value: Any) -> Any:
    if is_jaxpr(value):
        graph = flatten(value)
        return _form(graph), [array_key(constant) for constant in _constants(graph)]
    if isinstance(value, tuple | list):
        return [_option(member) for member in value]
    is_simple = value is None or isinstance(value, str | int | float | np.generic | np.dtype)
    return repr(value) if is_simple else getattr(value, "name", type(value).__name__)
