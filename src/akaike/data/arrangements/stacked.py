"""Arrays whose leading axis runs over data sets, as `ak.stacked` takes them."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from akaike.data.advice import absent
from akaike.data.conversion import to_column
from akaike.data.missing import InteriorGaps
from akaike.data.packed_column import Faults, PackedColumn
from akaike.data.series_labels import SeriesLabels, reordering, require_same
from akaike.data.table_libraries import index_of
from akaike.data.table_view import TableView, Views
from akaike.errors import DataError, listing


class Stacked:
    """The `Arrangement` of stacked columns, beside columns that all data sets share."""

    def __init__(self, columns: Any, shared: Any) -> None:
        self.stacked, self.shared = TableView(columns), TableView(shared)
        self.names = self.stacked.names + self.shared.names
        self.interior_gaps: InteriorGaps = {}
        if both := [repr(name) for name in self.stacked.names if name in self.shared.names]:
            raise DataError(f"{listing(both)} cannot be both stacked and shared. Keep one.")
        lengths = {name: _length(name, self.stacked.data[name]) for name in self.stacked.names}
        if len(set(lengths.values())) > 1:
            axes = listing(f"{length} in {name!r}" for name, length in lengths.items())
            raise DataError(
                f"Stacked columns need one item per data set, but the leading axes have {axes}. "
                "Put columns that are the same for all data sets in shared=."
            )
        self.keys: Sequence[Any] = range(max(lengths.values(), default=0))

    def column(self, name: str, faults: Faults) -> PackedColumn:
        if name not in self.names:
            raise DataError(absent(name, self.names))
        if name in self.shared.names:
            return self.shared.column(name)
        array, orders = self.stacked.array(name)
        shapes = [array.shape[1:]] * len(array)
        return to_column(name, array.copy().ravel(), shapes, orders, faults)

    def series_labels(self, names: list[str]) -> SeriesLabels:
        require_same(self.stacked.unlike_labels(names))
        require_same(self.shared.unlike_labels(names))
        labelled = {name: indexes for name in names if (indexes := self._row_labels(name))}
        for first, second in combinations(labelled, 2):
            _refuse_other_order(first, labelled[first], second, labelled[second])
        return {}

    def captioned_views(self) -> Views:
        return []

    def empty_rows(self, datasets: list[int]) -> dict[int, np.ndarray]:
        return {}

    def _row_labels(self, name: str) -> list:
        """Return the pandas labels of a column's rows in each data set, or [] if it has none."""
        if name in self.shared.names:
            index = index_of(self.shared.data[name])
        else:
            column = self.stacked.data[name]
            if isinstance(column, list | tuple):
                return list(map(index_of, column)) if index_of(column[0]) is not None else []
            # In a DataFrame with a row for each data set, the header labels that data set's rows.
            is_data_frame = index_of(column) is not None and column.ndim == 2
            index = column.columns if is_data_frame else None
        return [] if index is None else [index] * len(self.keys)


def _refuse_other_order(first: str, first_indexes: list, second: str, second_indexes: list) -> None:
    """Raise if, in some data set, two columns have the same labels in different orders.

    Other labels are allowed. They often differ by design, as do the headers x1, x2 and y1, y2 of
    two DataFrames.
    """
    for first_index, second_index in zip(first_indexes, second_indexes, strict=True):
        if first_index is None or second_index is None or first_index.equals(second_index):
            continue
        if reordering(first_index, second_index) is not None:
            require_same({first: first_index, second: second_index})
        if first_indexes[0] is first_indexes[-1] and second_indexes[0] is second_indexes[-1]:
            return  # All data sets have these same labels.


def _length(name: str, value: Any) -> int:
    if isinstance(value, str) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0:
        raise DataError(f"Column {name!r} has no leading axis over data sets. Put it in shared=.")
    return len(value)
