"""The cost of an evaluation, against counts by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from akaike.tracing.cost import arithmetic, largest_factorisation
from akaike.tracing.graph import flatten


def graph_of(function, *shapes):
    return flatten(jax.make_jaxpr(function)(*(np.ones(shape, np.float32) for shape in shapes)))


@pytest.mark.parametrize(
    ("function", "shapes", "count"),
    [
        (lambda a, x: a * jnp.log(x), [(), (100,)], 100),  # the logarithm is of the data alone
        (lambda a, draws: jnp.exp(a * draws).sum(1), [(), (100, 200)], 3 * 100 * 200),
        (lambda a, design: design @ a, [(5,), (100, 5)], 500),
        (lambda a: jax.lax.linalg.cholesky(a, symmetrize_input=False), [(30, 30)], 30**3 + 30**2),
        (lambda a, x: jax.lax.scan(lambda s, y: (s * y, s), a, x)[1], [(4,), (100, 4)], 400),
    ],
)
def test_operations_are_counted(function, shapes, count):
    graph = graph_of(function, *shapes)
    assert arithmetic(graph, graph.inputs[:1]) == count


def test_a_factorisation_is_found_inside_a_loop():
    def solves(a, x):
        return jax.lax.scan(lambda state, _: (jnp.linalg.solve(a, state), None), x, length=3)[0]

    assert largest_factorisation(graph_of(solves, (7, 7), (7,))) == 7
    assert largest_factorisation(graph_of(jnp.dot, (7, 7), (7,))) == 0
