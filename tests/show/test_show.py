"""Tables in four formats, and the progress bar."""

import contextlib
import io
import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from rich.cells import cell_len

import akaike as ak
from akaike.show import Column, Table, bar, html, latex, markdown, progress, text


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


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("stream", "enabled", "seconds", "shown"),
    [
        (Terminal, None, 0.5, False),
        (Terminal, None, 2, True),
        (Notebook, None, 2, True),
        (io.StringIO, None, 2, False),
        (io.StringIO, True, 2, True),
        (Terminal, False, 2, False),
    ],
)
def test_when_the_bar_shows(monkeypatch, stream, enabled, seconds, shown):
    clock = [0]
    monkeypatch.setattr(bar, "monotonic", lambda: clock[-1])
    monkeypatch.setattr(sys, "stderr", stream())
    with progress("Fitting", 100, enabled) as advance:
        clock.append(seconds)
        advance(40)
    output = sys.stderr.getvalue()
    assert "40/100  20/s  0:00:03 left" in output if shown else not output


def test_threads_share_the_bar(capsys):
    with progress("Fitting", 500, True) as advance, ThreadPoolExecutor(4) as pool:
        list(pool.map(advance, [1] * 500))
    assert "500/500" in capsys.readouterr().err


def test_a_stream_that_only_writes_gets_no_bar(monkeypatch):
    written = []
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=written.append))
    monkeypatch.setattr(bar, "monotonic", itertools.count(0, 10).__next__)
    with progress("Fitting", 2) as advance:
        advance(1)
    assert not written


def long_work(**options):
    """Do each kind of work that has a bar."""
    data = dict(zip("aby", np.random.default_rng(0).normal(size=(3, 12)), strict=True))
    model = ak.models.regression("y ~ a + b")
    ak.compare(ak.subsets(model, top=2), data, **options).rank_by("bic")
    ak.compare(ak.subsets(model), data, "loo", **options).derived(lambda a: a)
    return ak.fit_many(model, [data, data], **options).quality


@pytest.mark.parametrize("options", [{}, {"progress": False}])
def test_long_work_shows_unless_forbidden(monkeypatch, options):
    monkeypatch.setattr(bar, "monotonic", itertools.count(0, 10).__next__)
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setenv("COLUMNS", "100")
    long_work(**options)
    output = sys.stderr.getvalue()
    expected = {"Searching", "Fitting", "LOO", "Averaging", "y"} if not options else set()
    assert {line.split()[0] for line in output.splitlines() if line} == expected
    assert ("so far" in output) == (not options)


def test_a_pipe_gets_no_bar_however_long_the_work(monkeypatch):
    monkeypatch.setattr(bar, "monotonic", itertools.count(0, 10).__next__)
    out, into = os.pipe()
    with open(out) as reader:
        with open(into, "w") as writer, contextlib.redirect_stderr(writer):
            long_work()
        assert reader.read() == ""
