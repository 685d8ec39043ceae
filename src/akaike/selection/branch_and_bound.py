"""The best subsets by branch and bound, after Furnival and Wilson (1974).

A node stands for all the subsets between a smallest and a largest one. None of them has a higher
likelihood than the largest, nor a smaller k than the smallest, so those two numbers bound their
scores. A node whose bound cannot match the `Incumbents` is dropped. Any other is split into a child
for each undecided term. With undecided terms a, b and c, in order of importance, the children are
the subsets that lack a, those that have a and lack b, and those that have a and b and lack c.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from akaike.errors import ModelError
from akaike.problem import Status
from akaike.selection.fitter import Maxima, SubsetFitter
from akaike.selection.incumbents import HUGE, Incumbents, Score
from akaike.selection.least_squares import LeastSquares

# The local search tries the neighbours of this many of the best subsets. It only finds a first
# cutoff, so the number affects the time and not the result.
_LOCAL_SEARCH_WIDTH = 3

# A criterion is tested at this many log-likelihoods, which span those that were met and a margin
# beyond. A coarser grid could step over a short rise.
_MONOTONE_GRID = 257
_MONOTONE_MARGIN = 1
_MONOTONE_TOLERANCE = 1e-12  # relative: a rise this small is rounding in the criterion


class Counting(NamedTuple):
    """For a model whose k is ``base`` plus its terms' ``widths``, less at most ``redundant``."""

    base: int
    widths: np.ndarray
    redundant: int

    def declared(self, subsets: np.ndarray) -> np.ndarray:
        """Return the k that each subset would have without redundant columns."""
        return self.base + subsets @ self.widths


