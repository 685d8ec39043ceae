"""The order that ``C(y, levels=[...])`` or a base level gives to a response of categories."""

import ast
from typing import Any, NamedTuple

from akaike.errors import ModelError


class LevelOrder(NamedTuple):
    """The levels that may occur, in their order, and the one that comes first. None is unsaid."""

    levels: tuple[Any, ...] | None
    base: Any


def level_order(call: ast.Call, text: str) -> LevelOrder:
    """Read a call of ``C``. Contrasts mean nothing for a response, but for their base level."""
    given = {each.arg: each.value for each in ast.walk(call) if isinstance(each, ast.keyword)}
    for contrasts in (*call.args[1:], *filter(None, [given.get("contrasts")])):
        if isinstance(contrasts, ast.Call) and contrasts.args:
            given.setdefault("base", contrasts.args[0])
    try:
        levels = tuple(ast.literal_eval(given["levels"])) if "levels" in given else None
        return LevelOrder(levels, ast.literal_eval(given["base"]) if "base" in given else None)
    except (TypeError, ValueError):
        raise ModelError(
            f"In {text}, the levels must be written out, as in levels=['low', 'high']."
        ) from None
