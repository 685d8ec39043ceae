"""Guess each subset's maximum from the full model's, so that few steps remain."""

import numpy as np

from akaike.infer.fitted import Fitted
from akaike.problem import Restrictions, Solution, Status


class Hints:
    """Maxima of the quadratic that approximates the full model, which must be regular.

    ``off`` is where each slot lies when it is held.
    """

    def __init__(self, full: Fitted, off: np.ndarray) -> None:
        free, self.bounded = full.restricted.restrictions.free, full.space.bounded
        root = full.solution.cov_factor[0] * free[:, None]
        scale = np.where(free, np.linalg.norm(root, axis=1), 1.0)
        inverse = np.linalg.pinv(root / scale[:, None]) / scale
        self.information = inverse.T @ inverse
        self.centre = np.nan_to_num(full.solution.point[0])
        self.gap = free * np.nan_to_num(self.centre - off, posinf=0.0, neginf=0.0)
        self.errors: np.ndarray | None = None

    def __call__(self, restrictions: Restrictions) -> np.ndarray:
        points, traits = self._projected(restrictions.free)
        return points if self.errors is None else points + _product(traits, self.errors)

    def learn(self, restrictions: Restrictions, solution: Solution) -> None:
        """Regress the quadratic's errors on what is held. Mostly they add up, term by term."""
        points, traits = self._projected(restrictions.free)
        counts = restrictions.free & (solution.status == Status.OK)[:, None]
        self.errors = np.zeros((traits.shape[1], points.shape[1]))
        for slot in np.flatnonzero(counts.sum(0) > 2 * traits.shape[1]):
            rows = counts[:, slot]
            error = solution.point[rows, slot] - points[rows, slot]
            self.errors[:, slot] = np.linalg.lstsq(traits[rows], error, rcond=1e-6)[0]

    def _projected(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the quadratic's maxima, and traits of the subsets that foretell its errors."""
        information, diagonal = self.information, np.arange(len(self.centre))
        moved = ~free * self.gap
        pull = _product(moved, information)
        own = information * (free[:, :, None] & free[:, None, :])
        own[:, diagonal, diagonal] = np.where(free, (1 + 1e-10) * information.diagonal(), 1.0)
        shift = np.linalg.solve(own, (pull * free)[..., None])[..., 0]
        loss = ((moved - shift) * pull).sum(1, keepdims=True)
        loss /= self.gap @ information @ self.gap + 1e-300
        # On a logarithmic scale the quadratic holds only nearby.
        points = self.centre + np.where(self.bounded, shift.clip(-2, 2), shift)
        held = np.c_[np.ones(len(free)), ~free]
        return points, np.c_[held, held * loss, loss**2]


def _product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Multiply row by row. One large product would leave BLAS's threads spinning on our cores."""
    return (rows[:, None] @ matrix)[:, 0]
