"""A progress bar for terminals and notebooks."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from threading import Lock
from time import monotonic

from akaike.show.table import printable

_DELAY = 1.0
_INTERVAL = 0.1
_BAR = 20


@contextmanager
def progress(
    description: str, total: int, enabled: bool | None = None
) -> Iterator[Callable[[int], None]]:
    """Yield a thread-safe ``advance(count)`` that draws a bar on standard error.

    With ``enabled=None`` the bar appears after a second, and only on a terminal or in a notebook.
    It is redrawn with a bare carriage return, which both understand without widgets.
    """
    stream = sys.stderr
    if enabled is None:
        notebook = type(stream).__module__.startswith(("ipykernel", "google.colab"))
        watched = notebook or (stream is not None and stream.isatty())
    if not (watched if enabled is None else enabled):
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


def _line(description: str, done: int, total: int, elapsed: float) -> str:
    status = f"{done:,}/{total:,}"
    if done and elapsed:
        rate = done / elapsed
        seconds, word = ((total - done) / rate, "left") if done < total else (elapsed, "in all")
        status += f"  {rate:{',.0f' if rate >= 10 else '.2g'}}/s"
        status += f"  {timedelta(seconds=round(seconds))} {word}"
    filled = _BAR * done // total if done < total else _BAR
    tail = f" [{'#' * filled:.<{_BAR}}] {status}"
    # A line that wraps cannot be redrawn.
    width = shutil.get_terminal_size().columns - 1
    return (printable(description)[: max(0, width - len(tail))] + tail)[-width:]
