"""The change of basis between powers of x and Chebyshev polynomials on the range of x.

With t = (x - centre) / half_width, the polynomial T_k(t) lies between -1 and 1 on that range.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander


class Ranges(NamedTuple):
    """The range of x in each of several data sets, or that of each of several variables.

    Both arrays are ranges x 1. They hold floats or, after `exact`, fractions.
    """

    centre: np.ndarray
    half_width: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> "Ranges":
        """Return the range of each row. One that holds a single value gets a half-width of 1."""
        low, high = x.min(-1, keepdims=True) * 1.0, x.max(-1, keepdims=True)
        return cls((low + high) / 2, np.where(high > low, (high - low) / 2, 1.0))

    @property
    def remoteness(self) -> np.ndarray:
        """How many half-widths each centre lies from 0."""
        return np.abs(self.centre / self.half_width)[:, 0]

    def exact(self) -> "Ranges":
        as_fractions = np.frompyfunc(Fraction, 1, 1)
        return Ranges(as_fractions(self.centre), as_fractions(self.half_width))

    def polynomials(self, x: np.ndarray, size: int) -> np.ndarray:
        """Return ranges x rows x size: the values of T_0 to T_(size - 1)."""
        return chebvander((x - self.centre) / self.half_width, size - 1)

    def from_powers(self, size: int) -> np.ndarray:
        """Return ranges x size x size: column j holds x**j as multiples of T_0, T_1 and so on."""
        # Row k holds 2 t T_k = T_(k + 1) + T_|k - 1|. Its integers leave fractions exact.
        times_2t = np.eye(size, k=1, dtype=int) + np.eye(size, k=-1, dtype=int)
        times_2t[0, 1:2] = 2
        quarter_width = self.half_width / 2
        change = np.zeros((len(self.centre), size, size), self.centre.dtype)
        change[:, 0, 0] = 1
        for j in range(1, size):
            lower = change[..., j - 1]
            change[..., j] = self.centre * lower + quarter_width * (lower @ times_2t)
        return change

    def to_powers(self, size: int) -> np.ndarray:
        """Return the inverse of `from_powers`: column k holds T_k as multiples of powers of x."""
        centre, half_width = self.centre[:, 0], self.half_width[:, 0]
        change = np.zeros((size, size, len(centre)))
        change[0, 0] = 1
        for k in range(1, size):
            # T_1 = t T_0, and from there on T_k = 2 t T_(k - 1) - T_(k - 2).
            scaled = change[k - 1, :k] * (min(k, 2) / half_width)
            change[k, 1 : k + 1] = scaled
            change[k, :k] -= centre * scaled
            if k > 1:
                change[k] -= change[k - 2]
        return change.T
