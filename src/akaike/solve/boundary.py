"""The rule for when a fit counts as a boundary. It needs no engine, only numbers.

A fit is a *boundary* if some slot heads for a limit or lies on an edge (`status_of`).

A slot **heads for a limit** if its profile likelihood is level on one side, but not everywhere
(`heads_for_limit`). To find the profile, `flatness` moves the slot up and down, and to some
distant values, while the other slots adapt. `read_profiles` says what those *probes* show, and
`LEVEL_WITHIN` how small a fall counts as level. Here are three slots, at a maximum of -50:

>>> profiles = np.array([
...     # +1   -1   +4   -4  distant
...     [-52, -52, -80, -80, -99],  # falls both ways: an ordinary parameter
...     [-50, -51, -50, -70, -99],  # level upwards, as a t's df is on normal data
...     [-50, -50, -50, -50, -50],  # level everywhere: the data say nothing about it
... ])
>>> flat = read_profiles(
...     profiles,
...     converged=np.ones((3, 5), bool),
...     value=np.full(3, -50.0),
...     rounding_error=np.zeros(3),
...     near_is_enough=np.zeros(3, bool),
... )
>>> heads_for_limit(flat).tolist()
[False, True, False]

Large models are spared the profiles where `plain_limits` can tell their outcome. The rule is
amended in two cases. A slot that is redundant is held (see `ridges` and `limits`), and only the
others are profiled. And slots that are each level everywhere may head for infinity together.

A slot **lies on an edge** if the least move makes the data impossible, as for the ends of a
uniform distribution. `nonsmooth.find_edges` tests that.

A regular maximum is never probed, so it is never a boundary, however near to a bound it lies.
"""

from typing import NamedTuple

import numpy as np

from akaike.problem import Status
from akaike.solve.thresholds import ROUNDING_MARGIN, WIDE_ROUNDING_MARGIN

# In log-likelihood. A probe that falls by less than this is level. Much more would make weakly
# determined parameters boundaries, and much less would miss limits where a probe stops short.
LEVEL_WITHIN = 1e-3

# In log-likelihood. A slot whose profile falls by this much on both sides is at a maximum, even
# if the falls are within `LEVEL_WITHIN`. It is well above the error of a probe that converged.
SLIGHT_FALL = 1e-5

# In probe steps (see `probes.probe_steps`), the moves of a slot: a near one each way, and then
# one further out, since a likelihood can be level nearby and still fall later.
PROBE_MULTIPLES = np.array([1.0, -1.0, 4.0, -4.0])
NEAR, FURTHER, DISTANT = slice(0, 2), slice(2, 4), slice(4, None)


class FlatDirections(NamedTuple):
    """For each slot, where the profile likelihood does not fall."""

    above: np.ndarray  # as the slot rises
    below: np.ndarray  # as it sinks
    everywhere: np.ndarray  # at every value that was tried

    @property
    def either_way(self) -> np.ndarray:
        return self.above | self.below

    def take(self, rows: np.ndarray) -> "FlatDirections":
        return FlatDirections(self.above[rows], self.below[rows], self.everywhere[rows])

    def put(self, index: np.ndarray | tuple[np.ndarray, ...], other: "FlatDirections") -> None:
        self.above[index], self.below[index], self.everywhere[index] = other


def lowest_level(value: np.ndarray, rounding_error: np.ndarray) -> np.ndarray:
    """Return the log-likelihood above which a probe is level with ``value``."""
    return value - LEVEL_WITHIN - ROUNDING_MARGIN * rounding_error


def read_profiles(
    profiles: np.ndarray,
    converged: np.ndarray,
    value: np.ndarray,
    rounding_error: np.ndarray,
    near_is_enough: np.ndarray,
) -> FlatDirections:
    """Say in which directions each of some slots is flat.

    Args:
        profiles: Slots x probes log-likelihoods: at `PROBE_MULTIPLES`, then at distant values.
        converged: Whether the other slots reached their best in each probe.
        value, rounding_error: For each slot, those of the result that was probed.
        near_is_enough: The slots whose further probes may be spoilt by rounding, and are ignored.
    """
    level = profiles > lowest_level(value, rounding_error)[:, None]
    level_sides = level[:, NEAR] & (level[:, FURTHER] | near_is_enough[:, None])

    surely_lower = value - SLIGHT_FALL - WIDE_ROUNDING_MARGIN * rounding_error
    falls = (profiles < surely_lower[:, None]) & converged
    is_maximum = falls[:, NEAR].all(1)
    above, below = level_sides[:, 0] & ~is_maximum, level_sides[:, 1] & ~is_maximum

    # A distant value at which the data are impossible says nothing against flatness.
    level_far_away = (level | np.isinf(profiles))[:, DISTANT].all(1)
    return FlatDirections(above, below, above & below & level_far_away)


def heads_for_limit(flat: FlatDirections) -> np.ndarray:
    """Say which slots are on their way to a bound or to infinity."""
    return flat.either_way & ~flat.everywhere


def status_of(is_flat: np.ndarray, at_limit: np.ndarray, on_edge: np.ndarray) -> np.ndarray:
    """Return the statuses of fits that are ranked, from tasks x slots marks."""
    status = np.full(len(is_flat), Status.OK, np.int8)
    status[is_flat.any(-1)] = Status.UNIDENTIFIED
    status[(at_limit | on_edge).any(-1)] = Status.BOUNDARY
    return status
