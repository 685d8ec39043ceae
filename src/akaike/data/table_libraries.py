"""What differs between pandas, Polars, Arrow and structured arrays. It imports none of them."""

import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

# The library is remembered for this many types: far more than a program's columns have.
_TYPES_REMEMBERED = 256


def library(value: object) -> str:
    """Return which table library made the value, if any, without importing one."""
    return _library_of(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=_TYPES_REMEMBERED)
def _library_of(kind: type) -> str:
    for base in kind.__mro__:
        package = base.__module__.partition(".")[0]
        if package in ("pandas", "polars", "pyarrow"):
            return package
    return ""


def is_table(data: object) -> bool:
    """Return whether this is a pandas, Polars or Arrow table, or a structured array."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return bool(library(data)) and hasattr(type(data), "columns") and hasattr(data, "__len__")


def is_data(data: object) -> bool:
    """Return whether this can be one data set."""
    return isinstance(data, Mapping) or is_table(data)


def index_of(value: Any) -> Any:
    """Return the row labels of a pandas Series or DataFrame, and None for anything else."""
    return value.index if library(value) == "pandas" and hasattr(value, "iloc") else None


def names_of(table: Any) -> tuple[Any, ...]:
    """Return a table's column names, in order."""
    if isinstance(table, np.ndarray):
        return table.dtype.names or ()
    return tuple(table.column_names if library(table) == "pyarrow" else table.columns)


def column_at(table: Any, position: int, name: Any) -> Any:
    """Return a column: by position in the libraries that allow a name to occur twice."""
    package = library(table)
    if package == "pandas":
        is_clear = type(name) is str and table.columns.nlevels == 1 and table.columns.is_unique
        return table[name] if is_clear else table.iloc[:, position]  # by name takes half the time
    return table[position if package == "pyarrow" else name]


def row_at(table: Any, row: int, width: int) -> list:
    """Return the first cells of one row of a table."""
    match library(table):
        case "pandas":
            narrow = table.iloc[:, :width] if table.shape[1] > width else table
            return narrow.iloc[row].tolist()
        case "pyarrow":
            return [table[i][row].as_py() for i in range(min(table.num_columns, width))]
        case "polars":
            return list(table[:, :width].row(row) if table.width > width else table.row(row))
    return list(table[row].tolist()[:width])


def rows_in(value: Any) -> int:
    """Return the length of an array, a list or a Series, and 0 for anything else."""
    if isinstance(shape := getattr(value, "shape", None), tuple):
        return shape[0] if shape else 0
    return len(value) if isinstance(value, list | tuple | range) or is_series(value) else 0


def is_series(value: object) -> bool:
    """Return whether this is a table library's column or table, and not one of its scalars."""
    return bool(library(value)) and hasattr(value, "__len__")


def may_hold_text(column: Any) -> bool:
    """Return whether a column's type allows text in its `cells`. A list goes by its ends."""
    if isinstance(column, list | tuple):
        return bool(column) and (isinstance(column[0], str) or isinstance(column[-1], str))
    if isinstance(column, np.ndarray) or library(column) == "pandas":
        return column.ndim == 1 and column.dtype.kind in "OUT"
    return is_series(column) and not is_table(column)


def declared_categories(column: Any) -> list[list] | None:
    """Return the ordered lists of categories in a Polars or Arrow column's type, if categorical.

    A Polars Categorical and an unordered Arrow dictionary list theirs as they happened to be met,
    so they give no list. An Arrow column has one for each chunk.
    """
    if library(column) == "polars":
        dtype = column.dtype
        while hasattr(dtype, "inner"):  # a list in each row
            dtype = dtype.inner
        kind = dtype.base_type().__name__
        if kind == "Enum":
            return [dtype.categories.to_list()]
        return [] if kind == "Categorical" else None
    if not hasattr(column.type, "ordered"):
        return None
    return [chunk.dictionary.to_pylist() for chunk in column.chunks] if column.type.ordered else []


def cells(column: Any, rows: np.ndarray) -> list:
    """Return some cells of a column of any type, with None for a null."""
    match library(column):
        case "pandas":
            taken = np.array(column.take(rows), dtype=object)
            taken[sys.modules["pandas"].isna(taken)] = None
            return taken.tolist()
        case "pyarrow":
            return column.take(rows).to_pylist()
        case "polars":
            return column.gather(rows).to_list()
    if isinstance(column, list | tuple):
        return [column[row] for row in rows.tolist()]
    return column[rows].tolist()
