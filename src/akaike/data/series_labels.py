"""Pair the rows of pandas Series in a mapping by their labels, where position would mislead.

Series with the same labels in another order are put in one order. Equally long Series with other
labels may be a mistake, as are ``s[1:]`` and ``s[:-1]`` in a regression, or may be two samples
that were never meant to be paired. Only a model can tell, so they are noted as a `Mismatch`.
"""

from collections.abc import Collection, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from akaike.data.batch import Mismatch
from akaike.data.missing import UnrelatedPairs
from akaike.data.packed_column import Columns
from akaike.errors import DataError

SeriesLabels = dict[int, dict[str, Any]]
"""The pandas index of each column that has one, for the data sets in which those differ."""


def reordering(index: Any, wanted: Any) -> np.ndarray | None:
    """Return the rows that put an index in the wanted order, or None if no single order does."""
    if len(index) != len(wanted):
        return None
    row_of = {label: row for row, label in enumerate(index.tolist())}
    rows = [row_of.pop(label, None) for label in wanted.tolist()]
    return None if None in rows else np.array(rows, dtype=np.intp)


def require_same(indexes: Mapping[str, Any]) -> None:
    """Refuse columns that are certain to be paired, if they are equally long but labelled apart."""
    for first, second in combinations(indexes, 2):
        is_equally_long = len(indexes[first]) == len(indexes[second])
        if is_equally_long and not indexes[first].equals(indexes[second]):
            raise DataError(_message(first, second, indexes))


def aligned(columns: Columns, labels: SeriesLabels) -> Columns:
    """Give one order to the Series that have the same labels."""
    moves: dict[str, dict[int, np.ndarray]] = {}  # by column, and then by data set
    for i, indexes in labels.items():
        for name, rows in _reorderings(indexes, _unmovable_lengths(columns, indexes, i)).items():
            moves.setdefault(name, {})[i] = rows
    return {
        (name, is_categorical): column.reordered(moves[name]) if name in moves else column
        for (name, is_categorical), column in columns.items()
    }


def unrelated_pairs(columns: Columns, labels: SeriesLabels) -> UnrelatedPairs:
    """Find the pairs of columns whose rows, though equally many, are not the same rows."""
    unrelated: UnrelatedPairs = {}
    for i, indexes in labels.items():
        unmovable = _unmovable_lengths(columns, indexes, i)
        current = _current_indexes(columns, indexes, i)
        for first, second in combinations(current, 2):
            if len(current[first]) not in unmovable and not current[first].equals(current[second]):
                unrelated.setdefault(frozenset((first, second)), []).append(i)
    return unrelated


def mismatches(columns: Columns, labels: SeriesLabels) -> dict[int, Mismatch]:
    """Find the data sets in which equally long columns still differ in their labels."""
    result = {}
    for i, indexes in labels.items():
        current = _current_indexes(columns, indexes, i)
        alike: dict[str, list[str]] = {}  # the columns with equal labels, under the first of them
        for name, index in current.items():
            leader = next((other for other in alike if current[other].equals(index)), name)
            alike.setdefault(leader, []).append(name)
        pairs = [
            (a, b) for a, b in combinations(alike, 2) if len(current[a]) == len(current[b]) > 1
        ]
        if pairs:
            first, second = pairs[0]
            column_sets = dict.fromkeys(tuple(alike[name]) for pair in pairs for name in pair)
            result[i] = Mismatch(tuple(column_sets), _message(first, second, current))
    return result


def _reorderings(indexes: Mapping[str, Any], unmovable: set[int]) -> dict[str, np.ndarray]:
    """Return the new order of each column that must follow another with the same labels.

    Columns with ascending labels lead, which keeps a time series in its own order.
    """
    leaders: list[Any] = []
    moves = {}
    for name in sorted(indexes, key=lambda name: not indexes[name].is_monotonic_increasing):
        index = indexes[name]
        if len(index) in unmovable or any(map(index.equals, leaders)):
            continue
        for leader in leaders:
            if (rows := reordering(index, leader)) is not None:
                moves[name] = rows
                break
        else:
            leaders.append(index)
    return moves


def _unmovable_lengths(columns: Columns, labelled: Collection[str], i: int) -> set[int]:
    """Return the lengths at which rows cannot be moved safely.

    An array without labels may be in the order of any Series, and a square matrix may have its
    columns in the order of its rows.
    """
    shapes = [(name, column.shapes[i]) for (name, _), column in columns.items()]
    return {
        shape[0]
        for name, shape in shapes
        if shape and (name not in labelled or shape[0] in shape[1:])
    }


def _current_indexes(columns: Columns, indexes: Mapping[str, Any], i: int) -> dict[str, Any]:
    """Return the labels of a data set's columns, after any moving and dropping of rows."""
    current = {}
    for (name, _), column in columns.items():
        if name not in indexes:
            continue
        if column.origin is None:
            current[name] = indexes[name]
        else:
            start = column.first_rows[i]
            current[name] = indexes[name].take(column.origin[start : start + column.rows[i]])
    return current


def _message(first: str, second: str, indexes: Mapping[str, Any]) -> str:
    pairs = list(zip(indexes[first].tolist(), indexes[second].tolist(), strict=True))
    row = next((row for row, (a, b) in enumerate(pairs) if repr(a) != repr(b)), 0)
    return (
        f"Columns {first!r} and {second!r} have different pandas labels, so it is not clear which "
        f"of their rows belong together: row {row} is {pairs[row][0]!r} in one and "
        f"{pairs[row][1]!r} in the other. To pair them by label, join them in one DataFrame. To "
        "pair them by position, pass .to_numpy() of each."
    )
