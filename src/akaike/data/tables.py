"""What differs between pandas, Polars, Arrow and structured arrays. None is imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def library(value: object) -> str:
    """Return which table library made the value, if any, without importing one."""
    for base in type(value).__mro__:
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


def names_of(table: Any) -> tuple[Any, ...]:
    """Return a table's column names, in order."""
    if isinstance(table, np.ndarray):
        return table.dtype.names or ()
    return tuple(table.column_names if library(table) == "pyarrow" else table.columns)


def column_at(table: Any, position: int, name: Any) -> Any:
    """Return a column: by position in the libraries that allow a name to occur twice."""
    package = library(table)
    if package == "pandas":
        return table.iloc[:, position]
    return table[position if package == "pyarrow" else name]


def cells(column: Any, rows: np.ndarray) -> list:
    """Return some cells of a column of any type, with None for a null."""
    match library(column):
        case "pandas":
            cells = column.iloc[rows]
            return [None if null else x for x, null in zip(cells, cells.isna(), strict=True)]
        case "pyarrow":
            return column.take(rows).to_pylist()
        case "polars":
            return column.gather(rows).to_list()
    return column[rows].tolist()
