"""The tree of subsets, against fitting each of them."""

import itertools

import numpy as np

from akaike.linear_algebra import upper
from akaike.linear_algebra.qr_tree import QRTree, ascend, pooled_moments

COLUMN_TERMS = np.array([-1, 0, 0, 2])  # term 1 has no column
SUBSETS = np.array(list(itertools.product([True, False], repeat=3)))


def descend(matrix, is_well_conditioned, levels=None):
    tree = QRTree(upper(matrix), COLUMN_TERMS, is_well_conditioned)
    [(_, forks)] = tree.runs(SUBSETS)
    return tree.descend(SUBSETS, forks, levels)


def unit_columns():
    matrix = np.random.default_rng(0).normal(size=(20, 5))
    return matrix / np.linalg.norm(matrix, axis=0)


def test_the_tree_gives_each_residual_and_the_moments_of_the_coefficients():
    matrix, levels = unit_columns(), []
    leaves = descend(matrix, True, levels)
    weights, mean, second_moment = np.arange(1, 9) / 36, np.zeros(4), np.zeros((4, 4))
    for subset, leaf, weight in zip(SUBSETS, leaves.of_subset, weights, strict=True):
        x, y = matrix[:, :-1] * np.append(subset, True)[COLUMN_TERMS], matrix[:, -1]
        coef, _, rank, _ = np.linalg.lstsq(x, y)
        np.testing.assert_allclose(leaves.distance[leaf], np.linalg.norm(y - x @ coef))
        assert leaves.rank[leaf] == rank
        mean += weight * coef
        second_moment += weight * (np.outer(coef, coef) + 0.3 * np.linalg.pinv(x.T @ x))
    leaf_weights = np.bincount(leaves.of_subset, weights)
    ours, cov_factor = pooled_moments([ascend(levels, leaf_weights, np.full(8, 0.3))])
    np.testing.assert_allclose(ours[::-1], mean)
    covariance = second_moment - np.outer(mean, mean)
    np.testing.assert_allclose((cov_factor @ cov_factor.T)[::-1, ::-1], covariance)


def test_a_copy_is_redundant_and_a_near_copy_is_suspect():
    has_both = SUBSETS[:, 0] & SUBSETS[:, 2]
    for gap in (0.0, 1e-8):
        matrix = unit_columns()
        matrix[:, 3] = matrix[:, 1] + gap * matrix[:, 3]
        leaves = descend(matrix, False)
        assert (leaves.has_redundant[leaves.of_subset] == (has_both & (gap == 0))).all()
        assert (leaves.is_suspect[leaves.of_subset] == (has_both & (gap > 0))).all()
