"""Which subsets of some terms are models. A subset is a row of Booleans, one for each term.

A term can need others, as an interaction needs its main effects, and `Lattice` holds those rules.
`keys` packs subsets into numbers, by which tables of them are sorted and searched.
"""

import math
from dataclasses import dataclass

import numpy as np

# The most subsets that are listed. A table's time and memory double with each further term, so
# beyond this the user is sent to branch and bound.
MOST_LISTED = 1 << 22

_INTEGER_KEY_BYTES = 8  # keys that fit a uint64 sort faster as that than as strings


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
        # In floats, the product goes to BLAS.
        is_needed = subsets.astype(np.float32) @ self.needs.astype(np.float32) > 0
        return subsets | is_needed

    def allows(self, subsets: np.ndarray) -> np.ndarray:
        """Say which subsets are models."""
        return (self.closed(subsets) == subsets).all(-1) & (subsets.sum(-1) <= self.most)

    @property
    def leaving(self) -> np.ndarray:
        """Terms x terms: what goes when each term goes."""
        return self.needs.T | np.eye(self.size, dtype=bool)

    def surely_exceeds(self, limit: int) -> bool:
        """Count only the subsets of the terms that need no other, which takes no time."""
        independent = int((~self.needs.any(1)).sum())
        sizes = range(min(independent, self.most) + 1)
        return sum(math.comb(independent, size) for size in sizes) > limit

    def listing(self, limit: int) -> np.ndarray | None:
        """Return all subsets in the order of their `keys`, or None if they pass the limit."""
        if self.surely_exceeds(limit):
            return None
        subsets, sizes = np.zeros((1, self.size), bool), np.zeros(1, np.int16)
        for term, needed in enumerate(self.needs):
            can_take = (sizes < self.most) & subsets[:, needed].all(1)
            if len(subsets) + np.count_nonzero(can_take) > limit:
                return None
            # A subset that can take the term is doubled, and the first copy takes it.
            copies = can_take + 1
            first_copies = copies.cumsum() - copies
            subsets, sizes = subsets.repeat(copies, 0), sizes.repeat(copies)
            takes = np.zeros(len(subsets), bool)
            takes[first_copies] = can_take
            subsets[:, term] = takes
            sizes += takes
        return subsets


def keys(subsets: np.ndarray) -> np.ndarray:
    """Return a sortable key for each subset. Those that have the earlier terms come first."""
    bits = np.packbits(~subsets, 1)
    count, byte_count = bits.shape
    padded = np.zeros((count, max(byte_count, _INTEGER_KEY_BYTES)), np.uint8)
    padded[:, :byte_count] = bits
    if byte_count <= _INTEGER_KEY_BYTES:
        return padded.view(">u8")[:, 0].astype(np.uint64)
    return padded.view(f"S{byte_count}")[:, 0]


def distinct(subsets: np.ndarray) -> np.ndarray:
    """Return the rows at which each subset first occurs, in the order of their keys."""
    return np.unique(keys(subsets), return_index=True)[1]


def locate(sorted_keys: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """Find subsets among some sorted keys. Those that are absent get -1."""
    wanted = keys(subsets)
    rows = np.minimum(np.searchsorted(sorted_keys, wanted), len(sorted_keys) - 1)
    return np.where(sorted_keys[rows] == wanted, rows, -1)
