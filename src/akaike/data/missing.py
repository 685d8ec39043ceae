"""Missing values: which rows go, and what to say about those that may not."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from akaike.data.column import Column, Faults
from akaike.errors import listing

Columns = dict[tuple[str, bool], Column]
"""Columns by name, and by whether a model declares them categorical."""

Apart = dict[frozenset[str], list[int]]
"""For a pair of columns, the data sets in which their rows have nothing to do with each other."""


def name_rows(rows: list[int]) -> str:
    """Return "row 3" or "rows 3, 7"."""
    return f"row{'s' * (len(rows) > 1)} {listing(rows, 5)}"


def _by_dataset(column: Column, mask: np.ndarray) -> Iterator[tuple[int, list[int]]]:
    """Yield each data set that has masked rows, and where those are in the user's data."""
    owners, first, counts = np.unique(column.owner[mask], return_index=True, return_counts=True)
    positions = column.positions[mask].tolist()
    for i, start, count in zip(owners.tolist(), first.tolist(), counts.tolist(), strict=True):
        yield i, positions[start : start + count]


def _repeat(column: Column, size: int) -> Column:
    return replace(column.take(np.zeros(size, dtype=np.intp)), shared=False)


def _remove(column: Column, mask: np.ndarray, size: int, why: str, interior_gaps: Faults) -> Column:
    """Drop the masked rows, and note those that had kept rows on both sides."""
    if not mask.any():
        return column
    kept = np.concatenate([[0], np.cumsum(~mask)])
    first = column.first_rows
    before = kept[:-1] > kept[first][column.owner]
    after = kept[1:] < kept[first + column.rows][column.owner]
    for i, rows in _by_dataset(column, mask & before & after):
        for each in range(size) if column.shared else (i,):
            interior_gaps.setdefault(each, f"{name_rows(rows)} ({why})")
    return column.without(mask)


def drop_empty(
    columns: Columns, empty: Mapping[int, np.ndarray], size: int, interior_gaps: Faults
) -> Columns:
    """Remove the wholly empty rows of some data sets, given as a mask for each."""
    result = {}
    for key, column in columns.items():
        mask, first = np.zeros(len(column.owner), dtype=bool), column.first_rows
        for i, rows in empty.items():
            if column.rows[i] == len(rows):
                mask[first[i] : first[i] + len(rows)] = rows
        result[key] = _remove(column, mask, size, "wholly empty", interior_gaps)
    return result


def drop_incomplete(columns: Columns, size: int, apart: Apart, interior_gaps: Faults) -> Columns:
    """Remove each incomplete row from all the columns of its length that are not apart from it.

    Scalars stay.
    """

    def together(first: str, second: str) -> np.ndarray:
        mask = np.ones(size, dtype=bool)
        mask[apart.get(frozenset((first, second)), [])] = False
        return mask

    def lengths(column: Column) -> np.ndarray:
        return np.array([shape[0] if shape else -1 for shape in column.shapes])

    gaps = [
        (name, other, lengths(other), other.rows_with(other.missing))
        for (name, _), other in columns.items()
        if other.missing is not None
    ]
    result = {}
    for key, column in columns.items():
        own = lengths(column)
        tied = [
            (other, same, bad)
            for name, other, theirs, bad in gaps
            if (same := together(key[0], name) & (own == theirs) & (own >= 0)).any()
        ]
        # A shared column stops being so when the data sets lose different rows.
        if column.shared and not all(other.shared for other, _, _ in tied):
            column = _repeat(column, size)
        mask = np.zeros(len(column.owner), dtype=bool)
        for other, same, bad in tied:
            rows = same[column.owner]
            mask[rows] |= (
                np.tile(bad, rows.sum() // len(bad)) if other.shared else bad[same[other.owner]]
            )
        result[key] = _remove(column, mask, size, "with missing values", interior_gaps)
    return result


def note_incomplete(columns: Columns, size: int, cure: str, faults: Faults) -> None:
    """Add a fault for each data set that still has missing values."""
    found: dict[int, dict[str, str]] = {}
    for (name, _), column in columns.items():
        if column.missing is None:
            continue
        for i, rows in _by_dataset(column, column.rows_with(column.missing)):
            where = "all rows" if len(rows) == column.rows[i] > 1 else name_rows(rows)
            phrase = f"{len(rows)} in column {name!r} ({where})"
            for each in range(size) if column.shared else (i,):
                found.setdefault(each, {})[name] = phrase
    for i, phrases in found.items():
        faults.setdefault(i, f"The data have missing values: {'; '.join(phrases.values())}. {cure}")
