"""Data sets given alone, stacked along an axis, or in a list."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, combinations
from typing import Any

import numpy as np

from akaike.data.advice import absent
from akaike.data.captions import may_have_captions
from akaike.data.column import Column, Faults, Orders
from akaike.data.pairing import Labels, indexer, require_same
from akaike.data.table_view import TableView
from akaike.data.tables import index_of, is_data, is_table
from akaike.data.totals import Sheets
from akaike.data.values import as_integers, joined, to_column
from akaike.errors import DataError, listing


class Single:
    """One data set."""

    def __init__(self, data: Any) -> None:
        self.sheet = TableView(data)
        self.names = self.sheet.names
        self.keys: Sequence[Any] = range(1)
        self.interior_gaps: Faults = {}

    def column(self, name: str, faults: Faults) -> Column:
        return self.sheet.column(name)

    def labels(self, names: list[str]) -> Labels:
        return {0: indexes} if (indexes := self.sheet.unlike_labels(names)) else {}

    def sheets(self) -> Sheets:
        return [(self.sheet, range(1))] if may_have_captions(self.sheet.data) else []

    def empty_rows(self, suspects: list[int]) -> dict[int, np.ndarray]:
        return {0: self.sheet.empty_rows} if suspects and self.sheet.table else {}


class Stacked:
    """Arrays whose leading axis runs over data sets, beside columns that all of them share."""

    def __init__(self, columns: Any, shared: Any) -> None:
        self.own, self.shared = TableView(columns), TableView(shared)
        self.names = self.own.names + self.shared.names
        self.interior_gaps: Faults = {}
        if both := [repr(name) for name in self.own.names if name in self.shared.names]:
            raise DataError(f"{listing(both)} cannot be both stacked and shared. Keep one.")
        lengths = {name: _length(name, self.own.data[name]) for name in self.own.names}
        if len(set(lengths.values())) > 1:
            found = listing(f"{length} in {name!r}" for name, length in lengths.items())
            raise DataError(
                f"Stacked columns need one entry per data set, but the leading axes have {found}. "
                "Put columns that are the same for all data sets in shared=."
            )
        self.keys: Sequence[Any] = range(max(lengths.values(), default=0))

    def column(self, name: str, faults: Faults) -> Column:
        if name not in self.names:
            raise DataError(absent(name, self.names))
        if name in self.shared.names:
            return self.shared.column(name)
        array, orders = self.own.array(name)
        return to_column(name, array.copy().ravel(), [array.shape[1:]] * len(array), orders, faults)

    def labels(self, names: list[str]) -> Labels:
        require_same(self.own.unlike_labels(names))
        require_same(self.shared.unlike_labels(names))
        # Within data sets, labels often differ by design, as do the columns x1, x2 and y1, y2 of
        # two DataFrames. Only the same labels in another order show a slip.
        labelled = {name: each for name in names if (each := self._inner_labels(name))}
        for (first, own), (second, other) in combinations(labelled.items(), 2):
            for a, b in zip(own, other, strict=True):
                if a is None or b is None or a.equals(b):
                    continue
                if indexer(a, b) is not None:
                    require_same({first: a, second: b})
                if own[0] is own[-1] and other[0] is other[-1]:
                    break  # All data sets have these same labels.
        return {}

    def sheets(self) -> Sheets:
        return []

    def _inner_labels(self, name: str) -> list:
        """Return the pandas labels of a column's rows in each data set, or [] if it has none."""
        if name in self.shared.names:
            index = index_of(self.shared.data[name])
        elif isinstance(value := self.own.data[name], list | tuple):
            return list(map(index_of, value)) if index_of(value[0]) is not None else []
        else:
            index = value.columns if index_of(value) is not None and value.ndim == 2 else None
        return [] if index is None else [index] * len(self.keys)

    def empty_rows(self, suspects: list[int]) -> dict[int, np.ndarray]:
        return {}


def _length(name: str, value: Any) -> int:
    if isinstance(value, str) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0:
        raise DataError(f"Column {name!r} has no leading axis over data sets. Put it in shared=.")
    return len(value)


class Listed:
    """Separate data sets, whose sizes may differ."""

    def __init__(self, datasets: list, keys: Sequence[Any]) -> None:
        self.datasets, self.keys = datasets, keys
        self.interior_gaps: Faults = {}
        self._sheets: dict[int, TableView] = {}

    def _sheet(self, i: int) -> TableView:
        if i not in self._sheets:
            self._sheets[i] = TableView(self.datasets[i])
        return self._sheets[i]

    @cached_property
    def names(self) -> tuple[Any, ...]:
        each = (
            data if type(data) is dict else self._names(i) for i, data in enumerate(self.datasets)
        )
        return tuple(dict.fromkeys(chain.from_iterable(each)))

    def _names(self, i: int) -> tuple[Any, ...]:
        try:
            return self._sheet(i).names
        except DataError:  # Reported against that data set when a column is read.
            return ()

    def column(self, name: str, faults: Faults) -> Column:
        parts: list = [data.get(name) if type(data) is dict else None for data in self.datasets]
        orders = None
        if set(map(type, parts)) != {np.ndarray} or not _numeric(parts):
            parts, orders = self._convert(name, faults)
        shapes = [part.shape for part in parts]
        if any(len(shape) != 1 for shape in set(shapes)):
            parts = [part.ravel() for part in parts]
        column = to_column(name, np.concatenate(parts), shapes, orders, faults)
        # A NaN in one data set must not make floats of the integers in the others.
        if column.missing is not None and column.values.dtype.kind == "f":
            floats = [part for part in parts if part.dtype.kind == "f"]
            if 0 < len(floats) < len(parts) and all(np.isnan(part).any() for part in floats):
                integers = as_integers(column.values, column.missing)
                if integers is not None and any(part.dtype.kind in "iu" for part in parts):
                    column.values = integers
        return column

    def _convert(self, name: str, faults: Faults) -> tuple[list[np.ndarray], Orders | None]:
        parts, declared = [], []
        # Bool yields to every other type, so an empty part cannot change the column's.
        nothing = np.empty(0, dtype=bool)
        for i in range(len(self.datasets)):
            try:
                part, orders = self._sheet(i).array(name)
            except DataError as error:
                faults.setdefault(i, str(error))
                part, orders = nothing, None
            parts.append(part if part.size else nothing)
            declared.append(orders)
        if not _numeric(parts):
            parts = [part.astype(object) for part in parts]
        return parts, joined(declared)

    def labels(self, names: list[str]) -> Labels:
        # A data set whose columns were all NumPy arrays never needed a sheet.
        found = {i: sheet.unlike_labels(names) for i, sheet in self._sheets.items()}
        return {i: indexes for i, indexes in found.items() if indexes}

    def sheets(self) -> Sheets:
        # Dicts come by the thousand, so the first stands for all.
        skips_dicts = not may_have_captions(self.datasets[0])
        return [
            (self._sheet(i), range(i, i + 1))
            for i, data in enumerate(self.datasets)
            if not (skips_dicts and type(data) is dict) and is_data(data)
        ]

    def empty_rows(self, suspects: list[int]) -> dict[int, np.ndarray]:
        return {i: self._sheet(i).empty_rows for i in suspects if is_table(self.datasets[i])}


def _numeric(parts: list[np.ndarray]) -> bool:
    return all(dtype.kind in "biuf" for dtype in {part.dtype for part in parts})
