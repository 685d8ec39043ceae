"""The log-density that a user's model gives to one row, as a function of that row's value.

The model is run on a short *window* of rows that ends with that one. In a series, the last term
is then the density of the row given those before it. A model that returns one total has no last
term, and gives the total less that without the last row.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from akaike import runtime
from akaike.declare.arguments import arguments, call
from akaike.declare.codes import guarded
from akaike.declare.tracer import ModelChanged
from akaike.engine.runner import quick_jit
from akaike.errors import DataError, ModelError
from akaike.infer.fitted import Fitted
from akaike.infer.parameter_function import ParameterFunction
from akaike.problem import TracedFunction
from akaike.tracing.evaluate import MAX_LOOP_TRIPS, stage
from akaike.tracing.graph import Graph
from akaike.tracing.rows import Mixing

Columns = Mapping[str, np.ndarray]

_WINDOWS = 32, 8  # rows: more than the lags of most series, or else fewer for a costly model
_SHORT = 200  # rows that cost less to run than a shorter window would to trace
_MOST_ELEMENTS = 4096  # in any array that changes with the value, of which 15,000 are tried


def unsummed(graph: Graph) -> Graph:
    """Return the graph without a sum that ends it, so that it gives the terms of that sum."""
    sums = {node.outputs[0]: node.inputs[0] for node in graph.nodes if node.name == "reduce_sum"}
    outputs = (each if graph.shape(each) else sums.get(each, each) for each in graph.outputs)
    return replace(graph, outputs=tuple(outputs))


def traced_on(fitted: Fitted, columns: Columns) -> ParameterFunction | None:
    """Trace the model on other columns, if it allows them and then has any terms."""
    try:
        traced = ParameterFunction(fitted.bound.model.function, fitted, columns)
    except ModelChanged:
        raise
    except (DataError, ModelError):
        return None
    graph = unsummed(traced.density.graph)
    return traced if all(0 not in graph.shape(value) for value in graph.outputs) else None


class RowDensity:
    """One of the arrays that a model returns, for some rows, as a function of one column.

    The columns of ``frequencies`` are set to 1.

    Attributes:
        is_usable: Whether the model can be run in this way at all.
        is_real: Whether the column may take values between the whole numbers.
        is_faithful: Whether the rest of the model truly holds still, or follows, as the value
            changes. If not, a total of 1 still means what it says, but another proves nothing.
        is_by_row: Whether the last term is known to be the last row's, and not a group's.
        is_difference: Whether the density is the difference of two totals.
    """

    def __init__(
        self, fitted: Fitted, part: int, name: str, rows: np.ndarray, frequencies: Sequence[str]
    ) -> None:
        self.fitted, self.part, self.name, self.rows = fitted, part, name, rows
        self.columns = columns = fitted.columns(0)
        self.length = length = len(columns[name])
        columns |= {each: np.ones_like(columns[each]) for each in frequencies if each != name}
        self.is_faithful = self._follows_in_prepare()
        mixing = fitted.bucket.layouts.dependence(None).mixing
        self.is_by_row = not mixing & Mixing.UNKNOWN
        is_independent, self.is_pooled = not mixing, bool(mixing & Mixing.POOLED)
        widths = [2] if is_independent else [*_WINDOWS]
        # A function that works at no other length must be given all its rows.
        every_row = [length] if length <= _MOST_ELEMENTS else []
        widths = [*dict.fromkeys([*(min(width, length) for width in widths), *every_row])]
        own = fitted.problem.density
        is_cheap = own.is_fusable and "scan" not in own.operations and self._largest(own) <= _SHORT
        if is_independent and is_cheap:
            widths.insert(0, length)  # which is traced already
        # Whole numbers may be measurements too, unless the model indexes by them.
        given = columns[name]
        for width in widths:
            for dtype in dict.fromkeys([np.dtype(float), given.dtype]):
                columns[name], self.is_real = given.astype(dtype), dtype.kind == "f"
                traced = traced_on(fitted, self.window(rows[0], width))
                if traced and self._largest(traced.density) <= _MOST_ELEMENTS:
                    if "while" in traced.density.operations:  # a solver needs its times in order
                        self.rows = np.maximum(rows, width - 1)
                    self.traced, self.width, self.is_usable = traced, width, True
                    self._read_graph()
                    return
        self.is_usable = False

    def window(self, last: int, width: int) -> dict[str, np.ndarray]:
        """Return the columns in the rows up to ``last``. The first rows follow the last ones."""
        rows = np.arange(last - width + 1, last + 1) % self.length
        return {k: v[rows] if self._has_rows(v) else v for k, v in self.columns.items()}

    def _largest(self, density: TracedFunction) -> float:
        """Return the most elements in any array that changes with the value.

        A while loop that reads the value counts as too many, since it may not end at a wild one.
        """
        graph, moving = density.graph, {self.name, *self.fitted.bound.made}
        columns = zip(density.columns, graph.inputs[len(density.parameters) :], strict=True)
        reached = graph.downstream([value for name, value in columns if name in moving])
        loops = (node for node in graph.nodes if node.name == "while")
        if any(not reached.isdisjoint(node.inputs) for node in loops):
            return math.inf
        return max((math.prod(graph.shape(value)) for value in reached), default=0)

    def _has_rows(self, column: np.ndarray) -> bool:
        return column.shape[:1] == (self.length,)

    def _read_graph(self) -> None:
        density = self.traced.density
        graph = unsummed(density.graph)
        self.is_difference = not graph.shape(graph.outputs[self.part])
        if self.is_difference:
            self.shorter = traced_on(self.fitted, self.window(0, self.width - 1))
            self.is_usable = self.width > 1 and self.shorter is not None
        elif self.is_pooled:
            self.is_faithful &= "sort" not in density.operations  # it has no summary to hold still

    def __call__(self, entries: np.ndarray, values: Columns) -> np.ndarray:
        """Return rows x values log-densities, from the rows x values that some columns take."""
        density = self.traced.density
        changed = {**values, **self._prepared(values)} if self.follows else values
        changed = {
            name: np.asarray(each, self.columns[name].dtype)
            for name, each in changed.items()
            if name in density.columns
        }
        windows = [self.window(row, self.width) for row in self.rows.tolist()]
        stacked = {name: np.stack([each[name] for each in windows]) for name in density.columns}
        found = self._run(density, entries, stacked, changed)
        if self.is_difference:
            assert self.shorter is not None
            earlier = {
                name: each[:, :-1] if self._has_rows(self.columns[name]) else each
                for name, each in stacked.items()
            }
            found = found - self._run(self.shorter.density, entries, earlier, {})
        return np.broadcast_to(found, values[self.name].shape[:2])

    def _run(
        self, density: TracedFunction, entries: np.ndarray, windows: Any, changed: Any
    ) -> np.ndarray:
        pooled = self.width if self.is_pooled and not self.is_difference else None
        key = "last row", self.part, pooled
        program = density.cached(key, lambda: _program(density, self.part, pooled))
        with runtime.scope():
            return np.asarray(program(self.traced.split(entries), windows, changed))

    def _follows_in_prepare(self) -> bool:
        """Find out whether ``prepare`` can be run on single rows, and say if all is then well."""
        bound = self.fitted.bound
        self.follows = self.name in arguments(bound.model.prepare) and self.name not in bound.made
        if not self.follows or "_dataset" in arguments(bound.model.prepare):
            self.follows = False
            return True
        seen = self.columns[self.name][self.rows]
        # Rows in another order and number, beside one that is new, show any lag or summary.
        tried = np.stack([np.ptp(seen.astype(float), axis=0) + 1 + seen, seen], 1)
        made = self._prepared({self.name: tried})
        self.follows = bool(made) and all(
            np.allclose(each[:, 1], self.columns[name][self.rows]) for name, each in made.items()
        )
        return self.follows

    def _prepared(self, values: Columns) -> dict[str, np.ndarray]:
        """Return what ``prepare`` makes of rows with these values; nothing if that is not rows."""
        bound, shape = self.fitted.bound, values[self.name].shape[:2]
        given = {
            name: each[self.rows].repeat(shape[1], 0) if self._has_rows(each) else each.copy()
            for name, each in bound.read.dataset(self.fitted.member(0)).items()
        }
        given |= {name: each.reshape(-1, *each.shape[2:]) for name, each in values.items()}
        try:
            made = call(bound.model.prepare, guarded(given, bound.read.levels))
            return {
                name: np.reshape(each, shape + self.columns[name].shape[1:])
                for name, each in made.items()
                if self._has_rows(self.columns[name])
            }
        except Exception:  # the user's code need not allow values that the data do not have
            self.is_faithful = False
            return {}


def _program(density: TracedFunction, part: int, pooled: int | None) -> Callable[..., Any]:
    """Return a program for windows x values. Summaries of ``pooled`` rows keep their values.

    Those, such as the variance that starts a GARCH model, stand for known constants.
    """
    whole = unsummed(density.graph).pruned()
    held = tuple(
        node.outputs[0]
        for node in whole.nodes
        if node.name.startswith("reduce_")
        and pooled in whole.shape(node.inputs[0])
        and pooled not in whole.shape(node.outputs[0])
    )
    others = [node for node in whole.nodes if set(held).isdisjoint(node.outputs)]
    graph = replace(whole, nodes=others, inputs=whole.inputs + held)

    def each_value(parameters: Any, window: dict, changed: dict) -> jax.Array:
        observed = [window[name] for name in density.columns]
        summaries = stage(replace(whole, outputs=held).pruned(), observed, MAX_LOOP_TRIPS)(
            parameters
        )

        def last_term(values: dict) -> jax.Array:
            columns = window | {
                name: jnp.concatenate([window[name][:-1], value[None]])
                for name, value in values.items()
            }
            known = [*(columns[name] for name in density.columns), *summaries]
            terms = stage(graph, known, MAX_LOOP_TRIPS)(parameters)[part]
            return terms[-1].sum() if terms.ndim else terms

        return jax.vmap(last_term)(changed) if changed else last_term({})[None]

    def each_window(parameters: Any, windows: dict, changed: dict) -> jax.Array:
        return jax.lax.map(lambda pair: each_value(parameters, *pair), (windows, changed))

    return quick_jit(each_window)
