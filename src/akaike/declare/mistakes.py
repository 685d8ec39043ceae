"""Say what went wrong in a user's function, in place of a JAX traceback."""

import dis
import linecache
import sysconfig
import traceback
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import Any

from jax import errors

from akaike.errors import DataError, ModelError
from akaike.problem import Density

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


def _quoted(file: str, line: int | None) -> str:
    return f"\n  {file}, line {line}\n    {linecache.getline(file, line or 0).strip()}".rstrip()


@lru_cache(maxsize=1024)
def _tested_against_text(code: CodeType) -> list[tuple[str, str, int | None]]:
    """Return the variable, the text and the line of each ``variable == "text"``."""
    steps, found = list(dis.get_instructions(code)), []
    for first, second, test in zip(steps, steps[1:], steps[2:], strict=False):
        for variable, constant in ((first, second), (second, first)):
            is_text = constant.opname == "LOAD_CONST" and isinstance(constant.argval, str)
            is_local = "LOAD_FAST" in variable.opname or variable.opname == "LOAD_DEREF"
            if test.opname == "COMPARE_OP" and is_text and is_local:
                # One instruction may load two variables.
                name = variable.argval if isinstance(variable.argval, str) else variable.argval[-1]
                found.append((name, constant.argval, test.positions and test.positions.lineno))
    return found


def check_text_tests(name: str, functions: Iterable[Any], columns: Container[str]) -> None:
    """Refuse ``column == "text"``. On codes it raises nothing, and is False in every row."""
    for code in (each.__code__ for each in functions if hasattr(each, "__code__")):
        taken = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        for column, text, line in _tested_against_text(code):
            if column in columns and column in taken:
                raise ModelError(
                    f"In {name}: {column!r} can never equal {text!r}, since text arrives as codes "
                    "0, 1, ... in sorted order. Add a column of True and False to the data, or "
                    f"index a parameter that has shape={column!r}.{_quoted(code.co_filename, line)}"
                )


def check_text_is_read(name: str, density: Density, coded: Container[str]) -> None:
    """Refuse a text column that has no effect, which is what a test against text leaves."""
    for column in density.unread:
        if column in coded:
            raise ModelError(
                f"In {name}: {column!r} has no effect. Text arrives as codes 0, 1, ... in sorted "
                "order, so it never equals any text. Add a column of True and False to the data, "
                f"index a parameter that has shape={column!r}, or remove the argument."
            )


def explain(name: str, error: Exception, shapes: Mapping[str, tuple[int, ...]]) -> ValueError:
    """Return the error to raise for one that came from tracing a model."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USER)]
    line = _quoted(own[-1].filename, own[-1].lineno) if own else ""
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
