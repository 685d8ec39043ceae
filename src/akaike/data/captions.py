"""The text that stands beside a row, in an index or in columns that no model need read."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from akaike.data.table_view import TableView, is_blank
from akaike.data.tables import cells, column_at, index_of, may_hold_text, row_at

# Labels stand at the left, so the rest of a wide table is not searched.
WIDEST = 40
_MOST_FETCHED = 3  # Beyond so many rows, it is quicker to read a table by columns.

_TOTAL = (
    "(?:sub ?)?total(?:s|e|es|t)?|sum|sums|summe|gesamt|insgesamt|totaal|somme|suma|soma|summa"
    "|\u0438\u0442\u043e\u0433\u043e|\u5408\u8ba1|\u5408\u8a08|\u603b\u8ba1|\u03c3"
)
_POOLED = "all|overall|grand totals?"
_BARE = re.compile(f"{_TOTAL}|{_POOLED}|mean|average")
_PHRASE = re.compile(f"(?:{_TOTAL}|{_POOLED}) .*|.* (?:{_TOTAL}|{_POOLED})")


class Caption(NamedTuple):
    """A column or an index that may label rows. ``read`` returns its cells in some rows."""

    place: str
    read: Callable[[np.ndarray], list]


def may_have_captions(data: Any) -> bool:
    """Say whether a data set is more than a dict of plain numbers."""
    return type(data) is not dict or any(
        may_hold_text(each) or index_of(each) is not None for each in islice(data.values(), WIDEST)
    )


def telling_captions(
    sheet: TableView, length: int, rows: set[int], blanks: set[int]
) -> list[tuple[Caption, str]]:
    """Return the captions that speak of totals in one of these rows, each with such a label.

    Blank cells are common, so they count only in the rows ``blanks``. In a mapping, only the
    columns of this length have these rows.
    """
    order = sorted(rows, reverse=True)
    worded, blank = [], []
    for caption, found in _cells_beside(sheet, length, order) if rows else ():
        labels = list(map(words, found))
        if label := next(filter(None, labels), None):
            worded.append((caption, label))
        if any(each == "" and row in blanks for row, each in zip(order, labels, strict=True)):
            blank.append((caption, ""))
    return worded + blank


def _cells_beside(
    sheet: TableView, length: int, rows: list[int]
) -> Iterator[tuple[Caption, Sequence]]:
    """Yield each column and index that may hold text, with its cells in these rows."""
    wanted = np.array(rows)
    if sheet.table:
        indexes = [index_of(sheet.data)]
        fetched = [row_at(sheet.data, row, WIDEST) for row in rows[:_MOST_FETCHED]]
        for position, found in enumerate(zip(*fetched, strict=True)):
            if any(isinstance(cell, str) or is_blank(cell) for cell in found):
                read = partial(_table_cells, sheet, position)
                caption = Caption(f"column {sheet.names[position]!r}", read)
                yield caption, found if len(found) == len(rows) else read(wanted)
    else:
        columns = _of_length(sheet, length)
        indexes = list(map(index_of, columns.values()))
        for name, column in columns.items():
            if may_hold_text(column):
                yield Caption(f"column {name!r}", partial(cells, column)), cells(column, wanted)
    for index in {id(each): each for each in indexes if each is not None}.values():
        if index.dtype.kind == "O":
            yield Caption("the index", partial(_index_cells, index)), _index_cells(index, wanted)


def numbers_in(sheet: TableView, length: int, read: list[str]) -> dict[str, np.ndarray]:
    """Return the numeric columns of this length, with NaN in empty cells. ``read`` come first."""
    if sheet.table:
        top = zip(sheet.names, row_at(sheet.data, 0, WIDEST), strict=False)
        others = [name for name, cell in top if not isinstance(cell, str)]
    else:
        others = list(_of_length(sheet, length))
    found: dict[str, np.ndarray] = {}
    for name in dict.fromkeys([*read[:WIDEST], *others]):
        try:
            column = sheet.column(name)
        except Exception:  # A column that no model reads may hold dates, or anything at all.
            continue
        is_numeric = column.labels is None and not column.factor
        if is_numeric and column.shapes[0][:1] == (length,):
            matrix = column.floats().reshape(length, -1)[:, :WIDEST]
            several = matrix.shape[1] > 1
            found |= {f"{name}[{i}]" if several else name: each for i, each in enumerate(matrix.T)}
    return found


def _of_length(sheet: TableView, length: int) -> dict[Any, Any]:
    """Return those of a mapping's first columns that have so many rows."""
    return {name: sheet.data[name] for name in sheet.names[:WIDEST] if sheet.length(name) == length}


def _table_cells(sheet: TableView, position: int, rows: np.ndarray) -> list:
    return cells(column_at(sheet.data, position, sheet.names[position]), rows)


def _index_cells(index: Any, rows: np.ndarray) -> list:
    return index[rows].tolist()


def words(cell: object) -> str | None:
    """Return a label that speaks of totals in plain lower case, "" for a blank, and else None.

    >>> [words(cell) for cell in ("TOTAL:", ("North", "Sub-total"), " ", "Totnes", 3)]
    ['total', 'north sub total', '', None, None]
    """
    if is_blank(cell):
        return ""
    if isinstance(cell, tuple):  # the levels of a pandas MultiIndex
        cell = " ".join(part for part in cell if isinstance(part, str))
    if not (isinstance(cell, str) and _BARE.search(text := cell.casefold())):
        return None
    plain = " ".join(re.findall(r"\w+", text))
    return plain if _BARE.fullmatch(plain) or _PHRASE.fullmatch(plain) else None


def is_bare(label: str) -> bool:
    """Say whether a label is only "total" or the like, unlike "total raisin bran"."""
    return _BARE.fullmatch(label) is not None


def is_pooled(label: str) -> bool:
    """Say whether a label is that of a pivot table's margin, which may hold weighted means."""
    return re.fullmatch(_POOLED, label) is not None
