"""Find calls and their arguments in the text of a formula, which may not be Python."""

import re
from typing import NamedTuple

NAME = r"(?<![\w.])[^\W\d][\w.]*"  # dots are part of a name, as they are in R
_QUOTED = re.compile(r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_KEYWORD = re.compile(rf"({NAME})\s*=(?!=)(.*)", re.DOTALL)
_OPENING, _CLOSING = "([{", ")]}"


class Translation:
    """A formula on its way from R's words to ours.

    Attributes:
        text: The formula, with a plain name standing in for each string and each name between
            backticks, so that no sign within those is taken for an operator.
        notes: Sentences that the advice needs.
    """

    def __init__(self, text: str) -> None:
        self._quoted: dict[str, str] = {}
        self.text = _QUOTED.sub(self._stand_in, text)
        self.notes: list[str] = []

    def _stand_in(self, match: re.Match) -> str:
        name = f"_literal{len(self._quoted)}_"
        self._quoted[name] = match[0]
        return name

    def restored(self, text: str) -> str:
        """Return some text with the strings and backticks back in it."""
        return re.sub(r"_literal\d+_", lambda match: self._quoted.get(match[0], match[0]), text)

    def word(self, text: str) -> str:
        """Return a name or a string without its backticks or quotes."""
        return self.restored(text).strip("`'\"")

    def code(self, text: str) -> str:
        """Return some text as a Python string."""
        return quoted(self.restored(text).strip())


def quoted(text: str) -> str:
    return repr(text) if '"' in text or not text.isprintable() or "\\" in text else f'"{text}"'


def is_name(text: str) -> bool:
    return bool(re.fullmatch(NAME, text))


def closing(text: str, opening: int) -> int | None:
    """Return the position of the bracket that closes the one at this position."""
    depth = 0
    for position in range(opening, len(text)):
        depth += (text[position] in _OPENING) - (text[position] in _CLOSING)
        if not depth:
            return position
    return None


def split(text: str, signs: str) -> list[str]:
    """Cut text before each of these signs that is outside all brackets. The signs are kept."""
    pieces, depth = [""], 0
    for sign in text:
        depth += (sign in _OPENING) - (sign in _CLOSING)
        if sign in signs and not depth:
            pieces.append("")
        pieces[-1] += sign
    return pieces


def between(text: str, sign: str) -> list[str]:
    """Return what lies between those signs of one kind that are outside all brackets."""
    return [piece.removeprefix(sign).strip() for piece in split(text, sign)]


class Call(NamedTuple):
    """A function's name, and the text of its arguments."""

    name: str
    positional: list[str]
    keywords: dict[str, str]

    @staticmethod
    def of(text: str) -> "Call | None":
        """Return the call that is the whole of some text, if it is one and has arguments."""
        head = re.match(rf"(?:\w+::)?({NAME})\s*\(", text)
        if not head or closing(text, head.end() - 1) != len(text) - 1:
            return None
        call = Call(head[1], [], {})
        for argument in filter(None, between(text[head.end() : -1], ",")):
            if keyword := _KEYWORD.match(argument):
                call.keywords[keyword[1]] = keyword[2].strip()
            else:
                call.positional.append(argument)
        return call if call.positional or call.keywords else None

    def arguments(self, *names: str) -> list[str]:
        """Return the first arguments, which R calls by these names, with "" for any not given."""
        unnamed = iter(self.positional)
        return [self.keywords.get(name) or next(unnamed, "") for name in names]
