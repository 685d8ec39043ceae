"""What dropping columns adds to the residual sums of squares of many fits, for branch and bound.

Its job is to find the best few subsets of 40 terms quickly. That needs the inverse of X'X at
thousands of nodes that each have most of the columns, and the normal equations give it in a
fraction of the time of `project`. They lose digits to collinearity, which a bound can afford:
`DropBounds.is_accurate` says where it cannot, and no number from here reaches the user.
"""

import numpy as np

from akaike.linear_algebra import relaxation

# The variance inflation factor up to which a fit gives bounds. The inverse loses about as many
# digits as this has, which leaves ten.
_MOST_INFLATION = 1e6

# For a response of unit length, a smaller residual sum of squares may owe much to rounding. The
# log-likelihood goes by its logarithm, and so would be no bound.
_SMALLEST_SUM = 1e-18

# Added to the unit diagonal of X'X so that one singular matrix does not stop the inversion of all.
# Its inflation is then far beyond the limit.
_RIDGE = 1e-14

_ROUNDS = 2  # the second solves for the residual of the first, and wins back digits that X'X loses


class DropBounds:
    """The fits of y on subsets of the columns of x, one for each row of ``present``.

    The columns have unit length, and y has at most that.

    Attributes:
        squares: The residual sum of squares of each fit.
        is_accurate: Whether that, and all that follows from the fit, can serve as a bound.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, present: np.ndarray) -> None:
        diagonal = np.arange(x.shape[1])
        # An absent column becomes one of the identity, so that all matrices have one size.
        gram = (x.T @ x) * (present[:, :, None] & present[:, None, :])
        gram[:, diagonal, diagonal] += ~present + _RIDGE
        self.present = present
        self._inverse = np.linalg.inv(gram)
        self._coef = np.zeros(present.shape)
        for _ in range(_ROUNDS):
            moments = ((y - self._coef @ x.T) @ x) * present
            self._coef += (self._inverse @ moments[..., None])[..., 0]
        self.squares = np.square(y - self._coef @ x.T).sum(1)
        inflation = self._inverse.diagonal(0, 1, 2)
        is_stable = ((inflation > 0) & (inflation < _MOST_INFLATION)).all(1)
        self.is_accurate = is_stable & (self.squares > _SMALLEST_SUM) & present.any(1)

    def added(self, column_sets: np.ndarray, fits: np.ndarray, dropped: np.ndarray) -> np.ndarray:
        """Return what fit ``fits[i]`` adds to its squares by losing ``column_sets[dropped[i]]``.

        For the columns J, that is b_J' (C_JJ)^-1 b_J, where C is the inverse of X'X.
        """
        # Right for the sets of one column; the others are put right below.
        added = np.square(self._coef) / self._inverse.diagonal(0, 1, 2) @ column_sets.T
        for index in np.flatnonzero(column_sets.sum(1) > 1).tolist():
            rows = fits[(dropped == index) & self.is_accurate[fits]]
            columns = np.flatnonzero(column_sets[index])
            coef = self._coef[np.ix_(rows, columns)][..., None]
            solved = np.linalg.solve(self._inverse[np.ix_(rows, columns, columns)], coef)
            added[rows, index] = (coef * solved).sum((1, 2))
        return added[fits, dropped]

    def least_added(self, among: np.ndarray, relative_price: float) -> np.ndarray:
        """Bound from below what each fit adds by losing any 0, 1, ... of the columns ``among``.

        The bounds are tightest for a search in which losing a column is worth ``relative_price``
        times the sum of squares. They are 0 for a fit that is not accurate.
        """
        counts = among.sum(1) * self.is_accurate
        added = np.zeros((len(among), among.shape[1] + 1))
        for count in np.unique(counts[counts > 0]).tolist():
            rows = np.flatnonzero(counts == count)
            columns = among[rows].nonzero()[1].reshape(-1, count)
            covariance = self._inverse[rows[:, None, None], columns[..., None], columns[:, None]]
            sd = np.sqrt(covariance.diagonal(0, 1, 2))
            t = self._coef[rows[:, None], columns] / sd
            correlations = covariance / (sd[..., None] * sd[:, None])
            price = relative_price * self.squares[rows]
            added[rows, : count + 1] = relaxation.least_added(t, correlations, price)
        return added
