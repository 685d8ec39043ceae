"""Read new data as the fit read its own, so that a row means what it would have meant there.

What is computed from other rows, as a standardised column is, would mean something else on new
data. It gets the fitted data's values, or is refused.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from akaike.data import Batch, ColumnRequest, Source
from akaike.declare import BoundModel
from akaike.declare.arguments import REQUIRED, arguments
from akaike.declare.groups import coded_as_fitted
from akaike.declare.prepare import by_argument, made_by
from akaike.declare.trace import is_unchanging
from akaike.declare.tracer import ModelChanged, candidates
from akaike.errors import DataError, ModelError
from akaike.formulas.evaluation import decoded
from akaike.infer.fitted import Fitted
from akaike.infer.parameter_function import ParameterFunction, parameters_of
from akaike.tracing.rows import ELEMENTWISE, Mixing

Columns = dict[str, np.ndarray]

# Of a column's largest value: more than the rounding error of a sum taken in another order, and
# less than any real change that one more row makes to a mean.
_SAME = 1e-9


def columns_for(
    function: Callable[..., Any], fitted: Fitted, data: Any, known: Mapping[str, Any]
) -> Columns:
    """Read from new data what a function needs, coded and prepared as it was for the fit."""
    bound, model = fitted.bound, fitted.bound.model
    supplied = {**known, **parameters_of(fitted, function)}
    is_required = {
        name: default is REQUIRED
        for name, default in arguments(function).items()
        if name not in supplied
    }
    made = bound.made.intersection(is_required) if model.prepare else frozenset()
    made -= {each.name for each in model.info.made_columns}
    if made:  # read what `prepare` takes, in place of what it makes
        is_required = {name: is_required[name] for name in is_required if name not in made}
        is_required |= {k: default is REQUIRED for k, default in arguments(model.prepare).items()}
    by_formula = [each for each in model.info.made_columns if each.name in is_required]
    for each in by_formula:
        del is_required[each.name]
        is_required |= dict.fromkeys(each.inputs, True)
    read = _read(bound, data, is_required)
    member = fitted.member(0) if len(set(fitted.datasets.tolist())) == 1 else None
    columns = read.shared | {each.name: each.make(read.shared, member) for each in by_formula}
    if not made:
        return columns
    if model.info.prepare_remembers_fit:
        return columns | made_by(model, read.levels, columns)
    return columns | Preparation(fitted, made).of(columns)


def _read(bound: BoundModel, data: Any, is_required: Mapping[str, bool]) -> Batch:
    """Read some arguments from new data, with the levels of the fit."""
    model, known_levels, group = bound.model, bound.batch.levels, bound.model.info.unit.group
    coded = [name for name in is_required if name != group]  # there may be new groups
    levels = {model.column(k): known_levels[k] for k in coded if k in known_levels}
    request = ColumnRequest(
        tuple({model.column(name): None for name, required in is_required.items() if required}),
        tuple(model.column(name) for name, required in is_required.items() if not required),
        frozenset(levels),
        levels,
        may_lack=model.column_request.may_lack if bound.read.keeps_missing else frozenset(),
        is_for_prediction=True,
    )
    missing = "keep" if request.may_lack else "raise"
    read = by_argument(model, Source.one(data).read([request], missing)[0], is_required)
    # One argument may take a column as a factor, and another as numbers.
    both = [k for k in read.levels if model.column(k) in levels and k not in known_levels]
    return coded_as_fitted(decoded(read, both), group, bound.batch.levels)


class Preparation:
    """A user's ``prepare``, as it was when it made the ``wanted`` arrays for the first fit."""

    def __init__(self, fitted: Fitted, wanted: Collection[str]) -> None:
        bound, member = fitted.bound, fitted.member(0)
        self.model, self.is_for_one = bound.model, len(set(fitted.datasets.tolist())) == 1
        read, prepared = bound.read.dataset(member), bound.batch.dataset(member)
        self.inputs = {name: read[name] for name in arguments(self.model.prepare) if name in read}
        self.made = {name: prepared[name] for name in sorted(wanted)}
        # The copy comes first, since a change need not show in the fitted rows.
        for prepare in [*candidates(self.model.prepare, bound.prepare_copy)][::-1]:
            self.run = partial(made_by, replace(self.model, prepare=prepare), bound.read.levels)
            again = self.run(self.inputs)
            if all(_same(again.get(name), array) for name, array in self.made.items()):
                return
        raise ModelChanged.of(f"prepare= of {self.model.name}")

    def of(self, new: Columns) -> Columns:
        """Return the arrays for new rows. They are put beside the fit's, to see what changes."""
        old = self.inputs
        new = {name: new[name] for name in arguments(self.model.prepare) if name in new}
        changed = [name for name in new if not _equal(new[name], old.get(name, ()))]
        lengths = {old[name].shape[:1] for name in changed if name in old} - {()}
        if not lengths or self.model.info.unit.rows == "joint":
            return self.run(new)
        old_rows = {k: old[k] for k in new if k in old and old[k].shape[:1] in lengths}
        new_rows = self._as_rows(new, old_rows)

        def run_on_both(first: Columns, second: Columns) -> Columns:
            return self.run(new | {k: np.concatenate([first[k], second[k]]) for k in first})

        of_old = self.made if set(changed) <= old_rows.keys() else self.run(new | old_rows)
        old_first, new_first = run_on_both(old_rows, new_rows), run_on_both(new_rows, old_rows)
        try:
            of_new = self.run(new | new_rows)
        except DataError:  # as for the sd of one row
            of_new = {}
        return {
            name: self._choose(
                name, of_old[name], of_new.get(name), old_first[name], new_first[name]
            )
            for name in self.made
        }

    def _as_rows(self, new: Columns, old_rows: Columns) -> Columns:
        """Return the new values of columns that had rows. A single number fills every row."""
        count = max((len(new[name]) for name in old_rows if new[name].ndim), default=1)
        rows = {
            name: new[name] if new[name].ndim else np.full((count, *old.shape[1:]), new[name])
            for name, old in old_rows.items()
        }
        if any(rows[name].shape[1:] != old.shape[1:] for name, old in old_rows.items()):
            raise DataError(f"New data for {self.model.name} must have rows like those of the fit.")
        return rows

    def _choose(
        self,
        name: str,
        of_old: np.ndarray,
        of_new: np.ndarray | None,
        old_first: np.ndarray,
        new_first: np.ndarray,
    ) -> np.ndarray:
        """Choose an array from those made of the old rows, the new, and both in each order."""
        if old_first.shape == of_old.shape:  # a summary, such as a mean, or knots
            if self.is_for_one or _same(of_new, of_old):
                return of_old
        elif old_first.shape[1:] == of_old.shape[1:] and _same(old_first[: len(of_old)], of_old):
            added = old_first[len(of_old) :]
            if of_new is not None and _same(of_new, added):  # each row is made from itself alone
                return of_new
            if self.is_for_one and _same(new_first, np.concatenate([added, of_old])):
                return added  # as for x - x.min(), where the new rows leave that as it is
            # A new series has its own lags, and lacks only what came before its first rows.
            is_lagged = of_new is not None and len(of_new) > 1 and _same(of_new[-1], added[-1])
            if of_new is not None and (is_lagged or self.model.info.unit.rows == "sequential"):
                return of_new
        raise ModelError(
            f"{name!r}, which prepare= of {self.model.name} makes, depends on other rows, so it "
            "would mean something else on new data. Have prepare= return the summaries, such as "
            "a mean and an sd, which keep their fitted values, and do the arithmetic in the model. "
            "If the new data are a series or a whole of their own, declare rows='sequential' or "
            "'joint'."
        )


