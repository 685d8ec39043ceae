"""Find rows of totals, which a fit would take for observations.

Neither a label nor a sum proves one: "Total" is also a company and a kind of surgery, and 3 follows
1 and 2. So a row is refused if it has such a label and numbers that bear it out, or if it comes
first or last with sums too exact for chance. Sound data meet only a screen and a look at two rows.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np

from akaike.data import sums
from akaike.data.captions import WIDEST, Caption, numbers_in, telling_captions, words
from akaike.data.column import Column, Faults
from akaike.data.labelled import confirmed_totals
from akaike.data.missing import Columns
from akaike.data.screen import Rows, Screen, holds_numbers
from akaike.data.sheet import Sheet

Sheets = Sequence[tuple[Sheet, range]]
"""Each table or mapping that may hold labels, with the data sets that are cut from it."""

Read = Mapping[str, Column]

_MOST_SCREENED = 2  # columns, since a row of totals shows in nearly every one
# A label that recurs so often in so many rows can be judged there, without reading all the text.
_LEAST_RECURRENCES, _END_ROWS = 5, 1000
# With no label to go by, the chance of a false alarm in one call must be below this.
_UNLABELLED_CHANCE = 1e-5


def note_totals(columns: Columns, sheets: Sheets, size: int, faults: Faults) -> None:
    """Add a fault for each data set that has a row of totals among its complete rows."""
    read = {name: column for (name, _), column in columns.items() if any(column.shapes)}
    names = [name for name, column in read.items() if holds_numbers(column)] or list(read)
    with np.errstate(all="ignore"):
        screens = {name: Screen(read[name]) for name in names[:_MOST_SCREENED]}
        if sheets:
            _note_labelled(screens, read, sheets, faults)
        for name, screen in screens.items():
            for i, row in zip(*screen.leading_ends(), strict=True):
                if i not in faults and _is_total(name, i, row, read, sheets, size):
                    for each in range(size) if read[name].shared else (i,):
                        faults.setdefault(each, _unlabelled_message(name, row))


def _note_labelled(
    screens: Mapping[str, Screen], read: Read, sheets: Sheets, faults: Faults
) -> None:
    """Look at the labels of each data set's end rows, and of any row that looks like a sum."""
    suspects = [(name, each.end_rows(), each.summing_rows()) for name, each in screens.items()]
    for sheet, members in sheets:
        if len(members) == 1 and members[0] in faults:
            continue
        # A mapping may hold several tables, which their lengths tell apart.
        tables: dict[int, tuple[set[int], set[int]]] = {}
        for name, end_rows, summing_rows in suspects:
            ends, summing = tables.setdefault(sheet.length(name), (set(), set()))
            ends.update(_among(end_rows, members))
            summing.update(_among(summing_rows, members))
        tables.pop(0, None)  # a column of some kind whose rows have no labels
        for length, (ends, summing) in tables.items():
            for caption, label in telling_captions(sheet, length, ends | summing, summing):
                rows = np.arange(length) if summing else _telling_rows(caption, label, length)
                owners = _owners(read, sheet, members, length)[rows]
                labels = list(map(words, caption.read(rows)))
                numbers = {k: v[rows] for k, v in numbers_in(sheet, length, list(read)).items()}
                for at, reason in confirmed_totals(labels, label, owners, numbers).items():
                    if (i := int(owners[at])) not in faults:
                        faults[i] = _labelled_message(caption, int(rows[at]), reason)


def _telling_rows(caption: Caption, label: str, length: int) -> np.ndarray:
    """Return all rows, or one end of a long table if the label recurs there, as a level does."""
    rows = np.arange(length)
    for end in (rows[-_END_ROWS:], rows[:_END_ROWS]) if length > _END_ROWS else ():
        if list(map(words, caption.read(end))).count(label) >= _LEAST_RECURRENCES:
            return end
    return rows


def _among(found: Rows, members: range) -> list[int]:
    datasets, rows = found
    return rows[bisect_left(datasets, members.start) : bisect_left(datasets, members.stop)]


def _owners(read: Read, sheet: Sheet, members: range, length: int) -> np.ndarray:
    """Return the data set of each row of a sheet, or -1 for one that no fit will see."""
    owners, is_complete = np.full(length, -1), np.ones(length, dtype=bool)
    for name, column in read.items():
        if sheet.length(name) == length:
            own = column if len(members) == len(column.shapes) else column.take(np.array(members))
            owners[own.positions] = own.owner + members.start
            is_complete[own.positions[own.rows_with(own.missing)]] = False
    return np.where(is_complete, owners, -1)


def _is_total(name: str, i: int, row: int, read: Read, sheets: Sheets, size: int) -> bool:
    """Say whether a row's sums are too exact for chance. The screen of ``name`` suspects it."""
    own = {key: column.take(np.array([0 if column.shared else i])) for key, column in read.items()}
    positions = own[name].positions
    beside = {key: column for key, column in own.items() if column.rows[0] == len(positions)}
    is_row = positions == row
    if any(column.rows_with(column.missing)[is_row].any() for column in beside.values()):
        return False  # It will be dropped, or reported as incomplete.
    numbers = {key: column.floats() for key, column in beside.items() if holds_numbers(column)}
    if size == 1 and sheets:  # Columns that no model reads can add to the evidence.
        unread = numbers_in(sheets[0][0], sheets[0][0].length(name), [])
        numbers = {key: values[positions] for key, values in unread.items()} | numbers
    table = np.column_stack([numbers.pop(name), *numbers.values()][:WIDEST])
    found = sums.match(table[is_row][0], table[~is_row])
    return 0 in found.columns and found.chance * size < _UNLABELLED_CHANCE


def _labelled_message(caption: Caption, row: int, reason: str) -> str:
    (cell,) = caption.read(np.array([row]))
    label = repr(cell) if words(cell) else "blank"
    return (
        f"Row {row} ({label} in {caption.place}) seems to be a row of totals, not an observation: "
        f"{reason}. Remove it, and any like it. If it is an observation, give it another label."
    )


def _unlabelled_message(name: str, row: int) -> str:
    return (
        f"Row {row} seems to be a row of totals, not an observation: in column {name!r} it is the "
        "sum of the other rows. Remove it. If it is an observation, move it so that it is neither "
        "first nor last, or pass it under a name of its own."
    )
