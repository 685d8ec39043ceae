"""One model fitted to a batch: what `Fit` and `Fits` are views of."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from akaike.data import Batch
from akaike.declare import BoundModel, Model, bind, restrict
from akaike.declare.snapshot import Snapshot
from akaike.engine import Options
from akaike.fitting.messages import describe
from akaike.infer.fitted import Fitted
from akaike.problem import Solution, Status, Tasks
from akaike.solve import solve


def filled(size: int, pieces: Sequence[tuple[Any, np.ndarray]], fill: Any = np.nan) -> np.ndarray:
    """Put arrays at their places along a leading axis, and fill what they leave."""
    shape = np.max([array.shape[1:] for _, array in pieces], 0).astype(int)
    whole = np.full((size, *shape), fill, pieces[0][1].dtype)
    for places, array in pieces:
        whole[(places, *map(slice, array.shape[1:]))] = array
    return whole


class Run:
    """A model, a batch, and a solution for each group of its data sets.

    A pickle leaves out what was traced, and the model is bound again when that is next needed,
    from a snapshot of what its functions gave.
    """

    _snapshot: Snapshot | None = None
    _verbatim = False

    def __init__(
        self,
        model: Model,
        batch: Batch,
        options: Options,
        bound: BoundModel | None = None,
        progress: bool | None = None,
    ) -> None:
        self.model, self.batch, self.options = model, batch, options
        # Work that follows from a result gets a bar only when it is long, and never if forbidden.
        self.later_progress = False if progress is False else None
        if bound is not None:
            self.bound = bound
        self.start_over(self.bound)

    def start_over(self, bound: BoundModel) -> None:
        """Take these problems, with no solutions yet."""
        for derived in ("parts", "places", "status", "loglik", "k"):
            vars(self).pop(derived, None)
        self.bound, buckets = bound, bound.buckets
        self.solutions = [Solution.empty(len(g.members), g.problem.space.size) for g in buckets]
        self.spaces = [bucket.problem.space for bucket in buckets]
        self.members = [bucket.members for bucket in buckets]
        self.unusable = self.bound.batch.unusable
        self.n = self.gather([bucket.problem.n for bucket in buckets], np.nan)
        self.declared_k = int(self.parts[0].restricted.restrictions.free.sum())

    @cached_property
    def bound(self) -> BoundModel:
        return bind(self.model.unrestricted, self.batch, self._snapshot, self._verbatim)

    @cached_property
    def parts(self) -> list[Fitted]:
        bound = self.bound
        restrictions = bound.model.restrictions + self.model.restrictions
        return [
            Fitted(
                bound,
                bucket,
                restrict(restrictions, bound.resolved[bucket.members[0]]),
                np.arange(len(bucket.members)),
                solution,
                self.options,
            )
            for bucket, solution in zip(bound.buckets, self.solutions, strict=True)
        ]

    def __getstate__(self) -> dict[str, Any]:
        state = {name: each for name, each in vars(self).items() if name not in ("bound", "parts")}
        if (bound := vars(self).get("bound")) is not None:
            state |= {"_snapshot": bound.snapshot, "_verbatim": bound.tracer.verbatim}
        return state

    def solve(self, init: Mapping[str, Any] | None, advance: Callable[[int], None]) -> None:
        advance(len(self.unusable))
        for part, members in zip(self.parts, self.members, strict=True):
            rows = (
                np.flatnonzero(~np.isin(members, list(self.unusable)))
                if self.unusable
                else part.datasets
            )
            start = None
            if init:
                entries = part.restricted.assign(init, part.space)
                sizes = [self.bound.resolved[i] for i in members[rows]]
                located = {each: each.locate(entries) for each in set(sizes)}
                start = np.array([located[each] for each in sizes])
            tasks = Tasks(rows, part.restricted.restrictions, init=start)
            if len(rows):
                part.solution.put(rows, solve(part.problem, tasks, self.options, advance=advance))

    def store(self, datasets: np.ndarray, solution: Solution) -> None:
        """Keep a solution that was found elsewhere for these data sets."""
        buckets, rows = self.places[datasets].T
        for bucket in np.unique(buckets[buckets >= 0]):
            own = np.flatnonzero(buckets == bucket)
            self.solutions[bucket].put(rows[own], solution.take(own))

    def gather(self, arrays: list[np.ndarray], fill: Any) -> np.ndarray:
        """Join one array for each group into one over all data sets. Smaller shapes are filled."""
        if len(arrays) == 1 and len(arrays[0]) == self.batch.size:
            return arrays[0].copy()
        return filled(self.batch.size, list(zip(self.members, arrays, strict=True)), fill)

    @cached_property
    def places(self) -> np.ndarray:
        """The group of each data set and its row there, or -1."""
        numbered = enumerate(self.members)
        return self.gather([np.c_[np.full(len(m), g), np.arange(len(m))] for g, m in numbered], -1)

    def _place(self, dataset: int) -> tuple[int, int]:
        return self.places[dataset] if self.batch.size > 1 else (0, 0)

    def field(self, name: str, fill: Any) -> np.ndarray:
        return self.gather([getattr(solution, name) for solution in self.solutions], fill)

    @cached_property
    def status(self) -> np.ndarray:
        return self.field("status", Status.FAILED)

    @cached_property
    def loglik(self) -> np.ndarray:
        return np.where(self.status < Status.FAILED, self.field("loglik", np.nan), np.nan)

    @cached_property
    def k(self) -> np.ndarray:
        return np.where(self.status < Status.FAILED, self.field("k", 0), self.declared_k)

    def single(self, dataset: int) -> Fitted:
        """Return the part for one data set. One that is unusable has NaN for its estimates."""
        bucket, row = self._place(dataset)
        if bucket >= 0:
            return self.parts[bucket].take([row])
        part = self.parts[0].take([0])
        part.solution.put(np.zeros(1, int), Solution.empty(1, part.space.size))
        return part

    def columns(self, dataset: int) -> dict[str, np.ndarray]:
        """Return a data set's columns as they were read."""
        return self.batch.dataset(dataset)

    def shares(self, names: Sequence[str]) -> bool:
        """Say whether these arguments are the same in all data sets."""
        own = self.bound.batch.columns
        return {*own, *map(self.bound.model.column, own)}.isdisjoint(names)

    def message(self, dataset: int) -> str:
        if dataset in self.unusable:
            return self.unusable[dataset]
        bucket, row = self._place(dataset)
        found = self.solutions[bucket].reasons.get(int(row))
        return describe(found, self.spaces[bucket].labels) if found else ""
