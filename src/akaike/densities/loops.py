"""Derivatives of long sums, in memory that does not grow with the number of terms."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


def forward_only(function: Callable[..., Any]) -> Callable[..., Any]:
    """Differentiate an elementwise function in forward mode, whichever mode its caller uses.

    Reverse mode would keep every step of a loop, and cannot pass one whose length is not fixed.
    The function takes a tuple of arrays that have no derivatives, and then the arrays that do.
    """
    wrapped = jax.custom_jvp(function)

    @wrapped.defjvp
    def _(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
        value, slopes = forward_only(partial(_with_slopes, function))(*primals)

        def change(*each: Array) -> Any:
            return sum(slope * tangent for slope, tangent in zip(each, tangents[1:], strict=True))

        return value, jax.tree.map(change, *slopes)

    return wrapped


def _with_slopes(function: Callable[..., Any], held: Any, *arguments: Array) -> tuple[Any, Any]:
    """Return the value, and a list of its slopes in the arguments."""

    def along(direction: Array) -> tuple[Any, Any]:
        tangents = tuple(
            jnp.full_like(x, step) for x, step in zip(arguments, direction, strict=True)
        )
        return jax.jvp(partial(function, held), arguments, tangents)

    value, slopes = jax.vmap(along, out_axes=(None, 0))(jnp.eye(len(arguments)))
    return value, [jax.tree.map(itemgetter(i), slopes) for i in range(len(arguments))]
