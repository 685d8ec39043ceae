"""Subsets of a normal linear model, from one triangular factor of its data."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from akaike.infer.fitted import Fitted
from akaike.linear_algebra import ROUNDING, Factor, Projection, project
from akaike.problem import Solution, Status
from akaike.selection.drop_bounds import DropBounds
from akaike.selection.fitter import Maxima, SubsetFitter, SubsetTable
from akaike.selection.lattice import Lattice, distinct, keys
from akaike.selection.qr_tree import CLEAR, Elimination, Level, ascend
from akaike.selection.term_restrictions import TermRestrictions

_SOUND = 1e-9  # a least singular value that keeps every subset far from rounding


class LeastSquares(SubsetFitter):
    """`SubsetFitter` with closed forms. Whatever rounding could decide is left to that for one fit."""

    batch = 1024

    def __init__(self, full: Fitted, lattice: Lattice, holding: TermRestrictions) -> None:
        super().__init__(full, lattice, holding)
        columns, owner, observation = full.columns(0), holding.owner[:-1], full.info.observation
        rows = len(columns[str(observation.response)])
        weights = np.ones((1, rows)) * observation.counts(columns)
        stacked = {name: each[None] for name, each in columns.items()}
        factor = full.engine.hints.factor(stacked, weights)
        self.n, self.factor = weights.sum(), factor
        self.order = np.argsort(owner, kind="stable")
        self.owner, square = owner[self.order], factor.triangle[0][:, [*self.order, -1]]
        norms = np.linalg.norm(square, axis=0)
        self.norms = np.where(norms > 0, norms, 1.0)
        self.triangle = upper(square / self.norms)
        self.is_sound = np.linalg.svd(self.triangle, compute_uv=False)[-1] > _SOUND
        self.tree = Elimination(self.triangle, self.owner, self.is_sound)

    def _loglik(self, squares: np.ndarray) -> np.ndarray:
        scale = np.log(2 * np.pi / self.n) + 2 * np.log(self.norms[-1]) + 1
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.factor.constant[0] - self.n / 2 * (np.log(squares) + scale)

    def table(self, subsets: np.ndarray, advance: Callable[[int], None]) -> SubsetTable:
        maxima = self._in_order(subsets)
        advance(len(subsets))
        return SubsetTable(subsets, maxima)

    def maxima(self, subsets: np.ndarray) -> Maxima:
        _, first, copies = np.unique(keys(subsets), return_index=True, return_inverse=True)
        return self._in_order(subsets[first]).take(copies)

    def _in_order(self, subsets: np.ndarray) -> Maxima:
        """Maximise subsets that are in the order of their keys."""
        maxima = Maxima.empty(len(subsets))
        for run, fork in self.tree.runs(subsets):
            leaves = self.tree.descend(subsets[run], fork)
            found = Maxima(self._loglik(leaves.distance**2), leaves.rank + 1, leaves.status)
            is_shared = len(leaves.rank) < len(fork)
            maxima.put(run, found.take(leaves.of_subset) if is_shared else found)
        doubtful = np.flatnonzero(maxima.status == Status.FAILED)
        maxima.put(doubtful, super().maxima(subsets[doubtful]))
        return maxima

    def average(self, subsets: np.ndarray, weight: np.ndarray, c_hat: float) -> Solution | None:
        """Average subsets, in the order of their keys, without solving any one of them.

        The covariance of the result is the weighted one within subsets, times ``c_hat``, and
        between them. None says that only their own fits can tell which columns are redundant.
        """
        if (np.diff(self.order[self._dependent]) < 0).any():
            return None
        roots, sigmas, is_flat = [], [], np.zeros(len(subsets), bool)
        for run, fork in self.tree.runs(subsets):
            levels: list[Level] = []
            leaves = self.tree.descend(subsets[run], fork, levels)
            if (leaves.status == Status.FAILED).any():
                return None
            is_flat[run] = (leaves.status == Status.UNIDENTIFIED)[leaves.of_subset]
            share = np.bincount(leaves.of_subset, weight[run])
            sigma = leaves.distance / np.sqrt(self.n)
            roots.append(ascend(levels, share, c_hat * leaves.distance**2 / (self.n - leaves.rank)))
            sigmas.append(upper(np.c_[np.ones(len(sigma)), sigma] * np.sqrt(share)[:, None]))
        (coef, root), ((sigma,), spread) = _mean_and_root(roots), _mean_and_root(sigmas)
        slots, units = self.order[::-1], (self.norms[-1] / self.norms[:-1])[::-1]
        mean = Solution.empty(1, self.slots)
        mean.point[0, slots], mean.cov_factor[0, slots, :-1] = coef * units, root * units[:, None]
        # On the scale of ln sigma, for which each subset has the variance 1 / 2n.
        between = np.square(spread / sigma).sum()
        mean.point[0, -1] = np.log(sigma * self.norms[-1])
        mean.cov_factor[0, -1, -1] = np.sqrt(between + c_hat * (1 + between) / (2 * self.n))
        mean.k[0] = 1  # as if no coefficient were estimated, since n - m is in the root already
        mean.no_se[0, :-1], mean.status[0] = self._loose(subsets, is_flat), Status.OK
        return mean

    def _loose(self, subsets: np.ndarray, is_flat: np.ndarray) -> np.ndarray:
        """Mark the coefficients that have no standard error in one or more of the flat subsets."""
        parts = subsets[is_flat]
        parts &= self._entangled
        parts, loose = parts[distinct(parts)], np.zeros(len(self.owner), bool)
        for part in self.slices(len(parts)):
            loose |= self._project(parts[part]).loose.any(0)
            if loose[self.order[self._dependent]].all():
                break
        return loose

    def solve(self, subsets: np.ndarray) -> Solution:
        if not self.is_sound:
            return super().solve(subsets)
        solution = Solution.empty(len(subsets), self.slots)
        present = np.c_[subsets, np.ones(len(subsets), bool)][:, self.owner]
        solution.point[:], solution.k[:] = 0.0, present.sum(1) + 1
        for k in np.unique(solution.k).tolist():
            rows = np.flatnonzero(solution.k == k)
            own = np.nonzero(present[rows])[1].reshape(len(rows), k - 1)
            square = upper(self.triangle.T[np.c_[own, np.full(len(rows), -1)]].mT)
            root = np.linalg.inv(square[:, :-1, :-1]) * self.norms[-1] / self.norms[own, None]
            sigma, slots = np.abs(square[:, -1, -1]) / np.sqrt(self.n), self.order[own]
            solution.point[rows[:, None], slots] = (root @ square[:, :-1, -1:])[..., 0]
            solution.point[rows, -1] = np.log(sigma * self.norms[-1])
            solution.cov_factor[rows[:, None], slots, : k - 1] = sigma[:, None, None] * root
            solution.loglik[rows] = self._loglik(square[:, -1, -1] ** 2)
        solution.cov_factor[:, -1, -1] = 1 / np.sqrt(2 * self.n)
        solution.status[:], solution.starts[:], solution.agreed[:] = Status.OK, 1, 1
        return solution

    @cached_property
    def _reduced(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The optional columns at unit length and the response, less what the others explain."""
        stay = np.count_nonzero(self.owner < 0)
        columns = self.triangle[stay:, stay:-1]
        lengths = np.linalg.norm(columns, axis=0)
        # A column that rounding may have made must look collinear, however it is scaled.
        is_clear = (lengths > CLEAR) & (np.abs(self.triangle.diagonal()[:stay]) > CLEAR).all()
        lengths = np.where(is_clear | self.is_sound, lengths, np.inf)
        return columns / lengths, self.triangle[stay:, -1], self.owner[stay:]

    @cached_property
    def _dependent(self) -> np.ndarray:
        """The columns that may have a part in a dependence."""
        _, values, directions = np.linalg.svd(self.triangle[:-1, :-1])
        return np.linalg.norm(directions[values <= _SOUND], axis=0) > ROUNDING / 10

    @cached_property
    def _entangled(self) -> np.ndarray:
        """The terms that have such a column."""
        return np.isin(np.arange(self.lattice.size), self.owner[self._dependent])

    def _project(self, subsets: np.ndarray) -> Projection:
        factor = Factor(*(each.repeat(len(subsets), 0) for each in self.factor))
        ties = self.restrict(subsets).ties()[:, :-1, :-1]
        return project(factor, ties, np.zeros(ties.shape[:2]))

    def _redundant(self, subsets: np.ndarray) -> np.ndarray:
        """Mark the optional columns that each subset's fit passes over."""
        optional = self.owner >= 0
        if not self._entangled.any():
            return np.zeros((len(subsets), optional.sum()), bool)
        parts = subsets & self._entangled
        _, first, copies = np.unique(keys(parts), return_index=True, return_inverse=True)
        idle = np.logical_not(self._project(parts[first]).root.any(2))[:, self.order[optional]]
        return idle[copies] & parts[:, self.owner[optional]]

    def _dropping(self, subsets: np.ndarray) -> tuple[DropBounds, np.ndarray]:
        """Fit subsets over the optional columns, and say which have redundant ones."""
        x, y, owner = self._reduced
        redundant = self._redundant(subsets)
        return DropBounds(x, y, subsets[:, owner] & ~redundant), redundant.sum(1) > 0

    def ceilings(
        self, may: np.ndarray, must: np.ndarray, price: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Bound the subsets from ``must`` to ``may`` that lack 0, 1, ... of the fitted columns.

        Return the most log-likelihood, or NaN, and the least k of each. The bounds are tightest
        for a criterion that asks ``price`` in log-likelihood for a parameter.
        """
        (fits, is_flat), owner = self._dropping(may), self._reduced[2]
        undecided = fits.present & ~must[:, owner]
        # One that a redundant column could replace may cost nothing.
        spare = undecided & is_flat[:, None] & self._entangled[owner]
        added = fits.least_added(undecided & ~spare, 2 * price / self.n)
        most = undecided.sum(1, keepdims=True)
        dropped = np.minimum(np.arange(most.max() + 1), most)
        added = np.take_along_axis(added, np.maximum(dropped - spare.sum(1)[:, None], 0), 1)
        loglik = self._loglik(fits.squares[:, None] + added)
        loglik[~fits.is_clear] = np.nan
        return loglik, self.slots - (~fits.present).sum(1, keepdims=True) - dropped

    def without(self, subsets: np.ndarray, nodes: np.ndarray, terms: np.ndarray) -> Maxima:
        fits, is_flat = self._dropping(subsets)
        goes = self.lattice.leaving[:, self._reduced[2]]
        k = self.slots - (~fits.present).sum(1)[:, None] - fits.present.astype(float) @ goes.T
        loglik = self._loglik(fits.squares[nodes] + fits.added(goes, nodes, terms))
        status = is_flat[nodes] * np.int8(Status.UNIDENTIFIED)
        maxima = Maxima(loglik, k[nodes, terms].astype(np.int64), status)
        # A redundant column can take the place of one that is dropped.
        is_replaced = is_flat[nodes] & (self.lattice.leaving @ self._entangled)[terms]
        rest = np.flatnonzero(~fits.is_clear[nodes] | is_replaced)
        if len(rest):
            maxima.put(rest, super().without(subsets, nodes[rest], terms[rest]))
        return maxima


def upper(matrices: np.ndarray) -> np.ndarray:
    """Return the R of each QR factorisation."""
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def _mean_and_root(samples: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Join weighted samples, each given as the R of [1 v]. Return v's mean and covariance root."""
    square = upper(np.concatenate(samples))
    square /= square[0, 0]
    return square[0, 1:], square[1:, 1:].T
