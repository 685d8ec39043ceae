"""Catch ``column == "text"``. Text arrives as codes, so that would be False in every row."""

import sys
from collections.abc import Callable, Container, Mapping
from concurrent.futures import ThreadPoolExecutor
from types import FrameType
from typing import Any, TypeVar

import jax
import numpy as np

from akaike.declare.mistakes import quoted
from akaike.errors import ModelError

T = TypeVar("T")


class TextCompared(ModelError):
    """Raised where the comparison is made, which does not know the model's name."""


def _refusal(text: str, place: FrameType) -> ModelError:
    return TextCompared(
        f"A column can never equal {text!r}, since text arrives as codes 0, 1, ... in sorted "
        "order. Add a column of True and False to the data, or index a parameter that has "
        f"shape='<the column>'.{quoted(place.f_code.co_filename, place.f_lineno)}"
    )


def watching(trace: Callable[[], T]) -> T:
    """Run a trace, and raise if it compares integers with text, however deep in its helpers.

    JAX declines such a comparison, and Python then answers False. No operation is recorded, so
    only a profile function, which is this thread's alone, can see it happen.
    """
    if sys.getprofile() is not None:  # the user's profiler keeps its place
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(_watched, trace).result()
    return _watched(trace)


def _watched(trace: Callable[[], T]) -> T:
    sys.setprofile(_watch)
    try:
        return trace()
    finally:
        sys.setprofile(None)


def _watch(frame: FrameType, event: str, result: Any) -> None:
    if result is not NotImplemented or not _is_jax(frame):
        return
    match _operands(frame):
        case [jax.Array() as codes, str(text)] if codes.dtype.kind == "i":
            # The frames that pass the operator on all have the array first.
            while frame.f_back and _is_jax(frame) and any(x is codes for x in _operands(frame)[:1]):
                frame = frame.f_back
            if not _is_jax(frame):  # JAX may test its own options
                raise _refusal(text, frame)


def _operands(frame: FrameType) -> list[Any]:
    return [frame.f_locals.get(name) for name in frame.f_code.co_varnames[:2]]


def _is_jax(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").startswith("jax.")


class _Codes(np.ndarray):
    """The same guard for functions that run in NumPy, which compares without calling Python."""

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
            raise _refusal(str(array.flat[0]), sys._getframe(2))
        return other


def guarded(columns: Mapping[str, np.ndarray], coded: Container[str]) -> dict[str, np.ndarray]:
    """Return the columns for a NumPy function, with codes that refuse to be compared with text."""
    return {name: each.view(_Codes) if name in coded else each for name, each in columns.items()}
