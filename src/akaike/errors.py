"""The exceptions and the warning that the library raises, and the words of its messages."""

import difflib
from collections.abc import Iterable
from numbers import Integral
from typing import Any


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
    plain = {"".join(str(each).lower().split()): each for each in known}
    close = difflib.get_close_matches("".join(str(name).lower().split()), plain, n=1)
    return f" Did you mean {plain[close[0]]!r}?" if close else ""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items with commas, and count those past ``most``."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Return "1 model" or "1,024 models"."""
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def checked_count(what: str, value: Any, least: int = 0) -> int:
    """Return a whole number of at least ``least``, or raise."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ModelError(f"{what} must be a whole number, {least} or more, not {value!r}.")
    return int(value)