def check_rows_stand_alone(fitted: Fitted, old: Columns, new: Columns) -> None:
    """Refuse new rows for a mean that pools them, or that measures from the first."""
    model = fitted.bound.model
    # A mean with no user's code in it does neither.
    if model.info.mean is None or is_unchanging(model.info.mean) or model.info.unit.rows == "joint":
        return
    read = [name for name in arguments(model.info.mean) if name in new]
    changed = [name for name in read if not _equal(new[name], old.get(name, ()))]
    # The fit's own columns serve where they can: one new row could not show a dependence.
    columns = old if old.keys() >= set(read) else new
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
    moved = [k for k in by_row if k in old and np.any(np.atleast_1d(new[k])[0] != old[k][0])]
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
    from_column = graph.downstream([column])
    from_one_row: set[int] = set()
    for node in graph.nodes:
        if node.name in ("slice", "dynamic_slice") and node.inputs[0] in from_column:
            # Of two rows, a lag would be a slice of one row too.
            is_of_all_rows = graph.shape(node.inputs[0])[0] == rows and rows > 2
            if is_of_all_rows and graph.shape(node.outputs[0])[0] == 1:
                from_one_row.update(node.outputs)
        elif not from_one_row.isdisjoint(node.inputs):
            if not any(rows in graph.shape(value) for value in node.outputs):
                from_one_row.update(node.outputs)
            elif node.name in ELEMENTWISE:
                return True
    return False


def _same(first: np.ndarray | None, second: np.ndarray) -> bool:
    if first is None or first.shape != second.shape:
        return False
    scale = np.abs(second[np.isfinite(second)], dtype=float).max(initial=0)
    return bool(np.allclose(first, second, 0, _SAME * scale, equal_nan=True))


def _equal(first: np.ndarray, second: Any) -> bool:
    return np.array_equal(first, second, equal_nan=True)
