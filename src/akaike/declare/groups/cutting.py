"""Sort groups into *stacks*, each of which runs as one vectorised copy of the function.

Groups of one shape make a stack. Shorter ones join it, filled up with copies of their last row,
where `padding.Layouts` proves that this leaves their own results alone. Those of the copies are
never picked.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from akaike.declare.groups.records import Indexing, Pieces, Plan
from akaike.declare.padding import Layouts, number_row_sets
from akaike.declare.trace import Types
from akaike.declare.tracer import Tracer
from akaike.errors import DataError, ModelError, listing
from akaike.tracing.rows import Mixing

# A stack takes in shorter groups while the copies are fewer than its real rows, or than this many,
# which cost less than one more copy of the function would.
_FREE_ROWS = 2048


class Stack(NamedTuple):
    """Groups that run together.

    Attributes:
        sizes: The rows of `Cutter.sizes` that it serves. It has the shapes of the first.
        shapes: Those of the function's results for one group.
        capacity: The most groups that any data set has in it.
    """

    sizes: np.ndarray
    shapes: list[tuple[int, ...]]
    capacity: int


class Results(NamedTuple):
    """The real entries of one of the function's results, in the order of their rows in the data.

    Attributes:
        places: Where they lie among the results of all stacks, in the shape of a result.
        groups: The group of each, flat.
        is_scalar: Whether the function returns a single number there.
    """

    places: np.ndarray
    groups: np.ndarray
    is_scalar: bool


class Cutter:
    """One function on the groups of data sets whose columns differ only in their rows.

    Attributes:
        sizes: One row for each distinct shape of a group, shortest first: its number of rows, and
            then the shape of each packed array.
        size_of: For each data set, the row of that for each of its groups.
        refusals: By row of ``sizes``, why the function cannot be run on such a group.
    """

    def __init__(
        self,
        tracer: Tracer,
        parameters: Types,
        names: Sequence[str],
        plan: Plan,
        datasets: Sequence[Pieces],
        declared: str | None,
    ) -> None:
        self.tracer, self.parameters, self.names = tracer, parameters, names
        self.plan, self.datasets, self.declared = plan, datasets, declared
        first = datasets[0]
        self.rows = [k for k in names if plan.has_rows(k, first.columns[plan.flat(k)])]
        self.packed = tuple(name for name in names if name in plan.packed)
        ends = np.cumsum([1, *(first.packed[name][0].ndim for name in self.packed)]).tolist()
        self.spans = dict(zip(self.packed, map(slice, ends, ends[1:]), strict=True))
        by_dataset = [self._sizes_in(pieces) for pieces in datasets]
        self.sizes, size_of = np.unique(np.concatenate(by_dataset), axis=0, return_inverse=True)
        self.size_of = np.split(size_of.ravel(), np.cumsum([len(s) for s in by_dataset])[:-1])
        self.refusals: dict[int, ValueError] = {}

        varies = (self.sizes != self.sizes[0]).any(0)
        leading = dict.fromkeys(self.rows, 0)
        leading |= {k: at.start for k, at in self.spans.items() if varies[at][:1].any()}
        row_sets = number_row_sets((k, self.sizes[:, at].tobytes()) for k, at in leading.items())
        # For each row set, the column of ``sizes`` that holds its length.
        self.length_at = list({row_sets[name]: at for name, at in leading.items()}.values())
        self.varies_in_rows_alone = not any(varies[at][1:].any() for at in self.spans.values())
        self.layouts = self._layouts_of_longest(row_sets)
        self.mixing, self.axes = self.layouts.dependence(declared)

    def _layouts_of_longest(self, row_sets: dict[str, int]) -> Layouts:
        """Trace the longest group that the function accepts. If there is none, it is at fault."""
        errors = []
        for size in self.sizes[::-1]:
            try:
                return Layouts(self.tracer, self.parameters, self._types(size), row_sets)
            except (DataError, ModelError) as error:
                errors.append(error)
        raise errors[0]

    def _sizes_in(self, pieces: Pieces) -> np.ndarray:
        shapes = (np.array([each.shape for each in pieces.packed[k]], int) for k in self.packed)
        return np.column_stack([pieces.groups.sizes, *shapes])

    def _types(self, size: np.ndarray) -> Types:
        """Return the types of the columns of a group."""
        types, whole = [], size.tolist()
        for name in self.names:
            column = self.datasets[0].columns[self.plan.flat(name)]
            shape = (whole[0], *column.shape[1:]) if name in self.rows else column.shape
            own = tuple(whole[self.spans[name]]) if name in self.packed else shape
            types.append((name, own, column.dtype))
        return tuple(types)

    def check_results_have_groups(self, column: Callable[[str], str]) -> None:
        """Refuse results that come from tables alone, since each group would repeat them all."""
        exact = self.layouts.exact
        graph, inputs = exact.graph, exact.graph.inputs[len(self.parameters) :]
        value_of = dict(zip(exact.columns, inputs, strict=True))
        tables = [name for name in self.names if name in self.plan.tables]
        from_groups = graph.downstream([value_of[name] for name in (*self.rows, *self.packed)])
        from_tables = graph.downstream([value_of[name] for name in tables])
        strays = from_tables.intersection(graph.outputs) - from_groups
        if any(map(graph.shape, strays)) or not (self.rows or self.packed):
            raise without_groups(self.tracer.name, map(column, tables))

    def is_rowwise(self) -> bool:
        """Say whether running on all rows at once gives the same as running on each group."""
        if self.packed or self.mixing != Mixing.NONE or not all(self.axes):
            return False
        totals = [len(pieces.groups.of_row) for pieces in self.datasets]
        lengths = np.unique([*self.sizes[:, 0], *totals])
        # A single row broadcasts, and so traces differently whatever the function does.
        return bool(self.layouts.serves(lengths[lengths > 1, None]).all())

    @cached_property
    def stacks(self) -> list[Stack]:
        counts = np.array([np.bincount(each, minlength=len(self.sizes)) for each in self.size_of])
        stacks = []
        for sizes in self._shared_sizes(counts.max(0)):
            try:
                traced = self.tracer.trace(self.parameters, self._types(self.sizes[sizes[0]]))
            except (DataError, ModelError) as error:
                self.refusals |= dict.fromkeys(sizes.tolist(), error)
            else:
                stacks.append(Stack(sizes, traced.shapes, int(counts[:, sizes].sum(1).max())))
        return stacks

    def _shared_sizes(self, counts: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the sizes that are to share a stack, the longest first."""
        lengths, may_share = self.sizes[:, self.length_at], np.zeros(len(self.sizes), bool)
        is_ordered = (np.diff(lengths, axis=0) >= 0).all() and self.varies_in_rows_alone
        if len(lengths) > 1 and is_ordered and self.layouts.may_pad(self.declared):
            # A single row, or none, traces differently. Asking apart keeps the rest to two traces.
            may_share = lengths.min(1) > 1
            may_share[may_share] = self.layouts.serves(lengths[may_share])
        left = np.flatnonzero(may_share)[::-1]
        while len(left):
            real = np.cumsum(counts[left] * self.sizes[left, 0])
            copies = np.cumsum(counts[left]) * self.sizes[left[0], 0] - real
            taken = np.logical_and.accumulate(copies <= np.maximum(real, _FREE_ROWS))
            yield left[taken]
            left = left[~taken]
        yield from np.flatnonzero(~may_share)[::-1, None]

    def _members(self, dataset: int, stack: Stack) -> np.ndarray:
        return np.flatnonzero(np.isin(self.size_of[dataset], stack.sizes))

    def indices(self, dataset: int, indexing: Indexing) -> dict[str, np.ndarray]:
        """Return the arrays that cut a data set's columns into its stacks."""
        groups, found = self.datasets[dataset].groups, {}
        sizes = self.sizes[self.size_of[dataset]]
        for number, stack in enumerate(self.stacks):
            members, size = self._members(dataset, stack), self.sizes[stack.sizes[0]]
            # Spare places run real groups again, since a NaN there would spoil the derivatives.
            members = np.resize(members if len(members) else sizes[:, 0].argmax(), stack.capacity)
            found[indexing.rows(number)] = groups.rows[_places(sizes[:, :1], members, size[:1])]
            for name, at in self.spans.items():
                found[indexing.within(number, name)] = _places(sizes[:, at], members, size[at])
        return found

    def results(self, dataset: int, scalars_by_row: bool = False) -> list[Results]:
        """Say where each of the function's results lies. A scalar may be repeated for each row."""
        parts: dict[int, list[tuple[np.ndarray, ...]]] = {}
        offset = 0
        for stack in self.stacks:
            for output, shape in enumerate(stack.shapes):
                count = stack.capacity * math.prod(shape)
                places = np.arange(offset, offset + count).reshape(stack.capacity, *shape)
                offset += count
                picked = self._picked(dataset, stack, output, places, scalars_by_row)
                parts.setdefault(output, []).append(picked)
        shapes = self.layouts.exact.shapes
        return [_in_order(each, shapes[at : at + 1] == [()]) for at, each in parts.items()]

    def _picked(
        self, dataset: int, stack: Stack, output: int, places: np.ndarray, scalars_by_row: bool
    ) -> tuple[np.ndarray, ...]:
        """Return the places of a stack's real results, with the row and the group of each."""
        groups, members = self.datasets[dataset].groups, self._members(dataset, stack)
        size, own = self.sizes[stack.sizes[0]], self.sizes[self.size_of[dataset][members]]
        along = self.axes[output] if len(self.axes) == len(stack.shapes) else (0, 0)
        if along is not None and along[1] + 1 < places.ndim:
            places = np.moveaxis(places, along[1] + 1, 1)
            at = self.length_at[along[0]] if self.length_at else 0
            counts = places.shape[1] - (size[at] - own[:, at])
            lost = own[:, 0] - counts  # it is the first rows that lags use up
        else:
            is_repeated = scalars_by_row and places.ndim == 1
            places = places[:, None].repeat(size[0] if is_repeated else 1, 1)
            counts = own[:, 0] if is_repeated else np.ones(len(members), int)
            lost = np.zeros(len(members), int)
        member, step = np.nonzero(np.arange(places.shape[1]) < counts[:, None])
        row = np.maximum(step + lost[member], 0)
        return (
            places[member, step],
            groups.rows[groups.starts[members[member]] + row],
            members[member],
        )


