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
from akaike.data.column import Column
from akaike.data.missing import Apart, Columns
from akaike.errors import DataError

Labels = dict[int, dict[str, Any]]
"""The pandas index of each column that has one, for the data sets in which those differ."""


def indexer(labels: Any, wanted: Any) -> np.ndarray | None:
    """Return the rows that put labels in the wanted order, or None if no single order does."""
    if len(labels) != len(wanted):
        return None
    row_of = {label: row for row, label in enumerate(labels.tolist())}
    rows = [row_of.pop(label, None) for label in wanted.tolist()]
    return None if None in rows else np.array(rows, dtype=np.intp)


def require_same(indexes: Mapping[str, Any]) -> None:
    """Refuse columns that are certain to be paired, if they are equally long but labelled apart."""
    for (first, own), (second, other) in combinations(indexes.items(), 2):
        if len(own) == len(other) and not own.equals(other):
            raise DataError(_message(first, own, second, other))


def aligned(columns: Columns, labels: Labels) -> Columns:
    """Give one order to the Series that have the same labels.

    That order is ascending if one of them is, which keeps a time series in its own order.
    """
    moves: dict[str, dict[int, np.ndarray]] = {}
    for i, indexes in labels.items():
        held = _unmovable_lengths(columns, indexes, i)
        leaders: list[Any] = []
        for name in sorted(indexes, key=lambda name: not indexes[name].is_monotonic_increasing):
            index = indexes[name]
            if len(index) in held or any(map(index.equals, leaders)):
                continue
            found = (indexer(index, leader) for leader in leaders)
            if (rows := next((each for each in found if each is not None), None)) is None:
                leaders.append(index)
            else:
                moves.setdefault(name, {})[i] = rows
    return {
        key: column.reordered(moves[key[0]]) if key[0] in moves else column
        for key, column in columns.items()
    }


def _unmovable_lengths(columns: Columns, labelled: Collection[str], i: int) -> set[int]:
    """Return the lengths at which rows cannot be moved safely.

    A plain array may be in the order of any Series, and a square matrix may have its columns in
    the order of its rows.
    """
    shapes = [(name, column.shapes[i]) for (name, _), column in columns.items()]
    return {
        shape[0]
        for name, shape in shapes
        if shape and (name not in labelled or shape[0] in shape[1:])
    }


def separate(columns: Columns, labels: Labels) -> Apart:
    """Find the pairs of columns whose rows, though equally many, are not the same rows."""
    apart: Apart = {}
    for i, indexes in labels.items():
        held = _unmovable_lengths(columns, indexes, i)
        for (first, own), (second, other) in combinations(_now(columns, indexes, i).items(), 2):
            if len(own) not in held and not own.equals(other):
                apart.setdefault(frozenset((first, second)), []).append(i)
    return apart


def mismatches(columns: Columns, labels: Labels) -> dict[int, Mismatch]:
    """Find the data sets in which equally long columns still differ in their labels."""
    found = {}
    for i, indexes in labels.items():
        now = _now(columns, indexes, i)
        groups: dict[str, list[str]] = {}
        for name, index in now.items():
            leader = next((each for each in groups if now[each].equals(index)), name)
            groups.setdefault(leader, []).append(name)
        pairs = [(a, b) for a, b in combinations(groups, 2) if len(now[a]) == len(now[b]) > 1]
        if pairs:
            first, second = pairs[0]
            involved = dict.fromkeys(tuple(groups[name]) for pair in pairs for name in pair)
            found[i] = Mismatch(tuple(involved), _message(first, now[first], second, now[second]))
    return found


def _now(columns: Columns, indexes: Mapping[str, Any], i: int) -> dict[str, Any]:
    """Return the labels of a data set's columns, after any moving and dropping of rows."""

    def current(index: Any, column: Column) -> Any:
        if column.origin is None:
            return index
        first = column.first_rows[i]
        return index.take(column.origin[first : first + column.rows[i]])

    return {
        name: current(indexes[name], column)
        for (name, _), column in columns.items()
        if name in indexes
    }


def _message(first: str, own: Any, second: str, other: Any) -> str:
    pairs = list(zip(own.tolist(), other.tolist(), strict=True))
    row = next((row for row, (a, b) in enumerate(pairs) if repr(a) != repr(b)), 0)
    return (
        f"Columns {first!r} and {second!r} have different pandas labels, so it is not clear which "
        f"of their rows belong together: row {row} is {pairs[row][0]!r} in one and "
        f"{pairs[row][1]!r} in the other. To pair them by label, join them in one DataFrame. To "
        "pair them by position, pass .to_numpy() of each."
    )
