"""Learn, from the first data sets of a large batch, where the maxima of the others lie.

The value and the scores at one common point summarise a data set in the model's own terms. A
quadratic regression from those to the maximum gives starts that save about half of the steps.
"""

import numpy as np

from akaike.engine.records import LaneResults

LESSONS = 400  # data sets to learn from
MOST_SLOTS = 6  # beyond these, the regression has too many terms for its lessons


class Forecast:
    """A regression from evaluations at the common point to the maxima."""

    def __init__(self, evaluations: LaneResults, maxima: np.ndarray) -> None:
        traits = _traits(evaluations)
        self.centre = np.median(traits, 0)
        self.spread = 2 * np.median(np.abs(traits - self.centre), 0) + 1e-300
        self.range = maxima.min(0), maxima.max(0)
        design = self._design(traits)
        ridge = 1e-3 * np.eye(design.shape[1])
        self.weights = np.linalg.solve(design.T @ design + ridge, design.T @ maxima)

    def __call__(self, evaluations: LaneResults) -> np.ndarray:
        return np.clip(self._design(_traits(evaluations)) @ self.weights, *self.range)

    def _design(self, traits: np.ndarray) -> np.ndarray:
        tame = np.arcsinh(np.clip((traits - self.centre) / self.spread, -1e3, 1e3))
        tame = np.vstack([np.ones(len(tame)), tame.T])
        return np.concatenate([row * tame[i:] for i, row in enumerate(tame)]).T


def _traits(ends: LaneResults) -> np.ndarray:
    size = np.sqrt(ends.score_squares) + 1e-300
    return np.nan_to_num(np.column_stack([ends.value, ends.gradient / size, np.log(size)]))
