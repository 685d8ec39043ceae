"""See what a user's function does in Python while it is traced, which the trace does not show.

A profile function, which is this thread's alone, sees each call between the user's code and JAX.
"""

import contextvars
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, TypeVar

import jax
import numpy as np

from akaike.declare.codes import refusal
from akaike.tracing import jax_compat

T = TypeVar("T")

_JAX, _LIBRARY, _USER = "jax", "library", "user"
# These read no setting of the user's. Code from any other package counts as the user's.
_LIBRARIES = {"akaike", "jaxlib", "ml_dtypes", "numpy", "opt_einsum", *sys.stdlib_module_names}
_owners: dict[str, str] = {}  # by module


@dataclass
class Watcher:
    """What was seen in one run of a function.

    Attributes:
        is_called_back: Whether JAX called the user's code, as it does the body of a scan. JAX
            remembers such a trace, and would use it again after a global has changed.
        sizes_read: All sizes that the user's code was told, by ``len(x)``, ``x.shape`` and the
            like. If they are the same at two lengths, the code cannot tell those apart.
        has_index_mode: Whether it said what an index out of range means, with ``mode=``.
        mistake: The error for comparing a column with text. JAX declines that comparison and
            Python answers False, so no operation is recorded.
    """

    is_called_back: bool = False
    sizes_read: list[Any] = field(default_factory=list)
    has_index_mode: bool = False
    mistake: Exception | None = None
    _depth: int = 0  # how many of JAX's calls are open

    def run(self, function: Callable[[], T]) -> T:
        sys.setprofile(self._see)
        try:
            return function()
        finally:
            sys.setprofile(None)

    def _see(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "call":
            owner = _owner(frame)
            if owner is _USER:
                self.is_called_back |= self._depth > 0
            elif owner is _JAX:
                self._depth += 1
                if _owner(frame.f_back) is _USER:
                    self.has_index_mode |= jax_compat.gives_index_mode(frame)
        elif event == "return" and (owner := _owner(frame)) is not _USER:
            if owner is _JAX:
                self._depth -= 1
            if result is NotImplemented and owner is _JAX:
                self.mistake = self.mistake or _text_compared(frame)
            elif _owner(frame.f_back) is _USER and (sizes := _sizes(result)) is not None:
                self.sizes_read.append(sizes)


def where_watchable(work: Callable[[], T]) -> T:
    """Do work that uses a `Watcher`: here, or else on a thread of its own.

    The user's profiler keeps its place, and Python calls none at a debugger's prompt.
    """
    if sys.getprofile() is None:
        events = []
        sys.setprofile(lambda frame, event, result: events.append(event))
        sys.setprofile(None)  # this call is itself an event
        if events:
            return work()
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(contextvars.copy_context().run, work).result()


def _owner(frame: FrameType | None) -> str:
    """Say whose code a frame runs."""
    module = frame.f_globals.get("__name__", "") if frame else "builtins"
    if module not in _owners:
        package = module.partition(".")[0]
        is_library = package in _LIBRARIES or package.startswith("namedtuple_")
        _owners[module] = _JAX if package == "jax" else _LIBRARY if is_library else _USER
    return _owners[module]


def _sizes(value: Any) -> Any:
    """Return what a value tells of sizes, or None. A traced array tells nothing until asked."""
    if isinstance(value, int | float | str | np.number):
        return repr(value)
    if isinstance(value, np.ndarray | jax.core.ShapedArray | jax.ShapeDtypeStruct):
        return value.shape
    if isinstance(value, dict):
        return _sizes(list(value.values()))
    return [_sizes(member) for member in value] if isinstance(value, tuple | list) else None


def _text_compared(frame: FrameType) -> Exception | None:
    comparison = jax_compat.text_comparison(frame, lambda caller: _owner(caller) is _JAX)
    return refusal(*comparison) if comparison else None
