"""From raw columns to one checked Batch per model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from akaike.data.batch import Batch, ColumnRequest
from akaike.data.column import Column, Faults
from akaike.data.levels import check_levels, encode
from akaike.data.missing import Apart, Columns, drop_empty, drop_incomplete, note_incomplete
from akaike.data.pairing import Labels, aligned, mismatches, separate
from akaike.data.text import screen
from akaike.data.totals import Sheets, note_totals
from akaike.errors import DataError, suggestion

_POLICIES = ("raise", "drop")

_Finished = dict[tuple[str, bool, tuple | None], tuple[Any, tuple | None]]


class Layout(Protocol):
    """How the user's data sets are laid out."""

    keys: Sequence[Any]
    interior_gaps: Faults

    @property
    def names(self) -> tuple[Any, ...]:
        """The columns present."""

    def column(self, name: str, faults: Faults) -> Column:
        """Return a copy of a column, and note the data sets that cannot give it."""

    def labels(self, names: list[str]) -> Labels:
        """Return the pandas labels of these columns where they differ, or refuse such columns."""

    def sheets(self) -> Sheets:
        """Return the tables and mappings in which rows may have labels."""

    def empty_rows(self, suspects: list[int]) -> dict[int, np.ndarray]:
        """Return a mask of wholly empty rows, for those of these data sets that are tables."""


def read(layout: Layout, needs: Sequence[ColumnRequest], missing: str) -> list[Batch]:
    """Return a Batch per Need. All have the same rows and the same unusable data sets."""
    if missing not in _POLICIES:
        hint = suggestion(missing, _POLICIES)
        raise DataError(f"missing= must be 'raise' or 'drop', not {missing!r}.{hint}")
    size = len(layout.keys)
    faults: Faults = {}
    interior_gaps = dict(layout.interior_gaps)
    wanted = [_wanted(need, layout) for need in needs]
    columns = _gather(layout, wanted, faults)

    _check_rows(columns, size, "has no rows.", faults)
    if any(need.to_fit for need in needs):
        note_totals(columns, layout.sheets(), size, missing == "drop", faults)
    if labels := _usable(layout.labels([name for name, _ in columns]), faults):
        columns = aligned(columns, labels)
    if any(column.missing is not None for column in columns.values()):
        apart = separate(columns, labels)
        columns = _complete(layout, columns, missing == "drop", needs, apart, faults, interior_gaps)
    for need in needs:
        for name, levels in need.levels.items():
            if (column := columns.get((name, True))) is not None:
                unseen: Faults = {}
                check_levels(name, column, levels, unseen)
                _merge(unseen, column, faults)
    if faults:
        columns = _stand_in(layout, columns, faults)
        faults = dict(sorted(faults.items()))
        interior_gaps = {i: rows for i, rows in interior_gaps.items() if i not in faults}

    finished: _Finished = {}
    batches = []
    for need, keys in zip(needs, wanted, strict=True):
        own = {key: columns[key] for key in keys}
        batch = _batch(layout, own, need, finished, faults, interior_gaps)
        if found := mismatches(own, _usable(labels, faults)):
            if not need.to_fit:
                raise DataError(found[min(found)].message)
            batch = replace(batch, mismatches=found)
        batches.append(batch)
    return batches


def _usable(labels: Labels, faults: Faults) -> Labels:
    return {i: indexes for i, indexes in labels.items() if i not in faults}


def _batch(
    layout: Layout,
    columns: Columns,
    need: ColumnRequest,
    finished: _Finished,
    faults: Faults,
    interior_gaps: Faults,
) -> Batch:
    """Code and split one model's columns. ``finished`` lets other models share the arrays."""
    size = len(layout.keys)
    shared: dict[str, Any] = {}
    own, coded, origins, orders, factors = {}, {}, {}, {}, set()
    for (name, declared), column in columns.items():
        key = name, declared, need.levels.get(name)
        if key not in finished:
            finished[key] = _finish(column, *key)
        array, levels = finished[key]
        if column.shared:
            shared[name] = array
        else:
            own[name] = array
        if levels is not None:
            coded[name] = levels
        if column.factor or column.labels is not None:
            factors.add(name)
        if column.orders:
            orders[name] = column.orders
        if column.origin is not None:
            origins[name] = column.origin, np.broadcast_to(column.first_rows, size)
    return Batch(
        size,
        layout.keys,
        shared,
        own,
        coded,
        frozenset(factors),
        faults,
        interior_gaps,
        origins,
        orders,
    )


