"""When the progress bar shows, and what it says."""

import contextlib
import io
import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import akaike as ak
from akaike.show import progress, progress_bar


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
    monkeypatch.setattr(progress_bar, "monotonic", lambda: clock[-1])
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
    monkeypatch.setattr(progress_bar, "monotonic", itertools.count(0, 10).__next__)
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
    monkeypatch.setattr(progress_bar, "monotonic", itertools.count(0, 10).__next__)
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setenv("COLUMNS", "100")
    long_work(**options)
    output = sys.stderr.getvalue()
    expected = {"Searching", "Fitting", "LOO", "Averaging", "y"} if not options else set()
    assert {line.split()[0] for line in output.splitlines() if line} == expected
    assert ("so far" in output) == (not options)


def test_a_pipe_gets_no_bar_however_long_the_work(monkeypatch):
    monkeypatch.setattr(progress_bar, "monotonic", itertools.count(0, 10).__next__)
    out, into = os.pipe()
    with open(out) as reader:
        with open(into, "w") as writer, contextlib.redirect_stderr(writer):
            long_work()
        assert reader.read() == ""
