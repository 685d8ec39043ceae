"""Read new data as the fit read its own, so that a row means what it would have meant there.

What is computed from other rows, as a standardised column is, would mean something else on new
data. It gets the fitted data's values, or is refused.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from akaike.data import ColumnRequest, Source
from akaike.declare.arguments import REQUIRED, arguments
from akaike.declare.prepare import by_argument, made_by
from akaike.declare.trace import is_unchanging
from akaike.declare.tracer import ModelChanged, candidates
from akaike.errors import DataError, ModelError
from akaike.infer.fitted import Fitted
from akaike.infer.parameter_function import ParameterFunction, parameters_of
from akaike.tracing.rows import ELEMENTWISE, Mixing

Columns = dict[str, np.ndarray]

_SAME = 1e-9  # of a column's largest value: more than a sum's rounding, in another order


def columns_for(
    function: Callable[..., Any], fitted: Fitted, data: Any, known: Mapping[str, Any]
) -> Columns:
    """Read from new data what a function needs, coded and prepared as it was for the fit."""
    bound = fitted.bound
    model, parameters = bound.model, {**known, **parameters_of(fitted, function)}
    wanted = {k: v is REQUIRED for k, v in arguments(function).items() if k not in parameters}
    made = bound.made.intersection(wanted) if model.prepare else frozenset()
    if made:
        wanted = {name: needed for name, needed in wanted.items() if name not in made}
        wanted |= {name: default is REQUIRED for name, default in arguments(model.prepare).items()}
        wanted.pop("_dataset", None)
    levels = {model.column(k): bound.batch.levels[k] for k in wanted if k in bound.batch.levels}
    need = ColumnRequest(
        tuple(model.column(name) for name, needed in wanted.items() if needed),
        tuple(model.column(name) for name, needed in wanted.items() if not needed),
        frozenset(levels),
        levels,
    )
    read = by_argument(model, Source.one(data).read([need])[0], wanted)
    if not made:
        return read.shared
    if is_unchanging(model.function) or "_dataset" in arguments(model.prepare):  # it is ours
        member = fitted.member(0) if len(fitted.datasets) == 1 else None
        return read.shared | made_by(model, read.levels, read.shared, member)
    return read.shared | Preparation(fitted, made).of(read.shared)


class Preparation:
    """A user's ``prepare``, as it was when it made the ``wanted`` arrays for the first fit."""

    def __init__(self, fitted: Fitted, wanted: Collection[str]) -> None:
        bound, member = fitted.bound, fitted.member(0)
        self.model, self.is_for_one = bound.model, len(set(fitted.datasets.tolist())) == 1
        read, known = bound.read.dataset(member), bound.batch.dataset(member)
        self.own = {name: read[name] for name in arguments(self.model.prepare) if name in read}
        self.made = {name: known[name] for name in sorted(wanted)}
        # The copy comes first, since a change need not show in the fitted rows.
        for prepare in [*candidates(self.model.prepare, bound.prepare_copy)][::-1]:
            self.run = partial(made_by, replace(self.model, prepare=prepare), bound.read.levels)
            again = self.run(self.own)
            if all(_same(again.get(name), each) for name, each in self.made.items()):
                return
        raise ModelChanged.of(f"prepare= of {self.model.name}")

    def of(self, new: Columns) -> Columns:
        """Return the arrays for new rows. They are put after the fit's own, to see what changes."""
        new = {name: new[name] for name in arguments(self.model.prepare) if name in new}
        changed = [k for k, each in new.items() if not np.array_equal(each, self.own.get(k, ()))]
        lengths = {self.own[k].shape[:1] for k in changed if k in self.own} - {()}
        if not lengths or self.model.info.unit.rows == "joint":
            return self.run(new)
        by_row = [name for name in new if name in self.own and self.own[name].shape[:1] in lengths]
        count = max((len(new[name]) for name in by_row if new[name].ndim), default=1)
        own = {name: self.own[name] for name in by_row}
        rows = {
            k: new[k] if new[k].ndim else np.full((count, *own[k].shape[1:]), new[k]) for k in own
        }
        if any(rows[name].shape[1:] != own[name].shape[1:] for name in own):
            raise DataError(f"New data for {self.model.name} must have rows like those of the fit.")
        before = self.made if set(changed) <= set(by_row) else self.run(new | own)
        after, ahead = (
            self.run(new | {name: np.concatenate([a[name], b[name]]) for name in by_row})
            for a, b in ((own, rows), (rows, own))
        )
        try:
            alone = self.run(new | rows)
        except DataError:  # as for the sd of one row
            alone = {}
        return {k: self._settle(k, before[k], after[k], ahead[k], alone.get(k)) for k in self.made}

    def _settle(
        self, name: str, own: np.ndarray, after: np.ndarray, ahead: np.ndarray, alone: Any
    ) -> np.ndarray:
        """Choose an array from those made of the fit's rows, both in each order, and the new."""
        if after.shape == own.shape:  # a summary, such as a mean, or knots
            if self.is_for_one or _same(alone, own):
                return own
        elif after.shape[1:] == own.shape[1:] and _same(after[: len(own)], own):
            added = after[len(own) :]
            if alone is not None and _same(alone, added):
                return alone
            if self.is_for_one and _same(ahead, np.concatenate([added, own])):
                return added  # as for x - x.min(), where the new rows leave that as it is
            # A new series has its own lags, and lacks only what came before its first rows.
            is_lagged = alone is not None and len(alone) > 1 and _same(alone[-1], added[-1])
            if alone is not None and (is_lagged or self.model.info.unit.rows == "sequential"):
                return alone
        raise ModelError(
            f"{name!r}, which prepare= of {self.model.name} makes, depends on other rows, so it "
            "would mean something else on new data. Have prepare= return the summaries, such as "
            "a mean and an sd, which keep their fitted values, and do the arithmetic in the model. "
            "If the new data are a series or a whole of their own, declare rows='sequential' or "
            "'joint'."
        )