def _wanted(need: ColumnRequest, layout: Layout) -> list[tuple[str, bool]]:
    names = [*need.required, *(name for name in need.optional if name in layout.names)]
    return [(name, name in need.categorical or name in need.levels) for name in names]


def _gather(layout: Layout, wanted: list[list[tuple[str, bool]]], faults: Faults) -> Columns:
    raw: dict[str, Column] = {}
    columns: Columns = {}
    for keys in wanted:
        for name, declared in keys:
            if name not in raw:
                raw[name] = layout.column(name, faults)
            if (name, declared) not in columns:
                found: Faults = {}
                columns[name, declared] = screen(name, raw[name], declared, found)
                _merge(found, raw[name], faults)
    return columns


def _merge(found: Faults, column: Column, faults: Faults) -> None:
    """Add a column's faults to the rest. One in a shared column leaves nothing to fit."""
    for i, message in found.items():
        if column.shared:
            raise DataError(message)
        faults.setdefault(i, message)


def _check_rows(columns: Columns, size: int, problem: str, faults: Faults) -> None:
    for (name, _), column in columns.items():
        if any(0 in shape for shape in set(column.shapes)):
            for i in np.flatnonzero(np.broadcast_to(column.sizes == 0, size)).tolist():
                faults.setdefault(i, f"Column {name!r} {problem}")


def _complete(
    layout: Layout,
    columns: Columns,
    drop: bool,
    needs: Sequence[ColumnRequest],
    apart: Apart,
    faults: Faults,
    interior_gaps: Faults,
) -> Columns:
    """Remove the rows that may go, and find the data sets that are incomplete even so."""
    size = len(layout.keys)
    # A wholly empty row is missing from every column, so any one of them shows where to look.
    first = next(iter(columns.values()))
    suspects = np.unique(first.owner[first.rows_with(first.missing)]).tolist()
    if empty := layout.empty_rows(suspects):
        columns = drop_empty(columns, empty, size, interior_gaps)
        _check_rows(columns, size, "has no rows, other than wholly empty ones.", faults)
    whole = {name for need in needs for name in need.complete}
    limits = {key: column for key, column in columns.items() if key[0] in whole}
    note_incomplete(limits, size, "Write inf where a value has no upper limit.", faults)
    cure = "Fill them in, or pass missing='drop' to use only the complete rows."
    if drop:
        cure = "A scalar has no row to drop: give it a value."
        names = ", ".join({repr(n): 0 for (n, _), c in columns.items() if c.missing is not None})
        columns = drop_incomplete(columns, size, apart, interior_gaps)
        _check_rows(
            columns, size, f"has no rows left after dropping those that lack {names}.", faults
        )
    note_incomplete(columns, size, cure, faults)
    return columns


def _stand_in(layout: Layout, columns: Columns, faults: Faults) -> Columns:
    """Put a copy of a usable data set in the place of each unusable one."""
    size = len(layout.keys)
    if len(faults) == size:
        if len(set(faults.values())) == 1:
            raise DataError(faults[0])
        raise DataError(
            f"None of the {size} data sets is usable. In {layout.keys[0]!r}: {faults[0]}"
        )
    chosen = np.arange(size)
    chosen[list(faults)] = next(i for i in range(size) if i not in faults)
    return {key: each if each.shared else each.take(chosen) for key, each in columns.items()}


def _finish(
    column: Column, name: str, declared: bool, levels: tuple | None
) -> tuple[Any, tuple | None]:
    if declared or column.labels is not None:
        column, levels = encode(name, column, levels)
    return column.split(), levels
