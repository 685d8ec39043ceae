"""Keep BLAS to one thread while lanes run.

JAX factorises matrices with scipy's LAPACK. OpenBLAS shares even a tiny solve among all cores, and
its threads spin between calls, on the cores that the other lanes need.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_limiting = threading.Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS within the block, and then give it back the threads that it had.

    The limit is the whole process's. Only the first of several threads sets it, or the second
    would take it for the user's own setting, and restore it for good.
    """
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _libraries().limit(limits=1):
            yield
    finally:
        _limiting.release()


@cache
def _libraries() -> Any:
    """Finding them takes milliseconds, and finds only those that are loaded."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
