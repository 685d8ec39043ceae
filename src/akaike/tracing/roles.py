"""Read from a model what each parameter is to the data: a location, a scale, or a logarithm.

This is a closer reading than that of `units`, made only for searches that turn out hard. It tells
the columns of a matrix apart, and finds the units of ``exp(b)`` where `units` only knows that b
has none. It is a guess, and only starts depend on it.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from akaike.tracing.axes import Axes
from akaike.tracing.graph import Graph, Node
from akaike.tracing.unit_equations import Unit
from akaike.tracing.units import Reader, Recipe, Value

_EXP = "exp"  # ends the key of an unknown that is the exponential of some entries


class Roles(NamedTuple):
    """Each entry of the parameters as a product of powers of sources, which are single columns.

    Attributes:
        powers, known: Entries x sources, and which entries the model settles.
        is_location: Whether an entry is set against its source's values, as a mean is.
        is_logarithm: Whether all this holds for the entry's exponential.
    """

    sources: list[Recipe]
    powers: np.ndarray
    known: np.ndarray
    is_location: np.ndarray
    is_logarithm: np.ndarray


def roles(graph: Graph, parameters: int) -> Roles:
    """Analyse a graph whose first inputs are parameters and whose others are columns."""
    reader, axes = _RoleReader(graph, parameters), Axes(graph)
    reader.read_model(graph, parameters)
    used = sorted(reader.equations.sources())
    solved = reader.equations.solve(used, 0, np.random.default_rng(0))
    ends = np.cumsum([0, *map(math.prod, reader.shapes)])
    known, is_location, is_logarithm = np.zeros((3, ends[-1]), bool)
    powers: dict[tuple[int, int | None], np.ndarray] = {}  # by source and column

    # What is known of a part of a parameter overrules what is known of the whole.
    for key in sorted(solved, key=lambda key: (_EXP in key, key[1] is not None)):
        value, shape = graph.inputs[key[0]], reader.shapes[key[0]]
        within = np.arange(math.prod(shape)) if key[1] is None else np.atleast_1d(key[1])
        entries = ends[key[0]] + within
        known[entries], is_logarithm[entries] = True, _EXP in key and solved[key].any()
        is_location[entries] = key in reader.locations and _is_one_source(solved[key])
        for column_powers in powers.values():
            column_powers[entries] = 0
        for source, power in zip(used, solved[key], strict=True):
            matrix = reader.matrices.get(source)
            across = matrix and axes.group(*matrix, 1)
            along = [i for i in range(len(shape)) if axes.group(graph, value, i) == across]
            # A covariance has the columns on both axes, and each gives half of its power.
            columns: Any = [np.unravel_index(within, shape)[i].tolist() for i in along]
            for each in (columns or [[None] * len(entries)]) if power else ():
                for entry, column in zip(entries, each, strict=True):
                    column_powers = powers.setdefault((source, column), np.zeros(ends[-1]))
                    column_powers[entry] += power / max(len(along), 1)

    sources = [partial(_column, reader.sources[source], column) for source, column in powers]
    by_entry = np.reshape(list(powers.values()), (len(powers), ends[-1])).T
    return Roles(list(sources), by_entry, known, is_location, is_logarithm)


def _is_one_source(powers: np.ndarray) -> bool:
    return bool(np.count_nonzero(powers) == 1 and powers.sum() == 1)


def _column(recipe: Recipe, column: int | None, data: Sequence[np.ndarray]) -> np.ndarray:
    array = recipe(data)
    return array if column is None else array[:, column]


def _bare_key(unit: Unit | None) -> tuple[Any, ...] | None:
    """Return the unknown that a unit consists of, if it is just one."""
    key = next(iter(unit)) if unit else None
    return key if isinstance(key, tuple) and unit == {key: 1} else None


class _RoleReader(Reader):
    """Also notes which unknowns are locations, and which sources are matrices.

    Attributes:
        matrices: For a source with several columns, a graph and the value that holds it.
        counted: For the unit of each ``m`` in ``y * log(m)``, that of the data ``y``.
    """

    def __init__(self, graph: Graph, parameters: int) -> None:
        super().__init__()
        self.shapes = [graph.shape(value) for value in graph.inputs[:parameters]]
        self.blank_columns = [np.ones(graph.shape(value)) for value in graph.inputs[parameters:]]
        self.locations: set[Any] = set()
        self.matrices: dict[int, tuple[Graph, int] | None] = {}
        self.counted: dict[frozenset[Any], Unit | None] = {}

    def data_alone(self, node: Node, operands: list[Value]) -> Value | None:
        """Keep one source for a column that several densities each shift by 0."""
        if node.name in ("add", "sub") and operands[0].recipe and operands[1].number == 0:
            return operands[0]
        return super().data_alone(node, operands)

    def operation(self, graph: Graph, node: Node, operands: list[Value]) -> Value:
        for value, operand in zip(node.inputs, operands, strict=True):
            self._note_matrix(graph, value, operand)
        if node.name == "mul":
            for count, factor in (operands, operands[::-1]):
                if count.recipe and factor.logarithm_of:
                    self.counted[frozenset(factor.logarithm_of.items())] = count.unit
        if node.name == "exp" and (key := _bare_key(operands[0].unit)) and _EXP not in key:
            self.equations.suspect({(*key, _EXP): 1.0}, {})  # in a softmax, its unit cancels
            return Value({(*key, _EXP): 1.0})
        if node.name in ("concatenate", "stack") and self._joins_columns(graph, node, operands):
            recipes: list[Any] = [operand.recipe for operand in operands]
            return self.source(lambda data: np.column_stack([each(data) for each in recipes]))
        return super().operation(graph, node, operands)

    def part_of(self, graph: Graph, node: Node, whole: Value) -> Value | None:
        """Give any slice of a parameter a unit of its own."""
        key, shape = _bare_key(whole.unit), graph.shape(node.inputs[0])
        if not key:
            return super().part_of(graph, node, whole)
        is_slice = node.name == "slice" and math.prod(graph.shape(node.outputs[0])) > 0
        if not is_slice or key[1] is not None or shape != self.shapes[key[0]]:
            return None
        params, strides = node.params, node.params["strides"] or [1] * len(shape)
        where = tuple(map(slice, params["start_indices"], params["limit_indices"], strides))
        entries = np.arange(math.prod(shape)).reshape(shape)[where]
        return Value({(key[0], tuple(entries.ravel().tolist()), *key[2:]): 1.0})

    def match(self, name: str, first: Value, second: Value) -> Value:
        # In ``y * log(m) - m``, m is the mean of the counts y, though it is added to pure numbers.
        counts = self.counted.get(frozenset((second.unit or {}).items()))
        if name == "sub" and counts and first.unit == {}:
            self.equations.equate(second.unit, counts)
            self.locations.add(_bare_key(second.unit))
            return first
        matched = super().match(name, first, second)
        for one, other in ((first, second), (second, first)):
            if key := _bare_key(one.unit):
                if other.recipe:
                    self.locations.add(key)
                elif name == "add" and not _bare_key(matched.unit):  # ``slope * x + level``
                    return Value(one.unit)
        return matched

    def _note_matrix(self, graph: Graph, value: int, operand: Value) -> None:
        """Look at a source where it is first used, before anything can have reshaped it."""
        source = next(iter(operand.unit or ()), None)
        if operand.recipe and isinstance(source, int) and source not in self.matrices:
            shape = graph.shape(value)
            is_matrix = len(shape) == 2 and self._shape_of(self.sources[source]) == shape
            self.matrices[source] = (graph, value) if is_matrix else None

    def _joins_columns(self, graph: Graph, node: Node, operands: list[Value]) -> bool:
        shape = graph.shape(node.outputs[0])
        are_columns = (
            each.recipe and self._shape_of(each.recipe) == shape[:1] for each in operands
        )
        return shape[1:] == (len(operands),) and all(are_columns)

    def _shape_of(self, recipe: Recipe) -> tuple[int, ...]:
        with np.errstate(all="ignore"):
            return np.shape(recipe(self.blank_columns))
