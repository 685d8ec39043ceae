"""Bind a model to data: sort the data sets into groups that share a program, a problem each."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from akaike.data import Batch
from akaike.declare.arguments import arguments, call
from akaike.declare.codes import guarded
from akaike.declare.indices import out_of_range
from akaike.declare.mistakes import check_broadcasting, splicing, warn_of_float32
from akaike.declare.model import Model
from akaike.declare.padding import (
    LONG,
    Layouts,
    number_row_sets,
    pad,
    pointwise_counts,
    size_classes,
)
from akaike.declare.pairing import without_mispaired
from akaike.declare.prepare import by_argument, each_dataset, prepared
from akaike.declare.resolve import ResolvedParameters, declared_start, measure
from akaike.declare.snapshot import Snapshot
from akaike.declare.trace import Types, copy_of, data_names, is_unchanging, remember
from akaike.declare.tracer import ModelChanged, Past, Tracer
from akaike.errors import DataError, ModelError
from akaike.problem import Padding, Problem, TracedFunction
from akaike.tracing.rows import Mixing


class Bucket(NamedTuple):
    """Data sets that one problem serves. ``members`` are their places in the batch."""

    members: np.ndarray
    problem: Problem
    layouts: Layouts


@dataclass(frozen=True, eq=False)
class BoundModel:
    """A model on a batch. ``batch`` holds the arrays by argument, and lists unusable data sets."""

    model: Model
    batch: Batch
    buckets: list[Bucket]
    resolved: Sequence[ResolvedParameters]  # one for each data set
    read: Batch  # as `batch`, before `prepare`
    made: frozenset[str]  # the names that `prepare` supplies
    tracer: Tracer
    mean: Tracer | None
    prepare_copy: bytes | None

    @property
    def snapshot(self) -> Snapshot | None:
        """What the user's functions gave. A model that has none needs no snapshot."""
        if is_unchanging(self.model.function):
            return None
        pasts = self.tracer.past, self.mean.past if self.mean else None
        # A data set that proved unusable in its group must be put in that group again.
        grouped = set(np.concatenate([each.members for each in self.buckets]).tolist())
        unusable = {i: why for i, why in self.batch.unusable.items() if i not in grouped}
        batch = replace(self.batch, unusable=unusable)
        return Snapshot(batch, self.resolved, self.made, *pasts, self.prepare_copy)


def bind(
    model: Model,
    batch: Batch,
    earlier: Snapshot | None = None,
    verbatim: bool = False,
    past: Past | None = None,
) -> BoundModel:
    """Return the problems that a model poses on a batch, whatever its restrictions.

    With the snapshot of an ``earlier`` binding, they are the same problems as then. With
    ``verbatim``, the function runs as it was written, on data that are not padded. A ``past``
    is that of the same function at other shapes, as in the full model of a subset.
    """
    if batch.mismatches and earlier is None:
        batch = without_mispaired(batch, lambda trial: bind(model, trial))
    read = batch = by_argument(model, batch, model.data_arguments)
    if model.specialize is not None:
        model, batch = model.specialize(model, batch)
    elif earlier is None:
        batch = prepared(model, batch)
    if earlier is None:
        given, known = (each.shared | each.columns for each in (read, batch))
        made = frozenset(name for name in known if known[name] is not given.get(name))
        copy = None if is_unchanging(model.function) else model.prepare and copy_of(model.prepare)
        is_alike = past and [each[0] for each in past.types[0]] == list(model.declarations)
        earlier = Snapshot(batch, None, made, past if is_alike else None, None, copy)
    tracer = Tracer(model.function, model.name, earlier.function, verbatim)
    binder = _Binder(model, earlier.batch, tracer, earlier.resolved)
    buckets, unusable, first_error = [], dict(binder.batch.unusable), None
    for members in binder.kinds():
        try:
            for bucket in binder.buckets(members):
                buckets.append(bucket)
                for position, error in binder.faults(bucket).items():
                    unusable[int(bucket.members[position])] = str(error)
                    first_error = first_error or error
        except ModelChanged:
            raise
        except (DataError, ModelError) as error:
            unusable.update(dict.fromkeys(members.tolist(), str(error)))
            first_error = first_error or error
    if first_error is not None and len(unusable) == batch.size:
        raise first_error
    warn_of_float32(model.name, buckets[0].problem.density)
    tracer.seal()
    batch, mean = replace(binder.batch, unusable=unusable), _mean(model, buckets[0], earlier)
    functions = tracer, mean, earlier.prepare
    return BoundModel(model, batch, buckets, binder.sizes, read, earlier.made, *functions)


