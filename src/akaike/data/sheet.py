"""One data set as the user gave it: a mapping or a table."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from akaike.data.column import Column, Faults
from akaike.data.values import as_integers, library, to_array, to_column
from akaike.errors import DataError, listing, suggestion

_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars", ",": "commas"}
_BATCH = " For many data sets, use ak.fit_many or ak.compare_many."


def is_table(data: object) -> bool:
    """Return whether this is a pandas, Polars or Arrow table, or a structured array."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return bool(library(data)) and hasattr(type(data), "columns") and hasattr(data, "__len__")


def is_data(data: object) -> bool:
    """Return whether this can be one data set."""
    return isinstance(data, Mapping) or is_table(data)


class Sheet:
    """Columns by name. Only those asked for are touched."""

    def __init__(self, data: Any) -> None:
        data = {} if data is None else data
        self.data: Any = data
        self.table = not isinstance(data, Mapping)
        self.names: tuple[Any, ...]
        if not self.table:
            self.names = tuple(data)
        elif not is_table(data):
            raise DataError(_not_data(data))
        elif isinstance(data, np.ndarray):
            self.names = data.dtype.names or ()
        else:
            self.names = tuple(data.column_names if library(data) == "pyarrow" else data.columns)

    def _at(self, position: int) -> Any:
        if library(self.data) == "pandas":
            return self.data.iloc[:, position]
        return self.data[position if library(self.data) == "pyarrow" else self.names[position]]

    def array(self, name: str) -> tuple[np.ndarray, bool]:
        """Return a column as a plain array, and whether its type is categorical."""
        if name not in self.names:
            raise DataError(absent(name, self.names, self.data))
        if not self.table:
            return to_array(name, self.data[name])
        if self.names.count(name) > 1 or f"{name}_duplicated_0" in self.names:
            raise DataError(f"More than one column is named {name!r}. Rename or drop the others.")
        array, factor = to_array(name, self._at(self.names.index(name)))
        if array.dtype.kind == "f" and library(self.data) == "pandas":
            # One empty row makes pandas read a column of integers as floats.
            gaps = np.isnan(array)
            only_there = array.ndim == 1 and gaps.any() and (gaps == self.empty_rows).all()
            if only_there and (integers := as_integers(array, gaps)) is not None:
                array = integers.astype(object)
                array[gaps] = None
        return array, factor

    def column(self, name: str) -> Column:
        """Return a copy of a column, as a batch of one."""
        array, factor = self.array(name)
        faults: Faults = {}
        column = to_column(name, array.copy().ravel(), [array.shape], factor, faults)
        if faults:
            raise DataError(faults[0])
        column.shared = True
        return column

    @cached_property
    def empty_rows(self) -> np.ndarray:
        """A mask of a table's wholly empty rows. With one column, such a row is a missing value."""
        empty = np.full(len(self.data), len(self.names) > 1)
        for position in range(len(self.names)):
            rows = np.flatnonzero(empty)
            if not rows.size:
                break
            empty[rows] = [_blank(cell) for cell in _cells(self._at(position), rows)]
        return empty


def _cells(column: Any, rows: np.ndarray) -> list:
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


def _blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and cell != cell)


def _not_data(data: Any) -> str:
    kind = type(data).__name__
    message = (
        "The data must be a mapping from names to arrays, or a pandas, Polars or Arrow table, "
        f"not {kind}."
    )
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        return f"{message} Read a file first, as with pandas.read_csv."
    if kind == "LazyFrame":
        return f"{message} Call .collect() on it."
    if "GroupBy" in kind:
        return f"{message}{_BATCH} They take ak.grouped(table, by=...)."
    if isinstance(data, list | tuple) and data and is_data(data[0]):
        return f"{message}{_BATCH} If these are the rows of one table, use pandas.DataFrame(rows)."
    return f"{message} Give each column a name, as in {{'x': values}}."


def absent(name: str, names: Sequence[Any], data: Any = None) -> str:
    """Say that a column is absent, which are present, and the likely cause."""
    present = f"The columns are {listing(map(repr, names), 30)}." if names else "It has no columns."
    return f"The data set has no column {name!r}. {present}{_cause(name, names, data)}"


def _cause(name: str, names: Sequence[Any], data: Any) -> str:
    words = [str(each) for each in names]
    if any(word.startswith(("\ufeff", "\xef\xbb\xbf")) and name in word for word in words):
        return " One name starts with a byte order mark: read the file with encoding='utf-8-sig'."
    if any("\r" in word for word in words):
        return " The file's lines seem to end in carriage returns: pass eol_char='\\r' to Polars."
    if words and words[0].lower().startswith("sep="):
        return " The file's first line names its separator: skip that line, and pass the separator."
    for separator, plural in _SEPARATORS.items():
        if any(
            name in [part.strip("\"' ") for part in w.split(separator)]
            for w in words
            if separator in w
        ):
            return (
                f" The file seems to be separated by {plural}: read it with sep={separator!r} "
                f"(pandas) or separator={separator!r} (Polars)."
            )
    if (
        len(words) == 1
        and name in words[0].split()
        and len(words[0].split()) > 1
        and is_table(data)
    ):
        return (
            " The file seems to be separated by spaces (read it with sep=r'\\s+' in pandas), or to "
            "start with a title."
        )
    if isinstance(data, Mapping) and data and all(map(is_data, data.values())):
        return _BATCH
    if library(data) == "pandas" and name in data.index.names:
        return " It is in the index: call .reset_index() first."
    if is_table(data) and _header_is_below(name, data):
        return (
            " That name is among the first rows, so a title or a comment seems to have been read "
            "as the header: skip it with skiprows= (pandas) or skip_rows= (Polars)."
        )
    if words and all(word.lstrip("-").replace(".", "").isdigit() for word in words):
        return " The names are numbers, so the header row seems to be missing: name the columns."
    return suggestion(name, names)


def _header_is_below(name: str, table: Any) -> bool:
    sheet, rows = Sheet(table), np.arange(min(len(table), 10))
    cells = [cell for j in range(len(sheet.names)) for cell in _cells(sheet._at(j), rows)]
    if library(table) == "pandas":  # It makes an index of the fields that a short header lacks.
        cells += table.index[:10].to_frame().to_numpy().ravel().tolist()
    return any(isinstance(cell, str) and name in cell.strip().split(";") for cell in cells)
