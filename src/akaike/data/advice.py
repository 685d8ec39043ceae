"""Say why data are not what a model needs, with the likely slip in reading the file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from akaike.data.table_libraries import cells, column_at, is_data, is_table, library, names_of
from akaike.errors import listing, suggestion

_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars", ",": "commas"}
_BATCH = " For many data sets, use ak.fit_many or ak.compare_many."
_BYTE_ORDER_MARKS = ("\ufeff", "\xef\xbb\xbf")  # as read in UTF-8, and in Latin-1
_MOST_COLUMNS_NAMED = 30  # All the columns of most tables, but not a screenful of a wide one.
# A header that stands below a title or comments is sought in this many rows. Further down, a cell
# that equals a column's name is more likely to be a value.
_MOST_TITLE_ROWS = 10


def not_data(data: Any) -> str:
    """Say that this is no data set, and how to make one of it."""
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
    shown = listing(map(repr, names), _MOST_COLUMNS_NAMED)
    present = f"The columns are {shown}." if names else "It has no columns."
    return f"The data set has no column {name!r}. {present}{_cause(name, names, data)}"


def _cause(name: str, names: Sequence[Any], data: Any) -> str:
    """Return a sentence on the first slip that would explain an absent column, if any does."""
    headers = [str(header) for header in names]
    if any(header.startswith(_BYTE_ORDER_MARKS) and name in header for header in headers):
        return " One name starts with a byte order mark: read the file with encoding='utf-8-sig'."
    if any("\r" in header for header in headers):
        return " The file's lines seem to end in carriage returns: pass eol_char='\\r' to Polars."
    if headers and headers[0].lower().startswith("sep="):
        return " The file's first line names its separator: skip that line, and pass the separator."
    for separator, plural in _SEPARATORS.items():
        if any(_is_field(name, header, separator) for header in headers):
            return (
                f" The file seems to be separated by {plural}: read it with sep={separator!r} "
                f"(pandas) or separator={separator!r} (Polars)."
            )
    fields = headers[0].split() if len(headers) == 1 and is_table(data) else []
    if len(fields) > 1 and name in fields:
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
    if headers and all(header.lstrip("-").replace(".", "").isdigit() for header in headers):
        return " The names are numbers, so the header row seems to be missing: name the columns."
    return suggestion(name, names)


def _is_field(name: str, header: str, separator: str) -> bool:
    """Say whether a header is a whole line of names, of which this is one."""
    return separator in header and name in [part.strip("\"' ") for part in header.split(separator)]


def _header_is_below(name: str, table: Any) -> bool:
    rows = np.arange(min(len(table), _MOST_TITLE_ROWS))
    top_cells = []
    for position, header in enumerate(names_of(table)):
        top_cells += cells(column_at(table, position, header), rows)
    if library(table) == "pandas":  # It makes an index of the fields that a short header lacks.
        top_cells += table.index[:_MOST_TITLE_ROWS].to_frame().to_numpy().ravel().tolist()
    return any(isinstance(cell, str) and name in cell.strip().split(";") for cell in top_cells)