class _Nodes(NamedTuple):
    """Nodes, one a row, with limits that hold for every subset from smallest to largest."""

    largest: np.ndarray
    smallest: np.ndarray
    most_loglik: np.ndarray
    least_k: np.ndarray
    most_redundant: np.ndarray  # columns; used only with a `Counting`

    @property
    def size(self) -> int:
        return len(self.largest)

    @property
    def undecided(self) -> np.ndarray:
        return self.largest & ~self.smallest

    def take(self, rows: np.ndarray | slice) -> "_Nodes":
        return _Nodes(*(array[rows] for array in self))

    @staticmethod
    def joined(parts: list["_Nodes"]) -> "_Nodes":
        return _Nodes(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


class BranchAndBound:
    """A search for the ``top`` lowest scores. Without ``counting``, k is learnt by fitting."""

    def __init__(
        self, fitter: SubsetFitter, score: Score, top: int, counting: Counting | None
    ) -> None:
        self.fitter, self.score, self.counting = fitter, score, counting
        self.lattice = fitter.lattice
        self.incumbents = Incumbents(self.lattice, score, top)

    @property
    def found(self) -> np.ndarray:
        """The best subsets so far, and all that could tie with them."""
        return self.incumbents.subsets

    @property
    def lost(self) -> np.ndarray:
        """Some of the subsets that were met and had no maximum."""
        return self.incumbents.failures

    def run(self, advance: Callable[[int], None]) -> "BranchAndBound":
        """Search, and tell ``advance`` how many nodes are taken up."""
        full = np.ones((1, self.lattice.size), bool)
        empty = ~full
        extremes = self._fit(np.concatenate([full, empty]))
        # Two quick searches find good incumbents, so that bounds have a cutoff to meet.
        met = np.append(extremes.loglik, self._eliminate_backward(full))
        self._check_monotone(met, full_k=int(extremes.k[0]))
        self._search_locally()

        root = _Nodes(
            largest=full,
            smallest=empty,
            most_loglik=np.array([HUGE]),
            least_k=np.zeros(1, int),
            most_redundant=np.array([self.counting.redundant if self.counting else 0]),
        )
        stack = [self._bound(root, extremes.take(np.zeros(1, int)))]
        while stack:
            taken = self._pop(stack)
            nodes = self._promising_at_some_size(taken)
            if nodes.size:
                stack.append(self._branch(nodes))
            advance(taken.size)
        return self

    def _fit(self, subsets: np.ndarray) -> Maxima:
        """Maximise subsets, and offer them as incumbents."""
        maxima = self.fitter.maxima(subsets)
        self.incumbents.offer(subsets, maxima)
        return maxima

    def _fit_without(
        self, subsets: np.ndarray, rows: np.ndarray, terms: np.ndarray
    ) -> tuple[np.ndarray, Maxima]:
        """Do the same for each ``subsets[rows[i]]`` less ``terms[i]``, and return those too."""
        smaller = subsets[rows] & ~self.lattice.leaving[terms]
        maxima = self.fitter.without(subsets, rows, terms)
        self.incumbents.offer(smaller, maxima)
        return smaller, maxima

    def _eliminate_backward(self, subset: np.ndarray) -> np.ndarray:
        """Drop the least useful term until none is left. Return the log-likelihoods met."""
        met = [np.zeros(0)]
        while subset.any():
            rows, terms = np.nonzero(subset)
            smaller, maxima = self._fit_without(subset, rows, terms)
            subset = smaller[[np.nan_to_num(maxima.loglik, nan=-np.inf).argmax()]]
            met.append(maxima.loglik)
        return np.concatenate(met)

    def _search_locally(self) -> None:
        """Add or remove one term from the best subsets, for as long as the leader changes."""
        flips = np.eye(self.lattice.size, dtype=bool)
        while len(self.found):
            leaders = self.found[:_LOCAL_SEARCH_WIDTH]
            neighbours = np.concatenate([subset ^ flips for subset in leaders])
            self._fit(neighbours[self.lattice.allows(neighbours)])
            if np.array_equal(self.found[:1], leaders[:1]):
                break

    def _check_monotone(self, met: np.ndarray, full_k: int) -> None:
        """Refuse a criterion for which bounds would not hold, near the log-likelihoods ``met``."""
        met = met[np.isfinite(met)]
        if not len(met):
            return
        low, high = met.min() - _MONOTONE_MARGIN, met.max() + _MONOTONE_MARGIN
        loglik = np.union1d(met, np.linspace(low, high, _MONOTONE_GRID))
        least_k = self.counting.base - self.counting.redundant if self.counting else 0
        k = np.arange(max(least_k, 0), max(full_k, self.fitter.slots) + 1)
        with np.errstate(all="ignore"):
            scores = self.score(*np.broadcast_arrays(loglik[:, None], k))
            allowance = _MONOTONE_TOLERANCE * np.abs(scores)
            lowered = np.where(np.isinf(scores), scores, scores - allowance)
        falls_with_loglik = (lowered[1:] <= scores[:-1]).all()
        rises_with_k = (lowered[:, :-1] <= scores[:, 1:]).all()
        if not (falls_with_loglik and rises_with_k):
            raise ModelError(
                "top= needs a monotone criterion: one that never rises with the log-likelihood "
                "and never falls with k. This one is not. Leave out top= to list every subset."
            )

    def _pop(self, stack: list[_Nodes]) -> _Nodes:
        """Take a batch of the latest promising nodes, so that the stack stays shallow."""
        parts, room = [], self.fitter.nodes_at_once
        while stack and room:
            nodes = stack.pop()
            if nodes.size > room:
                stack.append(nodes.take(slice(room, None)))
            parts.append(self._promising(nodes.take(slice(room))))
            room -= parts[-1].size
        return _Nodes.joined(parts)

    def _promising(self, nodes: _Nodes) -> _Nodes:
        """Keep the nodes that could hold one of the best subsets."""
        return nodes.take(self.incumbents.could_admit(nodes.most_loglik, nodes.least_k))

    def _promising_at_some_size(self, nodes: _Nodes) -> _Nodes:
        """Test the subsets of each size apart, which only least squares has bounds for.

        A node's own bound pairs the likelihood of its largest subset with the k of its smallest.
        Among many weak terms that rules out little, though dropping them all would cost much.
        """
        if not (isinstance(self.fitter, LeastSquares) and nodes.size):
            return nodes
        price = self.incumbents.price()
        loglik, k = self.fitter.bounds_by_size(nodes.largest, nodes.smallest, price)
        has_bounds = ~np.isnan(loglik[:, 0])
        is_promising = np.ones(nodes.size, bool)
        could_admit = self.incumbents.could_admit(loglik[has_bounds], k[has_bounds])
        is_promising[has_bounds] = could_admit.any(1)
        return nodes.take(is_promising)

    def _branch(self, parents: _Nodes) -> _Nodes:
        """Give each undecided term a child that lacks it, and has all the more important ones."""
        rows, terms = np.nonzero(parents.undecided)
        largest, maxima = self._fit_without(parents.largest, rows, terms)
        places = self._places_by_importance(parents, rows, terms, maxima)
        more_important = places[rows] < places[rows, terms, None]
        children = parents.take(rows)
        smallest = self.lattice.closed(children.smallest | more_important)
        children = self._bound(children._replace(largest=largest, smallest=smallest), maxima)
        return children.take(np.argsort(-children.most_loglik))

    def _places_by_importance(
        self, parents: _Nodes, rows: np.ndarray, terms: np.ndarray, without: Maxima
    ) -> np.ndarray:
        """Rank each parent's terms, with 0 for the one whose loss costs the most likelihood.

        The child that lacks the first term has the most subsets, and so gets the lowest bound.
        """
        loglik = np.full(parents.largest.shape, np.inf)  # decided terms go last
        loglik[rows, terms] = np.nan_to_num(without.loglik, nan=HUGE)
        if self.counting is not None:
            # Terms that stand in for each other go first: until they are decided, k is vague.
            parent_k = self.counting.declared(parents.largest) - parents.most_redundant
            is_replaceable = (without.k >= parent_k[rows]) & ~np.isnan(without.loglik)
            loglik[rows[is_replaceable], terms[is_replaceable]] = -np.inf
        return loglik.argsort(1).argsort(1).astype(np.int16)

    def _bound(self, nodes: _Nodes, of_largest: Maxima) -> _Nodes:
        """Tighten the limits that nodes inherit, and keep the nodes that are worth splitting."""
        most_loglik = np.where(np.isnan(of_largest.loglik), nodes.most_loglik, of_largest.loglik)
        nodes = nodes._replace(most_loglik=most_loglik)
        # Dropping a term also drops those that need it, which the smallest subset may have.
        is_empty = (nodes.smallest & ~nodes.largest).any(1)
        is_too_large = nodes.smallest.sum(1) > self.lattice.most
        can_split = nodes.undecided.any(1) & ~is_empty & ~is_too_large
        if self.counting is None:
            nodes = self._with_fitted_k(self._promising(nodes.take(can_split)))
        else:
            nodes = _with_counted_k(nodes, of_largest, self.counting).take(can_split)
        return self._promising(nodes)

    def _with_fitted_k(self, nodes: _Nodes) -> _Nodes:
        """Fit the smallest subsets for their k: holding one parameter can idle others."""
        of_smallest = self._fit(nodes.smallest)
        return nodes._replace(least_k=np.where(_tells_k(of_smallest), of_smallest.k, nodes.least_k))


def _with_counted_k(nodes: _Nodes, of_largest: Maxima, counting: Counting) -> _Nodes:
    """Limit k without a fit. No subset has more redundant columns than the largest."""
    redundant = counting.declared(nodes.largest) - of_largest.k
    most_redundant = np.where(_tells_k(of_largest), redundant, nodes.most_redundant)
    least_k = np.maximum(nodes.least_k, counting.declared(nodes.smallest) - most_redundant)
    return nodes._replace(least_k=least_k, most_redundant=most_redundant)


def _tells_k(maxima: Maxima) -> np.ndarray:
    """Say which maxima are interior ones, whose k can be trusted to bound others."""
    return maxima.status <= Status.UNIDENTIFIED
