"""A progress bar for terminals and notebooks."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from threading import Lock
from time import monotonic
from typing import Any

from akaike.show.table import printable

_DELAY = 1.0
_INTERVAL = 0.1
_BAR = 20


@contextmanager
def progress(
    description: str, total: int | None, enabled: bool | None = None
) -> Iterator[Callable[[int], None]]:
    """Yield a thread-safe ``advance(count)`` that draws a bar on standard error.

    With ``enabled=None`` the bar appears after a second, and only on a terminal or in a notebook.
    It is redrawn with a bare carriage return, which both understand without widgets. Where the
    ``total`` is None, it gives the time so far.
    """
    stream = sys.stderr
    if not (_is_watched(stream) if enabled is None else enabled):
        yield lambda count: None
        return

    lock, start = Lock(), monotonic()
    due = start if enabled else start + _DELAY
    done = drawn = 0

    def draw(end: str = "") -> None:
        nonlocal drawn
        line = _line(description, done, total, monotonic() - start)
        print("\r" + line.ljust(drawn), end=end, file=stream, flush=True)
        drawn = len(line)

    def advance(count: int) -> None:
        nonlocal done, due
        with lock:
            done += count
            if monotonic() >= due:
                due = monotonic() + _INTERVAL
                draw()

    try:
        advance(0)
        yield advance
    finally:
        with lock:
            due = float("inf")  # Workers may outlive an interrupted call.
            if drawn:
                draw("\n")


def _is_watched(stream: Any) -> bool:
    if type(stream).__module__.startswith(("ipykernel", "google.colab")):
        return True
    try:
        return bool(stream.isatty())
    except (AttributeError, ValueError):  # None, closed, or a stand-in that only writes
        return False


def _line(description: str, done: int, total: int | None, elapsed: float) -> str:
    tail, seconds, word = f" {done:,}", elapsed, "so far"
    if total is not None:
        filled = _BAR * done // total if done < total else _BAR
        tail, word = f" [{'#' * filled:.<{_BAR}}] {done:,}/{total:,}", "in all"
        if 0 < done < total:
            seconds, word = elapsed * (total - done) / done, "left"
    if done and elapsed:
        rate = done / elapsed
        tail += f"  {rate:{',.0f' if rate >= 10 else '.2g'}}/s"
    if done or elapsed >= _DELAY:
        tail += f"  {timedelta(seconds=round(seconds))} {word if done else 'so far'}"
    # A line that wraps cannot be redrawn.
    width = shutil.get_terminal_size().columns - 1
    return (printable(description)[: max(0, width - len(tail))] + tail)[-width:]
