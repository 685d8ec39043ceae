"""A table as plain text in 80 columns."""

import re

from akaike.show.table import Cells, Table, bracketed, spell

_WIDTH = 80
_GAP = "  "
# A text column is wrapped down to this width before any column moves to a second block.
_NARROWEST_TEXT = 24


def text(table: Table) -> str:
    """Return the table as text. Columns that do not fit go in further blocks, below the first.

    >>> from akaike.show import Column
    >>> columns = [Column("model", ["line", "curve"]), Column("AIC", [10.04, None], ".1f")]
    >>> print(text(Table("Ranking", columns, ["No maximum was found."], {1: [0]})))
    Ranking
    model       AIC
    ---------  ----
    line       10.0
    curve (1)     -
    (1) No maximum was found.
    """
    cells = spell(table)
    for row, mark in zip(cells.rows, cells.marks, strict=True):
        row[0] = f"{row[0]} {bracketed(mark)}".rstrip()
    lines = _wrap(cells.title, _WIDTH) if cells.title else []
    for i, widths in enumerate(_blocks(cells)):
        lines += [""] * (i > 0) + _block(cells, widths)
    for mark, note in cells.notes:
        lead = f"{bracketed(mark)} ".lstrip()
        first, *rest = _wrap(note, _WIDTH - len(lead))
        lines += [lead + first, *(" " * len(lead) + line for line in rest)]
    return "\n".join(line.rstrip() for line in lines)


def _length(string: str) -> int:
    from rich.cells import cell_len

    return cell_len(string)


def _wrap(string: str, width: int, indent: str = "") -> list[str]:
    """Break at spaces, then after punctuation, and inside a word only if nothing else fits."""
    from rich.cells import chop_cells

    if _length(string) <= width:
        return [string]
    room = width - len(indent)
    pieces: list[str] = []
    for word in re.findall(r"\S+\s*", string):
        fits = _length(word.rstrip()) <= room
        for part in [word] if fits else re.split(r"(?<=[,:_+*/\]])(?=\S)|(?=\[)", word):
            pieces += [part] if _length(part.rstrip()) <= room else chop_cells(part, room)
    lines = [""]
    for piece in pieces:
        if _length((lines[-1] + piece).rstrip()) > width:
            lines.append(indent)
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def _span(widths: dict[int, int]) -> int:
    return sum(widths.values()) + len(_GAP) * (len(widths) - 1)


def _blocks(cells: Cells) -> list[dict[int, int]]:
    """Return the width of each column, block by block. Every block repeats the first column."""
    body, least, most = [], [], []
    for j, header in enumerate(cells.headers):
        widest = max([1, *(_length(row[j]) for row in cells.rows)])
        word = min(max(map(_length, header.split()), default=0), _NARROWEST_TEXT)
        body.append(widest)
        least.append(max(word, widest if cells.numeric[j] else min(widest, _NARROWEST_TEXT)))
        most.append(max(widest, _length(header)))

    blocks = [{0: least[0]}] if least else []
    for j in range(1, len(least)):
        if len(blocks[-1]) > 1 and _span(blocks[-1] | {j: least[j]}) > _WIDTH:
            blocks.append({0: least[0]})
        blocks[-1][j] = least[j]
    # Spare room unwraps the cells first, and then the headers.
    for widths in blocks:
        for wanted in (body, most):
            for j in widths:
                widths[j] += max(0, min(wanted[j] - widths[j], _WIDTH - _span(widths)))
    return blocks


def _block(cells: Cells, widths: dict[int, int]) -> list[str]:
    def pad(j: int, line: str) -> str:
        space = " " * (widths[j] - _length(line))
        return space + line if cells.numeric[j] else line + space

    def lines(row: list[str], header: bool) -> list[str]:
        wrapped = {j: _wrap(row[j], width, "" if header else "  ") for j, width in widths.items()}
        height = max(map(len, wrapped.values()))
        filled = []
        for j, parts in wrapped.items():
            blank = [""] * (height - len(parts))
            filled.append([pad(j, part) for part in (blank + parts if header else parts + blank)])
        return [_GAP.join(line) for line in zip(*filled, strict=True)]

    rule = _GAP.join("-" * width for width in widths.values())
    body = [line for row in cells.rows for line in lines(row, header=False)]
    return [*lines(cells.headers, header=True), rule, *body]
