"""Missing values: which rows go, which stay as NaN, and what to say about the rest.

A data set may hold columns of several lengths, such as two samples. Dropping a row removes it from
all columns of its length, and from no others. Rows that go from the middle of a data set are
recorded, since a model of a series must not join what stood on either side of them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from akaike.data.packed_column import Columns, Faults, PackedColumn
from akaike.errors import listing

InteriorGaps = dict[int, str]
"""For each data set that lost rows from its middle, a phrase that names them."""

UnrelatedPairs = dict[frozenset[str], list[int]]
"""For a pair of columns, the data sets in which their rows have nothing to do with each other."""

REGRESSION_WITH_GAPS = (
    "To compare a regression with a series that has gaps, write it as "
    "arma(0, 0, y=...).vary(mean=...), which allows for them."
)

_MOST_ROWS_NAMED = 5  # enough to find the place in a file, while the message stays short


class _Incomplete(NamedTuple):
    """A column with missing values, its `_lengths`, and a mask of the rows that hold them."""

    name: str
    column: PackedColumn
    lengths: np.ndarray
    rows: np.ndarray


def name_rows(rows: list[int]) -> str:
    """Return "row 3" or "rows 3, 7"."""
    noun = "rows" if len(rows) > 1 else "row"
    return f"{noun} {listing(rows, _MOST_ROWS_NAMED)}"


def drop_empty(
    columns: Columns, empty: Mapping[int, np.ndarray], size: int, interior_gaps: InteriorGaps
) -> Columns:
    """Remove the wholly empty rows of some data sets, given as a mask for each."""
    result = {}
    for key, column in columns.items():
        dropped = np.zeros(len(column.dataset_of_row), dtype=bool)
        for i, is_empty in empty.items():
            if column.rows[i] == len(is_empty):
                start = column.first_rows[i]
                dropped[start : start + len(is_empty)] = is_empty
        result[key] = _remove(column, dropped, size, "wholly empty", interior_gaps)
    return result


def drop_incomplete(
    columns: Columns, size: int, unrelated: UnrelatedPairs, interior_gaps: InteriorGaps
) -> Columns:
    """Remove each incomplete row from all the related columns of its length. Scalars stay."""
    incomplete = [
        _Incomplete(name, column, _lengths(column), column.rows_with(column.missing))
        for (name, _), column in columns.items()
        if column.missing is not None
    ]
    result = {}
    for key, column in columns.items():
        partners = _partners(key[0], column, incomplete, size, unrelated)
        # A shared column stops being so when the data sets lose different rows.
        if column.shared and not all(partner.column.shared for partner, _ in partners):
            column = replace(column.take(np.zeros(size, dtype=np.intp)), shared=False)
        dropped = np.zeros(len(column.dataset_of_row), dtype=bool)
        for partner, is_paired in partners:
            paired_rows = is_paired[column.dataset_of_row]
            if partner.column.shared:
                copies = paired_rows.sum() // len(partner.rows)
                dropped[paired_rows] |= np.tile(partner.rows, copies)
            else:
                dropped[paired_rows] |= partner.rows[is_paired[partner.column.dataset_of_row]]
        result[key] = _remove(column, dropped, size, "with missing values", interior_gaps)
    return result


def keep_as_nan(columns: Columns, size: int, faults: Faults) -> Columns:
    """Return the incomplete columns as floats, with NaN. One that has no value is a fault."""
    kept = {}
    for key, column in columns.items():
        if column.missing is None:
            continue
        kept[key] = replace(column, values=column.floats(), missing=None)
        present = column.dataset_of_row[column.rows_with(~column.missing)]
        for i in np.setdiff1d(np.arange(len(column.shapes)), present).tolist():
            for dataset in column.datasets_sharing(i, size):
                faults.setdefault(dataset, f"Every value of column {key[0]!r} is missing.")
    return kept


def note_incomplete(columns: Columns, size: int, cure: str, faults: Faults) -> None:
    """Add a fault for each data set that still has missing values."""
    phrases: dict[int, dict[str, str]] = {}  # by data set, and then by column
    for (name, _), column in columns.items():
        if column.missing is None:
            continue
        for i, rows in _by_dataset(column, column.rows_with(column.missing)):
            where = "all rows" if len(rows) == column.rows[i] > 1 else name_rows(rows)
            phrase = f"{len(rows)} in column {name!r} ({where})"
            for dataset in column.datasets_sharing(i, size):
                phrases.setdefault(dataset, {})[name] = phrase
    for i, by_column in phrases.items():
        places = "; ".join(by_column.values())
        faults.setdefault(i, f"The data have missing values: {places}. {cure}")


def _lengths(column: PackedColumn) -> np.ndarray:
    """Return the number of rows in each data set, or -1 for a scalar."""
    return np.array([shape[0] if shape else -1 for shape in column.shapes])


def _partners(
    name: str,
    column: PackedColumn,
    incomplete: list[_Incomplete],
    size: int,
    unrelated: UnrelatedPairs,
) -> list[tuple[_Incomplete, np.ndarray]]:
    """Return the incomplete columns with this one's rows, each with a mask of those data sets."""
    lengths = _lengths(column)
    partners = []
    for other in incomplete:
        is_related = np.ones(size, dtype=bool)
        is_related[unrelated.get(frozenset((name, other.name)), [])] = False
        is_paired = is_related & (lengths == other.lengths) & (lengths >= 0)
        if is_paired.any():
            partners.append((other, is_paired))
    return partners


def _remove(
    column: PackedColumn, dropped: np.ndarray, size: int, why: str, interior_gaps: InteriorGaps
) -> PackedColumn:
    """Drop the masked rows, and note those that had kept rows on both sides."""
    if not dropped.any():
        return column
    kept_so_far = np.concatenate([[0], np.cumsum(~dropped)])
    kept_at_start = kept_so_far[column.first_rows][column.dataset_of_row]
    kept_at_end = kept_so_far[column.first_rows + column.rows][column.dataset_of_row]
    is_interior = (kept_so_far[:-1] > kept_at_start) & (kept_so_far[1:] < kept_at_end)
    for i, rows in _by_dataset(column, dropped & is_interior):
        for dataset in column.datasets_sharing(i, size):
            interior_gaps.setdefault(dataset, f"{name_rows(rows)} ({why})")
    return column.without(dropped)


def _by_dataset(column: PackedColumn, mask: np.ndarray) -> Iterator[tuple[int, list[int]]]:
    """Yield each data set that has masked rows, and where those are in the user's data."""
    datasets, starts, counts = np.unique(
        column.dataset_of_row[mask], return_index=True, return_counts=True
    )
    positions = column.positions[mask].tolist()
    for i, start, count in zip(datasets.tolist(), starts.tolist(), counts.tolist(), strict=True):
        yield i, positions[start : start + count]
