"""What the scores of single observations say, when the model need not be true."""

import numpy as np

from akaike.errors import ModelError
from akaike.infer.fitted import Fitted
from akaike.infer.observations import terms
from akaike.problem import Status, reasons

_FLAT = 1e-8  # a curvature this small beside the squared scores is rounding


def _whitened(fitted: Fitted, purpose: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a root of the inverse information, and observations x scores in its frame."""
    solution, steady = fitted.solution, fitted.reconditioned
    values, counts = terms(steady, purpose, scores=True)
    scores = values[1:] * np.sqrt(counts)
    if reasons.AtKink() in solution.reasons.get(0, ()):
        raise ModelError(
            f"{purpose} needs the curvature at the maximum, and that of "
            f"{fitted.bound.model.name} lies at a kink. Use loo or ak.bootstrap instead."
        )
    root = solution.cov_factor[0]
    if steady is not fitted:  # both roots orthogonalise the same curves in the same order
        return root, scores.T @ steady.solution.cov_factor[0]
    if solution.status[0] != Status.OK and solution.ranked[0]:
        end = fitted.engine.run(np.zeros(1, int), solution.point, 0)[0]
        curved = (end.pivots > _FLAT * end.score_squares) & (end.score_squares > 0)
        with np.errstate(all="ignore"):
            root = np.where(
                curved & fitted.restricted.restrictions.free[:, None], end.cov_factor, 0.0
            )
    return root, scores.T @ root


def effective_size(fitted: Fitted) -> float:
    """Return tr(J^-1 K), for the information J and the summed outer products K of the scores."""
    return float(np.square(_whitened(fitted, "TIC")[1]).sum())


def sandwich_root(fitted: Fitted) -> np.ndarray:
    """Return entries x any: a square root of J^-1 K J^-1, on the natural scale."""
    root, scores = _whitened(fitted, "The sandwich estimate")
    spread = fitted.jacobian[0] @ root @ np.transpose(np.linalg.qr(scores, mode="r"))
    return np.where(fitted.undetermined[0, :, None], np.nan, spread)
