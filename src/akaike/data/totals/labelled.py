"""Decide whether the rows that are labelled as totals are totals, from the numbers beside them.

A few of the rows with such a label are tested. If at least half of them sum up other rows, the
label marks totals, and the untested rows that bear it are refused too.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from akaike.data.totals import sums
from akaike.data.totals.captions import is_bare, is_pooled

# This many rows are enough to tell subtotals from a level that happens to be called "Total".
_MOST_TESTED = 10
_LABELLED_CHANCE = 0.01  # Beside a label, a sum that is this unlikely is evidence enough.
# A pivot table's margin must lie among this many rows: an ordinary row often lies between two.
_FEWEST_POOLED = 3
# A row that only outweighs the others must outweigh this many: an ordinary row often does four.
_FEWEST_OUTWEIGHED = 5


def confirmed_totals(
    labels: list[str | None],
    label: str,
    dataset_of_row: np.ndarray,
    numbers: Mapping[str, np.ndarray],
) -> dict[int, str]:
    """Return the rows that are totals, each with the reason.

    Args:
        labels: What `captions.total_label` makes of each row's label.
        label: The one that raised the suspicion, or "" for a blank.
        dataset_of_row: The data set of each row, or -1 for a row that no fit will see.
        numbers: The table's numeric columns.
    """
    if not numbers:
        return {}
    for marked in _markings(labels, label):
        table = _MarkedTable(labels, marked, dataset_of_row, numbers)
        suspects = table.suspects()
        tested = suspects[-_MOST_TESTED:].tolist()
        reasons = {row: reason for row in tested if (reason := table.reason(row))}
        if reasons and 2 * len(reasons) >= len(tested):
            untested = suspects[:-_MOST_TESTED].tolist()
            return reasons | dict.fromkeys(untested, "rows with such labels are sums of other rows")
    return {}


def _markings(labels: list[str | None], label: str) -> list[np.ndarray]:
    """Return masks of the rows that may be totals: all with any such label, then this label only.

    Both are tried, since a "Total" may stand beside "North total", or beside "Total Raisin Bran".
    """
    has_this_label = np.array([other == label for other in labels])
    has_any_label = np.array(list(map(bool, labels))) if label else has_this_label
    if (has_this_label == has_any_label).all():
        return [has_this_label]
    return [has_any_label, has_this_label]


class _MarkedTable:
    """Numbers, with a mask of the rows whose labels speak of totals."""

    def __init__(
        self,
        labels: list[str | None],
        marked: np.ndarray,
        dataset_of_row: np.ndarray,
        numbers: Mapping[str, np.ndarray],
    ) -> None:
        self.labels, self.marked, self.dataset_of_row = labels, marked, dataset_of_row
        self.names, self.values = list(numbers), np.column_stack([*numbers.values()])

    def suspects(self) -> np.ndarray:
        """Return the marked rows that a fit would see.

        A data set with several rows, all of them totals, is a series of totals, and so is sound.
        """
        datasets = self.dataset_of_row
        seen = datasets >= 0
        row_counts = np.bincount(datasets[seen], minlength=1)
        mark_counts = np.bincount(datasets[seen & self.marked], minlength=len(row_counts))
        is_series = (mark_counts == row_counts) & (row_counts > 1)
        return np.flatnonzero(seen & self.marked & ~is_series[datasets])

    def reason(self, row: int) -> str | None:
        """Say how a marked row sums up others, if it does."""
        label, values = self.labels[row] or "", self.values[row]
        for parts in self._possible_parts(row):
            match = sums.match(values, parts)
            if match.chance < _LABELLED_CHANCE or (label and match.is_most):
                return f"in column {self.names[match.columns[0]]!r} it is the sum of other rows"
        # One row that is called just "Total" or "Mean" needs less to bear it out.
        if not (is_bare(label) and self.labels.count(label) == 1):
            return None
        for parts in self._possible_parts(row):
            if sums.is_mean(values, parts):
                return "it holds the means of the other rows"
            if is_pooled(label) and len(parts) >= _FEWEST_POOLED and sums.is_within(values, parts):
                return "it looks like the margin of a pivot table"
            if len(parts) >= _FEWEST_OUTWEIGHED and sums.outweighs(values, parts):
                return "it exceeds the other rows together"
        return None

    def _possible_parts(self, row: int) -> Iterator[np.ndarray]:
        """Yield what a row may sum up: the run above it or below, its data set, or the table."""
        marked_rows = np.flatnonzero(self.marked)
        if len(marked_rows) > 1:
            dividers = np.concatenate([[-1], marked_rows, [len(self.marked)]])
            place = dividers.searchsorted(row)
            yield self.values[dividers[place - 1] + 1 : row]
            yield self.values[row + 1 : dividers[place + 1]]
        datasets = self.dataset_of_row
        has_several_datasets = datasets.max() > datasets[datasets >= 0].min()
        if has_several_datasets:
            yield self.values[~self.marked & (datasets == datasets[row])]
        yield self.values[~self.marked]
