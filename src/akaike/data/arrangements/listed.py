"""Separate data sets in a list or a dict, whose sizes may differ.

A batch may have many thousands of them, most often dicts of NumPy arrays. Those are read directly,
and a `TableView` is made only for a data set that needs one.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from akaike.data.conversion import as_integers, joined_orders, to_column
from akaike.data.missing import InteriorGaps
from akaike.data.packed_column import Faults, Orders, PackedColumn
from akaike.data.series_labels import SeriesLabels
from akaike.data.table_libraries import is_data, is_table
from akaike.data.table_view import TableView, Views
from akaike.data.totals.captions import may_have_captions
from akaike.errors import DataError


class Listed:
    """The `Arrangement` of separate data sets."""

    def __init__(self, datasets: list, keys: Sequence[Any]) -> None:
        self.datasets, self.keys = datasets, keys
        self.interior_gaps: InteriorGaps = {}
        self._views: dict[int, TableView] = {}

    @cached_property
    def names(self) -> tuple[Any, ...]:
        headers = (
            data if type(data) is dict else self._names(i) for i, data in enumerate(self.datasets)
        )
        return tuple(dict.fromkeys(chain.from_iterable(headers)))

    def column(self, name: str, faults: Faults) -> PackedColumn:
        parts: list = [data.get(name) if type(data) is dict else None for data in self.datasets]
        orders = None
        if set(map(type, parts)) != {np.ndarray} or not _are_numeric(parts):
            parts, orders = self._converted(name, faults)
        shapes = [part.shape for part in parts]
        if any(len(shape) != 1 for shape in set(shapes)):
            parts = [part.ravel() for part in parts]
        column = to_column(name, np.concatenate(parts), shapes, orders, faults)
        _restore_integers(column, parts)
        return column

    def series_labels(self, names: list[str]) -> SeriesLabels:
        # A data set that has no view holds only NumPy arrays, which have no labels.
        unlike = {i: view.unlike_labels(names) for i, view in self._views.items()}
        return {i: indexes for i, indexes in unlike.items() if indexes}

    def captioned_views(self) -> Views:
        # Dicts come by the thousand, so the first stands for all.
        skips_dicts = not may_have_captions(self.datasets[0])
        return [
            (self._view(i), range(i, i + 1))
            for i, data in enumerate(self.datasets)
            if not (skips_dicts and type(data) is dict) and is_data(data)
        ]

    def empty_rows(self, datasets: list[int]) -> dict[int, np.ndarray]:
        return {i: self._view(i).empty_rows for i in datasets if is_table(self.datasets[i])}

    def _view(self, i: int) -> TableView:
        if i not in self._views:
            self._views[i] = TableView(self.datasets[i])
        return self._views[i]

    def _names(self, i: int) -> tuple[Any, ...]:
        try:
            return self._view(i).names
        except DataError:  # Reported against that data set when a column is read.
            return ()

    def _converted(self, name: str, faults: Faults) -> tuple[list[np.ndarray], Orders | None]:
        """Return each data set's column as an array, which is empty where it has a fault."""
        parts, declared = [], []
        # Bool yields to every other type, so an empty part cannot change the column's.
        nothing = np.empty(0, dtype=bool)
        for i in range(len(self.datasets)):
            try:
                part, orders = self._view(i).array(name)
            except DataError as error:
                faults.setdefault(i, str(error))
                part, orders = nothing, None
            parts.append(part if part.size else nothing)
            declared.append(orders)
        if not _are_numeric(parts):
            parts = [part.astype(object) for part in parts]
        return parts, joined_orders(declared)


def _are_numeric(parts: list[np.ndarray]) -> bool:
    return all(dtype.kind in "biuf" for dtype in {part.dtype for part in parts})


def _restore_integers(column: PackedColumn, parts: list[np.ndarray]) -> None:
    """Keep a NaN in one data set from making floats of the integers in the others."""
    if column.missing is None or column.values.dtype.kind != "f":
        return
    floats = [part for part in parts if part.dtype.kind == "f"]
    if 0 < len(floats) < len(parts) and all(np.isnan(part).any() for part in floats):
        integers = as_integers(column.values, column.missing)
        if integers is not None and any(part.dtype.kind in "iu" for part in parts):
            column.values = integers
