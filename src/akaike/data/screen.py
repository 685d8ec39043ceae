"""A screen for rows that may be totals, in one pass over a column of all data sets."""

import numpy as np

from akaike.data.column import Column
from akaike.data.sums import MOST_ROUNDING

Padding = tuple[list[int], list[int]]
"""Some rows: the data set of each, and its place in the user's data."""

_FEWEST_ROWS = 3  # two parts and their total
# A total with no label must be this many times as large as any part. A series that doubles has 2.
_LEAST_LEAD = 2.5
_LEAST_COUNT = 10  # Smaller whole numbers add up by accident too often to be worth a look.


def holds_numbers(column: Column) -> bool:
    """Say whether a column has one number in each row."""
    is_flat = len(column.shapes[0]) <= 1 and len(column.values) == column.rows.sum()
    return is_flat and column.labels is None and column.values.dtype.kind != "b"


class Screen:
    """Rests on this: a total is half of the sum of its column, or a third beside subtotals."""

    def __init__(self, column: Column) -> None:
        if column.missing is not None:
            column = column.without(column.rows_with(column.missing))
        self.complete = column
        self.members = (column.rows >= _FEWEST_ROWS).nonzero()[0]
        if len(self.members) < len(column.shapes):
            column = column.take(self.members)
        self.column = column
        self.ends = np.array([column.first_rows, column.first_rows + column.rows - 1])
        self.whole = None
        if len(self.members) and holds_numbers(column):
            self.whole = np.add.reduceat(column.values, column.first_rows, dtype=float)

    def end_rows(self) -> Padding:
        """Return each data set's first and last row. A total may be a group of its own."""
        column = self.complete
        members = column.rows.nonzero()[0].repeat(2)
        places = column.rows[members] - 1
        places[::2] = 0
        if column.origin is not None:
            places = column.origin[column.first_rows[members] + places]
        return members.tolist(), places.tolist()

    def summing_rows(self) -> Padding:
        """Return the first, last and largest rows that may be totals, in order of data sets."""
        if self.whole is None:
            return [], []
        column = self.column
        largest = np.maximum.reduceat(column.values, column.first_rows)
        ratios = self.whole / np.concatenate([column.values[self.ends], largest[None]])
        marks = _is_about(2, ratios) | _is_about(3, ratios)
        if not marks.any():
            return [], []
        wanted = np.repeat(np.where(marks[2], largest, np.nan), column.rows)
        return self._located(np.union1d(self.ends[marks[:2]], (column.values == wanted).nonzero()))

    def leading_ends(self) -> Padding:
        """Return the first and last rows that are about the sum of the rest, and far above each."""
        if self.whole is None:
            return [], []
        values = self.column.values[self.ends]
        marks = _is_about(2, self.whole / values)
        if not marks.any():
            return [], []
        marks &= (np.abs(values) >= _LEAST_COUNT) | (values != values.round())
        own = self.column.take(marks.nonzero()[1])
        is_large = np.abs(own.values) * _LEAST_LEAD >= np.abs(values[marks])[own.owner]
        leads = np.bincount(own.owner[is_large], minlength=len(own.shapes)) == 1
        return self._located(self.ends[marks][leads])

    def _located(self, rows: np.ndarray) -> Padding:
        first, origin = self.column.first_rows, self.column.origin
        owners = first.searchsorted(rows, "right") - 1
        places = rows - first[owners] if origin is None else origin[rows]
        return self.members[owners].tolist(), places.tolist()


def _is_about(count: int, ratios: np.ndarray) -> np.ndarray:
    return np.abs(ratios - count) <= count * MOST_ROUNDING
