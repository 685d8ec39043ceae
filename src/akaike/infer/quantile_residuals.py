"""Residuals that are standard normal if the model is right, whatever its family."""

import numpy as np

from akaike.declare.signatures import with_signature
from akaike.infer import predict
from akaike.infer.fitted import Fitted
from akaike.infer.observations import counts_of

# A row with a frequency is repeated that often, up to so many rows in all. No plot shows more.
_MOST_ROWS = 100_000
_BELOW_ZERO = -1e-300  # XLA takes a subnormal number for 0
_NEAREST_TO_ONE = -1e-16  # the logarithm of a chance that has not quite rounded to 1


def from_tails(fitted: Fitted, seed: int = 0) -> np.ndarray:
    """Return the normal quantile of each response's place in its own distribution.

    A value that has a probability, as a count does, gets a random place within that (Dunn and
    Smyth 1996). The model must have `ModelInfo.survival`, and no censored rows.
    """
    from scipy.special import ndtri_exp  # slow to import

    observation, columns = fitted.info.observation, fitted.columns(0)
    assert fitted.info.survival is not None and observation.response is not None
    survival, y = fitted.info.survival(), columns[observation.response].astype(float)

    def log_beyond(values: np.ndarray) -> np.ndarray:
        at = columns | {str(observation.response): values}
        return predict.evaluate(survival, fitted, at, se=False).estimate[0]

    above = reaching = log_beyond(y)
    if observation.discrete or observation.has_mass_at_zero:
        reaching = log_beyond(y - 1 if observation.discrete else np.where(y == 0, _BELOW_ZERO, y))
    ends = counts_of(fitted, len(y)).cumsum()
    count = min(ends[-1], _MOST_ROWS)
    rows = np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count))
    share = np.random.default_rng(seed).uniform(size=count)
    place = np.logaddexp(np.log(share) + above[rows], np.log1p(-share) + reaching[rows])
    return -ndtri_exp(np.minimum(place, _NEAREST_TO_ONE))


def error_sds(fitted: Fitted) -> np.ndarray | None:
    """Return the sd of each row's normal error, if the model has such sds and they differ."""
    if (name := fitted.info.error_sd) is None:
        return None
    sds = predict.derive(with_signature(lambda **sd: sd[name], [name]), fitted, None, se=False)
    return sds.estimate.ravel() if np.ptp(sds.estimate) else None
