"""Sines and cosines that are computed once for all derivatives.

XLA takes them to be as cheap as a sum, and computes them again in each kernel that reads them, and
for each slot. On a CPU each is a call of the C library. XLA never repeats a reduction.
"""

from typing import Any

import jax
from jax import lax

from akaike.engine.fusion import fused


@jax.custom_jvp
def _sine(angle: Any) -> jax.Array:
    return lax.sin(angle)


@jax.custom_jvp
def _cosine(angle: Any) -> jax.Array:
    return lax.cos(angle)


@jax.custom_jvp
def _both(angle: Any) -> list[jax.Array]:
    return fused([lax.sin(angle), lax.cos(angle)])


@_both.defjvp
def _with_tangents(primals: Any, tangents: Any) -> tuple[list[jax.Array], list[jax.Array]]:
    (sine, cosine), (turn,) = _both(*primals), tangents
    return [sine, cosine], [lax.mul(cosine, turn), lax.neg(lax.mul(sine, turn))]


_sine.defjvp(lambda *given: tuple(pair[0] for pair in _with_tangents(*given)))
_cosine.defjvp(lambda *given: tuple(pair[1] for pair in _with_tangents(*given)))

WAVES = {"sin": _sine, "cos": _cosine}
