"""Which subsets of some terms are models. A subset is a row of Booleans, one for each term."""

import math
from dataclasses import dataclass

import numpy as np

MOST_LISTED = 1 << 22


@dataclass(frozen=True, eq=False)
class Lattice:
    """The subsets that have at most ``most`` terms, and term j wherever ``needs[i, j]`` and term i.

    ``needs`` is transitive, and a term comes after those that it needs.
    """

    needs: np.ndarray
    most: int

    @property
    def size(self) -> int:
        return len(self.needs)

    def closed(self, subsets: np.ndarray) -> np.ndarray:
        """Add the terms that those present need."""
        if not self.needs.any():
            return subsets
        return subsets | (subsets.astype(np.float32) @ self.needs.astype(np.float32) > 0)

    def allows(self, subsets: np.ndarray) -> np.ndarray:
        return (self.closed(subsets) == subsets).all(-1) & (subsets.sum(-1) <= self.most)

    @property
    def leaving(self) -> np.ndarray:
        """Terms x terms: what goes when each term goes."""
        return self.needs.T | np.eye(self.size, dtype=bool)

    def surely_exceeds(self, limit: int) -> bool:
        """Count only the subsets of the terms that need no other, which takes no time."""
        plain = int((~self.needs.any(1)).sum())
        return sum(math.comb(plain, count) for count in range(min(plain, self.most) + 1)) > limit

    def listing(self, limit: int) -> np.ndarray | None:
        """Return all subsets in the order of their `keys`, or None if they pass the limit."""
        if self.surely_exceeds(limit):
            return None
        subsets, counts = np.zeros((1, self.size), bool), np.zeros(1, np.int16)
        for term, needed in enumerate(self.needs):
            grows = (counts < self.most) & subsets[:, needed].all(1)
            if len(grows) + np.count_nonzero(grows) > limit:
                return None
            copies = grows + 1
            subsets, counts = subsets.repeat(copies, 0), counts.repeat(copies)
            added = np.zeros(len(counts), bool)
            added[copies.cumsum() - copies] = grows
            subsets[:, term] = added
            counts += added
        return subsets


def keys(subsets: np.ndarray) -> np.ndarray:
    """Return a sortable key for each subset. Those that have the earlier terms come first."""
    count, size = subsets.shape
    packed = np.zeros((count, max(8, -(-size // 8))), np.uint8)
    packed[:, : -(-size // 8)] = np.packbits(~subsets, 1)
    if size <= 64:
        return packed.view(">u8")[:, 0].astype(np.uint64)
    return packed.view(f"S{packed.shape[1]}")[:, 0]


def distinct(subsets: np.ndarray) -> np.ndarray:
    """Return the rows at which each subset first occurs, in the order of their keys."""
    return np.unique(keys(subsets), return_index=True)[1]


def locate(ordered: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """Find subsets among some sorted keys. Those that are absent get -1."""
    wanted = keys(subsets)
    rows = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return np.where(ordered[rows] == wanted, rows, -1)
