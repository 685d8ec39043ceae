"""Ties are broken by size, and rounding breaks none."""

import numpy as np

import akaike as ak
from akaike.ranking.order import best_first


def test_ranking_breaks_ties_by_k_and_then_by_position():
    score = np.array([np.nan, np.inf, 2, 2 + 1e-12, -np.inf, np.nan, np.inf, 2, 1])
    k, expected = np.array([5, 4, 3, 2, 9, 1, 3, 3, 9]), [4, 8, 3, 2, 7, 6, 1, 0, 5]
    assert best_first(score, k).tolist() == expected
    assert best_first(np.stack([score] * 2), np.stack([k] * 2)).tolist() == [expected] * 2


def test_ties_go_to_the_smaller_k_and_then_to_the_order_given():
    figures = [("big", -9, 3), ("z", -10, 2), ("a", -10, 2)]
    result = ak.compare([ak.reported(name, loglik=loglik, k=k) for name, loglik, k in figures])
    assert result.names == ["z", "a", "big"]
