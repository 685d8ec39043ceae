"""One long table as many data sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from akaike.data.column import Column, Faults
from akaike.data.missing import name_rows
from akaike.data.pairing import Labels, require_same
from akaike.data.source import Source
from akaike.data.table_view import TableView
from akaike.data.text import misspelt
from akaike.data.totals import Sheets
from akaike.data.values import to_column
from akaike.errors import DataError


def grouped(table: Any, by: str | Sequence[str]) -> Source:
    """Split a table or a mapping into one data set per value of a column, or of several.

    Groups come in order of first appearance, and rows keep their order. Scalars are shared.

    >>> grouped({"subject": ["b", "a", "b"], "y": [0.5, 1.5, 2.5]}, by="subject").keys
    ['b', 'a']
    """
    return Source(Grouped(table, list(by) if isinstance(by, list | tuple) else [by]))


class Grouped:
    """A table, and the order that brings each group's rows together."""

    def __init__(self, table: Any, by: list) -> None:
        self.sheet, self.by = TableView(table), by
        self.names = self.sheet.names
        if not by:
            raise DataError("by= is empty. Name the column that tells the data sets apart.")
        keys = [self._key(name) for name in by]
        self.length = len(keys[0].values)
        for name, key in zip(by, keys, strict=True):
            self._check_length(name, key.shapes[0])
        rows = self._keyed_rows(by, keys)

        order = np.lexsort([key.values[rows] for key in keys])
        self.order = rows[order]
        changes = [key.values[self.order[1:]] != key.values[self.order[:-1]] for key in keys]
        first = np.flatnonzero(np.concatenate([[True], np.any(changes, axis=0)]))
        counts = np.diff(first, append=len(rows))
        appearance = np.argsort(self.order[first])
        runs = Column(self.order, [(count,) for count in counts.tolist()]).take(appearance)
        labels = [_labels(key, self.order[first[appearance]]) for key in keys]
        self.order, self.shapes = runs.values, runs.shapes
        self.keys: Sequence[Any] = labels[0] if len(by) == 1 else list(zip(*labels, strict=True))
        self.interior_gaps = self._splices(rows, runs) if len(rows) < self.length else {}

    def _key(self, name: str) -> Column:
        key = self.sheet.column(name)
        if len(key.shapes[0]) != 1:
            raise DataError(f"Column {name!r} cannot define groups: it needs one value per row.")
        for label, problem in misspelt(key, loosely=not key.factor).items():
            raise DataError(f"Column {name!r} holds {label!r}{problem}")
        return key

    def _check_length(self, name: str, shape: tuple[int, ...]) -> None:
        if shape[:1] != (self.length,):
            raise DataError(
                f"Column {name!r} has shape {shape}, but the groups cover {self.length} rows. "
                "Columns to be grouped need one entry per row."
            )

    def _keyed_rows(self, by: list, keys: list[Column]) -> np.ndarray:
        """Return the rows that belong to a group: all but the wholly empty ones."""
        keep = np.ones(self.length, dtype=bool)
        for name, key in zip(by, keys, strict=True):
            if key.missing is None:
                continue
            if self.sheet.table:
                keep = ~self.sheet.empty_rows
            if lost := np.flatnonzero(key.missing & keep).tolist():
                raise DataError(
                    f"Column {name!r}, which defines the groups, is missing in {name_rows(lost)}. "
                    "Fill in the group, or remove those rows."
                )
        if not keep.any():
            raise DataError(f"Column {by[0]!r} has no rows, so there are no groups.")
        return np.flatnonzero(keep)

    def _splices(self, rows: np.ndarray, runs: Column) -> Faults:
        """Find the empty rows that lie between two rows of the same group."""
        group = np.empty(self.length, dtype=np.intp)
        group[self.order] = runs.owner
        inside = (np.diff(rows) > 1) & (group[rows[1:]] == group[rows[:-1]])
        found: dict[int, list[int]] = {}
        for before, after in zip(rows[:-1][inside], rows[1:][inside], strict=True):
            found.setdefault(int(group[before]), []).extend(range(before + 1, after))
        return {i: f"{name_rows(gap)} (wholly empty)" for i, gap in found.items()}

    def column(self, name: str, faults: Faults) -> Column:
        array, orders = self.sheet.array(name)
        if array.ndim == 0:
            return self.sheet.column(name)
        self._check_length(name, array.shape)
        tail = array.shape[1:]
        shapes = [shape + tail for shape in self.shapes] if tail else self.shapes
        column = to_column(name, array[self.order].ravel(), shapes, orders, faults)
        column.origin = self.order
        return column

    def labels(self, names: list[str]) -> Labels:
        require_same(self.sheet.unlike_labels([*self.by, *names]))
        return {}

    def sheets(self) -> Sheets:
        return [(self.sheet, range(len(self.keys)))]

    def empty_rows(self, suspects: list[int]) -> dict[int, np.ndarray]:
        return {}


def _labels(key: Column, rows: np.ndarray) -> list:
    values = key.values[rows].tolist()
    return values if key.labels is None else [key.labels[code] for code in values]
