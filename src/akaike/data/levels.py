"""Categories to the codes 0, 1, ..."""

from dataclasses import replace

import numpy as np

from akaike.data.column import Column, Faults
from akaike.errors import listing, suggestion


def _distinct(column: Column) -> tuple[list, np.ndarray]:
    """Return the labels in use, and each value's index among them."""
    if column.labels is None:
        used, index = np.unique(column.values, return_inverse=True)
        return used.tolist(), index
    used = np.bincount(column.values, minlength=len(column.labels)) > 0
    labels = [column.labels[code] for code in np.flatnonzero(used)]
    return labels, (np.cumsum(used) - 1)[column.values]


def check_levels(name: str, column: Column, levels: tuple, faults: Faults) -> None:
    """Find the data sets that hold a level outside those given."""
    labels, index = _distinct(column)
    known = set(levels)
    unseen = np.array([label not in known for label in labels], dtype=bool)[index]
    for i, code, row in replace(column, values=index).first_flagged(unseen):
        faults.setdefault(
            i,
            f"Column {name!r} holds {labels[code]!r} in row {row}, a level that the fit has not "
            f"seen. Its levels are {listing(map(repr, levels))}.{suggestion(labels[code], levels)}",
        )


def encode(column: Column, levels: tuple | None) -> tuple[Column, tuple]:
    """Return the column as codes, with its levels: those given, or else those in use, sorted."""
    labels, index = _distinct(column)
    if levels is None:
        levels = tuple(sorted(set(labels), key=lambda label: (isinstance(label, str), label)))
    code = {level: i for i, level in enumerate(levels)}
    codes = np.array([code[label] for label in labels], dtype=np.int64)
    return replace(column, values=codes[index], labels=None), levels
