"""A user's function with the values that it read at one time, whatever has changed since.

A result traces its model again long after the fit: to predict at new shapes, after a pickle, or
in a worker. By then a setting may hold another value. So each such trace is preceded by one at
the shapes of the fit. If that is no longer the same, the constants of the fit are put back, or a
copy of the function from that time is used. If neither restores it, the work is refused.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import jax

from akaike.declare.trace import Trace, Types, is_unchanging, new_moment, remember, trace
from akaike.errors import DataError, ModelError
from akaike.problem import TracedFunction
from akaike.tracing.identity import Key, array_key
from akaike.tracing.imprint import Imprint, restored


class ModelChanged(ModelError):
    """A function no longer computes what it did when it was fitted."""

    @staticmethod
    def of(name: str) -> "ModelChanged":
        return ModelChanged(
            f"{name} has changed since it was fitted: something that it reads, such as a global "
            "in another module, now has another value. Put that back, or fit the model again."
        )


class Past(NamedTuple):
    """What a function was. It can be pickled. ``copy`` is the function, if that can be."""

    types: tuple[Types, Types]
    imprint: Imprint
    copy: bytes | None
    jax_version: str


def candidates(function: Any, copy: bytes | None) -> Iterator[Any]:
    """Yield a function as it is now, and then as it was copied."""
    yield function
    if copy is not None:
        with suppress(Exception):  # it may name what is not here, or hold what cannot be loaded
            yield pickle.loads(copy)


class Tracer:
    """Traces one function at any shapes.

    Until `seal` is called, or unless a ``past`` is given, the function is taken as it is.
    With ``verbatim``, its graphs run as they were written.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        past: Past | None = None,
        verbatim: bool = False,
    ) -> None:
        self.function, self.name, self.verbatim = function, name, verbatim
        self._past = past
        self._first: tuple[tuple[Types, Types], TracedFunction, bytes | None] | None = None
        self._is_sealed, self._moment = past is not None, new_moment()
        self._traces: dict[tuple[Types, Types, bool], Trace] = {}

    def seal(self) -> None:
        """Keep to the values that the function has read so far."""
        self._is_sealed = True

    @property
    def past(self) -> Past | None:
        if self._past is None and self._first is not None:
            types, density, copy = self._first
            self._past = Past(types, density.imprint, copy, jax.__version__)
        return self._past

    def trace(self, parameters: Types, columns: Types) -> TracedFunction:
        """Return the function as a graph whose inputs are the parameters, then the columns."""
        if probed := self._traces.get((parameters, columns, True)):
            density = remember(probed.density.key, lambda: probed.density)
        else:
            density = self._trace(parameters, columns, False).density
        return density.as_written if self.verbatim else density

    def probe(self, parameters: Types, columns: Types) -> Trace:
        """Return a trace to compare with others, which says what sizes the function read."""
        return self._trace(parameters, columns, True)

    def _trace(self, parameters: Types, columns: Types, probe: bool) -> Trace:
        key = parameters, columns, probe
        if key not in self._traces:
            if self._is_sealed and self.past is not None:
                self._traces[key] = self._as_it_was(self.past, *key)
            else:
                self._traces[key] = found = trace(self.function, self.name, self._moment, *key)
                if self._first is None and not is_unchanging(self.function):
                    self._first = (parameters, columns), found.density, found.copy
        return self._traces[key]

    def _as_it_was(self, past: Past, parameters: Types, columns: Types, probe: bool) -> Trace:
        moment = new_moment()
        # Another jax traces differently, so there is nothing to compare.
        if past.jax_version != jax.__version__:
            *_, function = candidates(self.function, past.copy)
            return trace(function, self.name, moment, parameters, columns, probe)
        for function in candidates(self.function, past.copy):
            try:
                now = trace(function, self.name, moment, *past.types).density.imprint
            except (DataError, ModelError):
                continue
            if now.form != past.imprint.form:
                continue
            found = trace(function, self.name, moment, parameters, columns, probe)
            if (graph := restored(found.density.graph, now, past.imprint)) is found.density.graph:
                return found
            if graph is not None:
                key = Key(found.density.key, *map(array_key, past.imprint.constants))
                density = TracedFunction(graph, found.density.columns, key)
                return found._replace(density=remember(key, lambda: density))  # noqa: B023
        raise ModelChanged.of(self.name)
