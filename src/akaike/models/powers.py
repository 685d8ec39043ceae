"""Designs with powers of columns that lie far from 0, such as timestamps, in a basis near 0.

Rounding x**2 can erase all that tells it from a line. The powers of x - centre keep that, and
the change between the two is small enough to be done in exact arithmetic.
"""

import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from akaike.linear_algebra import ROUNDING
from akaike.models.closed_form import Chunk, Columns
from akaike.models.linear import Linear
from akaike.problem import Problem, Restrictions, Solution, Status, Tasks, reasons

_FAR = 2.0  # the centre over half the range, from which a column is moved to 0
_DATA_ROUNDING = 1e-15  # how far a datum may be from what it stands for, as with seconds / 3600

Key = tuple[int, tuple[int, ...]]  # a cofactor, and the power of each centred variable


def extent(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and half the range along the last axis; 1 where there is no range."""
    low, high = x.min(-1, keepdims=True) * 1.0, x.max(-1, keepdims=True)
    return (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)


class Expansion:
    """A design in which each column is a cofactor, such as a level's dummy, times powers.

    Args:
        design: Rows x columns, as rounded.
        x: Variables x rows.
        powers: Columns x variables.
    """

    def __init__(self, design: np.ndarray, x: np.ndarray, powers: np.ndarray) -> None:
        self.centre, self.reach = extent(x)
        ratio = (np.abs(self.centre) / self.reach)[:, 0] * (np.ptp(x, axis=1) > 0)
        self.powers = powers * (ratio > _FAR)
        cofactors = design / self._products(x)
        largest = cofactors[np.abs(cofactors).argmax(0), np.arange(len(powers))]
        self.scales = np.where(largest == 0, 1.0, largest)
        self.shares = _shares(cofactors / self.scales)
        self.columns = [self._expanded(j) for j in range(len(powers))]
        self.keys = sorted({key for column in self.columns for key in column})
        degrees = np.array([degree for _, degree in self.keys]).reshape(-1, len(x))
        self.blur = 1 + (degrees * ratio).max(1, initial=0) * _DATA_ROUNDING / ROUNDING
        self.own = self.centred(design, x)

    def _products(self, x: np.ndarray) -> np.ndarray:
        return np.prod(x.T[:, None] ** self.powers, -1)

    def _expanded(self, column: int) -> dict[Key, Fraction]:
        """Apply the binomial theorem to each (centre + reach t)^power."""
        powers = self.powers[column].tolist()
        found: dict[Key, Fraction] = {}
        places = list(zip(powers, self.centre[:, 0], self.reach[:, 0], strict=True))
        for degrees in itertools.product(*(range(power + 1) for power in powers)):
            weight = Fraction(self.scales[column]) * math.prod(
                math.comb(power, d) * Fraction(centre) ** (power - d) * Fraction(reach) ** d
                for d, (power, centre, reach) in zip(degrees, places, strict=True)
            )
            found |= {(j, degrees): weight * share for j, share in self.shares[column].items()}
        return found

    def centred(self, design: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a column for each key, and the part of the design that they do not give.

        That part is 0 except in new rows, such as those of a level that the data lack.
        """
        products, t = self._products(x), ((x - self.centre) / self.reach).T
        cofactors = design / products / self.scales
        centred, rest = np.empty((len(design), len(self.keys))), cofactors.copy()
        for at, (j, degrees) in enumerate(self.keys):
            centred[:, at] = cofactors[:, j] * np.prod(t**degrees, 1)
        for column, shares in enumerate(self.shares):
            rest[:, column] -= cofactors[:, list(shares)] @ np.array([*shares.values()], float)
        rest[np.abs(rest) < 1e-9 * np.maximum(np.abs(cofactors), 1)] = 0
        return centred, rest * products * self.scales

    def basis(self, held: Restrictions | None = None) -> "Basis":
        """Return the curves that a restriction allows, by exact Gaussian elimination."""
        size, count = len(self.columns), len(self.keys)
        # A vector holds a curve's weight on each key, and then the coefficients that give it.
        whole = np.zeros((size, count + size), object)
        for j, column in enumerate(self.columns):
            whole[j, :count] = [column.get(key, 0) for key in self.keys]
            whole[j, count + j] = Fraction(1)
        source = np.arange(size) if held is None else held.source[:size]
        pinned = np.zeros(size) if held is None else np.nan_to_num(held.pinned[:size])
        vectors = np.zeros((size + 1, count + size), object)
        for j in range(size):
            if source[j] >= 0:
                vectors[source[j]] += whole[j]
            elif pinned[j]:
                vectors[size] += Fraction(pinned[j]) * whole[j]
        for j, vector in enumerate(vectors[:size]):
            if vector[:count].any():
                pivot, used = np.abs(vector[:count]).argmax(), np.flatnonzero(vector)
                vector[used] /= vector[pivot]
                for later in j + 1 + np.flatnonzero(vectors[j + 1 :, pivot]):
                    vectors[later, used] -= vectors[later, pivot] * vector[used]
        weights, coef = np.split(vectors.astype(float).T, [count])
        return Basis(self, weights, coef)


class Basis(NamedTuple):
    """Curves that do not cancel: one for each coefficient, and last that of the fixed ones.

    Attributes:
        weights: Keys x curves. A coefficient that is not free has a curve of 0.
        coef: The coefficients of the original design x curves.
    """

    expansion: Expansion
    weights: np.ndarray
    coef: np.ndarray

    @property
    def blur(self) -> np.ndarray:
        """How many times more than usual the rounding of the data may have moved each curve."""
        return (self.expansion.blur[:, None] * np.abs(self.weights[:, :-1])).max(0, initial=1)

    @property
    def own(self) -> tuple[np.ndarray, np.ndarray]:
        """The design and the offset in this basis."""
        return self._combined(*self.expansion.own)

    def at(self, design: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the same for new rows of the original design."""
        return self._combined(*self.expansion.centred(design, x))

    def _combined(self, centred: np.ndarray, rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        curves = centred @ self.weights + rest @ self.coef
        return curves[:, :-1], curves[:, -1]


def centred_maxima(
    problem: Problem,
    tasks: Tasks,
    expand: Callable[[Columns], Expansion],
    linear: Callable[[Basis], Linear],
) -> Solution:
    """Solve each least-squares task in the basis that suits its data and its restriction."""
    shape = len(tasks.dataset), problem.space.size
    every = Restrictions(*(np.broadcast_to(each, shape) for each in tasks.restrictions))
    solution, order = Solution.empty(*shape), np.argsort(tasks.dataset, kind="stable")
    for dataset, own_tasks in itertools.groupby(order, tasks.dataset.__getitem__):
        columns = problem.dataset(int(dataset))
        expansion = expand(columns)
        for task in np.array([*own_tasks])[:, None]:
            held = every.take(task)
            basis = expansion.basis(held.take(0))
            design, fixed = basis.own
            own = {"design": design, "y": columns["y"], "offset": fixed + columns.get("offset", 0)}
            weights = np.ones((1, len(design))) * columns.get("weights", 1)
            if tasks.weights is not None:
                weights *= tasks.weights(task)[:, : len(design)]
            chunk = Chunk({k: v[None] for k, v in own.items()}, weights, np.zeros(1, int), held)
            with np.errstate(all="ignore"):
                found = linear(basis).maximum(problem, chunk)
            solution.put(task, _in_powers(problem, found, basis, held))
    return solution


def _in_powers(problem: Problem, found: Solution, basis: Basis, held: Restrictions) -> Solution:
    """Turn one maximum in a basis into that for the coefficients of the design."""
    change = basis.coef * held.free[0, :-1, None]
    found.point[0, :-1] = change @ [*found.point[0, :-1], 1.0]
    found.cov_factor[0, :-1] = change[:, :-1] @ found.cov_factor[0, :-1]
    found.no_se[0, :-1] = (change[:, :-1] != 0) @ found.no_se[0, :-1]
    if found.status[0] == Status.UNIDENTIFIED:
        entries = problem.space.entries_of(found.no_se[0])
        found.reasons[0] = (reasons.Flat(entries, redundant=int(held.free.sum() - found.k[0])),)
    return found


def _shares(columns: np.ndarray) -> list[dict[int, Fraction]]:
    """Write each column as itself or, as 1 is a sum of dummies, by simple shares of the earlier."""
    square, found = np.linalg.qr(columns, mode="r"), []
    kept: list[int] = []
    for j, column in enumerate(np.transpose(square)):
        earlier = np.take(square, kept, 1)
        solved = np.linalg.lstsq(earlier, column)[0]
        shares = [Fraction(each).limit_denominator(1000) for each in solved]
        miss = np.linalg.norm(column - earlier @ np.array(shares, float))
        if miss <= ROUNDING * np.linalg.norm(column):
            found.append({at: share for at, share in zip(kept, shares, strict=True) if share})
        else:
            found.append({j: Fraction(1)})
            kept.append(j)
    return found
