"""Weigh the evidence that one row of numbers sums up some others.

Small whole numbers add up by accident all the time, as do 1, 2, 3. So a match comes with the
chance that an ordinary row would have matched as well, and the caller sets the bar.
"""

import math
from typing import NamedTuple

import numpy as np

# A spreadsheet rounds what it shows, but hardly by more than this share of a sum.
MOST_ROUNDING = 0.02
_FLOAT32_ERROR = 1e-6  # of a sum, relative to its terms
_POWERS_OF_TEN = 10.0 ** np.arange(9, -10, -1)
_SAMPLE = 100  # values that are enough to show how a column was rounded


class Match(NamedTuple):
    """How well a row matches the sums of other rows.

    Attributes:
        columns: The places of the columns in which it does.
        is_most: Whether those are most of the columns in which it could.
        chance: Roughly, how often an ordinary row would match so well.
    """

    columns: list[int]
    is_most: bool
    chance: float


def match(row: np.ndarray, parts: np.ndarray) -> Match:
    """Compare a row with the sums of some rows x columns, in which NaN is an empty cell."""
    chances: dict[int, float] = {}
    shares: list[np.ndarray] = []
    telling = _telling(row, parts)
    for at, (total, terms) in telling.items():
        if _is_close(total, terms.sum(), terms, math.sqrt(len(terms))):
            # The same column in other units is no further evidence.
            share = np.nan_to_num(parts[:_SAMPLE, at]) / total
            is_repeat = any(np.allclose(share, earlier, MOST_ROUNDING) for earlier in shares)
            chances[at] = 1.0 if is_repeat else _chance(total, terms)
            shares.append(share)
    is_most = 2 * len(chances) > len(telling)
    # Among many columns a few match by luck, so then their chances do not multiply.
    joint = math.prod(chances.values()) if is_most else min(chances.values(), default=1.0)
    return Match(list(chances), is_most, joint)


def is_mean(row: np.ndarray, parts: np.ndarray) -> bool:
    """Say whether most of a row's numbers are the means of the parts, as far as they are shown."""
    found = [
        np.ptp(terms) > 0 and _is_close(value, terms.mean(), terms - terms.mean(), 0.0)
        for value, terms in _telling(row, parts).values()
    ]
    return 2 * sum(found) > len(found)


def is_within(row: np.ndarray, parts: np.ndarray) -> bool:
    """Say whether a row could be a weighted mean of the parts."""
    found = [terms.min() < value < terms.max() for value, terms in _telling(row, parts).values()]
    return bool(found) and all(found)


def outweighs(row: np.ndarray, parts: np.ndarray) -> bool:
    """Say whether most of a row's numbers exceed all the parts together."""
    found = [value > np.abs(terms).sum() for value, terms in _telling(row, parts).values()]
    return 2 * sum(found) > len(found)


def _telling(row: np.ndarray, parts: np.ndarray) -> dict[int, tuple[float, np.ndarray]]:
    """Return the row's value and the parts, for each column that has something to add up."""
    present = (column[np.isfinite(column)] for column in parts.T)
    return {
        at: (value, terms)
        for at, (value, terms) in enumerate(zip(row.tolist(), present, strict=True))
        if math.isfinite(value) and value != 0 and np.count_nonzero(terms) > 1
    }


def _is_close(shown: float, exact: float, terms: np.ndarray, roundings: float) -> bool:
    """Allow for the rounding of the result, and for so many last digits of the terms."""
    size = np.abs(terms).sum()
    if abs(shown - exact) > MOST_ROUNDING * size:
        return False
    slack = _last_digit(np.array([shown])) / 2 + roundings * _last_digit(terms)
    return bool(abs(shown - exact) <= slack + _FLOAT32_ERROR * size)


def _chance(total: float, terms: np.ndarray) -> float:
    """Multiply the chance that a value is so large by the chance that it then comes so close."""
    if np.ptp(terms) == 0:  # as when a control group is planned to be as large as all the others
        return 1.0
    large = np.mean(np.square(terms / total))  # Chebyshev's bound
    close = (2 * abs(total - terms.sum()) + _last_digit(terms)) / abs(total)
    return float(min(large, 1.0) * min(close, 1.0))


def _last_digit(values: np.ndarray) -> float:
    """Return the largest power of ten of which all the values are multiples, or 0."""
    steps = values[:_SAMPLE] / _POWERS_OF_TEN[:, None]
    is_whole = (np.abs(steps - steps.round()) <= 1e-12 * np.abs(steps)).all(1)
    return float(_POWERS_OF_TEN[is_whole].max(initial=0.0))
