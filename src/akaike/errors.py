"""The exceptions and the warning that the library raises, and the words of its messages."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any

# Items that a message names before it counts the rest: about a line of text.
_MOST_LISTED = 8


class DataError(ValueError):
    """The data cannot be used as given."""


class ModelError(ValueError):
    """A model is declared, restricted or used in a way that cannot work."""


class FitError(RuntimeError):
    """No maximum was found. ``fit`` holds the last point."""

    def __init__(self, message: str, fit: Any = None) -> None:
        super().__init__(message)
        self.fit = fit


class FitWarning(UserWarning):
    """Some results of a call are missing, or less accurate than usual."""


def suggestion(name: object, known: Iterable[object]) -> str:
    """Return " Did you mean ...?" for a near miss of a known name, or nothing."""
    by_spelling = {_spelling(candidate): candidate for candidate in known}
    close = difflib.get_close_matches(_spelling(name), by_spelling, n=1)
    return f" Did you mean {by_spelling[close[0]]!r}?" if close else ""


def _spelling(name: object) -> str:
    """Return a name in lower case and without spaces."""
    return "".join(str(name).lower().split())


def listing(items: Iterable[object], most: int = _MOST_LISTED) -> str:
    """Join items with commas, and count those past ``most``."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Return "1 model" or "1,024 models"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def checked_count(what: str, value: Any, least: int = 0) -> int:
    """Return a whole number of at least ``least``, or raise."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ModelError(f"{what} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def as_number(value: Any) -> float:
    """Return a number as a float, and NaN for anything else, text included."""
    try:
        return math.nan if isinstance(value, str) else float(value)
    except (TypeError, ValueError):
        return math.nan
