"""A long batch in a process of its own: the bar on a terminal, and Ctrl-C."""

import os
import re
import signal
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty")

# With starts= every data set is searched in full, so the batch would take many minutes.
SCRIPT = """
import signal
import numpy as np
import akaike as ak
from jax.scipy.stats import norm

signal.signal(signal.SIGINT, signal.default_int_handler)
model = ak.model(lambda x, mean=ak.real(), sd=ak.positive(): norm.logpdf(x, mean, sd))
x = np.random.default_rng(0).normal(size=(400_000, 8))
try:
    ak.fit_many(model, ak.stacked({"x": x}), starts=64)
except KeyboardInterrupt:
    fits = ak.fit_many(model, ak.stacked({"x": x[:5]}), starts=64)
    np.testing.assert_allclose(fits.params["sd"], x[:5].std(1), rtol=1e-6)
    print("stopped, and fitted again")
"""
BAR = re.compile(rb"Fitting \[[#.]{20}\] [\d,]+/400,000  [\d,.]+/s  [\w ,:]+ left")


def test_a_terminal_shows_the_bar_and_ctrl_c_stops_the_batch():
    screen, terminal = pty.openpty()
    command, environment = [sys.executable, "-c", SCRIPT], os.environ | {"COLUMNS": "100"}
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as reader, child:
        try:
            shown = b""
            while not BAR.search(shown):
                more = reader.read(4096)
                assert more, shown
                shown += more
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0] == b"stopped, and fitted again\n"
        finally:
            child.kill()
