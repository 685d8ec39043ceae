"""Weigh the evidence that one row of numbers sums up some others, its parts.

Small whole numbers add up by accident all the time, as do 1, 2, 3. So a match comes with the
chance that an ordinary row would have matched as well, and the caller sets the bar.
"""

import math
from typing import NamedTuple

import numpy as np

# A spreadsheet rounds what it shows, but hardly by more than this share of a sum.
MOST_ROUNDING = 0.02
# The error of a sum that was taken or stored in float32, relative to the size of its summands.
_FLOAT32_ERROR = 1e-6
# The places at which numbers may have been rounded. Any with finer digits count as unrounded.
_POWERS_OF_TEN = 10.0 ** np.arange(9, -10, -1)
# A decimal is not exact in float64, so a multiple of a power of ten may miss it by this share.
_DECIMAL_ERROR = 1e-12
# This many values of a column are enough to show its rounding, or that it repeats another.
_SAMPLE_SIZE = 100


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
    earlier_shares: list[np.ndarray] = []
    informative = _informative_columns(row, parts)
    for column, (total, summands) in informative.items():
        # The rounding errors of the summands add up as the square root of their number.
        if _is_close(total, summands.sum(), summands, roundings=math.sqrt(len(summands))):
            # The same column in other units is no further evidence.
            shares = np.nan_to_num(parts[:_SAMPLE_SIZE, column]) / total
            is_repeat = any(np.allclose(shares, other, MOST_ROUNDING) for other in earlier_shares)
            chances[column] = 1.0 if is_repeat else _chance(total, summands)
            earlier_shares.append(shares)
    is_most = 2 * len(chances) > len(informative)
    # Among many columns a few match by luck, so then their chances do not multiply.
    joint = math.prod(chances.values()) if is_most else min(chances.values(), default=1.0)
    return Match(list(chances), is_most, joint)


def is_mean(row: np.ndarray, parts: np.ndarray) -> bool:
    """Say whether most of a row's numbers are the means of the parts, as far as they are shown."""
    agrees = [
        np.ptp(others) > 0 and _is_close(value, others.mean(), others - others.mean(), roundings=0)
        for value, others in _informative_columns(row, parts).values()
    ]
    return 2 * sum(agrees) > len(agrees)


def is_within(row: np.ndarray, parts: np.ndarray) -> bool:
    """Say whether a row could be a weighted mean of the parts."""
    columns = _informative_columns(row, parts).values()
    return bool(columns) and all(others.min() < value < others.max() for value, others in columns)


def outweighs(row: np.ndarray, parts: np.ndarray) -> bool:
    """Say whether most of a row's numbers exceed all the parts together."""
    columns = _informative_columns(row, parts).values()
    return 2 * sum([value > np.abs(others).sum() for value, others in columns]) > len(columns)


def _informative_columns(row: np.ndarray, parts: np.ndarray) -> dict[int, tuple[float, np.ndarray]]:
    """Return the row's value and the parts' values, for each column with something to add up."""
    present = (values[np.isfinite(values)] for values in parts.T)
    return {
        column: (value, others)
        for column, (value, others) in enumerate(zip(row.tolist(), present, strict=True))
        if math.isfinite(value) and value != 0 and np.count_nonzero(others) > 1
    }


def _is_close(shown: float, exact: float, summands: np.ndarray, roundings: float) -> bool:
    """Allow for the rounding of the result, and for so many last digits of the summands."""
    size = np.abs(summands).sum()
    if abs(shown - exact) > MOST_ROUNDING * size:
        return False
    slack = _last_digit(np.array([shown])) / 2 + roundings * _last_digit(summands)
    return bool(abs(shown - exact) <= slack + _FLOAT32_ERROR * size)


def _chance(total: float, summands: np.ndarray) -> float:
    """Multiply the chance that a value is so large by the chance that it then comes so close."""
    if np.ptp(summands) == 0:  # as when a control group is planned to be as large as all the others
        return 1.0
    so_large = np.mean(np.square(summands / total))  # Chebyshev's bound
    so_close = (2 * abs(total - summands.sum()) + _last_digit(summands)) / abs(total)
    return float(min(so_large, 1.0) * min(so_close, 1.0))


def _last_digit(values: np.ndarray) -> float:
    """Return the largest power of ten of which all the values are multiples, or 0."""
    multiples = values[:_SAMPLE_SIZE] / _POWERS_OF_TEN[:, None]
    is_whole = np.abs(multiples - multiples.round()) <= _DECIMAL_ERROR * np.abs(multiples)
    return float(_POWERS_OF_TEN[is_whole.all(axis=1)].max(initial=0.0))
