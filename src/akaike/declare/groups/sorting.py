"""Buckets for a function that runs on each group.

No trace could show that its columns may be padded, but its indices never point past the real rows.
Its log-densities run over a row set of their own, so weights on that one weight whole groups.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from akaike.data import Batch
from akaike.declare.buckets import Bucket, Sorter
from akaike.declare.groups.records import Plan
from akaike.declare.model import Model
from akaike.declare.padding import Dependence, Layouts, number_row_sets
from akaike.declare.resolve import ResolvedParameters
from akaike.declare.tracer import Tracer
from akaike.problem import Padding
from akaike.tracing.rows import Mixing

_ALONG_TERMS = ((0, 0),)  # the one result runs over the first row set


def sorter_for(plan: Plan | None) -> Callable[..., Sorter]:
    """Return what makes the `Sorter` of a model with this plan."""
    return partial(_GroupedSorter, plan) if plan and plan.density else Sorter


class _GroupedLayouts(Layouts):
    def dependence(self, declared: str | None) -> Dependence:
        return Dependence(Mixing.UNKNOWN, _ALONG_TERMS)


class _GroupedSorter(Sorter):
    """Data sets go together if they have the same stacks."""

    def __init__(
        self,
        plan: Plan,
        model: Model,
        batch: Batch,
        tracer: Tracer,
        resolved: Sequence[ResolvedParameters] | None,
    ) -> None:
        super().__init__(model, batch, tracer, resolved)
        assert plan.density is not None
        order, fixed = plan.density.order, {*plan.density.indices, *plan.tables}
        packed, first = set(map(plan.flat, plan.packed)), batch.dataset(int(self._usable()[0]))
        names = [order, *(k for k in self.names if k not in fixed and first[k].ndim)]
        own_set = packed | {order}
        self.row_sets = number_row_sets((name, name if name in own_set else "") for name in names)

    def _usable(self) -> np.ndarray:
        return np.delete(np.arange(self.batch.size), list(self.batch.unusable))

    def kinds(self) -> list[np.ndarray]:
        kinds: dict[Any, list[int]] = {}
        for i in self._usable().tolist():
            arrays = ((name, self.batch.columns[name][i]) for name in self.ragged)
            kind = ((a.shape[name in self.row_sets :], a.dtype) for name, a in arrays)
            kinds.setdefault((self.resolved[i].space, *kind), []).append(i)
        return [np.array(members) for members in kinds.values()]

    def buckets(self, members: np.ndarray) -> Iterator[Bucket]:
        names = {row_set: name for name, row_set in self.row_sets.items()}.values()
        datasets = map(self.batch.dataset, members if self.ragged else members[:1])
        lengths = np.array([[len(data[name]) for name in names] for data in datasets])
        lengths = np.broadcast_to(lengths, (len(members), len(names)))
        if self.tracer.verbatim or (lengths == lengths[0]).all():
            for same in np.unique(lengths, axis=0):
                alike = (lengths == same).all(1)
                layouts = self._layouts(members[alike][0])
                yield self.bucket(members[alike], layouts, layouts.exact, None, lengths[alike])
            return
        layouts, longest = self._layouts(members[0]), tuple(lengths.max(0).tolist())
        density = self.tracer.trace(layouts.parameters, layouts.types_at(longest))
        padding = Padding(layouts.row_sets, _ALONG_TERMS, longest)
        yield self.bucket(members, layouts, density, padding, lengths)

    def _layouts(self, member: int) -> Layouts:
        return _GroupedLayouts(self.tracer, *self.types(member), self.row_sets)
