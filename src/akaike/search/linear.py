"""Subsets of a normal linear model, from one triangular factor of its data."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from akaike.infer.fitted import Fitted
from akaike.models.linear import ROUNDING, Factor, Linear, project
from akaike.problem import Solution, Status
from akaike.search.holding import Holding
from akaike.search.lanes import Lanes, Maxima, Table
from akaike.search.lattice import Lattice, keys

_STATE = 1 << 20  # numbers in the triangles of one level
_SOUND = 1e-9  # a least singular value that keeps every subset far from rounding
_CLEAR = 1e-5  # the same for one pivot, which can understate what earlier ones magnify
_INFLATION = 1e6  # the variance inflation up to which the normal equations give a bound


class LeastSquares(Lanes):
    """`Lanes` with closed forms. Whatever rounding could decide is left to that for one fit."""

    batch = 1024

    def __init__(self, full: Fitted, lattice: Lattice, holding: Holding) -> None:
        super().__init__(full, lattice, holding)
        structure, columns, owner = full.problem.structure, full.columns(0), holding.owner[:-1]
        assert isinstance(structure, Linear)
        weights = np.ones((1, len(columns["y"]))) * columns.get("weights", 1)
        factor = structure.factor({name: each[None] for name, each in columns.items()}, weights)
        self.n, self.factor = weights.sum(), factor
        self.order = np.argsort(owner, kind="stable")
        self.owner, square = owner[self.order], factor.triangle[0][:, [*self.order, -1]]
        norms = np.linalg.norm(square, axis=0)
        self.norms = np.where(norms > 0, norms, 1.0)
        self.triangle = upper(square / self.norms)
        self.is_sound = np.linalg.svd(self.triangle, compute_uv=False)[-1] > _SOUND

    def _loglik(self, squares: np.ndarray) -> np.ndarray:
        scale = np.log(2 * np.pi / self.n) + 2 * np.log(self.norms[-1]) + 1
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.factor.constant[0] - self.n / 2 * (np.log(squares) + scale)

    def table(self, subsets: np.ndarray, advance: Callable[[int], None]) -> Table:
        maxima = self._in_order(subsets)
        advance(len(subsets))
        return Table(subsets, maxima)

    def maxima(self, subsets: np.ndarray) -> Maxima:
        _, first, copies = np.unique(keys(subsets), return_index=True, return_inverse=True)
        return self._in_order(subsets[first]).take(copies)

    def _in_order(self, subsets: np.ndarray) -> Maxima:
        """Maximise sorted subsets, in runs whose triangles stay in cache."""
        count, size = subsets.shape
        maxima = Maxima.empty(count)
        fork = np.full(count, -1, np.int16)  # the first term that differs from the row above
        if size:
            fork[1:] = (subsets[1:] != subsets[:-1]).argmax(1)
        areas = (len(self.triangle) - np.searchsorted(self.owner, np.arange(size))) ** 2
        runs = [(0, count)] * (count > 0)
        while runs:
            first, end = runs.pop()
            nodes = 1 + np.bincount(fork[first + 1 : end], minlength=size).cumsum()
            pieces = min(int((nodes * areas).max(initial=0)) // _STATE + 1, end - first)
            if pieces > 1:
                cuts = np.linspace(first, end, pieces + 1).astype(int).tolist()
                runs += [(cuts[i], cuts[i + 1]) for i in range(pieces)]
            else:
                fork[first] = -1
                maxima.put(slice(first, end), self._eliminate(subsets[first:end], fork[first:end]))
        doubtful = np.flatnonzero(maxima.status == Status.FAILED)
        maxima.put(doubtful, super().maxima(subsets[doubtful]))
        return maxima

    def _eliminate(self, subsets: np.ndarray, fork: np.ndarray) -> Maxima:
        """Go through the columns once, with one triangle for all subsets that agree so far."""
        triangles, rows = self.triangle[..., None], np.zeros(1, int)
        k, status, previous = np.ones(1, np.int16), np.zeros(1, np.int8), -1
        for term in self.owner.tolist():
            if term != previous:
                rows, previous = np.flatnonzero(fork <= term), term
                parents = (fork[rows] < term).cumsum() - 1
                triangles, k, status = triangles.take(parents, -1), k[parents], status[parents]
            inside = subsets[rows, term] if term >= 0 else np.ones(1, bool)
            if not self.is_sound:
                pivot = np.abs(triangles[0, 0])
                redundant = inside & (pivot < ROUNDING / 4)
                inside = inside & ~redundant
                status = np.maximum(status, redundant * np.int8(Status.UNIDENTIFIED))
                status[inside & (pivot < _CLEAR)] = Status.FAILED
            triangles = _absorb(triangles[1:, 1:].copy(), triangles[0, 1:] * ~inside)
            k = k + inside
        distance = np.abs(triangles[0, 0])
        if not self.is_sound:
            status[distance < _CLEAR] = Status.FAILED
        # Terms without columns make subsets that share a triangle to the end.
        found = Maxima(self._loglik(distance**2), k, status)
        if len(rows) == len(subsets):
            return found
        return found.take(np.searchsorted(rows, np.arange(len(subsets)), "right") - 1)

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
            solution.root[rows[:, None], slots, : k - 1] = sigma[:, None, None] * root
            solution.loglik[rows] = self._loglik(square[:, -1, -1] ** 2)
        solution.root[:, -1, -1] = 1 / np.sqrt(2 * self.n)
        solution.status[:], solution.starts[:], solution.agreed[:] = Status.OK, 1, 1
        return solution

    @cached_property
    def _reduced(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The optional columns at unit length and the response, less what the others explain."""
        stay = np.count_nonzero(self.owner < 0)
        columns = self.triangle[stay:, stay:-1]
        lengths = np.linalg.norm(columns, axis=0)
        # A column that rounding may have made must look collinear, however it is scaled.
        is_clear = (lengths > _CLEAR) & (np.abs(self.triangle.diagonal()[:stay]) > _CLEAR).all()
        lengths = np.where(is_clear | self.is_sound, lengths, np.inf)
        return columns / lengths, self.triangle[stay:, -1], self.owner[stay:]

    @cached_property
    def _entangled(self) -> np.ndarray:
        """The terms that may have a part in a dependence among the columns."""
        _, values, directions = np.linalg.svd(self.triangle[:-1, :-1])
        columns = np.linalg.norm(directions[values <= _SOUND], axis=0) > ROUNDING / 10
        return np.isin(np.arange(self.lattice.size), self.owner[columns])

    def _redundant(self, subsets: np.ndarray) -> np.ndarray:
        """Mark the optional columns that each subset's fit passes over."""
        optional = self.owner >= 0
        if not self._entangled.any():
            return np.zeros((len(subsets), optional.sum()), bool)
        parts = subsets & self._entangled
        _, first, copies = np.unique(keys(parts), return_index=True, return_inverse=True)
        factor = Factor(*(each.repeat(len(first), 0) for each in self.factor))
        ties = self.restrict(parts[first]).ties()[:, :-1, :-1]
        root = project(factor, ties, np.zeros(ties.shape[:2])).root
        idle = np.logical_not(root.any(2))[:, self.order[optional]]
        return idle[copies] & parts[:, self.owner[optional]]

    def without(self, subsets: np.ndarray, nodes: np.ndarray, terms: np.ndarray) -> Maxima:
        """Dropping columns J adds b_J' (C_JJ)^-1 b_J to the sum of squares; C is (X'X)^-1."""
        x, y, owner = self._reduced
        redundant = self._redundant(subsets)
        present, diagonal = subsets[:, owner] & ~redundant, np.arange(len(owner))
        gram = (x.T @ x) * (present[:, :, None] & present[:, None, :])
        gram[:, diagonal, diagonal] += ~present + 1e-14
        inverse, coef = np.linalg.inv(gram), np.zeros(present.shape)
        for _ in range(2):  # the second round wins back the digits that X'X loses
            coef += (inverse @ (((y - coef @ x.T) @ x) * present)[..., None])[..., 0]
        squares, inflation = np.square(y - coef @ x.T).sum(1), inverse[:, diagonal, diagonal]
        is_clear = ((inflation > 0) & (inflation < _INFLATION)).all(1) & (squares > _SOUND**2)
        is_clear &= present.any(1)

        goes = self.lattice.leaving[:, owner]
        added = np.square(coef) / inflation @ goes.T
        for term in np.flatnonzero(goes.sum(1) > 1).tolist():
            rows, own = nodes[(terms == term) & is_clear[nodes]], np.flatnonzero(goes[term])
            block = coef[np.ix_(rows, own)][..., None]
            solved = np.linalg.solve(inverse[np.ix_(rows, own, own)], block)
            added[rows, term] = (block * solved).sum((1, 2))
        k = self.slots - (~present).sum(1)[:, None] - present.astype(float) @ goes.T
        loglik = self._loglik(squares[nodes] + added[nodes, terms])
        is_flat = (redundant.sum(1) > 0)[nodes]
        status = is_flat * np.int8(Status.UNIDENTIFIED)
        maxima = Maxima(loglik, k[nodes, terms].astype(np.int64), status)
        # A redundant column can take the place of one that is dropped.
        is_replaced = is_flat & (self.lattice.leaving @ self._entangled)[terms]
        rest = np.flatnonzero(~is_clear[nodes] | is_replaced)
        if len(rest):
            maxima.put(rest, super().without(subsets, nodes[rest], terms[rest]))
        return maxima


def upper(matrices: np.ndarray) -> np.ndarray:
    """Return the R of each QR factorisation."""
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def _absorb(triangles: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Rotate one more row into each triangle, in place. The last axis runs over triangles."""
    for i in range(len(row) - 1):
        # The small shift turns 0 / 0 into no rotation.
        a, b = triangles[i, i] + 1e-150, row[i]
        length = np.sqrt(a * a + b * b)
        cos, sin, top, rest = a / length, b / length, triangles[i, i + 1 :], row[i + 1 :]
        triangles[i, i], taken = length, sin * top
        top *= cos
        top += sin * rest
        rest *= cos
        rest -= taken
    triangles[-1, -1] = np.sqrt(np.square(triangles[-1, -1]) + np.square(row[-1]))
    return triangles
