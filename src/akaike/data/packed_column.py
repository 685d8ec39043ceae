"""One column of every data set, laid end to end so that each check is one pass.

The data sets [1, 2, 3] and [4, 5] are packed as the values [1, 2, 3, 4, 5] and the shapes
[(3,), (2,)]. A row holds several values if the column is a matrix. Rows are counted through all
data sets, while a row's "position" is where the user would find it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

Faults = dict[int, str]
"""Why a data set is unusable, by its index. The first cause found is kept."""

Orders = tuple[tuple[Any, ...], ...]
"""The lists of categories that the parts of a column declare. A type with no order gives none."""


def _starts(counts: np.ndarray) -> np.ndarray:
    """Return where each of some consecutive runs begins."""
    return np.cumsum(counts) - counts


def _runs(counts: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return the positions that the chosen runs cover."""
    lengths = counts[chosen]
    shifts = _starts(counts)[chosen] - _starts(lengths)
    return np.repeat(shifts, lengths) + np.arange(lengths.sum())


@dataclass
class PackedColumn:
    """Flat ``values``, and the shape that each data set's share of them has.

    Attributes:
        missing: A mask of the values that are missing, or None if none is.
        labels: For a column with text, its distinct cells. The values are then indices into them.
        orders: None unless the column's type is categorical.
        shared: Whether it is the same for all data sets. It is then held once, as data set 0.
        origin: The position of each row in the user's data, or None if no row has moved.
    """

    values: np.ndarray
    shapes: list[tuple[int, ...]]
    missing: np.ndarray | None = None
    labels: list[Any] | None = None
    orders: Orders | None = None
    shared: bool = False
    origin: np.ndarray | None = None

    @property
    def has_categorical_type(self) -> bool:
        return self.orders is not None

    @cached_property
    def rows(self) -> np.ndarray:
        """The number of rows in each data set. A scalar has one."""
        return np.array([shape[0] if shape else 1 for shape in self.shapes], dtype=np.intp)

    @cached_property
    def first_rows(self) -> np.ndarray:
        """Where each data set's rows begin, counted through all data sets."""
        return _starts(self.rows)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of values in each data set."""
        return np.array(list(map(math.prod, self.shapes)), dtype=np.intp)

    @cached_property
    def dataset_of_row(self) -> np.ndarray:
        """The data set of each row."""
        return np.repeat(np.arange(len(self.shapes)), self.rows)

    @cached_property
    def row_of_value(self) -> np.ndarray:
        """The row of each value, counted through all data sets."""
        widths = self.sizes // np.maximum(self.rows, 1)
        return np.repeat(np.arange(len(self.dataset_of_row)), widths[self.dataset_of_row])

    @cached_property
    def positions(self) -> np.ndarray:
        """Where each row is in the user's data."""
        if self.origin is not None:
            return self.origin
        return np.arange(len(self.dataset_of_row)) - self.first_rows[self.dataset_of_row]

    def datasets_sharing(self, i: int, size: int) -> Sequence[int]:
        """Return the data sets, out of ``size``, that hold this column's part ``i``."""
        return range(size) if self.shared else (i,)

    def floats(self) -> np.ndarray:
        """Return the values as float64, with NaN for those that are missing."""
        values = self.values.astype(float)
        return values if self.missing is None else np.where(self.missing, np.nan, values)

    def rows_with(self, flagged: np.ndarray | None) -> np.ndarray:
        """Return a mask of the rows that hold a flagged value."""
        mask = np.zeros(len(self.dataset_of_row), dtype=bool)
        if flagged is not None:
            mask[self.row_of_value[flagged]] = True
        return mask

    def first_flagged(self, flagged: np.ndarray) -> list[tuple[int, Any, int]]:
        """Return the data set, value and position of each data set's first flagged value."""
        where = np.flatnonzero(flagged)
        rows = self.row_of_value[where]
        datasets, first = np.unique(self.dataset_of_row[rows], return_index=True)
        values, positions = self.values[where[first]], self.positions[rows[first]]
        return list(zip(datasets.tolist(), values.tolist(), positions.tolist(), strict=True))

    def _select(self, index: np.ndarray, shapes: list, origin: np.ndarray | None) -> "PackedColumn":
        """Return the column of the indexed values."""
        missing = None if self.missing is None else self.missing[index]
        if missing is not None and not missing.any():
            missing = None
        values = self.values[index]
        return replace(self, values=values, missing=missing, shapes=shapes, origin=origin)

    def take(self, chosen: np.ndarray) -> "PackedColumn":
        """Return the column of these data sets."""
        origin = None if self.origin is None else self.origin[_runs(self.rows, chosen)]
        shapes = [self.shapes[i] for i in chosen.tolist()]
        return self._select(_runs(self.sizes, chosen), shapes, origin)

    def reordered(self, moves: dict[int, np.ndarray]) -> "PackedColumn":
        """Return the column with the rows of some data sets in a new order."""
        order = np.arange(len(self.dataset_of_row))
        for i, rows in moves.items():
            start = self.first_rows[i]
            order[start : start + len(rows)] = start + rows
        widths = np.bincount(self.row_of_value, minlength=len(order))
        return self._select(_runs(widths, order), self.shapes, self.positions[order])

    def without(self, dropped: np.ndarray) -> "PackedColumn":
        """Return the column without the masked rows."""
        kept = np.bincount(self.dataset_of_row[~dropped], minlength=len(self.shapes)).tolist()
        shapes = [(n, *old[1:]) if old else () for n, old in zip(kept, self.shapes, strict=True)]
        return self._select(~dropped[self.row_of_value], shapes, self.positions[~dropped])

    def split(self) -> np.ndarray | list[np.ndarray]:
        """Return one array with a leading axis if all shapes agree, else a list of arrays."""
        shapes, values = self.shapes, self.values
        if self.shared:
            return values.reshape(shapes[0])
        if shapes.count(shapes[0]) == len(shapes):
            return values.reshape(len(shapes), *shapes[0])
        spans = pairwise(accumulate(map(math.prod, shapes), initial=0))
        return [values[a:b].reshape(shape) for (a, b), shape in zip(spans, shapes, strict=True)]


ColumnKey = tuple[str, bool]
"""A column's name, and whether a model declares it categorical. Two models may differ in that."""

Columns = dict[ColumnKey, PackedColumn]
