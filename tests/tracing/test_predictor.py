"""Linear predictors are found by what the trace shows."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from akaike.tracing.graph import flatten
from akaike.tracing.predictor import linear_predictors

X, GROUP = np.ones((9, 2)), np.arange(9) % 4


def found(function):
    """The function takes a vector of four parameters and a scalar, then a design and an index."""
    return linear_predictors(flatten(jax.make_jaxpr(function)(np.ones(4), 1.0, X, GROUP)), 2)


def test_slices_of_one_vector_share_a_design():
    predictors = found(lambda b, s, x, g: s * jnp.maximum(x @ b[2:], x @ b.reshape(2, 2)[0]))
    assert list(predictors.designs.values()) == [2]
    assert [entries.tolist() for entries in predictors.entries] == [[2, 3], [0, 1]]
    assert predictors.direct == [1]
    assert "dot_general" not in predictors.rest.operations()


def test_a_lookup_in_a_vector_that_is_computed():
    predictors = found(lambda b, s, x, g: (s * b)[g] + x[:, 0])
    assert [(design.width, design.is_lookup) for design in predictors.designs] == [(4, True)]
    assert (predictors.entries, predictors.direct) == ([None], [])


@pytest.mark.parametrize(
    "function",
    [
        lambda b, s, x, g: (s * x) @ b[:2],
        lambda b, s, x, g: x @ (b[:2] * x.mean(0)),
        lambda b, s, x, g: s * (x @ np.ones(2)),
        lambda b, s, x, g: (x @ b[:2]).sum(),
    ],
    ids=["a design that varies", "a vector of data", "a constant vector", "a total"],
)
def test_what_is_no_predictor(function):
    assert found(function) is None
