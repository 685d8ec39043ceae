"""Pick the rows that may be totals, in one pass over a column of all data sets.

A column that includes its own total sums to twice that total, or to three times if it includes
subtotals too. Only the first, the last and the largest row of each data set are tested for that.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from akaike.data.packed_column import PackedColumn
from akaike.data.totals.sums import MOST_ROUNDING

_FEWEST_ROWS = 3  # two parts and their total
# A total with no label must be this many times as large as any part. A series that doubles has 2.
_LEAST_LEAD = 2.5
_LEAST_COUNT = 10  # Smaller whole numbers add up by accident too often to be worth a look.


class RowList(NamedTuple):
    """Some rows: the data set of each, and its position in the user's data."""

    datasets: list[int]
    positions: list[int]

    def positions_in(self, datasets: range) -> list[int]:
        """Return the positions in a range of data sets. The rows must be in order of data sets."""
        start = bisect_left(self.datasets, datasets.start)
        return self.positions[start : bisect_left(self.datasets, datasets.stop)]


_NO_ROWS = RowList([], [])


def holds_numbers(column: PackedColumn) -> bool:
    """Say whether a column has one number in each row."""
    is_flat = len(column.shapes[0]) <= 1 and len(column.values) == column.rows.sum()
    return is_flat and column.labels is None and column.values.dtype.kind != "b"


class Candidates:
    """The rows of one column that may be totals.

    Attributes:
        complete: The column without its missing values.
        datasets: The data sets with enough rows to hold a total.
        column: ``complete``, for those data sets only.
        ends: Their first rows and their last rows in ``column``, as 2 x data sets.
        sums: The sum of each, or None if there is nothing to add up.
    """

    def __init__(self, column: PackedColumn) -> None:
        if column.missing is not None:
            column = column.without(column.rows_with(column.missing))
        self.complete = column
        self.datasets = (column.rows >= _FEWEST_ROWS).nonzero()[0]
        if len(self.datasets) < len(column.shapes):
            column = column.take(self.datasets)
        self.column = column
        self.ends = np.array([column.first_rows, column.first_rows + column.rows - 1])
        self.sums = None
        if len(self.datasets) and holds_numbers(column):
            self.sums = np.add.reduceat(column.values, column.first_rows, dtype=float)

    def end_rows(self) -> RowList:
        """Return the first and last row of even the shortest data sets: a total may be a group."""
        column = self.complete
        datasets = column.rows.nonzero()[0].repeat(2)
        positions = column.rows[datasets] - 1
        positions[::2] = 0
        if column.origin is not None:
            positions = column.origin[column.first_rows[datasets] + positions]
        return RowList(datasets.tolist(), positions.tolist())

    def summing_rows(self) -> RowList:
        """Return the first, last and largest rows that may be totals, in order of data sets."""
        if self.sums is None:
            return _NO_ROWS
        column = self.column
        largest = np.maximum.reduceat(column.values, column.first_rows)
        ratios = self.sums / np.concatenate([column.values[self.ends], largest[None]])
        is_summing = _is_about(2, ratios) | _is_about(3, ratios)
        if not is_summing.any():
            return _NO_ROWS
        end_is_summing, largest_is_summing = is_summing[:2], is_summing[2]
        summing_value = np.repeat(np.where(largest_is_summing, largest, np.nan), column.rows)
        largest_rows = (column.values == summing_value).nonzero()
        return self._located(np.union1d(self.ends[end_is_summing], largest_rows))

    def dominant_ends(self) -> RowList:
        """Return the first and last rows that are about the sum of the rest, and far above each."""
        if self.sums is None:
            return _NO_ROWS
        values = self.column.values[self.ends]
        is_summing = _is_about(2, self.sums / values)
        if not is_summing.any():
            return _NO_ROWS
        is_summing &= (np.abs(values) >= _LEAST_COUNT) | (values != values.round())
        # Each candidate gets a copy of its data set, in which it must be the only large value.
        copies = self.column.take(is_summing.nonzero()[1])
        candidate_size = np.abs(values[is_summing])[copies.dataset_of_row]
        is_large = np.abs(copies.values) * _LEAST_LEAD >= candidate_size
        large_counts = np.bincount(copies.dataset_of_row[is_large], minlength=len(copies.shapes))
        return self._located(self.ends[is_summing][large_counts == 1])

    def _located(self, rows: np.ndarray) -> RowList:
        """Translate rows of ``column`` to data sets and positions in the user's data."""
        first_rows, origin = self.column.first_rows, self.column.origin
        chosen = first_rows.searchsorted(rows, "right") - 1
        positions = rows - first_rows[chosen] if origin is None else origin[rows]
        return RowList(self.datasets[chosen].tolist(), positions.tolist())


def _is_about(count: int, ratios: np.ndarray) -> np.ndarray:
    return np.abs(ratios - count) <= count * MOST_ROUNDING
