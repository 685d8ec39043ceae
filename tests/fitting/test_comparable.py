"""Likelihoods of different data are refused."""

import pytest

import akaike as ak
from declared import XY, X, normal, quadratic, separate


def figures(n=None, **models):
    return [ak.reported(name, loglik=ll, k=k, n=n) for name, (ll, k) in models.items()]


@pytest.mark.parametrize(
    ("compare", "message"),
    [
        (lambda: ak.compare([normal, separate], XY), "n = 24.*n = 48"),
        (lambda: ak.compare([*figures(10, a=(-1, 1)), *figures(11, b=(-1, 1))]), "n = 10"),
        (
            lambda: ak.compare({"a": ak.fit(normal, XY), "b": ak.fit(normal, {"x": X + 1})}),
            "different data.*'x'",
        ),
        (
            lambda: ak.compare({"a": quadratic, "b": quadratic.using(x="y", y="x")}, XY),
            "different responses",
        ),
        (
            lambda: ak.compare(
                [ak.models.distribution(name) for name in ("poisson", "normal")], {"x": [1, 2, 6]}
            ),
            "mass.*density",
        ),
    ],
    ids=["n", "reported n", "contents", "response", "mass"],
)
def test_likelihoods_that_are_not_comparable(compare, message):
    with pytest.raises(ak.DataError, match=message):
        compare()
