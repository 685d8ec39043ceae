"""Catch ``column == "text"``. Text arrives as codes, so that would be False in every row."""

import sys
from collections.abc import Container, Mapping
from types import FrameType
from typing import Any

import numpy as np

from akaike.declare.mistakes import quoted
from akaike.errors import ModelError


def refusal(text: str | bytes, place: FrameType) -> ModelError:
    """Return the error for a comparison with text that was made at this place."""
    return ModelError(
        f"A column can never equal {text!r}, since text arrives as codes 0, 1, ... in the order "
        "of its levels. Add a column of True and False to the data, or index a parameter that has "
        f"shape='<the column>'.{quoted(place.f_code.co_filename, place.f_lineno)}"
    )


class _Codes(np.ndarray):
    """Guards functions that run in NumPy. Those that are traced have a `Watcher` instead."""

    def __eq__(self, other: Any) -> Any:
        return np.asarray(self) == self._not_text(other)

    def __ne__(self, other: Any) -> Any:
        return np.asarray(self) != self._not_text(other)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.isin and len(args) > 1:
            self._not_text(args[1])
        return super().__array_function__(function, types, args, kwargs)

    def _not_text(self, other: Any) -> Any:
        if self.dtype.kind == "i" and (array := np.asarray(other)).dtype.kind == "U" and array.size:
            raise refusal(str(array.flat[0]), sys._getframe(2))
        return other


def guarded(columns: Mapping[str, np.ndarray], coded: Container[str]) -> dict[str, np.ndarray]:
    """Return the columns for a NumPy function, with codes that refuse to be compared with text."""
    return {name: each.view(_Codes) if name in coded else each for name, each in columns.items()}
