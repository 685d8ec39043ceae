"""Missing values: which rows go, and what to say about those that may not."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from akaike.data.column import Column, Faults, starts
from akaike.errors import listing

Columns = dict[tuple[str, bool], Column]
"""Columns by name, and by whether a model declares them categorical."""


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


def _remove(column: Column, mask: np.ndarray, size: int, why: str, spliced: Faults) -> Column:
    """Drop the masked rows, and note those that had kept rows on both sides."""
    if not mask.any():
        return column
    kept = np.concatenate([[0], np.cumsum(~mask)])
    first = starts(column.rows)
    before = kept[:-1] > kept[first][column.owner]
    after = kept[1:] < kept[first + column.rows][column.owner]
    for i, rows in _by_dataset(column, mask & before & after):
        for each in range(size) if column.shared else (i,):
            spliced.setdefault(each, f"{name_rows(rows)} ({why})")
    return column.without(mask)


def drop_empty(
    columns: Columns, empty: Mapping[int, np.ndarray], size: int, spliced: Faults
) -> Columns:
    """Remove the wholly empty rows of some data sets, given as a mask for each."""
    result = {}
    for key, column in columns.items():
        mask, first = np.zeros(len(column.owner), dtype=bool), starts(column.rows)
        for i, rows in empty.items():
            if column.rows[i] == len(rows):
                mask[first[i] : first[i] + len(rows)] = rows
        result[key] = _remove(column, mask, size, "wholly empty", spliced)
    return result


def drop_incomplete(columns: Columns, size: int, spliced: Faults) -> Columns:
    """Remove each incomplete row from all the columns of its length. Scalars stay."""
    everywhere = np.ones(size, dtype=bool)

    def lengths(column: Column) -> np.ndarray:
        return np.array([shape[0] if shape else -1 for shape in column.shapes])

    gaps = [
        (other, lengths(other), other.rows_with(other.missing))
        for other in columns.values()
        if other.missing is not None
    ]
    result = {}
    for key, column in columns.items():
        own = lengths(column)
        tied = [
            (other, same, bad)
            for other, theirs, bad in gaps
            if (same := everywhere & (own == theirs) & (own >= 0)).any()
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
        result[key] = _remove(column, mask, size, "with missing values", spliced)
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
