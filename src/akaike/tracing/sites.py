"""Read from a model where its parameters act as frequencies, or as places along a column.

No slope leads to such a parameter from afar, so the search scans it. A *site* is the operation in
which it meets the data. This is a guess from the operations alone, and only starts depend on it.

A density also compares, squares and exponentiates ``x - location``, and needs no scan. So a place
counts only if the shape that it gives to one column goes on to explain another.
"""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from akaike.tracing.graph import Graph, Node
from akaike.tracing.jax_compat import scan_counts
from akaike.tracing.jumps import ROUNDING, jumping_parameters

# Constants, such as ``arange(len(y))``, count as data from this size. Smaller ones number the
# harmonics or the terms of a series.
_FEWEST_ROWS = 16

_ADDING = {"add", "sub"}
_MULTIPLYING = {"mul", "div", "dot_general"}
_BREAKING = {"lt", "le", "gt", "ge", "max", "min", "clamp", "abs", "sign"}
_SORTING = {"lt_to", "le_to"}  # the comparisons of searchsorted, digitize and interp
_WAVES = {"sin", "cos"}
_SHIFTING = {"slice", "gather", "dynamic_slice", "concatenate", "pad"}  # as y[:-1] is of y
_KEEPING = {"broadcast_in_dim", "convert_element_type", "copy", "neg", "reshape", "squeeze"}
_LINEAR = _ADDING | _KEEPING | {"slice", "transpose", "stack", "concatenate"}


class Role(enum.Enum):
    """What a site makes of its column. The last two are steps on the way to a place."""

    WAVE = enum.auto()
    BREAK = enum.auto()  # a change point or a knot
    PEAK = enum.auto()
    PHASE = enum.auto()  # of a wave that jumps, and whose frequency is known
    OFFSET = enum.auto()  # a multiple of x - place
    DISTANCE = enum.auto()  # an even function of that


@dataclass(eq=False)
class Site:
    """An operation in which parameters meet data.

    Attributes:
        operation, operands: The operation's name, and the values that it takes.
        loop: The position of the scan whose body holds those values, if one does.
        parameters: Those that may be frequencies or places.
        companions: The parameters that shape the same wave or peak, such as its height.
        jumps: The parameters that place the jumps of a wave, if it has any.
    """

    operation: str
    operands: tuple[int, ...]
    loop: int | None
    parameters: frozenset[int]
    role: Role | None = None
    companions: set[int] = field(default_factory=set)
    jumps: frozenset[int] = frozenset()


class _Flow(NamedTuple):
    """What a value is made of."""

    parameters: frozenset[int] = frozenset()
    data: frozenset[Any] = frozenset()  # columns, and shifted copies of them
    is_linear: bool = True  # in the data, or in a function of the data alone
    rates: frozenset[int] = frozenset()  # the parameters that multiply the data
    marks: frozenset[tuple[Site, Role]] = frozenset()
    is_infinite: bool = False  # a constant that stands for an impossible row

    @property
    def is_data(self) -> bool:
        return bool(self.data) and not self.parameters

    @property
    def is_parameter(self) -> bool:
        return bool(self.parameters) and not self.data

    @property
    def is_angle(self) -> bool:
        return self.is_linear and bool(self.data)


def find_sites(graph: Graph, parameters: int) -> list[Site]:
    """Analyse a graph whose first inputs are parameters and whose others are columns."""
    inputs = [_Flow(parameters=frozenset({number})) for number in range(parameters)]
    inputs += [_Flow(data=frozenset({value})) for value in graph.inputs[parameters:]]
    sites: dict[Any, Site] = {}
    _Reader(graph, sites, None).read(inputs)
    for site in sites.values():
        if site.role in (Role.WAVE, Role.PHASE):
            site.jumps = jumping_parameters(graph, parameters, site.operands, site.loop)
    return [site for site in sites.values() if site.jumps or site.role not in (None, Role.PHASE)]


