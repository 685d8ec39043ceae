"""One long table with a data set for each group of rows, as `ak.grouped` takes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from akaike.data.conversion import to_column
from akaike.data.missing import InteriorGaps, name_rows
from akaike.data.packed_column import Faults, PackedColumn
from akaike.data.series_labels import SeriesLabels, require_same
from akaike.data.table_view import TableView, Views
from akaike.data.text_checks import misspelt
from akaike.errors import DataError


class Grouped:
    """The `Arrangement` of a table's groups, which the columns ``by`` tell apart.

    Attributes:
        order: The table's rows, group after group.
        shapes: The shape that a column of single numbers has in each group.
    """

    def __init__(self, table: Any, by: list) -> None:
        self.view, self.by = TableView(table), by
        self.names = self.view.names
        if not by:
            raise DataError("by= is empty. Name the column that tells the data sets apart.")
        key_columns = [self._key_column(name) for name in by]
        self.length = len(key_columns[0].values)
        for name, column in zip(by, key_columns, strict=True):
            self._check_length(name, column.shapes[0])

        rows = self._rows_in_groups(key_columns)
        groups = _rows_by_group(key_columns, rows)
        self.order, self.shapes = groups.values, groups.shapes
        labels = [_labels(column, self.order[groups.first_rows]) for column in key_columns]
        self.keys: Sequence[Any] = labels[0] if len(by) == 1 else list(zip(*labels, strict=True))
        self.interior_gaps = self._interior_gaps(rows, groups) if len(rows) < self.length else {}

    def column(self, name: str, faults: Faults) -> PackedColumn:
        array, orders = self.view.array(name)
        if array.ndim == 0:
            return self.view.column(name)
        self._check_length(name, array.shape)
        row_shape = array.shape[1:]
        shapes = [shape + row_shape for shape in self.shapes] if row_shape else self.shapes
        column = to_column(name, array[self.order].ravel(), shapes, orders, faults)
        column.origin = self.order
        return column

    def series_labels(self, names: list[str]) -> SeriesLabels:
        require_same(self.view.unlike_labels([*self.by, *names]))
        return {}

    def captioned_views(self) -> Views:
        return [(self.view, range(len(self.keys)))]

    def empty_rows(self, datasets: list[int]) -> dict[int, np.ndarray]:
        return {}  # An empty row has no key, so it is in no group.

    def _key_column(self, name: str) -> PackedColumn:
        column = self.view.column(name)
        if len(column.shapes[0]) != 1:
            raise DataError(f"Column {name!r} cannot define groups: it needs one value per row.")
        if problems := misspelt(column):
            label, problem = next(iter(problems.items()))
            raise DataError(f"Column {name!r} holds {label!r}{problem}")
        return column

    def _check_length(self, name: str, shape: tuple[int, ...]) -> None:
        if shape[:1] != (self.length,):
            raise DataError(
                f"Column {name!r} has shape {shape}, but the groups cover {self.length} rows. "
                "Columns to be grouped need one item per row."
            )

    def _rows_in_groups(self, key_columns: list[PackedColumn]) -> np.ndarray:
        """Return the rows that belong to a group: all but the wholly empty ones."""
        keep = np.ones(self.length, dtype=bool)
        for name, column in zip(self.by, key_columns, strict=True):
            if column.missing is None:
                continue
            if self.view.is_table:
                keep = ~self.view.empty_rows
            if lost := np.flatnonzero(column.missing & keep).tolist():
                raise DataError(
                    f"Column {name!r}, which defines the groups, is missing in {name_rows(lost)}. "
                    "Fill in the group, or remove those rows."
                )
        if not keep.any():
            raise DataError(f"Column {self.by[0]!r} has no rows, so there are no groups.")
        return np.flatnonzero(keep)

    def _interior_gaps(self, rows: np.ndarray, groups: PackedColumn) -> InteriorGaps:
        """Find the empty rows that lie between two rows of the same group."""
        group_of = np.empty(self.length, dtype=np.intp)
        group_of[self.order] = groups.dataset_of_row
        spans_gap = (np.diff(rows) > 1) & (group_of[rows[1:]] == group_of[rows[:-1]])
        gaps: dict[int, list[int]] = {}
        for before, after in zip(rows[:-1][spans_gap], rows[1:][spans_gap], strict=True):
            gaps.setdefault(int(group_of[before]), []).extend(range(before + 1, after))
        return {i: f"{name_rows(gap)} (wholly empty)" for i, gap in gaps.items()}


def _rows_by_group(key_columns: list[PackedColumn], rows: np.ndarray) -> PackedColumn:
    """Return the row numbers as a column, with a data set for each group in order of appearance."""
    by_key = rows[np.lexsort([column.values[rows] for column in key_columns])]
    changes = [column.values[by_key[1:]] != column.values[by_key[:-1]] for column in key_columns]
    group_starts = np.flatnonzero(np.concatenate([[True], np.any(changes, axis=0)]))
    counts = np.diff(group_starts, append=len(rows)).tolist()
    shapes: list[tuple[int, ...]] = [(count,) for count in counts]
    # The sort is stable, so each group starts with its earliest row.
    return PackedColumn(by_key, shapes).take(np.argsort(by_key[group_starts]))


def _labels(column: PackedColumn, rows: np.ndarray) -> list:
    values = column.values[rows].tolist()
    return values if column.labels is None else [column.labels[code] for code in values]
