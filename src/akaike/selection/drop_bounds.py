"""What dropping columns adds to a sum of squares, from the normal equations of many subsets."""

import numpy as np

from akaike.selection.relaxation import least_added

_INFLATION = 1e6  # the variance inflation up to which the normal equations give a bound
_EXACT = 1e-18  # a sum of squares that rounding may have made


class DropBounds:
    """The fits of y, at unit length or less, on the ``present`` columns of x, at unit length.

    Attributes:
        squares: The residual sum of squares of each fit.
        is_clear: Whether it, and all that follows from it, is accurate enough for a bound.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, present: np.ndarray) -> None:
        diagonal = np.arange(x.shape[1])
        gram = (x.T @ x) * (present[:, :, None] & present[:, None, :])
        gram[:, diagonal, diagonal] += ~present + 1e-14
        inverse, coef = np.linalg.inv(gram), np.zeros(present.shape)
        for _ in range(2):  # the second round wins back the digits that X'X loses
            coef += (inverse @ (((y - coef @ x.T) @ x) * present)[..., None])[..., 0]
        self.present, self.inverse, self.coef = present, inverse, coef
        self.squares, inflation = np.square(y - coef @ x.T).sum(1), inverse.diagonal(0, 1, 2)
        is_stable = ((inflation > 0) & (inflation < _INFLATION)).all(1)
        self.is_clear = is_stable & (self.squares > _EXACT) & present.any(1)

    def added(self, groups: np.ndarray, fits: np.ndarray, dropped: np.ndarray) -> np.ndarray:
        """Return b_J' (C_JJ)^-1 b_J for each fit and its ``dropped`` group J; C is (X'X)^-1."""
        added = np.square(self.coef) / self.inverse.diagonal(0, 1, 2) @ groups.T
        for group in np.flatnonzero(groups.sum(1) > 1).tolist():
            rows = fits[(dropped == group) & self.is_clear[fits]]
            own = np.flatnonzero(groups[group])
            block = self.coef[np.ix_(rows, own)][..., None]
            solved = np.linalg.solve(self.inverse[np.ix_(rows, own, own)], block)
            added[rows, group] = (block * solved).sum((1, 2))
        return added[fits, dropped]

    def least_added(self, among: np.ndarray, price: float) -> np.ndarray:
        """Bound what any 0, 1, ... of some columns add. One is worth ``price`` times the sum."""
        counts, added = among.sum(1) * self.is_clear, np.zeros((len(among), among.shape[1] + 1))
        for count in np.unique(counts[counts > 0]).tolist():
            rows = np.flatnonzero(counts == count)
            at, own = rows[:, None], among[rows].nonzero()[1].reshape(-1, count)
            block = self.inverse[at[..., None], own[..., None], own[:, None]]
            sd = np.sqrt(block.diagonal(0, 1, 2))
            t, correlations = self.coef[at, own] / sd, block / (sd[..., None] * sd[:, None])
            added[rows, : count + 1] = least_added(t, correlations, price * self.squares[rows])
        return added