def check_rows_stand_alone(fitted: Fitted, own: Columns, new: Columns) -> None:
    """Refuse new rows for a mean that pools them, or that measures from the first."""
    model = fitted.bound.model
    if model.info.mean is None or is_unchanging(model.info.mean) or model.info.unit.rows == "joint":
        return
    read = [name for name in arguments(model.info.mean) if name in new]
    changed = [name for name in read if not np.array_equal(new[name], own.get(name, ()))]
    # The fit's own columns serve where they can: one new row could not show a dependence.
    columns = own if own.keys() >= set(read) else new
    lengths = {columns[name].shape[:1] for name in changed} - {()}
    by_row = [name for name in read if columns[name].shape[:1] in lengths]
    if not by_row:
        return
    traced = ParameterFunction(model.info.mean, fitted, columns)
    # An ODE solver looks at all its times, to check them and to know when to stop.
    is_solver = "while" in traced.density.operations
    if not is_solver and traced.layouts(by_row).dependence(None).mixing & Mixing.POOLED:
        raise ModelError(
            f"The mean of {model.name} depends on all rows, as x - x.mean() does, so it would mean "
            "something else on new data. Compute such summaries in prepare=, where they keep their "
            "fitted values. If the new data are a whole of their own, declare rows='joint'."
        )
    moved = [k for k in by_row if k in own and np.any(np.atleast_1d(new[k])[0] != own[k][0])]
    if model.info.unit.rows != "sequential" and any(_is_origin(traced, name) for name in moved):
        raise ModelError(
            f"The mean of {model.name} measures from one row, as t - t[0] does, so it would mean "
            "something else on new data. Return that value from prepare=, where it keeps its "
            "fitted value. If the new data are a series of their own, declare rows='sequential'."
        )


def _is_origin(traced: ParameterFunction, name: str) -> bool:
    """Say whether a single value of a column enters the arithmetic of all its rows."""
    graph, rows = traced.density.graph.pruned(), len(traced.columns[name])
    column = graph.inputs[len(traced.places) + list(traced.columns).index(name)]
    reached, single = graph.downstream([column]), set[int]()
    for node in graph.nodes:
        has_rows = any(rows in graph.shape(value) for value in node.outputs)
        if node.name in ("slice", "dynamic_slice") and node.inputs[0] in reached:
            is_picked = graph.shape(node.inputs[0])[0] == rows > 2
            single.update(
                node.outputs if is_picked and graph.shape(node.outputs[0])[0] == 1 else ()
            )
        elif not single.isdisjoint(node.inputs):
            if has_rows and node.name in ELEMENTWISE:
                return True
            single.update(() if has_rows else node.outputs)
    return False


def _same(first: np.ndarray | None, second: np.ndarray) -> bool:
    if first is None or first.shape != second.shape:
        return False
    scale = np.abs(second[np.isfinite(second)], dtype=float).max(initial=0)
    return bool(np.allclose(first, second, 0, _SAME * scale))
