"""Read from a model whether a wave jumps, as a sawtooth or a square wave does.

The likelihood then jumps too, whenever a row passes from one side to the other, and its slope says
nothing of that. Like the sites themselves, this is a guess from the operations alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

from akaike.tracing.graph import Graph, Node

ROUNDING = {"floor", "ceil", "round"}
_FOLDING = ROUNDING | {"rem"}  # these make a sawtooth
_JUMPING = _FOLDING | {"lt", "le", "gt", "ge", "sign"}
# These mend the jump of an angle that was reduced to one turn.
_PERIODIC = {"sin", "cos", "tan"}


class _Flow(NamedTuple):
    """What a value is made of."""

    parameters: frozenset[int] = frozenset()
    is_wave: bool = False  # it follows the site's wave, and no height has scaled it yet
    jumps: frozenset[int] = frozenset()  # the parameters that say where it jumps


def jumping_parameters(
    graph: Graph, parameters: int, site: tuple[int, ...], loop: int | None
) -> frozenset[int]:
    """Return the parameters that place the jumps of a wave, such as its period and its phase.

    ``site`` holds the operands of the operation that makes the wave, and ``loop`` is the position
    of the scan whose body holds that, if one does.
    """
    inputs = [_Flow(frozenset({number})) for number in range(parameters)]
    inputs += [_Flow()] * (len(graph.inputs) - parameters)
    return _jumps_of(graph, inputs, site, loop)


def _jumps_of(
    graph: Graph, inputs: Sequence[_Flow], site: tuple[int, ...], loop: int | None
) -> frozenset[int]:
    def follow(node: Node, operands: list[_Flow]) -> list[_Flow]:
        if loop is not None and node is graph.nodes[loop]:
            flow = _Flow(jumps=_jumps_of(node.bodies[0], operands, site, None))
        else:
            flow = _after(node, operands, loop is None and tuple(node.inputs) == site)
        return [flow] * len(node.outputs)

    outputs = graph.propagate(inputs, lambda _: _Flow(), follow)
    return frozenset[int]().union(*(each.jumps for each in outputs))


def _after(node: Node, operands: list[_Flow], is_at_site: bool) -> _Flow:
    parameters = frozenset[int]().union(*(each.parameters for each in operands))
    if node.name in _PERIODIC:
        return _Flow(parameters, is_wave=is_at_site)
    if is_at_site and node.name in _FOLDING:
        return _Flow(parameters, True, parameters)
    jumps = frozenset[int]().union(*(each.jumps for each in operands))
    waves = [each.parameters for each in operands if each.is_wave]
    if waves and node.name in _JUMPING:
        jumps |= parameters
    is_scaled = node.name not in ("add", "sub") and parameters != frozenset[int]().union(*waves)
    return _Flow(parameters, bool(waves) and not is_scaled, jumps)
