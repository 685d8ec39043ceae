"""Take random terms, such as ``(x | g)``, out of the text of a formula, as lme4 writes them."""

import re
from collections.abc import Iterator

from akaike.errors import ModelError

_NAME = re.compile(r"`([^`]+)`|([^\W\d][\w.]*)")
_FACTOR_CALL = re.compile(r"(?:C|factor|as\.factor)\(\s*([^()]+?)\s*\)")


def _outside(text: str, signs: str) -> Iterator[int]:
    """Yield the places of these signs that lie in no brackets and no quotes."""
    depth, quote = 0, ""
    for at, sign in enumerate(text):
        if quote:
            quote = "" if sign == quote else quote
        elif sign in "`'\"":
            quote = sign
        elif sign in "([{" or sign in ")]}":
            depth += 1 if sign in "([{" else -1
        elif depth == 0 and sign in signs:
            yield at


def _split(text: str, signs: str) -> list[str]:
    """Cut a text before each of these signs."""
    cuts = [0, *_outside(text, signs), len(text)]
    return [text[start:end] for start, end in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007


def without_random_terms(text: str) -> tuple[str, list[str]]:
    """Return a formula's text without its random terms, and what is in the brackets of each.

    >>> without_random_terms("y ~ (1 | g) + x + (x || h)")
    ('y ~ x', ['1 | g', 'x || h'])
    """
    if "|" not in text:
        return text, []
    start = next(_outside(text, "~"), -1) + 1
    fixed, random = [], []
    for part in _split(text[start:], "+-"):
        term = part.strip().removeprefix("+").strip()
        is_bracket = term[:1] + term[-1:] == "()" and not any(True for _ in _outside(term, "*:/"))
        if is_bracket and any(True for _ in _outside(term[1:-1], "|")):
            random.append(term[1:-1].strip())
        else:
            fixed.append(part)
    if not random:
        return text, []
    right = "".join(fixed).strip().removeprefix("+").strip() or "1"
    return f"{text[:start]} {right}".strip(), random


def sides_of(term: str) -> tuple[str, bool, list[tuple[str, ...]]]:
    """Return a random term's effects, whether they are correlated, and its groupings.

    >>> sides_of("x | school/class")
    ('x', True, [('school',), ('school', 'class')])
    """
    bar = next(_outside(term, "|"))
    effects, is_correlated = term[:bar].strip(), not term[bar:].startswith("||")
    groupings: list[tuple[str, ...]] = []
    columns: tuple[str, ...] = ()
    for level in _split(_FACTOR_CALL.sub(r"\1", term[bar:].lstrip("|")), "/"):
        names = [_NAME.fullmatch(part.strip("/: ")) for part in _split(level, ":")]
        if not (effects and all(names)):
            raise ModelError(
                f"Cannot read the random term ({term}). It has effects before the bar and columns "
                "after it, as in (1 | g), (x | g), (1 | a:b) or (1 | a/b). For crossed groupings, "
                "write (1 | a) + (1 | b)."
            )
        columns += tuple(name[1] or name[2] for name in names if name)
        groupings.append(tuple(dict.fromkeys(columns)))
    return effects, is_correlated, groupings