def _mean(model: Model, bucket: Bucket, earlier: Snapshot) -> Tracer | None:
    """Trace the mean now, so that it keeps the values of this time for later predictions."""
    if model.info.mean is None:
        return None
    tracer = Tracer(model.info.mean, f"the mean of {model.name}", earlier.mean)
    if earlier.function is None and not is_unchanging(model.function):
        wanted, data = arguments(model.info.mean), bucket.problem.dataset(0)
        parameters = tuple(each for each in bucket.layouts.parameters if each[0] in wanted)
        # It may need columns that only new data have. Any other fault shows when it is used.
        with suppress(DataError, ModelError):
            names = data_names(model.info.mean, model.name, data, list(model.declarations))
            tracer.trace(parameters, tuple((k, data[k].shape, data[k].dtype) for k in names))
    tracer.seal()
    return tracer


def _is_second_shape(layouts: Layouts) -> bool:
    """Say whether the same operations were first seen on columns of other shapes."""
    outline = tuple(node[:3] for node in layouts.exact.graph.nodes)
    return remember(outline, lambda: layouts.columns) != layouts.columns


class _Binder:
    """A model with its prepared arrays, and each data set's parameter space and n."""

    def __init__(
        self, model: Model, batch: Batch, tracer: Tracer, sizes: Sequence[ResolvedParameters] | None
    ) -> None:
        self.model, self.tracer = model, tracer
        declarations, levels = model.declarations, batch.levels
        known = batch.shared | batch.columns
        self.names = data_names(model.function, model.name, known, list(declarations))
        self.varies = bool(batch.columns) and any(each.varies for each in declarations.values())
        if sizes is not None:
            self.sizes = sizes
        elif self.varies:
            self.sizes, batch = each_dataset(
                batch, lambda data: measure(declarations, guarded(data, levels), levels)
            )
        else:
            self.sizes = [measure(declarations, batch.shared, levels)] * batch.size
        self.counts = None
        if model.n is not None:
            counts, batch = each_dataset(batch, lambda data: self.count(guarded(data, levels)))
            self.counts = np.array(counts, float)
        self.batch = batch
        self.ragged = [name for name in self.names if isinstance(batch.columns.get(name), list)]

    def count(self, columns: Mapping[str, np.ndarray]) -> float:
        n = call(self.model.n, columns)
        if np.ndim(n) or not 0 < n < np.inf:
            raise ModelError(f"n= of {self.model.name} must be one positive number, not {n!r}.")
        return n

    def kinds(self) -> list[np.ndarray]:
        """Sort data sets by everything but their lengths, and by which lengths are equal."""
        batch = self.batch
        usable = np.arange(batch.size)
        if batch.unusable:
            usable = np.delete(usable, list(batch.unusable))
        if not self.ragged and not self.varies:
            return [usable]
        kinds: dict[Any, list[int]] = {}
        for i in usable.tolist():
            arrays = [batch.columns[name][i] for name in self.ragged]
            lengths = [array.shape[:1] for array in arrays]
            kind = [(a.shape[1:], a.ndim, a.dtype, lengths.index(a.shape[:1])) for a in arrays]
            kinds.setdefault((self.sizes[i].space, *kind), []).append(i)
        return [np.array(members) for members in kinds.values()]

    def buckets(self, members: np.ndarray) -> Iterator[Bucket]:
        """Pad the data sets to a few lengths where that is harmless, or else split by length."""
        names = [name for name in self.ragged if self.batch.columns[name][members[0]].ndim]
        columns = [self.batch.columns[name] for name in names]
        lengths = np.array([[len(column[i]) for i in members.tolist()] for column in columns]).T
        if not names or (lengths == lengths[:1]).all():
            yield self.of_one_shape(members)
            return
        families = number_row_sets(zip(names, map(np.ndarray.tobytes, lengths.T), strict=True))
        lengths = lengths[:, np.unique([*families.values()], return_index=True)[1]]
        typical = members[np.argmax(lengths.min(1))]
        layouts = Layouts(self.tracer, *self.types(typical), families)
        # The function may treat some lengths differently, as with x[:10] or `if len(x) > 10`.
        alone = np.ones(len(members), bool)
        if layouts.may_pad(self.model.info.unit.rows):
            alone = ~layouts.serves(lengths)
        rest = np.flatnonzero(~alone)
        for part in (rest[each] for each in size_classes(lengths[rest].sum(1))):
            layout = layouts.arrange(self.model.info.unit.rows, lengths[part].max(0).tolist())
            if layout is not None:
                yield self.bucket(members[part], layouts, *layout, lengths[part])
            alone[part] = layout is None
        for same in np.unique(lengths[alone], axis=0):
            yield self.of_one_shape(members[alone & (lengths == same).all(1)])

    def of_one_shape(self, members: np.ndarray) -> Bucket:
        """Group data sets that need no padding, though it may let them share a program."""
        parameters, columns = self.types(members[0])
        families = number_row_sets((name, shape[0]) for name, shape, _ in columns if shape)
        layouts = Layouts(self.tracer, parameters, columns, families)
        # A function that meets a second shape will meet more, so then it pays to share a program.
        share = layouts.exact.cached("share", lambda: _is_second_shape(layouts))
        share &= not self.batch.columns
        layout = None
        if families and (share or max(layouts.lengths) > LONG):
            layout = layouts.arrange(self.model.info.unit.rows, layouts.lengths)
        lengths = np.array([layouts.lengths], int).repeat(len(members), 0)
        density, rows = layout or (layouts.exact, None)
        return self.bucket(members, layouts, density, rows, lengths)

    def types(self, member: int) -> tuple[Types, Types]:
        data, blocks = self.batch.dataset(member), self.sizes[member].space.parameters
        return (
            tuple((block.name, block.shape, np.dtype(float)) for block in blocks),
            tuple((name, data[name].shape, data[name].dtype) for name in self.names),
        )

    def arrays(self, members: np.ndarray, rows: Padding | None) -> tuple[dict, dict]:
        """Return the columns that these data sets share, and their own, padded to ``rows``."""
        batch, padded = self.batch, dict(rows.columns) if rows else {}
        shared, columns = {}, {}
        for name in self.names:
            arrays = batch.shared[name][None] if name in batch.shared else batch.columns[name]
            if isinstance(arrays, list):
                arrays = [arrays[i] for i in members.tolist()]
            elif name in batch.columns and len(members) < batch.size:
                arrays = arrays[members]
            if rows and name in padded:
                arrays = pad(arrays, rows.lengths[padded[name]], rows.blocks)
            if name in batch.shared:
                shared[name] = np.asarray(arrays[0])
            else:
                columns[name] = np.asarray(arrays)
        return shared, columns

    def bucket(
        self,
        members: np.ndarray,
        layouts: Layouts,
        density: TracedFunction,
        rows: Padding | None,
        lengths: np.ndarray,
    ) -> Bucket:
        batch, model, sizes = self.batch, self.model, self.sizes
        space = sizes[members[0]].space
        own = [sizes[i] for i in (members.tolist() if self.varies else members[:1])]
        low, high = bounds = np.empty((2, len(members), space.size))
        bounds[0], bounds[1] = [each.low for each in own], [each.high for each in own]
        if self.counts is not None:
            n = self.counts[members]
        else:
            n = (
                pointwise_counts(density, rows, lengths)
                if density.pointwise_count
                else np.full(len(members), np.nan)
            )

        def dataset(i: int) -> dict[str, np.ndarray]:
            return batch.dataset(members[i])

        def init(i: int) -> np.ndarray:
            return sizes[members[i]].locate(declared_start(model.declarations, space, dataset(i)))

        declared = any(each.init is not None for each in model.declarations.values())
        parts = *self.arrays(members, rows), rows, lengths, low, high, n, dataset
        problem = Problem(density, space, *parts, init if declared else None, model.hints)
        return Bucket(members, problem, layouts)

    def faults(self, bucket: Bucket) -> dict[int, ValueError]:
        """Return what makes single data sets of the group unusable, by their place in it."""
        model, layouts = self.model, bucket.layouts
        if model.n is None:
            shapes = {name: shape for name, shape, _ in layouts.columns}
            check_broadcasting(model.name, layouts.exact, shapes)
        found = out_of_range(bucket.problem)
        faults: dict[int, ValueError] = {
            at: ModelError(f"In {model.name}: {text}") for at, text in found.items()
        }
        interior_gaps = self.batch.interior_gaps
        if interior_gaps and layouts.dependence(model.info.unit.rows).mixing & ~Mixing.POOLED:
            for at, member in enumerate(bucket.members.tolist()):
                if member in interior_gaps:
                    faults[at] = splicing(model.name, interior_gaps[member])
        return faults
