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

_DELAY_SECONDS = 1.0  # Work that ends sooner shows no bar, so that a quick fit prints nothing.
_REDRAW_SECONDS = 0.1  # often enough to look alive, without flooding a notebook's output
_BAR_WIDTH = 20  # characters, which leaves room in 80 for the description and the figures
_LEAST_WHOLE_RATE = 10  # From so many a second, a rate has two digits without any decimals.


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
    next_draw = start if enabled else start + _DELAY_SECONDS
    done = drawn_width = 0

    def draw(end: str = "") -> None:
        nonlocal drawn_width
        line = _line(description, done, total, monotonic() - start)
        print("\r" + line.ljust(drawn_width), end=end, file=stream, flush=True)
        drawn_width = len(line)

    def advance(count: int) -> None:
        nonlocal done, next_draw
        with lock:
            done += count
            if monotonic() >= next_draw:
                next_draw = monotonic() + _REDRAW_SECONDS
                draw()

    try:
        advance(0)
        yield advance
    finally:
        with lock:
            next_draw = float("inf")  # Workers may outlive an interrupted call.
            if drawn_width:
                draw("\n")


def _is_watched(stream: Any) -> bool:
    if type(stream).__module__.startswith(("ipykernel", "google.colab")):
        return True
    try:
        return bool(stream.isatty())
    except (AttributeError, ValueError):  # None, closed, or a stand-in that only writes
        return False


def _line(description: str, done: int, total: int | None, elapsed: float) -> str:
    figures = _count(done, total)
    if done and elapsed:
        rate = done / elapsed
        figures += f"  {rate:,.0f}/s" if rate >= _LEAST_WHOLE_RATE else f"  {rate:.2g}/s"
    if done or elapsed >= _DELAY_SECONDS:
        figures += _time(done, total, elapsed)
    # A line that wraps cannot be redrawn, so the description is cut short, and then the figures.
    width = shutil.get_terminal_size().columns - 1
    room = max(0, width - len(figures))
    return (printable(description)[:room] + figures)[-width:]


def _count(done: int, total: int | None) -> str:
    if total is None:
        return f" {done:,}"
    filled = _BAR_WIDTH * done // total if done < total else _BAR_WIDTH
    bar = ("#" * filled).ljust(_BAR_WIDTH, ".")
    return f" [{bar}] {done:,}/{total:,}"


def _time(done: int, total: int | None, elapsed: float) -> str:
    if total is None or not done:
        seconds, meaning = elapsed, "so far"
    elif done < total:
        seconds, meaning = elapsed * (total - done) / done, "left"
    else:
        seconds, meaning = elapsed, "in all"
    return f"  {timedelta(seconds=round(seconds))} {meaning}"
