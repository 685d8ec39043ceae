"""Record the accelerator schedule's programs, and find reductions that a GPU would get wrong."""

from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np

from akaike import runtime
from akaike.engine import hardware
from akaike.engine.runner import Runner
from akaike.tracing.jax_compat import inner_jaxprs

# The operations that take a function to combine with, and the option that holds it.
COMBINERS = {"reduce": "jaxpr", "reduce_window": "jaxpr"}


class Program(NamedTuple):
    function: Any
    arguments: Any  # shapes and types
    schedule: hardware.Schedule


@contextmanager
def recorded(memory=None):
    """Take the CPU for an accelerator, and collect each program that is compiled meanwhile."""
    programs, build = [], Runner.__init__

    def record(runner, function, likelihood, schedule, shared, lane):
        build(runner, function, likelihood, schedule, shared, lane)
        shared, buffers, columns, _ = jax.tree.map(
            lambda info: jax.ShapeDtypeStruct(info.shape, info.dtype), runner.compiled.args_info[0]
        )
        count = jax.ShapeDtypeStruct((), np.int64)
        programs.append(Program(function, (shared, buffers, columns, count), schedule))

    memory_of = hardware.memory_of if memory is None else lambda device: memory
    with (
        mock.patch.object(Runner, "__init__", record),
        mock.patch.multiple(hardware, is_accelerator=lambda device: True, memory_of=memory_of),
    ):
        yield programs


def false_reductions(function, *arguments):
    """Return a line for each reduction that depends on its order, or lacks an identity."""
    with runtime.scope():
        jaxpr = jax.make_jaxpr(function)(*arguments)
        return [f"{each.primitive}: {law}" for each in _equations(jaxpr) for law in _broken(each)]


def _equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in inner_jaxprs(list(equation.params.values())):
            yield from _equations(inner)


def _broken(equation):
    if equation.primitive.name not in COMBINERS:
        return []
    body, count = equation.params[COMBINERS[equation.primitive.name]], len(equation.outvars)

    def combine(first, second):
        return np.array(jax.core.eval_jaxpr(getattr(body, "jaxpr", body), [], *first, *second))

    # Whole numbers, so that sums are exact in any order.
    a, b, c = np.random.default_rng(0).permutation(np.arange(3.0 * count) - count).reshape(3, -1)
    start = [getattr(var, "val", np.nan) for var in equation.invars[count:]]
    laws = {
        "not commutative": (combine(a, b), combine(b, a)),
        "not associative": (combine(combine(a, b), c), combine(a, combine(b, c))),
        "its initial value is no identity": ([combine(start, x) for x in (a, b, c)], [a, b, c]),
    }
    return [law for law, sides in laws.items() if not np.array_equal(*sides)]
