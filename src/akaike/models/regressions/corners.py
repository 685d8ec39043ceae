"""Find the *corners* of a design that hold only zeros: the rows beyond some plane.

An inflated zero part can give those rows a probability of 1, and all others none. That limit is
often the highest likelihood where the zero part is hardly needed, and no slope leads to it.
"""

from typing import NamedTuple

import numpy as np

# So many directions are tried at once. Each later round varies some of the best, by these shares.
# The directions of one corner form a narrow cone, which few random ones fall into.
_DIRECTIONS, _PARENTS = 512, 16
_VARIATIONS = (0.5, 0.25, 0.12, 0.06, 0.03)
# Directions with a higher correlation lead to one maximum, so only the better is kept. The gains
# are rough, and the best corner may lie on another side.
_ALIKE = 0.85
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

    def best_of(directions: np.ndarray, count: int) -> Corners:
        variances = ((directions @ covariance) * directions).sum(1, keepdims=True)
        directions = directions / np.sqrt(np.maximum(variances, _TIED))
        edges = (directions @ others.T).max(1, initial=0.0)
        beyond = directions @ zeros.T - edges[:, None]
        gaps = np.where(beyond > _TIED, beyond, np.inf).min(1, initial=1.0)
        # Planes with no zero beyond them differ too, since a slope towards one may be a maximum.
        totals = (beyond > _TIED) @ gains
        totals = np.where(totals > 0, totals, -edges)
        chosen: list[int] = []
        waiting = np.lexsort((-gaps, -totals))  # for one corner, the clearest plane
        while len(waiting) and len(chosen) < count:
            chosen.append(waiting[0])
            rest = waiting[1:]
            waiting = rest[directions[rest] @ (covariance @ directions[waiting[0]]) < _ALIKE]
        best = np.resize(chosen, count)
        return Corners(directions[best], edges[best] + gaps[best] / 2, gaps[best] / 2)

    at_random = random.normal(size=(_DIRECTIONS, rows.shape[1]))
    if np.linalg.matrix_rank(covariance) <= 1:  # the only directions are up and down
        return best_of(np.array([at_random[0], -at_random[0]]), count)
    found = best_of(np.concatenate([at_random, random.permutation(zeros)[:_DIRECTIONS]]), _PARENTS)
    for share in _VARIATIONS:
        parents = np.resize(found.directions, at_random.shape)
        varied = parents + share * random.normal(size=parents.shape)
        found = best_of(np.concatenate([found.directions, varied]), _PARENTS)
    return best_of(found.directions, count)
