"""One data set as the user gave it: a mapping or a table."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from akaike.data.advice import absent, not_data
from akaike.data.conversion import as_integers, text_column, to_array, to_column
from akaike.data.packed_column import Faults, Orders, PackedColumn
from akaike.data.table_libraries import (
    cells,
    column_at,
    index_of,
    is_table,
    library,
    names_of,
    rows_in,
)
from akaike.errors import DataError


class TableView:
    """Columns by name. Only those asked for are touched."""

    def __init__(self, data: Any) -> None:
        data = {} if data is None else data
        self.data: Any = data
        self.is_table = not isinstance(data, Mapping)
        if self.is_table and not is_table(data):
            raise DataError(not_data(data))
        self.names: tuple[Any, ...] = names_of(data) if self.is_table else tuple(data)

    def array(self, name: str) -> tuple[np.ndarray, Orders | None]:
        """Return a column as a NumPy array, and its orders if its type is categorical."""
        return self._as_array(name, self._given(name))

    def _given(self, name: str) -> Any:
        if name not in self.names:
            raise DataError(absent(name, self.names, self.data))
        if not self.is_table:
            return self.data[name]
        # Polars renames the second of two columns with one name.
        if self.names.count(name) > 1 or f"{name}_duplicated_0" in self.names:
            raise DataError(f"More than one column is named {name!r}. Rename or drop the others.")
        return column_at(self.data, self.names.index(name), name)

    def _as_array(self, name: str, given: Any) -> tuple[np.ndarray, Orders | None]:
        array, orders = to_array(name, given)
        if array.dtype.kind == "f" and library(self.data) == "pandas":
            array = self._with_integers_restored(array)
        return array, orders

    def _with_integers_restored(self, floats: np.ndarray) -> np.ndarray:
        """Undo what a wholly empty row does in pandas, which then reads integers as floats."""
        gaps = np.isnan(floats)
        only_in_empty_rows = floats.ndim == 1 and gaps.any() and (gaps == self.empty_rows).all()
        if not only_in_empty_rows or (integers := as_integers(floats, gaps)) is None:
            return floats
        objects = integers.astype(object)
        objects[gaps] = None
        return objects

    def column(self, name: str) -> PackedColumn:
        """Return a copy of a column, as a batch of one."""
        given = self._given(name)
        faults: Faults = {}
        if (column := text_column(name, given)) is None:
            array, orders = self._as_array(name, given)
            column = to_column(name, array.copy().ravel(), [array.shape], orders, faults)
        if faults:
            raise DataError(faults[0])
        column.shared = True
        return column

    def length(self, name: str) -> int:
        """Return how many rows a column has: none if it is a scalar, or absent."""
        return len(self.data) if self.is_table else rows_in(self.data.get(name))

    def unlike_labels(self, names: Iterable[str]) -> dict[str, Any]:
        """Return the pandas index of each of these columns that has one, unless all agree."""
        if self.is_table:
            return {}
        indexes = {
            name: index for name in names if (index := index_of(self.data.get(name))) is not None
        }
        first = next(iter(indexes.values()), None)
        return {} if all(index.equals(first) for index in indexes.values()) else indexes

    @cached_property
    def empty_rows(self) -> np.ndarray:
        """A mask of a table's wholly empty rows. With one column, such a row is a missing value."""
        empty = np.full(len(self.data), len(self.names) > 1)
        for position, name in enumerate(self.names):
            rows = np.flatnonzero(empty)
            if not rows.size:
                break
            column = column_at(self.data, position, name)
            empty[rows] = [is_blank(cell) for cell in cells(column, rows)]
        return empty


Views = Sequence[tuple[TableView, range]]
"""Some tables or mappings, each with the data sets that are cut from it."""


def is_blank(cell: object) -> bool:
    """Say whether a cell shows nothing."""
    if isinstance(cell, str):
        return not cell.strip()
    if isinstance(cell, float):
        return cell != cell  # NaN
    return cell is None or type(cell).__name__ == "NAType"
