"""Trace a model once for each set of shapes, and remember the result."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from akaike.declare.arguments import REQUIRED, arguments
from akaike.declare.codes import TextCompared, watching
from akaike.declare.mistakes import explain
from akaike.errors import DataError, ModelError, listing, suggestion
from akaike.problem import Density
from akaike.tracing.fingerprint import fingerprint
from akaike.tracing.graph import flatten

Types = tuple[tuple[str, tuple[int, ...], np.dtype], ...]  # the name, shape and dtype of each

_REMEMBERED = 256
_traces: OrderedDict[bytes, dict[Any, Density]] = OrderedDict()
_lock = threading.Lock()
# JAX remembers traces of inner functions, such as a scan's body, whatever globals they read.
# This context is part of its key.
_version = jax.make_user_context(None)


class Tracer:
    """Traces one function as it is now."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self.function, self.name = function, name
        self.key = fingerprint(function)
        self.traces = _remember(self.key, {})

    def columns(self, known: Mapping[str, Any], parameters: Sequence[str]) -> list[str]:
        """Return the names, among those known, that the function takes as data."""
        taken = {k: v for k, v in arguments(self.function).items() if k not in parameters}
        for name, default in taken.items():
            if default is REQUIRED and name not in known:
                raise DataError(
                    f"{self.name} needs {name!r}, which is not among {listing(known)}."
                    f"{suggestion(name, known)}"
                )
        return [name for name in taken if name in known]

    def trace(self, parameters: Types, columns: Types) -> Density:
        """Return the function as a graph whose inputs are the parameters, then the columns."""
        if (parameters, columns) not in self.traces:
            self.traces.setdefault((parameters, columns), self._trace(parameters, columns))
            # Tracing may itself change what the function reads: a counter, a lazy import.
            _remember(fingerprint(self.function), self.traces)
        return self.traces[parameters, columns]

    def _trace(self, parameters: Types, columns: Types) -> Density:
        inputs = parameters + columns

        def terms(*values: jax.Array) -> list[jax.Array]:
            result = self.function(
                **{name: v for (name, _, _), v in zip(inputs, values, strict=True)}
            )
            parts = result if isinstance(result, tuple | list) else [result]
            if not parts or any(part is None for part in parts):
                raise ModelError(f"{self.name} must return its log-densities, but returned None.")
            return [jnp.asarray(part, dtype=float) for part in parts]

        def trace() -> Any:
            with jax.enable_x64(True), _version(self.key):
                return jax.make_jaxpr(terms)(*(jax.ShapeDtypeStruct(*each[1:]) for each in inputs))

        may_hold_codes = any(dtype.kind == "i" for _, _, dtype in columns)
        try:
            closed = watching(trace) if may_hold_codes else trace()
        except TextCompared as error:
            raise ModelError(f"In {self.name}: {error}") from None
        except (DataError, ModelError):
            raise
        except Exception as error:
            raise explain(self.name, error, {name: s for name, s, _ in columns}) from None
        return Density(flatten(closed), tuple(name for name, _, _ in columns))


def _remember(key: bytes, traces: dict[Any, Density]) -> dict[Any, Density]:
    with _lock:
        traces = _traces.setdefault(key, traces)
        _traces.move_to_end(key)
        if len(_traces) > _REMEMBERED:
            _traces.popitem(last=False)
    return traces
