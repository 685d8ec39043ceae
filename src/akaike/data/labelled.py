"""Decide whether the rows that are labelled as totals are totals, from the numbers beside them."""

from collections.abc import Iterator, Mapping

import numpy as np

from akaike.data import sums
from akaike.data.captions import is_bare, is_pooled

_MOST_TRIED = 10  # rows: enough to tell subtotals from a level that happens to be called "Total"
_LABELLED_CHANCE = 0.01  # Beside a label, a sum that is this unlikely is evidence enough.
# An ordinary row often lies among two others, or outweighs four.
_FEWEST_POOLED, _FEWEST_OUTWEIGHED = 3, 5


def confirmed_totals(
    labels: list[str | None], label: str, owners: np.ndarray, numbers: Mapping[str, np.ndarray]
) -> dict[int, str]:
    """Return the rows that are totals, each with the reason.

    Args:
        labels: What `captions.words` makes of each row's label.
        label: The one that raised the suspicion, or "" for a blank.
        owners: The data set of each row, or -1 for a row that no fit will see.
        numbers: The table's numeric columns.
    """
    if not numbers:
        return {}
    same = np.array([each == label for each in labels])
    alike = np.array(list(map(bool, labels))) if label else same
    # A table may have a "Total" beside "Total Raisin Bran", or beside "North total".
    for marked in [same] if (same == alike).all() else [alike, same]:
        table = _Table(labels, marked, owners, numbers)
        suspects = table.suspects()
        tried = suspects[-_MOST_TRIED:].tolist()
        reasons = {row: reason for row in tried if (reason := table.reason(row))}
        if reasons and 2 * len(reasons) >= len(tried):
            rest = suspects[:-_MOST_TRIED].tolist()
            return reasons | dict.fromkeys(rest, "rows with such labels are sums of other rows")
    return {}


class _Table:
    """Numbers, with a mask of the rows whose labels speak of totals."""

    def __init__(
        self,
        labels: list[str | None],
        marked: np.ndarray,
        owners: np.ndarray,
        numbers: Mapping[str, np.ndarray],
    ) -> None:
        self.labels, self.marked, self.owners = labels, marked, owners
        self.names, self.values = list(numbers), np.column_stack([*numbers.values()])

    def suspects(self) -> np.ndarray:
        """Return the marked rows that a fit would see.

        A data set with several rows, all of them totals, is a series of totals, and so is sound.
        """
        seen = self.owners >= 0
        sizes = np.bincount(self.owners[seen], minlength=1)
        marks = np.bincount(self.owners[seen & self.marked], minlength=len(sizes))
        is_series = (marks == sizes) & (sizes > 1)
        return np.flatnonzero(seen & self.marked & ~is_series[self.owners])

    def reason(self, row: int) -> str | None:
        """Say how a marked row sums up others, if it does."""
        label, own = self.labels[row] or "", self.values[row]
        # One row that is called just "Total" or "Mean" needs less to bear it out.
        is_sole = is_bare(label) and self.labels.count(label) == 1
        for parts in self._parts(row):
            found = sums.match(own, parts)
            if found.chance < _LABELLED_CHANCE or (label and found.is_most):
                return f"in column {self.names[found.columns[0]]!r} it is the sum of other rows"
        for parts in self._parts(row) if is_sole else ():
            if sums.is_mean(own, parts):
                return "it holds the means of the other rows"
            if is_pooled(label) and len(parts) >= _FEWEST_POOLED and sums.is_within(own, parts):
                return "it looks like the margin of a pivot table"
            if len(parts) >= _FEWEST_OUTWEIGHED and sums.outweighs(own, parts):
                return "it exceeds the other rows together"
        return None

    def _parts(self, row: int) -> Iterator[np.ndarray]:
        """Yield what a row may sum up: the run above it or below, its data set, or the table."""
        edges = np.concatenate([[-1], np.flatnonzero(self.marked), [len(self.marked)]])
        at = edges.searchsorted(row)
        if len(edges) > 3:
            yield self.values[edges[at - 1] + 1 : row]
            yield self.values[row + 1 : edges[at + 1]]
        if self.owners.max() > self.owners[self.owners >= 0].min():
            yield self.values[~self.marked & (self.owners == self.owners[row])]
        yield self.values[~self.marked]
