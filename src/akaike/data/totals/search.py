"""The two searches for rows of totals: by their labels, and by their sums alone."""

from collections.abc import Iterator

import numpy as np

from akaike.data.packed_column import Columns, Faults
from akaike.data.table_view import TableView, Views
from akaike.data.totals import sums
from akaike.data.totals.candidates import Candidates, RowList, holds_numbers
from akaike.data.totals.captions import (
    MOST_COLUMNS,
    Caption,
    numeric_columns,
    suspect_captions,
    total_label,
)
from akaike.data.totals.labelled import confirmed_totals

# Candidates come from this many columns, since a row of totals shows in nearly every one.
_CANDIDATE_COLUMNS = 2
# Reading all the text of a long table is slow. A label that occurs _LEAST_RECURRENCES times in the
# first or last _END_ROWS rows gives enough cases to be judged there.
_END_ROWS = 1000
_LEAST_RECURRENCES = 5
# With no label to go by, the chance of a false alarm in one call must be below this. A false alarm
# refuses sound data, but a much smaller chance would let the totals of rounded numbers through.
_UNLABELLED_CHANCE = 1e-5


def note_totals(columns: Columns, views: Views, size: int, drops: bool, faults: Faults) -> None:
    """Add a fault for each data set with a row of totals.

    If ``drops`` says that incomplete rows will be dropped, an incomplete total does no harm.
    """
    with np.errstate(all="ignore"):
        search = _Search(columns, views, size, drops, faults)
        if views:
            search.note_labelled()
        search.note_unlabelled()


class _Search:
    """The columns that models read, other than scalars, and the candidates in the first few."""

    def __init__(
        self, columns: Columns, views: Views, size: int, drops: bool, faults: Faults
    ) -> None:
        self.views, self.size, self.drops, self.faults = views, size, drops, faults
        self.columns = {name: column for (name, _), column in columns.items() if any(column.shapes)}
        numeric = [name for name, column in self.columns.items() if holds_numbers(column)]
        names = (numeric or list(self.columns))[:_CANDIDATE_COLUMNS]
        self.candidates = {name: Candidates(self.columns[name]) for name in names}

    def note_labelled(self) -> None:
        """Look at the labels of each data set's end rows, and of any row that looks like a sum."""
        candidate_rows = {
            name: (candidates.end_rows(), candidates.summing_rows())
            for name, candidates in self.candidates.items()
        }
        for view, datasets in self.views:
            if len(datasets) == 1 and datasets[0] in self.faults:
                continue
            for length, ends, summing in _by_row_set(view, datasets, candidate_rows):
                for caption, label in suspect_captions(view, length, ends | summing, summing):
                    rows = np.arange(length) if summing else _rows_to_judge(caption, label, length)
                    dataset_of_row = self._dataset_of_row(view, datasets, length)
                    self._judge(view, caption, label, rows, dataset_of_row)

    def note_unlabelled(self) -> None:
        """Look at the end rows that are about the sum of the rest."""
        for name, candidates in self.candidates.items():
            dominant = candidates.dominant_ends()
            for i, row in zip(dominant.datasets, dominant.positions, strict=True):
                if i not in self.faults and self._is_unlabelled_total(name, i, row):
                    for dataset in self.columns[name].datasets_sharing(i, self.size):
                        self.faults.setdefault(dataset, _unlabelled_message(name, row))

    def _judge(
        self,
        view: TableView,
        caption: Caption,
        label: str,
        rows: np.ndarray,
        dataset_of_row: np.ndarray,
    ) -> None:
        """Add a fault for each of these rows that the numbers show to be a total."""
        labels = list(map(total_label, caption.read(rows)))
        numbers = numeric_columns(view, len(dataset_of_row), list(self.columns))
        numbers = {name: values[rows] for name, values in numbers.items()}
        for place, reason in confirmed_totals(labels, label, dataset_of_row[rows], numbers).items():
            row = int(rows[place])
            if (i := int(dataset_of_row[row])) not in self.faults:
                self.faults[i] = _labelled_message(caption, row, reason)

    def _dataset_of_row(self, view: TableView, datasets: range, length: int) -> np.ndarray:
        """Return the data set of each row of a view, or -1 for one that is dropped or empty."""
        dataset_of_row, missing_cells = np.full(length, -1), np.zeros(length, dtype=int)
        columns = [column for name, column in self.columns.items() if view.length(name) == length]
        for column in columns:
            part = column if len(datasets) == self.size else column.take(np.array(datasets))
            dataset_of_row[part.positions] = part.dataset_of_row + datasets.start
            missing_cells[part.positions[part.rows_with(part.missing)]] += 1
        is_kept = missing_cells < (1 if self.drops else len(columns))
        return np.where(is_kept, dataset_of_row, -1)

    def _is_unlabelled_total(self, name: str, i: int, row: int) -> bool:
        """Say whether a row's sums are too exact for chance, in column ``name`` among others."""
        dataset = {
            key: column.take(np.array([0 if column.shared else i]))
            for key, column in self.columns.items()
        }
        positions = dataset[name].positions
        row_set = {key: part for key, part in dataset.items() if part.rows[0] == len(positions)}
        is_row = positions == row
        if self.drops and any(
            part.rows_with(part.missing)[is_row].any() for part in row_set.values()
        ):
            return False
        numbers = {key: part.floats() for key, part in row_set.items() if holds_numbers(part)}
        if self.size == 1 and self.views:  # Columns that no model reads can add to the evidence.
            view, _ = self.views[0]
            unread = numeric_columns(view, view.length(name), [])
            numbers = {key: values[positions] for key, values in unread.items()} | numbers
        suspect_column = numbers.pop(name)
        table = np.column_stack([suspect_column, *numbers.values()][:MOST_COLUMNS])
        match = sums.match(table[is_row][0], table[~is_row])
        return 0 in match.columns and match.chance * self.size < _UNLABELLED_CHANCE


def _by_row_set(
    view: TableView, datasets: range, candidate_rows: dict[str, tuple[RowList, RowList]]
) -> Iterator[tuple[int, set[int], set[int]]]:
    """Yield the length, the end rows and the summing rows of each row set in a view.

    A table has one row set. A mapping may have several, which their lengths tell apart.
    """
    row_sets: dict[int, tuple[set[int], set[int]]] = {}
    for name, (end_rows, summing_rows) in candidate_rows.items():
        if length := view.length(name):
            ends, summing = row_sets.setdefault(length, (set(), set()))
            ends.update(end_rows.positions_in(datasets))
            summing.update(summing_rows.positions_in(datasets))
    for length, (ends, summing) in row_sets.items():
        yield length, ends, summing


def _rows_to_judge(caption: Caption, label: str, length: int) -> np.ndarray:
    """Return all rows, or one end of a long table if the label recurs there, as a level does."""
    rows = np.arange(length)
    if length > _END_ROWS:
        for end in (rows[-_END_ROWS:], rows[:_END_ROWS]):
            if list(map(total_label, caption.read(end))).count(label) >= _LEAST_RECURRENCES:
                return end
    return rows


def _labelled_message(caption: Caption, row: int, reason: str) -> str:
    (cell,) = caption.read(np.array([row]))
    label = repr(cell) if total_label(cell) else "blank"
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
