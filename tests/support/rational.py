"""Exact arithmetic on matrices of fractions, as a reference for ill-conditioned least squares."""

from fractions import Fraction

import numpy as np

exactly = np.vectorize(Fraction, otypes=[object])


def inverse(matrix):
    both = np.hstack([matrix, exactly(np.eye(len(matrix)))])
    for i in range(len(both)):
        pivot = both[i] / both[i, i]
        both -= np.outer(both[:, i], pivot)
        both[i] = pivot
    return both[:, len(both) :]
