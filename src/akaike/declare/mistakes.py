"""Say what is wrong with a user's function, in place of a JAX traceback or a wrong fit."""

import linecache
import math
import sysconfig
import traceback
import warnings
from collections.abc import Mapping
from pathlib import Path

from jax import errors

from akaike.data.missing import REGRESSION_WITH_GAPS
from akaike.errors import DataError, FitWarning, ModelError
from akaike.problem import TracedFunction
from akaike.tracing.graph import Graph

_NOT_THE_USER = (sysconfig.get_path("purelib"), str(Path(__file__).parents[1]))
_CURES = {
    errors.TracerArrayConversionError: (
        "NumPy or scipy was applied to a parameter or a column, or a NumPy array was indexed by "
        "one. Use jax.numpy and jax.scipy (jnp.exp for np.exp, jnp.asarray(table)[i] for table[i])."
    ),
    errors.TracerBoolConversionError: (
        "Python's if, and, or, min and max cannot test a parameter or a column. Use jax.numpy: "
        "jnp.where(condition, a, b), &, |, jnp.minimum, jnp.maximum."
    ),
    errors.TracerIntegerConversionError: (
        "A parameter or a column was used as a Python integer. Index a jax.numpy array "
        "(jnp.array([a, b])[group]), take sizes from len(x), and loop with jax.lax.scan."
    ),
    errors.NonConcreteBooleanIndexError: (
        "A Boolean mask cannot select rows here. Keep every row and choose with jax.numpy: "
        "jnp.where(group == 1, a, b)."
    ),
    errors.ConcretizationTypeError: (
        "A parameter or a column was used as a plain Python number, as math.log and float() do. "
        "Use jax.numpy: jnp.log for math.log. Work on the data alone can go into prepare=."
    ),
}


def quoted(file: str, line: int | None) -> str:
    """Return a line of source and its place, to end a message with."""
    return f"\n  {file}, line {line}\n    {linecache.getline(file, line or 0).strip()}".rstrip()


def explain(name: str, error: Exception, shapes: Mapping[str, tuple[int, ...]]) -> ValueError:
    """Return the error to raise for one that came from tracing a model."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USER)]
    line = quoted(own[-1].filename, own[-1].lineno) if own else ""
    for kind, cure in _CURES.items():
        if isinstance(error, kind):
            return ModelError(f"In {name}: {cure}{line}")
    text = str(error).partition("\n")[0]
    arrays = {column: shape for column, shape in shapes.items() if shape}
    lengths = {shape[0] for shape in arrays.values()}
    if len(lengths) > 1 and any(word in text for word in ("shape", "broadcast", "axis sizes")):
        sizes = ", ".join(f"{column!r} has {shape[0]}" for column, shape in arrays.items())
        return DataError(
            f"In {name}, the columns' lengths do not fit together: {sizes} rows.{line}"
        )
    if "must have integer or boolean type" in text:
        text += ". Index with a column of integers or text, or convert it: group.astype(int)"
    return ModelError(f"In {name}: {type(error).__name__}: {text}{line}")


def splicing(name: str, rows: str) -> DataError:
    """Return the error for rows that were dropped from the middle of a series."""
    return DataError(
        f"Leaving out {rows} would splice the series, as the log-densities of {name} depend on "
        "other rows. Fill the gaps, or fit an unbroken part, or pass missing='keep' if the model "
        f"allows for gaps, as arma does. {REGRESSION_WITH_GAPS} If rows are independent after all, "
        "declare rows='independent'."
    )


def check_broadcasting(
    name: str, density: TracedFunction, columns: Mapping[str, tuple[int, ...]]
) -> None:
    """Refuse more log-densities than any column has values."""
    arrays = {column: shape for column, shape in columns.items() if shape}
    counts = [float(math.prod(shape)) for shape in arrays.values()] or [math.inf]
    for shape in density.shapes:
        # Samples may be joined end to end.
        if math.prod(shape) > (sum(counts) if len(shape) == 1 else max(counts)):
            sizes = ", ".join(f"{column!r} has {size}" for column, size in arrays.items())
            raise ModelError(
                f"{name} returns an array of shape {shape}, with more values than any column has "
                f"({sizes}). This is a broadcasting slip, such as an (n, 1) column against "
                "an (n,) one: flatten it with ravel(), or sum over the extra axis. If every value "
                "is meant, give n=."
            )


def check_no_references(name: str, graph: Graph) -> None:
    """Refuse mutable arrays, which fits that run side by side would share."""
    if not graph.operations().isdisjoint(("new_ref", "get", "swap", "addupdate")):
        raise ModelError(
            f"{name} uses a mutable array (jax.new_ref), which fits that run side by side cannot "
            "share. Use an ordinary array, and x.at[i].set(value)."
        )


def warn_of_float32(name: str, density: TracedFunction) -> None:
    """Warn of a constant that lost digits before the fit began."""
    if rounded := density.rounded_constants:
        warnings.warn(
            f"{name} uses a float32 constant ({rounded[0]}), which has only 7 digits. Make "
            "it with NumPy or math, or inside the function: jax.numpy outside a fit is float32.",
            FitWarning,
            stacklevel=3,
        )
