"""Learn from the first maxima of many related tasks where the others lie.

`SlotRegression` predicts each slot from features of a task, which its user supplies. For the data
sets of a batch, `StartsFromScores` supplies them here. For the subsets of a model,
`selection.warm_starts` does.
"""

import numpy as np

from akaike.engine.records import LaneResults
from akaike.solve.thresholds import TINY

# As a share of the largest singular value of the features. Directions below it are features that
# repeat others, as when two terms always go together, and are left out.
_RANK_TOLERANCE = 1e-6
# A slot that has no more usable fits than this for each feature would be fitted to chance.
_MIN_FITS_PER_FEATURE = 2


class SlotRegression:
    """A linear regression of each slot's target on the features of the training fits.

    Args:
        features: Fits x features.
        targets: Fits x slots.
        usable: Fits x slots, the targets that count, if not all. A slot with too few predicts 0.
        ridge: The penalty on the squared coefficients.
    """

    def __init__(
        self,
        features: np.ndarray,
        targets: np.ndarray,
        usable: np.ndarray | None = None,
        ridge: float = 0.0,
    ) -> None:
        if usable is None:
            self.coefficients = _least_squares(features, targets, ridge)
            return
        self.coefficients = np.zeros((features.shape[1], targets.shape[1]))
        for slot in np.flatnonzero(usable.sum(0) > _MIN_FITS_PER_FEATURE * features.shape[1]):
            fits = usable[:, slot]
            self.coefficients[:, slot] = _least_squares(features[fits], targets[fits, slot], ridge)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return rowwise_product(features, self.coefficients)


def _least_squares(features: np.ndarray, targets: np.ndarray, ridge: float) -> np.ndarray:
    """Solve the normal equations, which are small, and exact enough for a start."""
    gram = features.T @ features + ridge * np.eye(features.shape[1])
    return np.linalg.lstsq(gram, features.T @ targets, rcond=_RANK_TOLERANCE**2)[0]


def rowwise_product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Multiply row by row. One large product would leave BLAS's threads spinning on our cores."""
    return (rows[:, None] @ matrix)[:, 0]


# A summary's spread is so many median absolute deviations. Within one spread of the centre it
# enters almost linearly, and beyond that as a logarithm.
_SPREAD = 2
# In spreads. A summary is clipped here, so that one wild data set cannot steer the regression.
_MAX_SPREADS = 1e3
# For features of about 1 in hundreds of fits. It only steadies those that nearly repeat others.
_RIDGE = 1e-3


class StartsFromScores:
    """Predicts the maximum of a data set from an evaluation at a point that is common to all.

    The value and the scores there summarise a data set as the model sees it. A quadratic
    regression on those summaries gives starts that save about half of the steps.
    """

    def __init__(self, evaluations: LaneResults, maxima: np.ndarray) -> None:
        summaries = _summaries(evaluations)
        self.centre = np.median(summaries, 0)
        self.spread = _SPREAD * np.median(np.abs(summaries - self.centre), 0) + TINY
        self.lowest, self.highest = maxima.min(0), maxima.max(0)
        self.regression = SlotRegression(self._features(summaries), maxima, ridge=_RIDGE)

    def __call__(self, evaluations: LaneResults) -> np.ndarray:
        predicted = self.regression(self._features(_summaries(evaluations)))
        return np.clip(predicted, self.lowest, self.highest)

    def _features(self, summaries: np.ndarray) -> np.ndarray:
        """Return a constant, the scaled summaries, and the product of each pair of them."""
        scaled = np.clip((summaries - self.centre) / self.spread, -_MAX_SPREADS, _MAX_SPREADS)
        linear = np.vstack([np.ones(len(scaled)), np.arcsinh(scaled).T])
        return np.concatenate([factor * linear[i:] for i, factor in enumerate(linear)]).T


def _summaries(evaluations: LaneResults) -> np.ndarray:
    """Return the value, and for each slot the standardised slope and the size of the scores."""
    size = np.sqrt(evaluations.score_squares) + TINY
    columns = [evaluations.value, evaluations.gradient / size, np.log(size)]
    return np.nan_to_num(np.column_stack(columns))
