"""The reductions that fuse kernels are ones that a GPU gets right."""

import jax
import numpy as np
from jax.scipy.stats import norm

import accelerator
import akaike as ak


def normal():
    """A model with no importable name, as in a script or a notebook."""
    return ak.model(lambda x, mean=ak.real(), sd=ak.positive(): norm.logpdf(x, mean, sd))


def test_every_reduction_of_the_accelerator_schedule_is_a_true_one():
    x = np.random.default_rng(0).normal(size=(2, 41))
    with accelerator.recorded() as programs:
        ak.fit(normal(), {"x": x[0]})
        ak.fit(ak.models.regression("y ~ x", "binomial"), {"x": x[0], "y": x[1] > 0})
    assert len(programs) >= 2
    for program in programs:
        assert not accelerator.false_reductions(program.function, *program.arguments)


def test_false_reductions_are_found():
    def faults(start, combine):
        return accelerator.false_reductions(
            lambda x: jax.lax.reduce([x], [np.float64(start)], combine, [0]), np.ones(3)
        )

    assert faults(0, lambda _, last: last) == ["reduce: not commutative"]
    assert faults(0, lambda a, b: [*map(jax.lax.max, a, b)]) == [
        "reduce: its initial value is no identity"
    ]