def without_groups(name: str, columns: Iterable[str]) -> DataError:
    """Return the error for observations that the column of groups does not cover."""
    return DataError(
        f"{name} runs per group, so it needs a group for each observation, but the column of "
        f"groups is not as long as {listing(map(repr, columns)) or 'any that it reads'}."
    )


def _places(shapes: np.ndarray, members: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Index some of the arrays of these shapes, laid end to end, as if they had one ``shape``."""
    counts, entry = shapes.prod(1), int(shape[1:].prod())
    starts = (np.cumsum(counts) - counts)[members, None, None]
    rows = np.minimum(np.arange(shape[:1].prod()), shapes[members, :1].prod(1, keepdims=True) - 1)
    places = starts + rows[..., None] * entry + np.arange(entry)
    # A group that only fills a spare place may have another shape altogether.
    return places.clip(0, counts.sum() - 1).reshape(len(members), *shape)


def _in_order(parts: Sequence[tuple[np.ndarray, ...]], is_scalar: bool) -> Results:
    """Join what `Cutter._picked` gives for one result, in each stack."""
    entries = {places.shape[1:] for places, _, _ in parts}
    flat = [
        (places.ravel(), *(each.repeat(math.prod(places.shape[1:])) for each in others))
        for places, *others in parts
    ]
    places, rows, groups = map(np.concatenate, zip(*flat, strict=True))
    order = np.argsort(rows, kind="stable")
    entry = entries.pop() if len(entries) == 1 and len(order) else ()
    return Results(places[order].reshape(-1, *entry), groups[order], is_scalar)
