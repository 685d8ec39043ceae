"""Find text that is no set of levels: numbers or dates in disguise, and misspellings."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from akaike.data.column import Column, Faults
from akaike.data.values import numbers

_SIGNS = r"\s<>=~\u2264\u2265\u00b1+\-\u2212\u2013$\u00a2-\u00a5\u20a0-\u20bf('\""
_DIGITS = r"[.,]?\d[\d.,'\u2019_\s]*(?:[eEdD][+\-\u2212]?\d+)?"
_CURRENCY = r"(?:USD|EUR|GBP|CHF|JPY|R\$|US\$|kr)?"
_NUMBER = rf"[{_SIGNS}]*{_CURRENCY}[{_SIGNS}]*{_DIGITS}[{_SIGNS}%\u2030\u00b0)*]*{_CURRENCY}\s*"
_WITH_UNIT = rf"[{_SIGNS}]*{_DIGITS}[^\d]{{1,8}}\d?"
_PLAIN = r"\s*[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[iI]nf)\s*"
_RANGE = rf"\s*{_DIGITS}(?:[-\u2013]|to)\s*{_DIGITS}\D*"
_BAND = rf"{_RANGE}|\s*[<>\u2264\u2265].*|.*\+\s*"
_SEPARATED = r".*(?:\d[,'\u2019\s]\d|\d\.\d+\.\d).*"
_DATE = (
    r"\s*(?:(?:\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}"
    r"|[A-Za-z]{3,9} \d{1,2}, \d{4})(?:[ T].*)?|\d{1,2}:\d\d(?::[\d.]+)?(?: ?[AP]M)?)\s*"
)
# pandas reads these as missing and Polars as text.
_MARKERS = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"})
# A few values such as "5 mg" or "1st" are levels; more are measurements.
_MOST_LEVELS_WITH_UNITS = 12
_DECLARE = (
    " If these are categories, say so with a categorical type, shape= naming the column, "
    "or C(...) in a formula."
)


def screen(name: str, column: Column, declared: bool, faults: Faults) -> Column:
    """Find the data sets whose text must not be coded. Those that can be keep their numbers."""
    labels = column.labels
    if labels is None:
        return column

    def blame(flags: Sequence[bool] | np.ndarray, problem: Callable[[Any], str]) -> None:
        if any(flags):
            for i, code, row in column.first_flagged(np.asarray(flags)[column.values]):
                found = f"Column {name!r} holds {labels[code]!r} in row {row}"
                faults.setdefault(i, found + problem(labels[code]))

    if not (declared or column.factor):
        text = np.array([isinstance(label, str) for label in labels])
        present = np.array([label is not None for label in labels])
        counts = np.bincount(column.values, minlength=len(labels))

        def mostly(flags: np.ndarray) -> bool:
            by_row = 2 * counts[flags].sum() >= counts[present].sum()
            return bool(by_row or 2 * flags.sum() > present.sum())

        dates = _matches(_DATE, labels)
        numeric = _matches(_NUMBER, labels) | (present & ~text)
        if present.sum() > _MOST_LEVELS_WITH_UNITS:
            numeric |= _matches(_WITH_UNIT, labels)
        # Beside a range, and with no plain number, "<25" is a band and not a censored value.
        if _matches(_RANGE, labels).any() and not _matches(_PLAIN, labels).any():
            numeric &= ~_matches(_BAND, labels)
        if mostly(dates):
            cure = ", a date or time as text. Parse the column and convert it to numbers."
            blame(dates, lambda _: cure + _DECLARE)
        elif mostly(numeric):
            plain = _matches(_PLAIN, labels)
            stray = text & ~plain
            blame(stray, _not_a_number)
            # One stray makes text of a whole column, so the other groups get their numbers back.
            # Beside "1,5", though, "1.234" is ambiguous.
            if not stray.any() or _matches(_SEPARATED, labels).any():
                blame(text, _number_as_text)
            parsed = [None if bad else _parse(x) for x, bad in zip(labels, stray, strict=True)]
            return replace(column, values=numbers(parsed)[column.values], labels=None)

    if not column.factor:
        marker = (
            ", which often marks a missing value. If it does, read the file with null_values= "
            "(Polars) or na_values= (pandas). If it is a level, give the column a categorical type."
        )
        blame([label in _MARKERS for label in labels], lambda _: marker)
    twins = misspelt(column, loosely=not column.factor)
    blame([label in twins for label in labels], twins.__getitem__)
    return column


def misspelt(column: Column, loosely: bool) -> dict[str, str]:
    """Return the labels that look like a commoner one, each with the rest of a message.

    ``loosely`` also disregards letter case and a final full stop.
    """
    labels = column.labels or []
    counts = np.bincount(column.values).tolist() if labels else []
    texts = [(x, n) for x, n in zip(labels, counts, strict=True) if isinstance(x, str)]
    usual: dict[str, str] = {}
    found = {}
    for label, _ in sorted(texts, key=lambda each: (each[0] != each[0].strip(), -each[1])):
        look = _look(label)
        # Case is all that tells apart short codes, such as the genotypes AA, Aa and aa.
        fold = loosely and len(set(filter(str.isalpha, look.casefold()))) > 2
        other = usual.setdefault(look.casefold().rstrip(".") if fold else look, label)
        if other != label:
            invisible = look == _look(other)
            how = "whitespace or Unicode form" if invisible else "letter case or a full stop"
            cure = "rename one" if invisible else "give the column a categorical type"
            found[label] = (
                f", which differs from {other!r} only by {how}. If they are the same, "
                f"spell them alike; if not, {cure}."
            )
    return found


def _look(label: str) -> str:
    """Return the text as a reader sees it."""
    visible = "".join(filter(str.isprintable, " ".join(label.split())))
    return unicodedata.normalize("NFKC", visible).strip()


def _matches(pattern: str, labels: list) -> np.ndarray:
    match = re.compile(pattern).fullmatch
    return np.array([isinstance(x, str) and match(x) is not None for x in labels], dtype=bool)


def _parse(label: Any) -> Any:
    if not isinstance(label, str):
        return label
    return int(label) if re.fullmatch(r"\s*[+-]?\d+\s*", label) else float(label)


def _not_a_number(label: str) -> str:
    if re.fullmatch(_SEPARATED, label):
        cure = (
            "For decimal commas, read the file with decimal=',' (pandas) or decimal_comma=True "
            "(Polars); for thousands separators, with thousands= (pandas), or remove them."
        )
    elif re.match(r"\s*[<>\u2264\u2265]", label):
        cure = "Put the limit in a numeric column, and model the value as censored."
    elif re.search(r"\d", label) and not label.startswith("#"):
        cure = "Remove units and signs such as % or $, and convert the column to numbers."
    else:
        cure = (
            "If it marks a missing value, read the file with na_values= (pandas) or null_values= "
            "(Polars) and pass missing='drop'. If it is a heading or a note, remove that row."
        )
    return f", so it is text, though mostly numbers. {cure}{_DECLARE}"


def _number_as_text(label: str) -> str:
    return (
        ", a number stored as text, as happens when cells or lines are padded with spaces. Strip "
        f"the column, and convert it with pd.to_numeric or .cast(pl.Float64).{_DECLARE}"
    )
