"""Guess each subset's maximum from the full model's, so that few steps remain.

The first guess maximises the quadratic that approximates the full model, with the subset's missing
terms held. Once some subsets are solved, a regression on what is held corrects the other guesses.
"""

import numpy as np

from akaike import shortcuts
from akaike.infer.fitted import Fitted
from akaike.problem import Restrictions, Solution, Status
from akaike.shortcuts import Shortcut
from akaike.solve.learnt_starts import SlotRegression, rowwise_product
from akaike.solve.thresholds import TINY

# As a share of the diagonal of the information. It keeps nearly collinear slots solvable, and is
# too small to move the others.
_RIDGE = 1e-10
# The most that a guess moves a bounded slot, which is a logarithm: a factor of 7. On that scale the
# quadratic holds only nearby.
_MAX_LOG_SHIFT = 2


class SubsetStarts:
    """Gives warm starts for restrictions of the full model, whose maximum must be regular.

    ``off`` is where each slot lies when it is held.
    """

    def __init__(self, full: Fitted, off: np.ndarray) -> None:
        free, self.bounded = full.restricted.restrictions.free, full.space.bounded
        cov_factor = full.solution.cov_factor[0] * free[:, None]
        scale = np.where(free, np.linalg.norm(cov_factor, axis=1), 1.0)
        inverse = np.linalg.pinv(cov_factor / scale[:, None]) / scale
        self.information = inverse.T @ inverse
        self.centre = np.nan_to_num(full.solution.point[0])
        self.gap = free * np.nan_to_num(self.centre - off, posinf=0.0, neginf=0.0)
        self.correction: SlotRegression | None = None

    def __call__(self, restrictions: Restrictions) -> np.ndarray:
        points, loss = self._quadratic_maxima(restrictions.free)
        if self.correction is None:
            return points
        return points + self.correction(_features(restrictions.free, loss))

    def learn(self, restrictions: Restrictions, solution: Solution) -> None:
        """Regress the quadratic's errors, in these solved subsets, on what is held."""
        if not shortcuts.takes(Shortcut.LEARNT_STARTS):
            return
        points, loss = self._quadratic_maxima(restrictions.free)
        usable = restrictions.free & (solution.status == Status.OK)[:, None]
        errors = np.where(usable, solution.point, points) - points
        self.correction = SlotRegression(_features(restrictions.free, loss), errors, usable)

    def _quadratic_maxima(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the quadratic's maxima, and their losses as shares of that with all terms held."""
        information, diagonal = self.information, np.arange(len(self.centre))
        held_gap = ~free * self.gap
        slope = rowwise_product(held_gap, information)  # once the held slots have moved
        curvature = information * (free[:, :, None] & free[:, None, :])
        curvature[:, diagonal, diagonal] = np.where(
            free, (1 + _RIDGE) * information.diagonal(), 1.0
        )
        shift = np.linalg.solve(curvature, (slope * free)[..., None])[..., 0]
        loss = ((held_gap - shift) * slope).sum(1, keepdims=True)
        loss /= self.gap @ information @ self.gap + TINY
        shift = np.where(self.bounded, shift.clip(-_MAX_LOG_SHIFT, _MAX_LOG_SHIFT), shift)
        return self.centre + shift, loss


def _features(free: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """Return what foretells the quadratic's errors, which mostly add up, term by term."""
    held = np.column_stack([np.ones(len(free)), ~free])
    return np.column_stack([held, held * loss, loss**2])
