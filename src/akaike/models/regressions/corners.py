"""Find the *corners* of a design that hold only zeros: the rows beyond some plane.

An inflated zero part can give those rows a probability of 1, and all others none. That limit is
often the highest likelihood where the zero part is hardly needed, and no slope leads to it.
"""

from typing import NamedTuple

import numpy as np

# So many directions are tried at once. Each later round varies the best so far, by this share.
_DIRECTIONS = 256
_VARIATIONS = (0.3, 0.1)
# A difference between standardised predictors that is no more than rounding.
_TIED = 1e-9


class Corners(NamedTuple):
    """Planes, as ``rows @ direction == edge``, and how far the nearest rows are on either side."""

    directions: np.ndarray
    edges: np.ndarray
    margins: np.ndarray


def best_corners(
    zeros: np.ndarray,
    others: np.ndarray,
    gains: np.ndarray,
    count: int,
    random: np.random.Generator,
) -> Corners:
    """Return the corners whose zeros have the most ``gains``, with repeats if there are too few.

    ``zeros`` and ``others`` are rows of centred predictors. Directions give them an sd of 1.
    """
    rows = np.concatenate([zeros, others])
    covariance = rows.T @ rows / len(rows)

    def best_of(directions: np.ndarray) -> Corners:
        variances = ((directions @ covariance) * directions).sum(1, keepdims=True)
        directions = directions / np.sqrt(np.maximum(variances, _TIED))
        edges = (directions @ others.T).max(1, initial=0.0)
        beyond = directions @ zeros.T - edges[:, None]
        gaps = np.where(beyond > _TIED, beyond, np.inf).min(1, initial=1.0)
        # Planes with no zero beyond them differ too, since a slope towards one may be a maximum.
        totals = (beyond > _TIED) @ gains
        totals = np.where(totals > 0, totals, -edges.round(6))
        by_gap = np.argsort(-gaps, kind="stable")  # of the planes for one corner, the clearest
        best = np.resize(by_gap[np.unique(-totals[by_gap], return_index=True)[1]], count)
        return Corners(directions[best], edges[best] + gaps[best] / 2, gaps[best] / 2)

    at_random = random.normal(size=(_DIRECTIONS, rows.shape[1]))
    if np.linalg.matrix_rank(covariance) <= 1:  # the only directions are up and down
        return best_of(np.array([at_random[0], -at_random[0]]))
    found = best_of(np.concatenate([at_random, random.permutation(zeros)[:_DIRECTIONS]]))
    for share in _VARIATIONS:
        parents = np.resize(found.directions, at_random.shape)
        varied = parents + share * random.normal(size=parents.shape)
        found = best_of(np.concatenate([found.directions, varied]))
    return found
