"""The random part of starting points, which does not depend on the data.

A *source* is a column of the data, or an expression in the columns, that lends its units to
parameters (see `tracing.units`). A guess for an entry is either a *location*, which is one of a
source's values, or a *size*, which is a product of powers of the sources' scales. The draws here
choose among those, and `starts` applies them to each data set.

The chances are empirical. Each keeps a kind of start that some models need common enough to turn
up in a stage or two, without crowding out the usual kinds.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from akaike.problem import ParameterSpace, TracedFunction

# From this stage on the draws are wilder, since the likely starts have had their turn.
_WILD_STAGE = 2

# The chance that a wild draw ignores units that are known, in case they mislead.
_IGNORES_UNITS = 0.12
# Without units, the chances that a size has some source's scale as a factor, and as a divisor.
_TIMES_A_SCALE = 0.5
_OVER_A_SCALE = 0.35

# The chance of a fine scale, between a source's spread and the spacing of its values, such as the
# width of a narrow peak. Stage 0 confines them to every third start, so that most starts agree.
_FINE = 0.3
_FINE_EVERY = 3
_FINE_IN_THOSE = 0.7
# The chance that a source's scale is its spread, and not the size of one of its values.
_BY_SPREAD = 0.5

# The standard deviation of the logarithm of a size: about a factor of 2 at first, then of e, and
# in some wild draws of 12.
_JITTER = 0.7
_WILD_JITTER = 1.0
_WIDEST_JITTER = 2.5
_WIDEST = 0.3  # the chance of the last

# The chance that a size is negative. Models are mostly written so that parameters are positive.
_NEGATIVE = 0.35
# The chance of a location, for an entry in the units of one source. An entry without bounds is
# more often one, so it gets a second chance.
_LOCATION = 0.6
_LOCATION_IF_REAL = 0.5
# The chance that a location lies beyond the source's range, as a threshold must.
_OUTSIDE = 0.12

# More coefficients than this in one parameter are each made smaller, since their effects add up.
_FULL_SIZE_COEFFICIENTS = 3

# Draws are kept for so many models and stages, so that a repeated fit does not make them again.
_CACHED = 64


class Draws(NamedTuple):
    """The choices for starts x entries guesses."""

    powers: np.ndarray  # x sources: the power of each source's scale in a size
    by_spread: np.ndarray  # else a source's scale is the size of one of its values
    rank: np.ndarray  # which of its values, from 0 for the least to 1 for the greatest
    jitter: np.ndarray  # added to the logarithm of a size
    finer: np.ndarray  # how far to go from the spread towards the spacing of the values
    sign: np.ndarray
    location_in: np.ndarray  # the source that the guess is a value of, or -1 for a size
    outside: np.ndarray  # how many spreads beyond the source's range that value lies
    normal: np.ndarray  # a standard normal number, for slots that the data say nothing about


@lru_cache(maxsize=_CACHED)
def start_draws(
    density: TracedFunction, space: ParameterSpace, seed: int, count: int, stage: int
) -> Draws:
    """Return the draws for ``count`` starts. The first of stage 0 is not random."""
    random = np.random.default_rng([seed, stage])
    units, shape, is_wild = density.units, (count, space.entry_count), stage >= _WILD_STAGE
    sources = np.arange(units.powers.shape[-1])

    def chance(probability: float) -> np.ndarray:
        return random.random(shape) < probability

    def any_source() -> np.ndarray:
        return random.integers(len(sources) or 1, size=shape)[..., None] == sources

    # The starts take turns among the ways in which the model's units can be read.
    reading = np.arange(count) % len(units.powers)
    guesses_units = ~units.known[reading] | chance(_IGNORES_UNITS if is_wild else 0.0)
    factor, divisor = any_source(), any_source()
    factor &= chance(_TIMES_A_SCALE)[..., None]
    divisor &= chance(_OVER_A_SCALE)[..., None]
    guessed_powers = factor.astype(float) - divisor
    powers = np.where(guesses_units[..., None], guessed_powers, units.powers[reading])

    # Each entry's ranks cover the range evenly.
    rank = (random.permuted(np.indices(shape)[0], axis=0) + random.random(shape)) / count
    if stage == 0:
        may_be_fine = np.arange(count) % _FINE_EVERY == _FINE_EVERY - 1
        is_fine = may_be_fine[:, None] & chance(_FINE_IN_THOSE)
    else:
        is_fine = chance(_FINE)
    finer = np.where(is_fine, random.random(shape), 0.0)
    by_spread = chance(_BY_SPREAD) | is_fine

    normal = random.normal(size=shape)
    jitter_sd = np.where(chance(_WIDEST), _WIDEST_JITTER, _WILD_JITTER) if is_wild else _JITTER
    position, slot_count, is_real = _describe_entries(space)
    crowding = np.maximum(slot_count / _FULL_SIZE_COEFFICIENTS, 1)
    jitter = normal * jitter_sd - np.where(is_real, 0.5 * np.log(crowding), 0.0)
    sign = np.where(chance(_NEGATIVE), -1.0, 1.0)

    is_location = chance(_LOCATION) & ~is_fine
    nearer_end = np.round(rank)
    outside = np.where(chance(_OUTSIDE), (nearer_end - 0.5) * random.exponential(size=shape), 0.0)
    rank = np.where(outside != 0, nearer_end, rank)
    is_location |= is_real & chance(_LOCATION_IF_REAL)

    if stage == 0:
        # The centre: real entries are locations, spread evenly, or else 0. Others are spreads.
        powers[0] = np.where(units.known[0, :, None], units.powers[0], 0.0)
        rank[0] = (position + 0.5) / np.maximum(slot_count, position + 1)
        by_spread[0], is_location[0], sign[0] = True, is_real, np.where(is_real, 0.0, 1.0)
        normal[0] = jitter[0] = outside[0] = 0.0

    has_one_source = ((powers != 0).sum(-1) == 1) & (powers.sum(-1) == 1)
    location_in = np.where(is_location & has_one_source, (powers * sources).sum(-1), -1).astype(int)
    return Draws(powers, by_spread, rank, jitter, finer, sign, location_in, outside, normal)


def _describe_entries(space: ParameterSpace) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each entry's position in its parameter, that parameter's slots, and if it is real."""
    entry_counts = [entries.stop - entries.start for entries in space.entries]
    position = np.concatenate([np.zeros(0), *(np.arange(count) for count in entry_counts)])
    slot_count = np.repeat([len(parameter.lower) for parameter in space.parameters], entry_counts)
    is_real = np.ones(space.entry_count, bool)
    is_real[space.owners] = ~space.bounded
    return position, slot_count, is_real
