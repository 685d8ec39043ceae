"""Find indices that are out of range. JAX would clamp them, and fit the wrong model."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from akaike.problem import Density, Problem
from akaike.tracing.evaluate import CHECKING, stage

_INDEXING = {"gather", "dynamic_slice", "dynamic_update_slice", "scatter", "scatter-add"}
_CHUNK_ELEMENTS = 1 << 16


def out_of_range(problem: Problem) -> dict[int, str]:
    """Return a message for each data set with which the model indexes out of range."""
    density = problem.density
    if _INDEXING.isdisjoint(density.operations):
        return {}
    space, rows = problem.space, problem.rows
    anywhere = np.full(space.size, 0.1), np.full(space.entry_count, np.nan)
    flat = space.parameters(*anywhere, problem.low[0], problem.high[0])
    parameters = [each.reshape(block.shape) for each, block in zip(flat, space.blocks, strict=True)]
    blocked = [name for name, _ in rows.columns] if rows and rows.blocks > 1 else []
    check = density.derive(("indices", *blocked), lambda: _checker(density, blocked))
    elements = sum(column[0].size for column in problem.columns.values())
    width = int(np.clip(_CHUNK_ELEMENTS // elements, 1, 256)) if elements else 1
    found = {}
    for first in range(0, problem.size, width):
        chunk = np.minimum(np.arange(first, first + width), problem.size - 1)
        own = {name: column[chunk] for name, column in problem.columns.items()}
        with jax.enable_x64(True):
            errors = jax.device_get(check(parameters, dict(problem.shared), own, chunk))
            if errors.get() is None:
                continue
            for lane, member in enumerate(chunk.tolist()):
                if text := jax.tree.map(lambda leaf: leaf[lane], errors).get():  # noqa: B023
                    found[member] = index_message(text)
    return found


def index_checked(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a JAX function return a record of any index out of range, then its result."""
    from jax.experimental import checkify

    return checkify.checkify(function, checkify.index_checks)


def index_message(error: str) -> str:
    """Return the record of an index out of range in words, with the cure."""
    detail = error.splitlines()[0].split(": ")[-1].strip(". ")
    return (
        f"An index is out of range ({detail}). Indices count from 0: subtract 1 from codes that "
        "count from 1, or declare the parameter with shape='<the column>', which recodes it."
    )


def _checker(density: Density, blocked: list[str]) -> Callable[..., Any]:
    def run(parameters: list[Any], shared: dict, own: dict, lanes: Any) -> Any:
        def check(columns: dict) -> Any:
            def terms() -> Any:
                arrays = [columns[name] for name in density.columns]
                return stage(density.graph, arrays, CHECKING)(parameters)

            return index_checked(terms)()[0]

        def lane(arguments: tuple[dict, Any]) -> Any:
            columns = shared | arguments[0]
            if not blocked:
                return check(columns)
            return jax.lax.map(lambda cut: check(columns | cut), {k: columns[k] for k in blocked})

        return jax.vmap(lane)((own, lanes))

    return jax.jit(run)
