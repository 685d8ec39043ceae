"""What dropping columns costs, against dropping them."""

import itertools

import numpy as np
import pytest

from akaike.linear_algebra.drop_bounds import DropBounds

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.normal(size=(40, 7)) + 0.7 * RANDOM.normal(size=(40, 1))
MATRIX /= np.linalg.norm(MATRIX, axis=0)
X, Y = MATRIX[:, :-1], MATRIX[:, -1]
ALL = np.ones((1, 6), bool)


def added_by_dropping(columns):
    return np.linalg.lstsq(np.delete(X, columns, 1), Y)[1][0] - np.linalg.lstsq(X, Y)[1][0]


def test_the_cost_of_given_columns_is_exact():
    column_sets = np.array([np.isin(range(6), each) for each in ([2], [0, 3, 4])])
    added = DropBounds(X, Y, ALL).added(column_sets, np.array([0, 0]), np.array([0, 1]))
    np.testing.assert_allclose(added, [added_by_dropping([2]), added_by_dropping([0, 3, 4])])


@pytest.mark.parametrize("price", [1e-4, 0.05, 10.0])
def test_no_choice_of_columns_costs_less_than_the_bound(price):
    bounds = DropBounds(X, Y, ALL).least_added(ALL, price)[0]
    for count in range(1, 6):
        choices = itertools.combinations(range(6), count)
        assert 0 < bounds[count] <= min(map(added_by_dropping, choices)) + 1e-12


def test_collinear_columns_give_no_bound():
    present = np.array([[True, True, True], [True, True, False]])
    assert DropBounds(X[:, [0, 1, 0]], Y, present).is_accurate.tolist() == [False, True]
