"""Leave terms out by holding their parameters, and read estimates under many such restrictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from akaike.declare.restrict import Fix, Tie, restrict
from akaike.infer.fitted import COMPLEX_STEP, Fitted
from akaike.problem import Restrictions, Solution


class TermRestrictions:
    """``fixes`` leave each term out of a model that has the restrictions ``base`` already.

    Attributes:
        owner: The term of each entry, or -1.
        place: Where each slot lies when its term is left out; NaN if that is no one place.
    """

    def __init__(
        self, full: Fitted, base: Sequence[Fix | Tie], fixes: Sequence[Sequence[Fix]]
    ) -> None:
        self.full, self.base, self.fixes = full, tuple(base), fixes
        space, sizes = full.space, full.resolved(0)
        self.owner = np.full(space.entry_count, -1)
        for term, own in enumerate(fixes):
            self.owner[~np.isnan(full.restricted.assign(dict(own), space))] = term
        self.values = self._resolved(np.zeros(len(fixes), bool)).pinned
        places = space.unconstrain(self.values[space.owners], sizes.low, sizes.high)
        self.place = np.where(space.entrywise, places, np.nan)
        self.is_entrywise = np.isin(np.flatnonzero(self.owner >= 0), space.owners[space.entrywise])

    def held(self, subset: np.ndarray) -> tuple[Fix, ...]:
        return tuple(fix for term in np.flatnonzero(~subset).tolist() for fix in self.fixes[term])

    def _resolved(self, subset: np.ndarray) -> Restrictions:
        return restrict(self.base + self.held(subset), self.full.resolved(0)).restrictions

    def restrictions(self, subsets: np.ndarray) -> Restrictions:
        if len(subsets) and not self.is_entrywise.all():
            return Restrictions(*map(np.stack, zip(*map(self._resolved, subsets), strict=True)))
        row, out = self.full.restricted.restrictions, np.c_[~subsets, np.zeros(len(subsets), bool)]
        source = np.where(out[:, self.owner[self.full.space.owners]], -1, row.source)
        return Restrictions(source, np.where(out[:, self.owner], self.values, row.pinned))

    def fitted(self, subsets: np.ndarray, solution: Solution) -> Fitted:
        """Return the estimates of all the full model's parameters, with a row for each subset."""
        full, rows = self.full, self.restrictions(subsets)
        solution.no_se |= ~rows.free
        common = full.bound, full.bucket, full.restricted, np.zeros(len(subsets), int)
        return _Several(*common, solution, full.options, own_restrictions=rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Several(Fitted):
    """Maxima that each have a restriction of their own, within the one that they share."""

    own_restrictions: Restrictions

    def natural(self, points: np.ndarray) -> np.ndarray:
        axes = tuple(range(1, points.ndim - 1))
        rows, sizes = (
            Restrictions(*(np.expand_dims(a, axes) for a in self.own_restrictions)),
            self.resolved(0),
        )
        return self.space.natural(rows.expand(points), rows.pinned, sizes.low, sizes.high)

    @cached_property
    def jacobian(self) -> np.ndarray:
        if not self.space.entrywise.all():
            return super().jacobian
        slopes = self.natural(self.solution.point + 1j * COMPLEX_STEP).imag / COMPLEX_STEP
        return slopes[..., None] * self.own_restrictions.ties()

    @cached_property
    def undetermined(self) -> np.ndarray:
        return super().undetermined & np.isnan(self.own_restrictions.pinned)
