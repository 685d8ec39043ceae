"""What the Hessian at a point says of its slots, whatever their units.

A slot is *faint* if the likelihood has next to no curvature along it alone, as on the way to a
limit. Slots that are not faint can still cancel each other, along a *null direction*.
"""

import numpy as np

from akaike.engine.records import LaneResults

# In log-likelihood. A slot is faint if the curvature predicts less over one probe step of it alone.
_FAINT_FALL = 1e-4
# An eigenvalue of the information, scaled to a unit diagonal. Beside a curved ridge, the slope
# that a finished climb leaves passes for a curvature of up to a tenth of this.
_NULL_EIGENVALUE = 1e-4


def information_of(here: LaneResults) -> np.ndarray:
    """Return the negative Hessians of evaluations along the slots, with 0 in place of NaN."""
    lower = np.broadcast_to(np.eye(here.slots), here.elimination.shape).copy()
    for row in range(1, here.slots):  # the inverse of the elimination, which is triangular
        lower[:, row] -= (here.elimination[:, row, None, :row] @ lower[:, :row])[:, 0]
    return np.nan_to_num(lower * here.pivots[:, None] @ lower.mT, posinf=0.0, neginf=0.0)


def is_faint(here: LaneResults, information: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Say along which slots there is next to no curvature. That includes the slots held."""
    fall = np.abs(np.einsum("tii->ti", information)) * step**2 / 2
    return (fall < _FAINT_FALL) | (here.score_squares == 0) & (here.pivots == 1)


def null_directions(information: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return tasks x slots x directions in which the slots ``among`` cancel each other.

    Each slot is in units of its own curvature. The directions are orthonormal, or else 0.
    """
    size = np.sqrt(np.abs(np.einsum("tii->ti", information)))
    among = among & (size > 0)
    scaled = information / size[:, :, None] / size[:, None, :]
    scaled = np.where(among[:, :, None] & among[:, None, :], scaled, np.eye(among.shape[1]))
    values, vectors = np.linalg.eigh(np.nan_to_num(scaled, posinf=0.0, neginf=0.0))
    return vectors * (np.abs(values) < _NULL_EIGENVALUE)[:, None]
