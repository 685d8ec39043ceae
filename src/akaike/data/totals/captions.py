"""Read what stands beside a row: text that may call it a total, and numbers that may bear that out.

A caption is a column of text, or a pandas index. It need not be one that any model reads, so it
comes straight from the user's table, a few cells at a time.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from akaike.data.table_libraries import cells, column_at, index_of, may_hold_text, row_at
from akaike.data.table_view import TableView, is_blank

# Labels stand at the left, so only this many columns are searched, and a wide table costs no more.
MOST_COLUMNS = 40
_MOST_ROWS_FETCHED = 3  # Beyond so many rows, it is quicker to read a table by columns.

# The escapes are "total" in Russian, Chinese and Japanese, and a sigma.
_TOTAL = (
    "(?:sub ?)?total(?:s|e|es|t)?|sum|sums|summe|gesamt|insgesamt|totaal|somme|suma|soma|summa"
    "|\u0438\u0442\u043e\u0433\u043e|\u5408\u8ba1|\u5408\u8a08|\u603b\u8ba1|\u03c3"
)
_POOLED = "all|overall|grand totals?"
_BARE = re.compile(f"{_TOTAL}|{_POOLED}|mean|average")
_PHRASE = re.compile(f"(?:{_TOTAL}|{_POOLED}) .*|.* (?:{_TOTAL}|{_POOLED})")


class Caption(NamedTuple):
    """A column or an index that may label rows.

    Attributes:
        place: What a message calls it.
        read: Returns its cells in some rows.
    """

    place: str
    read: Callable[[np.ndarray], list]


def total_label(cell: object) -> str | None:
    """Return a label that speaks of totals as lower-case words, "" for a blank, and else None.

    >>> [total_label(cell) for cell in ("TOTAL:", ("North", "Sub-total"), " ", "Totnes", 3)]
    ['total', 'north sub total', '', None, None]
    """
    if is_blank(cell):
        return ""
    if isinstance(cell, tuple):  # the levels of a pandas MultiIndex
        cell = " ".join(part for part in cell if isinstance(part, str))
    if not (isinstance(cell, str) and _BARE.search(text := cell.casefold())):
        return None
    words = " ".join(re.findall(r"\w+", text))
    return words if _BARE.fullmatch(words) or _PHRASE.fullmatch(words) else None


def is_bare(label: str) -> bool:
    """Say whether a label is only "total" or the like, unlike "total raisin bran"."""
    return _BARE.fullmatch(label) is not None


def is_pooled(label: str) -> bool:
    """Say whether a label is that of a pivot table's margin, which may hold weighted means."""
    return re.fullmatch(_POOLED, label) is not None


def may_have_captions(data: Any) -> bool:
    """Say whether a data set is more than a dict of unlabelled numbers."""
    return type(data) is not dict or any(
        may_hold_text(column) or index_of(column) is not None
        for column in islice(data.values(), MOST_COLUMNS)
    )


def suspect_captions(
    view: TableView, length: int, rows: set[int], rows_if_blank: set[int]
) -> list[tuple[Caption, str]]:
    """Return the captions that speak of totals in one of these rows, each with such a label.

    Blank cells are common, so they count only in ``rows_if_blank``, and come last. In a mapping,
    only the columns of this length have these rows.
    """
    if not rows:
        return []
    last_first = sorted(rows, reverse=True)
    if view.is_table:
        captions = _cells_in_table(view, last_first)
    else:
        captions = _cells_in_mapping(view, length, last_first)
    worded, blank = [], []
    for caption, shown in captions:
        labels = list(map(total_label, shown))
        if first_label := next(filter(None, labels), None):
            worded.append((caption, first_label))
        labelled_rows = zip(last_first, labels, strict=True)
        if any(label == "" and row in rows_if_blank for row, label in labelled_rows):
            blank.append((caption, ""))
    return worded + blank


def numeric_columns(view: TableView, length: int, first: list[str]) -> dict[str, np.ndarray]:
    """Return the numeric columns of this length, led by ``first``, with NaN in empty cells."""
    if view.is_table:
        top_row = zip(view.names, row_at(view.data, 0, MOST_COLUMNS), strict=False)
        others = [name for name, cell in top_row if not isinstance(cell, str)]
    else:
        others = list(_of_length(view, length))
    numbers: dict[str, np.ndarray] = {}
    for name in dict.fromkeys([*first[:MOST_COLUMNS], *others]):
        try:
            column = view.column(name)
        except Exception:  # A column that no model reads may hold dates, or anything at all.
            continue
        is_numeric = column.labels is None and not column.has_categorical_type
        if is_numeric and column.shapes[0][:1] == (length,):
            matrix = column.floats().reshape(length, -1)[:, :MOST_COLUMNS]
            for i, values in enumerate(matrix.T):
                numbers[f"{name}[{i}]" if matrix.shape[1] > 1 else name] = values
    return numbers


def _cells_in_table(view: TableView, rows: list[int]) -> Iterator[tuple[Caption, Sequence]]:
    """Yield each column and index of a table that may hold text, with its cells in these rows."""
    wanted = np.array(rows)
    fetched = [row_at(view.data, row, MOST_COLUMNS) for row in rows[:_MOST_ROWS_FETCHED]]
    for position, shown in enumerate(zip(*fetched, strict=True)):
        if any(isinstance(cell, str) or is_blank(cell) for cell in shown):
            read = partial(_table_cells, view, position)
            caption = Caption(f"column {view.names[position]!r}", read)
            yield caption, shown if len(shown) == len(rows) else read(wanted)
    yield from _cells_in_indexes([index_of(view.data)], wanted)


def _cells_in_mapping(
    view: TableView, length: int, rows: list[int]
) -> Iterator[tuple[Caption, Sequence]]:
    """Do the same for those of a mapping's columns that have this length."""
    wanted = np.array(rows)
    columns = _of_length(view, length)
    for name, column in columns.items():
        if may_hold_text(column):
            yield Caption(f"column {name!r}", partial(cells, column)), cells(column, wanted)
    yield from _cells_in_indexes(list(map(index_of, columns.values())), wanted)


def _cells_in_indexes(indexes: list[Any], rows: np.ndarray) -> Iterator[tuple[Caption, Sequence]]:
    distinct = {id(index): index for index in indexes if index is not None}
    for index in distinct.values():
        if index.dtype.kind == "O":
            yield Caption("the index", partial(_index_cells, index)), _index_cells(index, rows)


def _of_length(view: TableView, length: int) -> dict[Any, Any]:
    """Return those of a mapping's first columns that have so many rows."""
    names = view.names[:MOST_COLUMNS]
    return {name: view.data[name] for name in names if view.length(name) == length}


def _table_cells(view: TableView, position: int, rows: np.ndarray) -> list:
    return cells(column_at(view.data, position, view.names[position]), rows)


def _index_cells(index: Any, rows: np.ndarray) -> list:
    return index[rows].tolist()
