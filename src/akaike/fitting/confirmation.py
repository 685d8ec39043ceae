"""Check a maximum against the user's own function, on the data as they are.

The engine pads rows, cuts them into blocks, and runs faster forms of some operations. Each step
is meant to change nothing, and this check does not take that on trust.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from akaike import runtime
from akaike.declare.trace import is_unchanging
from akaike.engine.runner import quick_jit
from akaike.infer.fitted import Fitted
from akaike.problem import Status, TracedFunction
from akaike.tracing.evaluate import MAX_LOOP_TRIPS, stage

_DATASETS = 4  # of one length, since each length would need a program of its own
# A regular maximum is known to about 1e-5. Any other may be a supremum just beyond its point.
_REGULAR_GAP, _IRREGULAR_GAP = 1e-4, 0.05
_ROUNDING = 1e-9  # for each term


def is_confirmed(fitted: Fitted) -> bool:
    """Say whether the function gives the log-likelihoods that were found, at their estimates.

    The shortest data sets are tried, which have the most padding. Our own models are not.
    """
    solution = fitted.solution
    # An unusable data set has no point, and at a collapse every digit is rounding.
    rows = np.flatnonzero(~np.isnan(solution.loglik) & (solution.status != Status.UNBOUNDED))
    if is_unchanging(fitted.bound.model.function) or not len(rows):
        return True
    lengths = fitted.problem.lengths[fitted.datasets[rows]]
    rows = rows[(lengths == lengths[np.argmin(lengths.sum(1))]).all(1)]
    rows = rows[np.argsort(solution.ranked[rows], kind="stable")[:_DATASETS]]  # failures first
    density = fitted.own_density(rows[0])
    program = density.cached("as written", lambda: _program(density))
    for row, entries in zip(rows, fitted.take(rows).entries, strict=True):
        columns = fitted.columns(row)
        with runtime.scope():
            total = float(program(entries, [columns[name] for name in density.columns]))
        found, is_regular = solution.loglik[row], solution.status[row] == Status.OK
        gap = (_REGULAR_GAP if is_regular else _IRREGULAR_GAP) + _ROUNDING * density.pointwise_count
        if np.isfinite([found, total]).any() and not abs(found - total) <= gap:
            return False
    return True


def _program(density: TracedFunction) -> Callable[..., Any]:
    graph = density.as_written.graph
    shapes = [graph.shape(value) for value in density.parameters]

    def total(entries: jax.Array, columns: list[jax.Array]) -> Any:
        parts = jnp.split(entries, np.cumsum([np.prod(shape, dtype=int) for shape in shapes]))
        parameters = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)]
        results = stage(graph, columns, MAX_LOOP_TRIPS)(parameters)
        return sum(each.sum() for each in results)

    return quick_jit(total)