class _Reader:
    """Follows the values of one graph, and adds the sites that it meets to ``sites``."""

    def __init__(self, graph: Graph, sites: dict[Any, Site], loop: int | None) -> None:
        self.graph, self.sites, self.loop = graph, sites, loop
        self.summands = _summands(graph) if loop is None else set()
        self.smoothed = _smoothed(graph)

    def read(self, inputs: Sequence[_Flow]) -> list[_Flow]:
        return self.graph.propagate(inputs, _constant, self._follow)

    def _follow(self, node: Node, operands: list[_Flow]) -> list[_Flow]:
        if not node.outputs:
            return []
        parameters = frozenset[int]().union(*(each.parameters for each in operands))
        if not parameters:
            return [self._data_alone(node, operands)] * len(node.outputs)
        if _chooses_by_group(node, operands):
            return [_Flow(parameters)]

        marks = self._new_marks(node, operands)
        for position, operand in enumerate(operands):
            for site, role in operand.marks:
                if role := self._carry_mark(node, operands, position, site, role):  # type: ignore[assignment]
                    marks.add((site, role))
        data = frozenset().union(*(each.data for each in operands))
        rates = frozenset[int]().union(*(each.rates for each in operands))
        if node.name in _MULTIPLYING and data:
            rates = rates.union(*(each.parameters for each in operands if each.is_parameter))
        is_linear = not data or _is_linear(node, operands)
        return [_Flow(parameters, data, is_linear, rates, frozenset(marks))] * len(node.outputs)

    def _data_alone(self, node: Node, operands: list[_Flow]) -> _Flow:
        size = math.prod(self.graph.shape(node.outputs[0]))
        data = frozenset().union(*(each.data for each in operands))
        if size <= 1 and self.loop is None:  # such as t.max()
            data = frozenset()
        elif (data and node.name in _SHIFTING) or (node.name == "iota" and size >= _FEWEST_ROWS):
            data = frozenset({(self.loop, node.outputs[0])})
        return _Flow(data=data, is_infinite=node.name in _KEEPING and operands[0].is_infinite)

    def _site(self, operation: str, operands: tuple[int, ...], parameters: frozenset[int]) -> Site:
        site = Site(operation, operands, self.loop, parameters)
        return self.sites.setdefault((operation, operands, self.loop), site)

    def _new_marks(self, node: Node, operands: list[_Flow]) -> set[tuple[Site, Role]]:
        """Return a mark for each site that this operation makes."""
        marks, pairs = set(), list(zip(node.inputs, operands, strict=True))
        inside = {name for body in node.bodies for name in body.operations()}
        angles: list[tuple[str, tuple[int, ...], frozenset[int]]] = []
        if node.name in _WAVES or not inside.isdisjoint(_WAVES):
            angles = [("sin", (value,), each.rates) for value, each in pairs if each.is_angle]
        if node.name in ROUNDING and operands[0].is_angle:
            angles = [("round", node.inputs, operands[0].rates)]
        if node.name == "rem" and operands[0].is_angle and not operands[1].data:
            angles = [("rem", node.inputs, operands[0].rates | operands[1].parameters)]
        for angle in angles:
            site = self._site(*angle)
            site.role = Role.WAVE if site.parameters else site.role
            site.companions.update(*(each.parameters for each in operands))
            marks.add((site, site.role or Role.PHASE))

        columns = [value for value, each in pairs if each.is_data]
        for value, each in pairs:
            if not (columns and each.is_parameter):
                continue
            if node.name in _ADDING | _BREAKING:
                site = self._site(node.name, (columns[0], value), each.parameters)
                marks.add((site, Role.OFFSET if node.name in _ADDING else Role.BREAK))
            elif _is_search(node) and len(self.graph.shape(value)) == 1:
                marks.add((self._site("search", (columns[0], value), each.parameters), Role.BREAK))
        if node.name == "scan" and self.loop is None and not _is_search(node):
            self._read_loop(node, operands)
        return marks

    def _read_loop(self, node: Node, operands: list[_Flow]) -> None:
        """Find the sites of a scan over rows. What it carries is linear in nothing."""
        first, count = scan_counts(node.equation)
        rows = operands[first + count :]
        if any(each.data for each in rows):
            everything = frozenset[int]().union(*(each.parameters for each in operands))
            carry = _Flow(everything, frozenset().union(*(each.data for each in rows)), False)
            position = next(at for at, each in enumerate(self.graph.nodes) if each is node)
            reader = _Reader(node.bodies[0], self.sites, position)
            reader.read([*operands[:first], *[carry] * count, *rows])

    def _carry_mark(
        self, node: Node, operands: list[_Flow], position: int, site: Site, role: Role
    ) -> Role | None:
        """Return the role of an operand's mark in the result, or None where the mark ends."""
        others = operands[:position] + operands[position + 1 :]
        if role is Role.OFFSET:
            if node.inputs[position] in self.smoothed:
                return None
            next_role = _after_offset(node, operands, position)
        elif role is Role.DISTANCE:
            next_role = Role.PEAK if _falls_away(node, position) else role
        elif any(each.is_infinite for each in others):  # the end of a support
            return None
        elif self._explains_other_data(node, operands, position, site):
            site.role = site.role or role
            return None
        else:
            next_role = role
        if next_role and node.name in _MULTIPLYING:
            site.companions.update(*(each.parameters for each in others))
        return next_role

    def _explains_other_data(
        self, node: Node, operands: list[_Flow], position: int, site: Site
    ) -> bool:
        """Say whether a shape meets another column here, other than in a sum of log-densities."""
        if node.outputs[0] in self.summands and node.name in _ADDING:
            return False
        # A flag that chooses between p and 1 - p is explained, and one that marks censoring is not.
        is_in_all = all(any(mark[0] is site for mark in each.marks) for each in operands[1:])
        if node.name == "select_n" and position > 0 and not is_in_all:
            return False
        own = operands[position].data
        return any(
            each.data - own and all(role is not Role.PEAK for _, role in each.marks)
            for each in operands
        )


