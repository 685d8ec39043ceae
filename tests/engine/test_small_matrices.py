"""Each stand-in gives what LAPACK gives through JAX's own primitive."""

import itertools

import jax
import numpy as np
import pytest
from jax import lax

from akaike import runtime
from akaike.engine.small_matrices import stand_in
from akaike.tracing.graph import flatten

RANDOM = np.random.default_rng(0)
SQUARE = RANDOM.normal(size=(3, 5, 5))


def assert_stands_in(name, function, *operands, compared=lambda result: result):
    with runtime.scope():
        graph = flatten(jax.make_jaxpr(function)(*operands))
        (node,) = (node for node in graph.nodes if node.name == name)
        results, expected = jax.jit(stand_in(graph, node))(*operands), node.apply(operands)
    for result, wanted in zip(results, expected, strict=True):
        assert result.dtype == wanted.dtype
        np.testing.assert_allclose(compared(result), compared(wanted), 1e-11, 1e-13)


def test_cholesky_reads_one_triangle_and_is_nan_unless_positive_definite():
    definite = np.tril(SQUARE @ SQUARE.mT) + np.triu(np.full((5, 5), np.nan), 1)
    others = [np.diag([1, 1, 1, 1, last]) for last in (0.0, -1e-9)] + [np.ones((5, 5))]
    matrices = np.concatenate([definite, others, 1e-200 * definite])
    assert_stands_in("cholesky", lax.linalg.cholesky, matrices, compared=np.tril)


@pytest.mark.parametrize("flags", list(itertools.product([False, True], repeat=4)))
def test_triangular_solve(flags):
    options = dict(zip(["left_side", "lower", "transpose_a", "unit_diagonal"], flags, strict=True))
    known = RANDOM.normal(size=(3, 5, 2) if options["left_side"] else (3, 2, 5))
    unread = np.tri(5, k=-1, dtype=bool)
    matrices = np.where(unread.T if options["lower"] else unread, np.nan, SQUARE)
    assert_stands_in(
        "triangular_solve",
        lambda a, b: lax.linalg.triangular_solve(a, b, **options),
        matrices,
        known,
    )


def test_lu_pivots_as_lapack_does_and_passes_a_singular_matrix():
    others = [np.eye(5)[::-1], np.ones((5, 5)), SQUARE[0] * [1, 0, 1, 1, 1]]
    assert_stands_in("lu", lax.linalg.lu, np.concatenate([SQUARE, others]))


def test_sort_is_stable():
    assert_stands_in("sort", lax.sort_key_val, RANDOM.integers(0, 3, (3, 5)), SQUARE[:, 0])


def test_a_large_matrix_is_left_to_lapack():
    graph = flatten(jax.make_jaxpr(lax.linalg.lu)(np.eye(50, dtype=np.float32)))
    assert stand_in(graph, graph.nodes[-1]) is None
