"""Tables as text, HTML, Markdown and LaTeX."""

import numpy as np
import pytest
from rich.cells import cell_len

import akaike as ak
from akaike.show import Column, Table, html, latex, markdown, text


def named(name):
    return Table(name, [Column(name, [name]), Column("k", [1], "d")], [name], {0: [0]})


@pytest.mark.parametrize(
    ("value", "spec", "shown"),
    [
        (np.nan, ".2f", "-"),
        (None, "", "-"),
        (-np.inf, ".2f", "-inf"),
        (1.5e300, ".2f", "1.500e+300"),
        (-1e-9, ".2f", "0.00"),
        (np.float64(3), "d", "3"),
    ],
)
def test_numbers(value, spec, shown):
    assert text(Table("", [Column("a", [value], spec)])).split()[-1] == shown


@pytest.mark.parametrize("count", [1, 6, 20])
@pytest.mark.parametrize("long", ["y ~ " + "term + " * 30 + "x", "w" * 200, "\u6a21" * 70])
def test_text_fits_and_loses_nothing(count, long):
    numbers = [Column("relative likelihood", [-123456.789, j], ".3f") for j in range(count)]
    names = Column("model", ["separate[mu1=mu2]", long])
    shown = text(Table(long, [names, *numbers], [long], {1: [0]}))
    assert max(map(cell_len, shown.splitlines())) <= 80
    assert shown.count("-123456.789") == count
    assert "separate[mu1=mu2]" in shown
    assert shown.count(long[0]) >= 3 * long.count(long[0])
    assert shown.isascii() == long.isascii()


def test_only_notes_that_a_row_refers_to_are_numbered():
    table = Table("", [Column("m", ["a", "b"])], ["plain", "marked"], {1: [1], 7: [0]}, 1200)
    assert text(table).splitlines()[-4:] == [
        "b (1)",
        "... and 1,200 more rows",
        "plain",
        "(1) marked",
    ]


@pytest.mark.parametrize("render", [text, html, markdown, latex])
def test_empty_tables_and_control_characters(render):
    assert "model" in render(Table("", [Column("model", [])]))
    assert "\x1b" not in render(named("\x1b[31m"))


@pytest.mark.parametrize(
    ("render", "name", "escaped"),
    [
        (text, "[bold]x[/bold]", "[bold]x[/bold]"),
        (html, "<b>&", "&lt;b&gt;&amp;"),
        (markdown, "a|*b* _c same_sd $", r"a\|\*b\* \_c same_sd \$"),
        (latex, "[a_b] 5% ~", r"{}[a\_b] 5\% \textasciitilde{}"),
    ],
)
def test_text_stays_text(render, name, escaped):
    assert render(named(name)).count(escaped) == 4


def test_a_fit_without_a_maximum_prints_no_scores():
    with pytest.raises(ak.FitError) as caught:
        ak.fit(ak.models.polynomial(1), {"x": [0, 1, 2], "y": [1, 3, 5]})
    assert caught.value.fit.table().notes == [caught.value.fit.message]
