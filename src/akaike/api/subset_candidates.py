"""Subsets as arrays. Names and fits are made when they are asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from akaike import show
from akaike.api.candidates import Candidates
from akaike.api.fit import Fit
from akaike.api.scores import Criterion
from akaike.api.subset_family import SubsetFamily
from akaike.errors import ModelError, listing
from akaike.infer.fitted import Fitted
from akaike.selection.fitter import SubsetTable
from akaike.selection.lattice import keys, locate
from akaike.selection.terms import Terms

_MOST_FITS = 1 << 14  # for what needs the terms of every model


class Names(Sequence[str]):
    """The names of a table's rows, in some order. One is found by reading it, not by a scan."""

    def __init__(self, terms: Terms, table: SubsetTable, order: np.ndarray | None = None) -> None:
        self.terms, self.table, self.order = terms, table, order

    @cached_property
    def _keys(self) -> np.ndarray:
        return keys(self.table.subsets)

    def __len__(self) -> int:
        return len(self.table.subsets)

    def __getitem__(self, at: Any) -> Any:
        subsets = self.table.subsets[at if self.order is None else self.order[at]]
        return self.terms.name(subsets) if subsets.ndim == 1 else [*map(self.terms.name, subsets)]

    def _row(self, name: object) -> int:
        subset = self.terms.find(name) if isinstance(name, str) else None
        return -1 if subset is None else int(locate(self._keys, subset[None])[0])

    def __contains__(self, name: object) -> bool:
        return self._row(name) >= 0

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        row = self._row(value)
        at = row if self.order is None or row < 0 else int(np.argmax(self.order == row))
        if at not in range(len(self))[start:stop]:
            raise ValueError(f"There is no model {value!r}.")
        return at

    def __eq__(self, other: Any) -> bool:
        is_alike = isinstance(other, Sequence) and len(other) == len(self)
        return is_alike and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"[{listing(map(repr, self[:5]))} and {len(self) - 5:,} more]"


class _Fits(Sequence[Fit]):
    def __init__(self, family: SubsetFamily, table: SubsetTable) -> None:
        self.family, self.table = family, table
        self.made: dict[int, Fit] = {}

    def __len__(self) -> int:
        return len(self.table.subsets)

    def __getitem__(self, row: Any) -> Any:
        if row not in self.made:
            solution = self.family.lanes.solutions(self.table, np.array([row]))
            # The table's figure stands, where solving again would change the last digit.
            if solution.ranked[0]:
                solution.loglik[0] = self.table.maxima.loglik[row]
            self.made[row] = self.family.fit(self.table.subsets[row], solution)
        return self.made[row]


@dataclass(frozen=True, eq=False, kw_only=True)
class SubsetCandidates(Candidates):
    """The rows of a table of subsets. With ``top``, they are only the best."""

    family: SubsetFamily
    table: SubsetTable
    top: int | None

    @staticmethod
    def of_table(
        family: SubsetFamily,
        table: SubsetTable,
        top: int | None = None,
        notes: tuple[str, ...] = (),
    ) -> "SubsetCandidates":
        lazy, n = (Names(family.terms, table), _Fits(family, table)), family.run.n[0]
        return SubsetCandidates(*lazy, *table.maxima, n, notes, family=family, table=table, top=top)

    @property
    def sizes(self) -> np.ndarray:
        """k, and then the number of terms, so that a redundant term wins no tie."""
        subsets = self.table.subsets
        return self.k * (subsets.shape[1] + 1) + subsets.sum(1, np.int16)

    def check_complete(self, purpose: str) -> None:
        if self.top is not None:
            raise ModelError(
                f"{purpose} needs the weights of all subsets, and top={self.top} finds only the "
                "best. Leave out top=, and narrow the subsets with keep= or max_terms= if need be."
            )

    def terms(self) -> tuple[list[str], np.ndarray]:
        return self.family.terms.labels, self.family.terms.present(self.table.subsets)

    def extends(self, big: int, small: int) -> bool:
        return bool((self.table.subsets[big] >= self.table.subsets[small]).all())

    def together(self, which: np.ndarray) -> Fitted:
        """Return one slice of the subsets, with a row for each."""
        solution = self.family.lanes.solutions(self.table, which)
        return self.family.holding.fitted(self.table.subsets[which], solution)

    def _each(self, which: np.ndarray, purpose: str) -> Iterator[Fit]:
        if len(which) > _MOST_FITS:
            raise ModelError(
                f"{purpose} looks at every observation under every model, which is possible for "
                f"{_MOST_FITS:,} subsets, not {len(which):,}. Narrow them with keep= or max_terms=."
            )
        with show.progress(purpose, len(which), self.family.run.later_progress) as advance:
            for part in self.family.lanes.slices(len(which)):
                solution = self.family.lanes.solutions(self.table, which[part])
                for at, subset in enumerate(self.table.subsets[which[part]]):
                    yield self.family.restricted(subset, solution.take([at]))
                    advance(1)

    def scores(self, criterion: Criterion) -> np.ndarray:
        if not criterion.needs_fits:
            return super().scores(criterion)
        fits = self._each(np.arange(len(self.k)), criterion.title)
        return np.array([getattr(fit, criterion.name) for fit in fits])

    def _fitted(self, which: np.ndarray) -> list[Fitted]:
        return [fit._fitted for fit in self._each(which, "delta_se")]

    def gap_se(self, which: np.ndarray, best: int) -> np.ndarray:
        # Measured against its own twin under another formula, the best would differ by rounding.
        return np.where(which == best, 0.0, super().gap_se(which, best))
