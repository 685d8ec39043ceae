"""Find rows of totals, which a fit would take for observations.

Neither a label nor a sum proves one: "Total" is also a company and a kind of surgery, and 3 follows
1 and 2. So a row is refused if it has such a label and numbers that bear it out, or if it comes
first or last with sums too exact for chance. Sound data meet only a screen and a look at two rows.
"""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from akaike.data import sums
from akaike.data.captions import WIDEST, Caption, numbers_in, telling_captions, words
from akaike.data.column import Faults
from akaike.data.labelled import confirmed_totals
from akaike.data.missing import Columns
from akaike.data.screen import Padding, Screen, holds_numbers
from akaike.data.table_view import TableView

Sheets = Sequence[tuple[TableView, range]]
"""Each table or mapping that may hold labels, with the data sets that are cut from it."""

_MOST_SCREENED = 2  # columns, since a row of totals shows in nearly every one
# A label that recurs so often in so many rows can be judged there, without reading all the text.
_LEAST_RECURRENCES, _END_ROWS = 5, 1000
# With no label to go by, the chance of a false alarm in one call must be below this.
_UNLABELLED_CHANCE = 1e-5


def note_totals(columns: Columns, sheets: Sheets, size: int, drops: bool, faults: Faults) -> None:
    """Add a fault for each data set with a row of totals. ``drops`` excuses an incomplete one."""
    with np.errstate(all="ignore"):
        search = _Search(columns, sheets, size, drops, faults)
        if sheets:
            search.note_labelled()
        search.note_unlabelled()


class _Search:
    """The columns that models read, and a screen of the first few."""

    def __init__(
        self, columns: Columns, sheets: Sheets, size: int, drops: bool, faults: Faults
    ) -> None:
        self.sheets, self.size, self.drops, self.faults = sheets, size, drops, faults
        self.read = {name: column for (name, _), column in columns.items() if any(column.shapes)}
        names = [name for name in self.read if holds_numbers(self.read[name])] or list(self.read)
        self.screens = {name: Screen(self.read[name]) for name in names[:_MOST_SCREENED]}

    def note_labelled(self) -> None:
        """Look at the labels of each data set's end rows, and of any row that looks like a sum."""
        suspects = [(name, s.end_rows(), s.summing_rows()) for name, s in self.screens.items()]
        for sheet, members in self.sheets:
            if len(members) == 1 and members[0] in self.faults:
                continue
            # A mapping may hold several tables, which their lengths tell apart.
            tables: dict[int, tuple[set[int], set[int]]] = {}
            for name, end_rows, summing_rows in suspects:
                if length := sheet.length(name):
                    ends, summing = tables.setdefault(length, (set(), set()))
                    ends.update(_among(end_rows, members))
                    summing.update(_among(summing_rows, members))
            for length, (ends, summing) in tables.items():
                for caption, label in telling_captions(sheet, length, ends | summing, summing):
                    rows = np.arange(length) if summing else _telling_rows(caption, label, length)
                    owners = self._owners(sheet, members, length)
                    self._judge(sheet, caption, label, rows, owners)

    def _judge(
        self, sheet: TableView, caption: Caption, label: str, rows: np.ndarray, owners: np.ndarray
    ) -> None:
        """Add a fault for each of these rows that the numbers show to be a total."""
        labels = list(map(words, caption.read(rows)))
        numbers = numbers_in(sheet, len(owners), list(self.read))
        numbers = {name: values[rows] for name, values in numbers.items()}
        for at, reason in confirmed_totals(labels, label, owners[rows], numbers).items():
            row = int(rows[at])
            if (i := int(owners[row])) not in self.faults:
                self.faults[i] = _labelled_message(caption, row, reason)

    def _owners(self, sheet: TableView, members: range, length: int) -> np.ndarray:
        """Return the data set of each row of a sheet, or -1 for one that is dropped or empty."""
        owners, gaps = np.full(length, -1), np.zeros(length, dtype=int)
        columns = [column for name, column in self.read.items() if sheet.length(name) == length]
        for column in columns:
            own = column if len(members) == self.size else column.take(np.array(members))
            owners[own.positions] = own.owner + members.start
            gaps[own.positions[own.rows_with(own.missing)]] += 1
        return np.where(gaps < (1 if self.drops else len(columns)), owners, -1)

    def note_unlabelled(self) -> None:
        """Look at the end rows that are about the sum of the rest."""
        for name, screen in self.screens.items():
            for i, row in zip(*screen.leading_ends(), strict=True):
                if i not in self.faults and self._is_total(name, i, row):
                    for each in range(self.size) if self.read[name].shared else (i,):
                        self.faults.setdefault(each, _unlabelled_message(name, row))

    def _is_total(self, name: str, i: int, row: int) -> bool:
        """Say whether a row's sums are too exact for chance, in column ``name`` among others."""
        own = {
            key: each.take(np.array([0 if each.shared else i])) for key, each in self.read.items()
        }
        positions = own[name].positions
        beside = {key: column for key, column in own.items() if column.rows[0] == len(positions)}
        is_row = positions == row
        if self.drops and any(
            each.rows_with(each.missing)[is_row].any() for each in beside.values()
        ):
            return False
        numbers = {key: column.floats() for key, column in beside.items() if holds_numbers(column)}
        if self.size == 1 and self.sheets:  # Columns that no model reads can add to the evidence.
            sheet = self.sheets[0][0]
            unread = numbers_in(sheet, sheet.length(name), [])
            numbers = {key: values[positions] for key, values in unread.items()} | numbers
        table = np.column_stack([numbers.pop(name), *numbers.values()][:WIDEST])
        found = sums.match(table[is_row][0], table[~is_row])
        return 0 in found.columns and found.chance * self.size < _UNLABELLED_CHANCE


def _telling_rows(caption: Caption, label: str, length: int) -> np.ndarray:
    """Return all rows, or one end of a long table if the label recurs there, as a level does."""
    rows = np.arange(length)
    for end in (rows[-_END_ROWS:], rows[:_END_ROWS]) if length > _END_ROWS else ():
        if list(map(words, caption.read(end))).count(label) >= _LEAST_RECURRENCES:
            return end
    return rows


def _among(found: Padding, members: range) -> list[int]:
    datasets, rows = found
    return rows[bisect_left(datasets, members.start) : bisect_left(datasets, members.stop)]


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
