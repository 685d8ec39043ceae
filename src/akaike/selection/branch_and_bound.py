"""The best subsets by branch and bound, after Furnival and Wilson (1974).

A node stands for the subsets between the terms that it ``must`` have and those that it ``may``.
None has a higher likelihood than the largest, nor a smaller k than the smallest.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from akaike.errors import ModelError
from akaike.problem import Status
from akaike.selection.fitter import Maxima, SubsetFitter
from akaike.selection.lattice import distinct
from akaike.selection.least_squares import LeastSquares

_SLACK = 1e-4  # in log-likelihood: more than the error of any maximum that serves as a bound
_NO_BOUND = 1e300
_GRID = 257

Score = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Counting(NamedTuple):
    """For a model whose k is ``base`` plus its terms' ``widths``, less at most ``redundant``."""

    base: int
    widths: np.ndarray
    redundant: int

    def declared(self, subsets: np.ndarray) -> np.ndarray:
        return self.base + subsets @ self.widths


class _Nodes(NamedTuple):
    may: np.ndarray
    must: np.ndarray
    ceiling: np.ndarray  # of the log-likelihood
    floor: np.ndarray  # of k
    redundant: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "_Nodes":
        return _Nodes(*(each[rows] for each in self))


class BranchAndBound:
    """A search for the ``top`` lowest scores. Without ``counting``, k is learnt by fitting.

    Attributes:
        found: The best subsets so far, and all that could tie with them.
        lost: Some of the subsets that were met and had no maximum.
    """

    def __init__(
        self, lanes: SubsetFitter, score: Score, top: int, counting: Counting | None
    ) -> None:
        self.lanes, self.score, self.top, self.counting = lanes, score, top, counting
        self.lattice = lanes.lattice
        self.found = self.lost = np.zeros((0, self.lattice.size), bool)
        self.maxima = Maxima.empty(0)
        self.cutoff, self.cutoff_k = np.inf, np.inf

    def run(self, advance: Callable[[int], None]) -> "BranchAndBound":
        """Search, and tell ``advance`` how many nodes are taken up."""
        ends = np.repeat([[True], [False]], self.lattice.size, 1)
        maxima = self._offer(ends, self.lanes.maxima(ends))
        self._check_monotone(np.append(maxima.loglik, self._descend(ends[:1])), int(maxima.k[0]))
        self._look_around()
        redundant = np.array([self.counting.redundant if self.counting else 0])
        root = _Nodes(ends[:1], ends[1:], np.array([_NO_BOUND]), np.zeros(1, int), redundant)
        stack = [self._bounded(root, maxima.take(np.zeros(1, int)))]
        while stack:
            taken = self._next(stack)
            nodes = self._promising_at_some_size(taken)
            if len(nodes.may):
                stack.append(self._open(nodes))
            advance(len(taken.may))
        return self

    def _next(self, stack: list[_Nodes]) -> _Nodes:
        """Take a batch of the latest nodes, so that the stack stays shallow."""
        parts, room = [], self.lanes.batch
        while stack and room:
            nodes = stack.pop()
            if len(nodes.may) > room:
                stack.append(nodes.take(slice(room, None)))
            parts.append(self._promising(nodes.take(slice(room))))
            room -= len(parts[-1].may)
        return _Nodes(*map(np.concatenate, zip(*parts, strict=True)))

    def _within_reach(self, loglik: np.ndarray, k: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            hope = self.score(loglik + _SLACK, k)
        return ~((hope > self.cutoff) | ((hope == np.inf) & (k > self.cutoff_k)))

    def _promising(self, nodes: _Nodes) -> _Nodes:
        return nodes.take(self._within_reach(nodes.ceiling, nodes.floor))

    def _promising_at_some_size(self, nodes: _Nodes) -> _Nodes:
        """Many weak terms cost more together than any does alone, which least squares can bound."""
        if not (isinstance(self.lanes, LeastSquares) and len(nodes.may)):
            return nodes
        loglik, k = self.lanes.ceilings(nodes.may, nodes.must, self._price())
        rows = np.flatnonzero(~np.isnan(loglik[:, 0]))
        hopeless = ~self._within_reach(loglik[rows], k[rows]).any(1)
        return nodes.take(np.delete(np.arange(len(k)), rows[hopeless]))

    def _price(self) -> float:
        """Return the log-likelihood that the criterion asks for a parameter, near the leader."""
        if not len(self.found):
            return 1.0
        loglik, k = self.maxima.loglik[0], self.maxima.k[0]
        with np.errstate(all="ignore"):
            own, poorer, larger = self.score(loglik - np.array([0, 1, 0]), k + np.array([0, 0, 1]))
            price = (larger - own) / (poorer - own)
        return float(price) if 0 < price < np.inf else 1.0

    def _offer(self, subsets: np.ndarray, maxima: Maxima) -> Maxima:
        """Keep those of the subsets that may be among the best."""
        is_lost = np.isnan(maxima.loglik)
        if is_lost.any() and len(self.lost) < self.top:
            self.lost = np.concatenate([self.lost, subsets[is_lost & self.lattice.allows(subsets)]])
            self.lost = self.lost[distinct(self.lost)]
        rows = np.flatnonzero(~is_lost & self._within_reach(maxima.loglik, maxima.k))
        rows = rows[self.lattice.allows(subsets[rows])]
        if not len(rows):
            return maxima
        found = np.concatenate([self.found, subsets[rows]])
        known = Maxima(*map(np.concatenate, zip(self.maxima, maxima.take(rows), strict=True)))
        rows = distinct(found)
        sure = self.score(known.loglik[rows] - _SLACK, known.k[rows])
        order = np.lexsort((known.k[rows], sure))
        if len(rows) >= self.top and not np.isnan(sure[last := order[self.top - 1]]):
            self.cutoff = sure[last] + 1e-8 + 1e-13 * min(abs(sure[last]), _NO_BOUND)
            self.cutoff_k = known.k[rows[last]]
        rows = rows[order]
        rows = rows[self._within_reach(known.loglik[rows], known.k[rows])]
        self.found, self.maxima = found[rows], known.take(rows)
        return maxima

    def _drop(self, subsets: np.ndarray, nodes: np.ndarray, terms: np.ndarray) -> tuple:
        smaller = subsets[nodes] & ~self.lattice.leaving[terms]
        return smaller, self._offer(smaller, self.lanes.without(subsets, nodes, terms))

    def _descend(self, subset: np.ndarray) -> np.ndarray:
        """Eliminate terms greedily, for a first cutoff. Return the likelihoods that were met."""
        met = [np.zeros(0)]
        while subset.any():
            smaller, maxima = self._drop(subset, *np.nonzero(subset))
            subset = smaller[[np.nan_to_num(maxima.loglik, nan=-np.inf).argmax()]]
            met.append(maxima.loglik)
        return np.concatenate(met)

    def _look_around(self) -> None:
        """Lower the cutoff by adding or removing one term, for as long as the leader changes."""
        leader = None
        while len(self.found) and not np.array_equal(leader, self.found[0]):  # type: ignore[arg-type]
            leader, flips = self.found[0], np.eye(self.lattice.size, dtype=bool)
            near = np.concatenate([each ^ flips for each in self.found[:3]])
            near = near[self.lattice.allows(near)]
            self._offer(near, self.lanes.maxima(near))

    def _check_monotone(self, loglik: np.ndarray, most: int) -> None:
        loglik = loglik[np.isfinite(loglik)]
        if not len(loglik):
            return
        grid = np.union1d(loglik, np.linspace(loglik.min() - 1, loglik.max() + 1, _GRID))
        least = self.counting.base - self.counting.redundant if self.counting else 0
        sizes = np.arange(max(least, 0), max(most, self.lanes.slots) + 1)
        with np.errstate(all="ignore"):
            scores = self.score(*np.broadcast_arrays(grid[:, None], sizes))
            lowered = np.where(np.isinf(scores), scores, scores - 1e-12 * np.abs(scores))
        if not ((lowered[1:] <= scores[:-1]).all() and (lowered[:, :-1] <= scores[:, 1:]).all()):
            raise ModelError(
                "top= needs a monotone criterion: one that never rises with the log-likelihood "
                "and never falls with k. This one is not. Leave out top= to list every subset."
            )

    def _bounded(self, nodes: _Nodes, maxima: Maxima) -> _Nodes:
        """Tighten what nodes inherit by their own maxima, and drop those that cannot win."""
        nodes = nodes._replace(
            ceiling=np.where(np.isnan(maxima.loglik), nodes.ceiling, maxima.loglik)
        )
        is_open = (nodes.may & ~nodes.must).any(1) & ~(nodes.must & ~nodes.may).any(1)
        is_open &= nodes.must.sum(1) <= self.lattice.most
        if self.counting is not None:
            own = self.counting.declared(nodes.may) - maxima.k
            redundant = np.where(maxima.status <= Status.UNIDENTIFIED, own, nodes.redundant)
            floor = np.maximum(nodes.floor, self.counting.declared(nodes.must) - redundant)
            return self._promising(nodes._replace(floor=floor, redundant=redundant).take(is_open))
        # Holding one parameter can leave others without effect, so only a fit tells k.
        nodes = self._promising(nodes.take(is_open))
        least = self._offer(nodes.must, self.lanes.maxima(nodes.must))
        floor = np.where(least.status <= Status.UNIDENTIFIED, least.k, nodes.floor)
        return self._promising(nodes._replace(floor=floor))

    def _open(self, parents: _Nodes) -> _Nodes:
        """Give each undecided term a child that lacks it, and has all that matter more."""
        nodes, terms = np.nonzero(parents.may & ~parents.must)
        may, maxima = self._drop(parents.may, nodes, terms)
        loglik = np.full(parents.may.shape, np.inf)
        loglik[nodes, terms] = np.nan_to_num(maxima.loglik, nan=_NO_BOUND)
        if self.counting is not None:
            # Terms that stand in for each other go first: until they are decided, k is vague.
            is_spare = maxima.k >= (self.counting.declared(parents.may) - parents.redundant)[nodes]
            is_spare &= ~np.isnan(maxima.loglik)
            loglik[nodes[is_spare], terms[is_spare]] = -np.inf
        place = loglik.argsort(1).argsort(1).astype(np.int16)
        children = parents.take(nodes)
        must = self.lattice.closed(children.must | (place[nodes] < place[nodes, terms, None]))
        children = self._bounded(children._replace(may=may, must=must), maxima)
        return children.take(np.argsort(-children.ceiling))
