"""What happened to a fit, and what to do about it."""

import numpy as np

from akaike.errors import listing
from akaike.problem.space import Space

KINK = "The maximum is at a kink, so standard errors come from the scores, not the curvature."
UNDEFINED = (
    "The log-likelihood is not finite at any start. Check that the data lie in the support, "
    "that each parameter is declared with its bounds (ak.positive() for a scale), or give init=."
)


def limits(
    space: Space, slots: np.ndarray, upward: np.ndarray, low: np.ndarray, high: np.ndarray
) -> str:
    """Describe slots that head for a bound or for infinity."""
    moves = []
    for slot in np.flatnonzero(slots).tolist():
        limit = space.bound(np.full(space.size, 1e3 if upward[slot] else -1e3), low, high)[slot]
        if not space.bounded[slot]:
            limit *= np.inf
        own = space.entrywise[slot]
        moves.append(f"{_label(space, slot)} goes to {f'{limit:g}' if own else 'its limit'}")
    if not moves:
        return ""
    return (
        f"The likelihood is highest as {listing(moves)}. The log-likelihood is that supremum, and "
        "there is no standard error. The simpler model at that limit may serve."
    )


def edges(space: Space, slots: np.ndarray) -> str:
    if not slots.any():
        return ""
    return (
        f"The maximum is where {_labels(space, slots)} can go no further without making the data "
        "impossible, so there is no standard error."
    )


def flat(space: Space, slots: np.ndarray, redundant: int) -> str:
    if not slots.any():
        return ""
    if redundant:
        return (
            f"The data cannot determine {_labels(space, slots)}, whatever the values, so k is "
            f"lower by {redundant}. Fix or remove {redundant} of them."
        )
    return (
        f"At this maximum the likelihood does not depend on {_labels(space, slots)}, which still "
        "counts in k. A model without that part may serve."
    )


def unbounded(
    space: Space, free: np.ndarray, point: np.ndarray, centre: np.ndarray, scale: np.ndarray
) -> str:
    """Blame the bounded slot that went furthest, or else the most sensitive one."""
    travel = np.abs(point - centre) * (space.bounded & free)
    slot = int(np.argmax(travel if travel.max() > 5 else scale * free))
    verb = "grows" if point[slot] > centre[slot] else "collapses"
    return (
        f"The likelihood grows without limit as {_label(space, slot)} {verb}, as it does when a "
        "model fits some data exactly. Bound or fix that parameter, or use fewer parameters."
    )


def pole(space: Space, slots: np.ndarray) -> str:
    return (
        "The likelihood grows without limit as an end of the support, set by "
        f"{_labels(space, slots)}, meets an observation. Bound or fix the shape so that the "
        "density is finite there."
    )


def unfinished(space: Space, slot: int) -> str:
    return (
        f"The likelihood was still rising, most along {_label(space, slot)}, when the steps ran "
        "out. Raise max_steps=, give init=, or write the model with other parameters."
    )


def _label(space: Space, slot: int) -> str:
    return space.labels[space.owners[slot]]


def _labels(space: Space, slots: np.ndarray) -> str:
    return listing(_label(space, slot) for slot in np.flatnonzero(slots).tolist())
