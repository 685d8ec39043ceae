"""How a user's model adds up its rows: how many of them, and whether it takes their mean."""

import numpy as np

from akaike.infer.comparability.row_density import traced_on
from akaike.infer.fitted import Fitted
from akaike.tracing.graph import Graph
from akaike.tracing.rows import Mixing

# Rows on which the model is run, once and then twice over. Any number shows a mean, and few are
# quick, but a series needs more than its lags.
_TRIAL_ROWS = 32
# Relative: two totals that differ by less are the same, but for rounding error.
_SAME_TOTAL = 1e-9
# A sum of so few numbers, divided by their count, may be a part of the formula, as 1 / 2 often is.
_FEW = 8


def takes_a_mean(fitted: Fitted, has_one_result: bool) -> bool:
    """Say whether a model ends in a mean, or is the same on some rows as on those twice over."""
    layouts = fitted.bucket.layouts
    if not layouts.dependence(None).mixing & Mixing.POOLED:
        return False
    if _ends_in_a_mean(fitted.own_density(0).graph):
        return True
    # An ODE solver could not take its times twice.
    if "while" in layouts.exact.operations or not has_one_result:
        return False
    totals, with_rows = [], dict(layouts.row_sets)
    for copies in (1, 2):
        columns = {
            name: np.concatenate([column[:_TRIAL_ROWS]] * copies) if name in with_rows else column
            for name, column in fitted.columns(0).items()
        }
        if (traced := traced_on(fitted, columns)) is None:
            return False
        totals.append(traced.run(fitted.entries, None)[0].sum())
    once, twice = totals
    return bool(once != 0 and abs(twice / once - 1) < _SAME_TOTAL)


def _ends_in_a_mean(graph: Graph) -> bool:
    makers = {value: node for node in graph.nodes for value in node.outputs}
    last = makers.get(graph.outputs[0])
    if len(graph.outputs) > 1 or graph.shape(graph.outputs[0]) or not last or last.name != "div":
        return False
    total, divisor = makers.get(last.inputs[0]), graph.constants.get(last.inputs[1])
    if total is None or total.name != "reduce_sum" or divisor is None:
        return False
    count = np.prod(graph.shape(total.inputs[0]))
    return bool(divisor == count and count > _FEW)


def rows_added(fitted: Fitted) -> int | None:
    """Count the rows with a log-density, where one array that is returned or summed shows that."""
    density, layouts = fitted.own_density(0), fitted.bucket.layouts
    graph = density.graph.pruned()
    if len(graph.outputs) > 1:
        return None
    if shape := graph.shape(graph.outputs[0]):
        is_by_row = any(layouts.dependence(None).axes)
    else:
        shapes = _summed_shapes(graph, from_data=graph.inputs[len(density.parameters) :])
        if len(shapes) != 1:
            return None
        (shape,) = shapes
        is_by_row = not layouts.dependence(None).mixing & Mixing.UNKNOWN
    return shape[0] if len(shape) == 1 and is_by_row else None


def _summed_shapes(graph: Graph, from_data: tuple[int, ...]) -> set[tuple[int, ...]]:
    """Return the shapes of the arrays whose sums make up a total, or none if it has more."""
    reached, needed, shapes = graph.downstream(from_data), set(graph.outputs), set()
    for node in reversed(graph.nodes):
        if needed.isdisjoint(node.outputs) or reached.isdisjoint(node.outputs):
            continue
        if node.name == "reduce_sum":
            shapes.add(graph.shape(node.inputs[0]))
        elif any(map(graph.shape, node.inputs)):
            return set()  # what comes from an array, other than by a sum, may be one more row
        else:
            needed.update(node.inputs)
    return shapes
