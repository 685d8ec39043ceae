"""Maxima together with the problem that they solve, and the estimates that they give."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from akaike.data import Batch
from akaike.declare import BoundModel, Bucket, Restricted, bind
from akaike.declare.info import ModelInfo
from akaike.declare.resolve import ResolvedParameters
from akaike.engine import Engine, Options
from akaike.errors import ModelError
from akaike.infer.wald import Scale, critical, wald
from akaike.problem import (
    Ordered,
    ParameterSpace,
    Problem,
    Restrictions,
    Simplex,
    Solution,
    Status,
    Tasks,
    TracedFunction,
)
from akaike.solve import solve

COMPLEX_STEP = 1e-30
_UNMOVED = 1e-3  # of its standard error: how little an entry may follow a slot that has none


@dataclass(frozen=True, eq=False)
class Fitted:
    """One model under one restriction, solved on some data sets of a group.

    ``datasets`` numbers those data sets within the group, one for each row of ``solution``.
    ``weights`` gives, for some of those rows, the weights of the data that they were solved with.
    ``rows`` is set where each row has a restriction of its own, within the one that they share.
    """

    bound: BoundModel
    bucket: Bucket
    restricted: Restricted
    datasets: np.ndarray
    solution: Solution
    options: Options
    weights: Callable[[np.ndarray], np.ndarray] | None = None
    own_restrictions: Restrictions | None = None

    @property
    def problem(self) -> Problem:
        return self.bucket.problem

    @property
    def space(self) -> ParameterSpace:
        return self.bucket.problem.space

    @property
    def info(self) -> ModelInfo:
        return self.bound.model.info

    def take(self, rows: Any) -> "Fitted":
        rows, whole = np.asarray(rows), self.weights
        weights = None if whole is None else lambda tasks: whole(rows[tasks])
        own: dict[str, Any] = {
            "solution": self.solution.take(rows),
            "own_restrictions": self.own_restrictions and self.own_restrictions.take(rows),
        }
        return replace(self, datasets=self.datasets[rows], weights=weights, **own)

    @property
    def tasks(self) -> Tasks:
        return Tasks(self.datasets, self.restricted.restrictions, self.weights)

    def member(self, row: int) -> int:
        """Return the place in the batch of a row's data set."""
        return int(self.bucket.members[self.datasets[row]])

    def resolved(self, row: int) -> ResolvedParameters:
        return self.bound.resolved[self.member(row)]

    @cached_property
    def limits(self) -> np.ndarray:
        """2 x rows x entries: the least and most that each entry can be, given those fixed."""
        limits = np.stack([self.resolved(row).limits for row in range(len(self.datasets))], 1)
        for block, where in zip(self.space.parameters, self.space.entries, strict=True):
            pinned = self.restricted.restrictions.pinned[where]
            if isinstance(block.constraint, Simplex):
                limits[1, :, where] -= np.isnan(pinned) * np.nansum(pinned)
            elif isinstance(block.constraint, Ordered):
                lowest = np.nanmax(pinned, initial=-np.inf)
                limits[0, :, where] = np.where(np.isnan(pinned), lowest, -np.inf)
        return limits

    @cached_property
    def engine(self) -> Engine:
        """An engine whose tasks are the rows."""
        return Engine(self.problem, self.tasks, self.options)

    @property
    def is_ill_conditioned(self) -> bool:
        """Whether some row's estimates, once rounded, no longer give its fit back."""
        conditioning = self.info.conditioning
        if conditioning is None or self.options.optimizer is not None:
            return False
        datasets = set(self.datasets.tolist())
        return any(conditioning.cancels(self.problem.dataset(i)) for i in datasets)

    @property
    def reconditioned(self) -> "Fitted":
        """A single fit in a form that is safe to evaluate. Its parameters may be other ones."""
        return self._rebased or self

    @cached_property
    def _rebased(self) -> "Fitted | None":
        conditioning, model = self.info.conditioning, self.bound.model
        if not (self.solution.ranked[0] and self.is_ill_conditioned):
            return None
        assert conditioning is not None
        row = (
            self.restricted.restrictions
            if self.own_restrictions is None
            else self.own_restrictions.take(0)
        )
        columns, first = self.columns(0), np.zeros(1, int)
        arrays = {model.column(name): each for name, each in columns.items()}
        levels = {model.column(name): each for name, each in self.bound.batch.levels.items()}
        bound = bind(conditioning.rebased(model, columns, row), Batch(1, [0], arrays, {}, levels))
        solution = solve(bound.buckets[0].problem, Tasks(first, row), Options())
        if not np.allclose(solution.loglik, self.solution.loglik, 1e-6, 1e-6):  # as for a replicate
            raise ModelError(f"The powers in {model.name} cancel beyond float64. Centre its x.")
        return Fitted(
            bound,
            bound.buckets[0],
            self.restricted._replace(restrictions=row),
            first,
            solution,
            Options(),
        )

    def natural(self, points: np.ndarray) -> np.ndarray:
        """Map rows x ... x slots points to all entries."""
        row = self.restricted.restrictions
        axes = tuple(range(1, points.ndim - 1))
        low, high = (
            np.expand_dims(b[self.datasets], axes) for b in (self.problem.low, self.problem.high)
        )
        return self.space.natural(row.expand(points), row.pinned, low, high)

    @cached_property
    def entries(self) -> np.ndarray:
        """Rows x entries: the estimates on the natural scale."""
        return self.natural(self.solution.point)

    @cached_property
    def jacobian(self) -> np.ndarray:
        """Rows x entries x slots. A complex step gives it exactly, and compiles nothing."""
        steps = 1j * COMPLEX_STEP * np.eye(self.space.size)
        return self.natural(self.solution.point[:, None] + steps).imag.mT / COMPLEX_STEP

    @cached_property
    def undetermined(self) -> np.ndarray:
        """Rows x entries: those that have no standard error."""
        space, row = self.space, self.restricted.restrictions
        loose = row.expand(self.solution.no_se) > 0
        marks = np.zeros((len(loose), space.entry_count), bool)
        for own, entries in zip(space.slots, space.entries, strict=True):
            marks[:, entries] = loose[:, own].all(-1, keepdims=True, where=row.source[own] >= 0)
        marks[:, space.owners] = loose
        if loose.any() and not space.entrywise.all():
            # An entry may be made of several slots, as a later one of an ordered vector is.
            with np.errstate(all="ignore"):
                moved = np.abs(self.jacobian) @ self.solution.no_se[..., None]
                se = np.linalg.norm(
                    self.jacobian @ np.nan_to_num(self.solution.cov_factor * ~loose[..., None]),
                    axis=-1,
                )
            marks |= moved[..., 0] > _UNMOVED * se
        return marks & np.isnan(row.pinned) | ~self.solution.ranked[:, None]

    @property
    def identified(self) -> np.ndarray:
        """The estimates, with NaN for those that are arbitrary because the likelihood is flat."""
        flat = self.solution.status[:, None] == Status.UNIDENTIFIED
        return np.where(flat & self.undetermined, np.nan, self.entries)

    @cached_property
    def residual_df(self) -> np.ndarray:
        """For each row: n - m, in least squares with an estimated sigma. Otherwise infinite."""
        held = self.own_restrictions or self.restricted.restrictions
        if not self.info.is_least_squares:
            return np.full(len(self.datasets), np.inf)
        spare = self.problem.n[self.datasets] - (self.solution.k - 1)
        return np.where(held.free[..., -1] & self.solution.ranked & (spare > 0), spare, np.inf)

    def df(self, size: int) -> np.ndarray:
        """Return the degrees of freedom of rows x slots, or of rows x entries. Sigma comes last."""
        df = np.repeat(self.residual_df[:, None], size, 1)
        df[:, -1:] = np.inf
        return df

    @cached_property
    def slot_cov_factor(self) -> np.ndarray:
        """A square root of the covariance of the slots. Least squares divides by n - m, not n."""
        if np.isinf(self.residual_df).all():
            return self.solution.cov_factor
        ratio = self.problem.n[self.datasets, None] / self.df(self.space.size)
        return np.sqrt(np.where(ratio > 0, ratio, 1.0))[..., None] * self.solution.cov_factor

    @cached_property
    def cov_factor(self) -> np.ndarray:
        """Rows x entries x slots: a square root of the covariance of the entries."""
        with np.errstate(all="ignore"):
            return np.where(
                self.undetermined[..., None], np.nan, self.jacobian @ self.slot_cov_factor
            )

    @cached_property
    def se(self) -> np.ndarray:
        return np.hypot.reduce(self.cov_factor, -1, initial=0.0)

    def wald(self, level: float) -> np.ndarray:
        """Return 2 x rows x entries: the ends of the Wald intervals."""
        radius = critical(level, self.df(self.space.entry_count))
        return wald(self.entries, self.se, Scale(*self.limits), radius)

    def by_name(self, entries: np.ndarray, free_only: bool = True) -> dict[str, np.ndarray]:
        """Split an array whose last axis runs over entries into named parameters."""
        names = self.restricted.names
        return {
            name: entries[..., names[name]]
            for name in (self.restricted.free if free_only else names)
        }

    def columns(self, row: int) -> dict[str, np.ndarray]:
        """Return the arrays of a row's data set, by the arguments that read them."""
        return dict(self.problem.dataset(self.datasets[row]))

    def own_density(self, row: int) -> TracedFunction:
        """Return the function as traced at the shapes of a row's data set, with no padding."""
        layouts = self.bucket.layouts
        own = layouts.types_at(self.problem.lengths[self.datasets[row]])
        return layouts.tracer.trace(layouts.parameters, own)

    def pointwise(self, row: int, scores: bool = False) -> np.ndarray:
        """Return a row's terms, without the scalars; with ``scores``, those as further rows."""
        if not scores and self.is_ill_conditioned and (steady := self.take([row])._rebased):
            return steady.pointwise(0)
        found = self.engine.pointwise(np.array([row]), self.solution.point[[row]], scores)[0]
        places = [each.ravel() for each in self.engine.unpadded(row) if each.ndim]
        found = found[:, np.concatenate([np.zeros(0, int), *places])]
        return found if scores else found[0]
