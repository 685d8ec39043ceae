"""Dimensional analysis: read from a model which scales of the data each parameter has.

In ``a * exp(-k * t) - y``, k is of the size of 1 / t and a of the size of y. Every value gets a
unit, a product of powers of parameters and of data. Sums and exponentials give equations between
units, and solving them places the starting points. It is a guess, and only starts depend on it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from akaike.tracing.graph import Graph, Node, scan_counts

Recipe = Callable[[Sequence[np.ndarray]], np.ndarray]
Unit = dict[Any, float]  # exponents, keyed by (parameter, element or None) or by a source's number

_ORDERS = 4
_MATCHING = set("add add_any sub max min lt le gt ge clamp rem atan2".split())  # noqa: SIM905
_CHOOSING = {"select_n", "concatenate", "stack"}
_PURE_ARGUMENT = set(
    """exp exp2 expm1 log1p logistic tanh sinh cosh sin cos tan atan asin acos asinh atanh erf erfc
    lgamma digamma igamma igammac regularized_incomplete_beta""".split()  # noqa: SIM905
)
_KEEPING = set(
    """abs broadcast_in_dim convert_element_type copy cumsum dynamic_slice dynamic_update_slice
    floor gather neg pad reduce_max reduce_min reduce_sum reshape rev round scatter scatter-add
    slice sort split squeeze stop_gradient transpose unstack""".split()  # noqa: SIM905
)
_POWERS = {"sqrt": 0.5, "cholesky": 0.5, "rsqrt": -0.5, "square": 2.0, "cbrt": 1 / 3}
_SUMMARIES: dict[str, Any] = {"reduce_sum": np.sum, "reduce_max": np.max, "reduce_min": np.min}
_IN_NUMPY: dict[str, Any] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "log": np.log,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "pow": np.power,
    "neg": np.negative,
    "abs": np.abs,
}


class Units(NamedTuple):
    """Each parameter entry as a product of powers of sources, in a few alternative readings.

    A source is an array computed from the data alone. ``powers`` is readings x entries x sources,
    and ``known`` says which entries the equations settle.
    """

    sources: list[Recipe]
    powers: np.ndarray
    known: np.ndarray


class _Value(NamedTuple):
    unit: Unit | None = None  # None matches anything
    recipe: Recipe | None = None  # how to compute it from the columns, if it is data alone
    logarithm_of: Unit | None = None
    number: float | None = None


def units(graph: Graph, parameters: int) -> Units:
    """Analyse a graph whose first inputs are parameters and whose others are columns."""
    reader = _Reader()
    inputs = [_Value({(block, None): 1.0}) for block in range(parameters)]
    for column, value in enumerate(graph.inputs[parameters:]):
        is_flag = graph.types[value].dtype == bool
        inputs.append(_Value({}) if is_flag else reader.source(lambda data, i=column: data[i]))  # type: ignore[misc]
    columns = len(reader.sources)
    reader.read(graph, inputs)
    sizes = [int(np.prod(graph.shape(value))) for value in graph.inputs[:parameters]]
    entries = [(block, entry) for block, size in enumerate(sizes) for entry in range(size)]
    return _solve(reader, entries, columns)


class _Reader:
    def __init__(self) -> None:
        self.sources: list[Recipe] = []
        self.equations: list[Unit] = []

    def source(self, recipe: Recipe, logarithm_of: Unit | None = None) -> _Value:
        self.sources.append(recipe)
        return _Value({len(self.sources) - 1: 1.0}, recipe, logarithm_of)

    def constant(self, array: Any) -> _Value:
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "fiu" or not array.size:
            return _Value()
        if array.size > 3:  # a captured predictor, such as a fixed grid of doses
            return self.source(lambda data: array)
        number = float(array.flat[0])
        return _Value({} if 1e-3 < abs(number) < np.inf else None, number=number)

    def equate(self, first: Unit | None, second: Unit | None) -> None:
        if first is not None and second is not None:
            equation = _product(first, second, -1)
            if equation and any(isinstance(key, tuple) for key in equation):
                self.equations.append(equation)

    def read(self, graph: Graph, inputs: Sequence[_Value]) -> list[_Value]:
        def rule(node: Node, operands: list[_Value]) -> list[_Value]:
            if node.bodies:
                return self.call(graph, node, operands)
            value = self.data_alone(node, operands) or self.operation(graph, node, operands)
            is_flag = getattr(graph.types[node.outputs[0]], "dtype", None) == bool  # noqa: E721
            return [_Value({}) if is_flag else value] * len(node.outputs)

        return graph.propagate(inputs, self.constant, lambda n, o: rule(n, o) if n.outputs else [])

    def call(self, graph: Graph, node: Node, operands: list[_Value]) -> list[_Value]:
        body = node.bodies[-1]
        arguments = operands[len(operands) - len(body.inputs) :]
        if node.name not in ("scan", "while"):
            return self.read(body, arguments)
        if node.name == "scan":
            first, count = scan_counts(graph, node)
        else:
            first, count = node.params["body_nconsts"], len(body.outputs)
        for _ in range(2):  # a carry that starts at zero only gets its unit in the first trip
            carry = [_Value(each.unit) for each in arguments[first : first + count]]
            results = self.read(body, [*arguments[:first], *carry, *arguments[first + count :]])
            arguments[first : first + count] = results[:count]
        return results

    def data_alone(self, node: Node, operands: list[_Value]) -> _Value | None:
        """Follow arithmetic on columns, so that ``log(dose)`` or ``year - 1900`` is a source."""
        function = _IN_NUMPY.get(node.name)
        if function is None or not any(each.recipe for each in operands):
            return None
        if not all(each.recipe or each.number is not None for each in operands):
            return None

        def recipe(data: Sequence[np.ndarray]) -> np.ndarray:
            arrays: list[Any] = [
                each.recipe(data) if each.recipe else each.number for each in operands
            ]
            # Recipes skip reshaping and slicing, so arrays that do not line up leave the first.
            if len({np.shape(each) for each in arrays if np.size(each) > 1}) > 1:
                return np.asarray(arrays[0])
            return function(*arrays, dtype=float)

        scaled = node.name in ("mul", "div") and operands[1].number is not None
        inherited = operands[0].logarithm_of if scaled else None
        return self.source(recipe, operands[0].unit if node.name == "log" else inherited)

    def operation(self, graph: Graph, node: Node, operands: list[_Value]) -> _Value:
        name = node.name
        if not operands:
            return _Value({})
        first = operands[0]
        if name == "slice" and len(graph.shape(node.inputs[0])) == 1 and first.unit:
            (key, _), *others = first.unit.items()
            if not others and isinstance(key, tuple) and graph.shape(node.outputs[0]) == (1,):
                return _Value({(key[0], node.params["start_indices"][0]): first.unit[key]})
        if name == "slice" and first.recipe and len(graph.shape(node.inputs[0])) > 1:
            where = tuple(map(slice, node.params["start_indices"], node.params["limit_indices"]))
            whole = first.recipe
            return self.source(lambda data: _columns_of(whole(data), where))
        if first.recipe and np.prod(graph.shape(node.outputs[0])) == 1:
            recipe, at = first.recipe, node.params.get("start_indices", [0])[0]
            summary = _SUMMARIES.get(name)
            if summary or name == "slice":  # as in t - t[0], or x - x.mean()
                pick = summary or (lambda array: array.take(at, mode="clip"))
                return first._replace(recipe=lambda data: np.asarray(pick(recipe(data))))
        if name in _KEEPING:
            return first
        if name in _CHOOSING:
            options = operands[name == "select_n" :]
            usable = [each for each in options if each.unit is not None and each.number is None]
            return (usable or options)[-1]._replace(number=None)
        if name in _MATCHING:
            return self.match(name, first, operands[1])
        if name in _PURE_ARGUMENT:
            for each in operands:
                if each.logarithm_of is not None:
                    return _Value(each.logarithm_of)
                self.equate(each.unit, {})
            return _Value({})
        if name == "log":
            return _Value({}, logarithm_of=first.unit)
        if name in ("mul", "dot_general", "div"):
            second = operands[1]
            logarithm = first.logarithm_of or second.logarithm_of
            unit = _product(first.unit, second.unit, -1 if name == "div" else 1)
            return _Value({} if logarithm else unit, logarithm_of=logarithm)
        if name == "triangular_solve":
            return _Value(_product(operands[1].unit, first.unit, -1))
        if name == "pow" and operands[1].number is None:
            self.equate(operands[1].unit, {})
            return _Value(first.unit)  # as if the unknown exponent were 1
        if name in ("pow", "integer_pow", *_POWERS):
            exponent: Any = _POWERS.get(name) or node.params.get("y", operands[-1].number)
            return _Value(_product({}, first.unit, exponent))
        return _Value()

    def match(self, name: str, first: _Value, second: _Value) -> _Value:
        if first.logarithm_of is not None and second.logarithm_of is not None:
            unit = _product(first.logarithm_of, second.logarithm_of, -1 if name == "sub" else 1)
            if name == "sub" and (first.recipe or second.recipe):
                self.equate(unit, {})
            return _Value({}, logarithm_of=unit)
        if name in ("add", "add_any", "sub") or (first.number is None and second.number is None):
            self.equate(first.unit, second.unit)
        ranked = sorted((first, second), key=lambda v: (v.unit is None, v.number is not None))
        chosen = second if second.recipe and not first.recipe else ranked[0]
        return _Value(chosen.unit)


def _columns_of(array: np.ndarray, where: tuple[slice, ...]) -> np.ndarray:
    part = array[(slice(None), *where[1:])] if array.ndim == len(where) else array
    return part if part.size else array


def _product(first: Unit | None, second: Unit | None, power: float) -> Unit | None:
    if first is None or second is None:
        return None
    total = dict(first)
    for key, exponent in second.items():
        total[key] = total.get(key, 0.0) + power * exponent
    return {key: exponent for key, exponent in total.items() if exponent}


def _solve(reader: _Reader, entries: list[tuple[int, int]], columns: int) -> Units:
    equations = list({tuple(each.items()): each for each in reader.equations}.values())
    keys = list(dict.fromkeys(key for equation in equations for key in equation))
    unknowns = [key for key in keys if isinstance(key, tuple)]
    # The first columns serve for guesses where the equations say nothing.
    used = sorted({*range(min(columns, 6)), *(key for key in keys if not isinstance(key, tuple))})
    matrix = np.array([[each.get(key, 0.0) for key in unknowns + used] for each in equations])
    powers = np.zeros((_ORDERS, len(entries), len(used)))
    known = np.zeros((_ORDERS, len(entries)), bool)
    random = np.random.default_rng(0)
    for reading in range(_ORDERS):
        # Equations can disagree, as when one mean serves two samples. The earlier ones win, so
        # other orders give the other readings.
        order = np.argsort(np.arange(len(matrix)) + reading * random.normal(size=len(matrix)) * 2)
        solved = _eliminate(matrix[order], len(unknowns))
        by_key: Mapping[Any, np.ndarray] = {unknowns[i]: row for i, row in solved.items()}
        for position, (block, element) in enumerate(entries):
            row = by_key.get((block, element), by_key.get((block, None)))
            if row is not None:
                powers[reading, position], known[reading, position] = row, True
    return Units([reader.sources[key] for key in used], powers, known)


def _eliminate(matrix: np.ndarray, unknowns: int) -> dict[int, np.ndarray]:
    """Solve equations in order, skipping those that add nothing. Free unknowns count as pure."""
    pivots: dict[int, np.ndarray] = {}
    for row in matrix:
        for column, pivot in pivots.items():
            row = row - row[column] * pivot
        candidates = np.flatnonzero(np.abs(row[:unknowns]) > 1e-9)
        if candidates.size:
            column = int(candidates[0])
            row = row / row[column]
            pivots = {other: pivot - pivot[column] * row for other, pivot in pivots.items()}
            pivots[column] = row
    return {column: -row[unknowns:] for column, row in pivots.items()}
