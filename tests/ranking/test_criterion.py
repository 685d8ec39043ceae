"""A formula and one line in the table of criteria are all that a new criterion needs."""

import pickle

import numpy as np
import pytest
from pytest import approx

import akaike as ak
from akaike.ranking.criterion import CRITERIA, Definition
from declared import XY, N, X, Y, least_squares_maximum

MODELS = [ak.models.regression(formula) for formula in ("y ~ 1", "y ~ x")]
LOGLIK, K = np.array([least_squares_maximum(X, Y, degree) for degree in (0, 1)]), np.array([2, 3])


def caic(loglik, k, n):
    return k * (np.log(n) + 1) - 2 * loglik


def test_a_new_criterion_works_everywhere(monkeypatch):
    monkeypatch.setitem(CRITERIA, "caic", Definition("CAIC", caic))
    expected = caic(LOGLIK, K, N)
    many = ak.compare_many(MODELS, [XY], "caic")
    assert many.score[0] == approx(expected)
    for result in (
        ak.compare(MODELS, XY, "CAIC"),
        ak.compare(MODELS, XY).rank_by("caic"),
        ak.compare(ak.subsets(MODELS[1]), XY, "caic"),
        ak.compare(ak.subsets(MODELS[1], top=2), XY, "caic"),
        pickle.loads(pickle.dumps(many)).total(),
    ):
        assert result.score == approx(np.sort(expected))
        assert "ranked by CAIC" in repr(result)


def test_a_formula_gets_what_its_arguments_name(monkeypatch):
    def qbic(loglik, k, c_hat, n):
        return k * np.log(n) - 2 * loglik / c_hat

    monkeypatch.setitem(CRITERIA, "qbic", Definition("QBIC", qbic))
    with_n, without_n = ([ak.reported("a", loglik=-10, k=1, n=n)] for n in (20, None))
    assert ak.compare(with_n, criterion="qbic", c_hat=4).score == approx([np.log(20) + 5])
    with pytest.raises(ak.ModelError, match="qbic need c_hat="):
        ak.compare(with_n, criterion="qbic")
    with pytest.raises(ak.ModelError, match="QBIC needs the number of observations"):
        ak.compare(without_n, criterion="qbic", c_hat=4)