def _constant(array: Any) -> _Flow:
    if np.size(array) >= _FEWEST_ROWS:
        return _Flow(data=frozenset({("constant", id(array))}))
    is_float = isinstance(array, np.ndarray) and array.dtype.kind == "f"
    return _Flow(is_infinite=is_float and not np.isfinite(array).any())


def _is_search(node: Node) -> bool:
    """Recognise ``searchsorted``: a loop in jax 0.10, and an operation of its own in 0.12."""
    is_loop = any(not _SORTING.isdisjoint(body.operations()) for body in node.bodies)
    return is_loop or type(node.params.get("_prim")).__name__ == "SearchSorted"


def _chooses_by_group(node: Node, operands: list[_Flow]) -> bool:
    """Recognise ``place[group]`` and ``where(flag, a, b)``, which are parameters still."""
    if node.name == "gather":
        return operands[0].is_parameter and operands[1].is_data
    is_choice = node.name == "select_n" and operands[0].is_data
    return is_choice and not any(each.data for each in operands[1:])


def _is_linear(node: Node, operands: list[_Flow]) -> bool:
    if not all(each.is_linear for each in operands):
        return False
    if node.name == "div":
        return not (operands[1].data and operands[1].parameters)
    if node.name in _MULTIPLYING:
        return not all(each.data and each.parameters for each in operands)
    return node.name in _LINEAR


def _after_offset(node: Node, operands: list[_Flow], position: int) -> Role | None:
    """Return what an operation makes of ``x - place``."""
    name, others = node.name, operands[:position] + operands[position + 1 :]
    if name == "mul" and operands[0].marks == operands[1].marks:
        return Role.DISTANCE
    is_power = (name == "pow" and position == 0) or (
        name == "integer_pow" and node.params["y"] % 2 == 0
    )
    if name in ("square", "cosh") or is_power:
        return Role.DISTANCE
    if any(each.data for each in others):
        return None
    is_rectifier = name == "custom_jvp_call" and node.bodies[0].operations() <= {"max", *_KEEPING}
    if name in _BREAKING or is_rectifier:
        return Role.BREAK
    is_scaled = name == "mul" or (name == "div" and position == 0)
    return Role.OFFSET if is_scaled or name in _LINEAR else None


def _falls_away(node: Node, position: int) -> bool:
    """Say whether an operation can turn a distance into a bump."""
    if node.name == "integer_pow":
        return bool(node.params["y"] < 0)
    return node.name in ("exp", "exp2", "rsqrt", "pow") or (node.name == "div" and position == 1)


def _summands(graph: Graph) -> set[int]:
    """Return the values that are added up to give the results."""
    summands = set(graph.outputs)
    for node in reversed(graph.nodes):
        if node.name in _ADDING | _KEEPING | {"reduce_sum"} and node.outputs[0] in summands:
            summands.update(node.inputs)
    return summands


def _smoothed(graph: Graph) -> set[int]:
    """Return the arguments of erf. The normal CDF compares them only to choose its formula."""
    return {node.inputs[0] for node in graph.nodes if node.name == "erf"}
