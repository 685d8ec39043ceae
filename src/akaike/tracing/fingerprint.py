"""A digest of a function and of everything that it can read.

It keys the cache of traced models, so a model that reads a global sees its new value, and an
unchanged one is not traced again.
"""

import dis
import hashlib
import pickle
import sys
import sysconfig
from functools import cache
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import jax
import numpy as np

_INSTALLED = tuple({sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")})
_STATELESS = {"akaike", "jax", "jaxlib", "numpy", "scipy", "math", "builtins"}
_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
# Objects known only by identity stay alive, so that no other can take their address.
_known_by_identity: dict[int, Any] = {}


class Unread:
    """Marks objects that a traced function holds but never reads, such as declarations."""


def fingerprint(thing: Any) -> bytes:
    """Return a digest that changes whenever the function, or a value that it reads, does."""
    digest = hashlib.blake2b(digest_size=16)
    _Describer(SimpleNamespace(write=digest.update)).dump(thing)
    return digest.digest()


class _Describer(pickle.Pickler):
    """Pickle walks the objects. Nothing is ever loaded, so a description stands in for code."""

    def __init__(self, sink: Any) -> None:
        super().__init__(sink, protocol=5)
        self.names: set[str] = set()

    def reducer_override(self, thing: Any) -> Any:
        if thing is tuple or type(thing) is np.ndarray or isinstance(thing, np.dtype | np.generic):
            return NotImplemented
        # The description is the state, which pickle writes last, so that cycles end.
        return tuple, (), [self.describe(thing)]

    def describe(self, thing: Any) -> Any:
        if isinstance(thing, FunctionType):
            return self.function(thing)
        if isinstance(thing, ModuleType | type):
            return self.namespace(thing)
        if isinstance(thing, Unread):
            return None
        if isinstance(thing, jax.Array):
            return _identity(thing)
        if callable(thing) and "__wrapped__" in getattr(thing, "__dict__", ()):
            return type(thing), thing.__wrapped__, _rules(thing)
        try:
            parts = thing.__reduce_ex__(4)
        except Exception:  # a lock, a file, a compiled object
            return _identity(thing)
        if isinstance(parts, str):
            return _identity(thing)
        return [*parts[:3], *(list(items or ()) for items in parts[3:5])]

    def function(self, function: FunctionType) -> Any:
        code = function.__code__
        is_library = _is_library(function.__module__)
        if is_library and not function.__closure__:
            return _identity(code), function.__defaults__
        digest, loaded, names = _summary(code)
        cells = [_contents(cell) for cell in function.__closure__ or ()]
        described = digest, cells, function.__defaults__, function.__kwdefaults__
        if is_library:
            return described
        self.names.update(names)
        scope = function.__globals__
        read = [scope[name] for name in loaded if name in scope]
        # Modules are described for each function, since each reads other names from them.
        modules = [self.namespace(each) for each in read + cells if isinstance(each, ModuleType)]
        return described, read, modules, function.__dict__

    def namespace(self, owner: Any) -> Any:
        if isinstance(owner, type):
            if _is_library(owner.__module__):
                return owner.__module__, owner.__qualname__
            members = [item for item in vars(owner).items() if not item[0].startswith("_abc")]
            return owner.__bases__, [(name, _unwrap(member)) for name, member in members]
        if owner.__name__.partition(".")[0] in _STATELESS:
            return owner.__name__
        members = vars(owner)
        return owner.__name__, [members[name] for name in sorted(self.names) if name in members]


def _is_library(module: str | None) -> bool:
    if (module or "").partition(".")[0] in _STATELESS:
        return True
    if module == "__main__":
        return False
    path = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return path.startswith(_INSTALLED)


def _identity(thing: Any) -> int:
    _known_by_identity[id(thing)] = thing
    return id(thing)


def _rules(wrapper: Any) -> list[Any]:
    return [getattr(wrapper, rule, None) for rule in ("jvp", "fwd", "bwd")]


def _unwrap(member: Any) -> Any:
    if isinstance(member, property):
        return member.fget
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    return None if hasattr(member, "__objclass__") else member


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None


@cache
def _summary(code: CodeType) -> tuple[bytes, tuple[str, ...], tuple[str, ...]]:
    """Return a digest of the code, the globals that it reads, and all the names that it uses."""
    inner = [_summary(each) for each in code.co_consts if isinstance(each, CodeType)]
    plain = [each for each in code.co_consts if not isinstance(each, CodeType)]
    text = repr((code.co_code, plain, code.co_names, code.co_varnames, inner))
    loads = (each for each in dis.get_instructions(code) if each.opname in _GLOBAL_LOADS)
    read = {each.argval for each in loads}.union(*(below for _, below, _ in inner))
    names = set(code.co_names).union(*(below for _, _, below in inner))
    digest = hashlib.blake2b(text.encode(), digest_size=16).digest()
    return digest, tuple(sorted(read)), tuple(sorted(names))
