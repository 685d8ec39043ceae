"""The groups of a data set, and what was decided about running a model on each."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class Groups(NamedTuple):
    """The groups of a column, numbered as they first appear, so that their labels do not matter.

    Attributes:
        of_row: The number of each row's group.
        rows: The rows of one group after another, each in the data's order.
        starts, sizes: Where each group begins among those, and its number of rows.
        labels: Each group's value in the column.
    """

    of_row: np.ndarray
    rows: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    labels: np.ndarray

    @staticmethod
    def of(column: np.ndarray) -> "Groups":
        labels, first, rank = np.unique(column, return_index=True, return_inverse=True)
        appearance = np.argsort(first)
        of_row = np.argsort(appearance)[rank]
        sizes = np.bincount(of_row)
        rows = np.argsort(of_row, kind="stable")
        return Groups(of_row, rows, np.cumsum(sizes) - sizes, sizes, labels[appearance])

    def split(self) -> list[np.ndarray]:
        """Return the rows of each group."""
        return np.split(self.rows, self.starts[1:])

    def label(self, number: int, levels: tuple | None) -> str:
        """Return a group's label for a message. ``levels`` are those of a coded column."""
        value = self.labels[number].item()
        return repr(levels[value] if levels else value)


class Pieces(NamedTuple):
    """A data set and its groups. ``packed`` holds each group's own array, for `Plan.packed`."""

    columns: Mapping[str, np.ndarray]
    groups: Groups
    packed: Mapping[str, list[np.ndarray]]


class Indexing(NamedTuple):
    """The arguments by which a wrapper takes its indices, for up to so many ``stacks``."""

    stem: str
    stacks: int
    packed: tuple[str, ...]

    @property
    def order(self) -> str:
        """Holds the place of each result among those of all stacks, laid end to end."""
        return f"{self.stem}_order"

    def rows(self, stack: int) -> str:
        """Holds groups x rows: where a stack's rows are in the data."""
        return f"{self.stem}_{stack}"

    def within(self, stack: int, name: str) -> str:
        """Holds groups x a packed array's shape: where its numbers are in `Plan.flat`."""
        return f"{self.stem}_{stack}_{name}"

    def of_stack(self, stack: int) -> list[str]:
        return [self.rows(stack), *(self.within(stack, name) for name in self.packed)]

    @property
    def indices(self) -> list[str]:
        """The arguments of all stacks."""
        return [name for stack in range(self.stacks) for name in self.of_stack(stack)]


class Plan(NamedTuple):
    """How a model runs on groups. It is kept, so that a pickle is bound again in the same way.

    Attributes:
        group: The argument that holds each row's group.
        tables: The columns that do not run over rows. Each group gets them whole.
        packed: What ``prepare`` makes for each group that has no entry for each of its rows.
        summaries: Those of them whose shape does not depend on the rows, as a mean's does not.
        density, mean: The indices of each function, or None if its rows are independent anyway.
        is_joint: Whether a log-density may depend on later rows of its group.
    """

    group: str
    tables: frozenset[str] = frozenset()
    packed: tuple[str, ...] = ()
    summaries: frozenset[str] = frozenset()
    density: Indexing | None = None
    mean: Indexing | None = None
    is_joint: bool = False

    @property
    def terms(self) -> str:
        """The argument that holds the number of each log-density's group."""
        return f"{self.group}_terms"

    @property
    def counts(self) -> str:
        """The argument that holds the number of observations in each group."""
        return f"{self.group}_counts"

    @property
    def dataset(self) -> str:
        """The argument that tells ``prepare`` the place in its batch of the fit that predicts."""
        return f"{self.group}_dataset"

    def flat(self, name: str) -> str:
        """Return the argument that holds a column: if it is packed, all groups' end to end."""
        return f"{self.group}_all_{name}" if name in self.packed else name

    def repeated(self, columns: Mapping[str, np.ndarray], times: np.ndarray) -> dict[str, Any]:
        """Return the columns that change if each group's log-densities count so many ``times``."""
        assert self.density is not None
        by_term, names = times[columns[self.terms]], (self.density.order, self.terms)
        counts = {self.counts: columns[self.counts] * times}
        return counts | {name: columns[name].repeat(by_term) for name in names}

    def has_rows(self, name: str, column: Any) -> bool:
        """Say whether a column of the model's own runs over the rows of the data."""
        return bool(np.ndim(column)) and name not in self.tables and name not in self.packed
