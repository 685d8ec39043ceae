"""Every example runs, and the first two give R's answers."""

import runpy

import numpy as np
import pytest
from manual import ROOT
from matplotlib import pyplot
from pytest import approx

EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield lambda name: runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    pyplot.close("all")


@pytest.mark.parametrize(
    ("name", "loglik", "k", "n"),
    [
        ("two_normals.py", [-204.121247284, -205.958124126], [4, 3], 60),
        ("two_proportions.py", [-8.06819114911, -54.792894747], [2, 1], 4526),
    ],
)
def test_the_demo(run, name, loglik, k, n):
    result = run(name)["result"]
    assert (result.loglik, result.k.tolist(), result.n) == (approx(loglik, abs=1e-6), k, n)


def test_a_fair_coin_has_the_most_entropy(run):
    entropy = run("entropy.py")["entropy"]
    assert entropy[[0, 100, 200]] == approx([0, np.log(2), 0])


@pytest.mark.slow
@pytest.mark.filterwarnings("error::akaike.FitWarning")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_prints_and_saves_its_figures(run, example, capsys, tmp_path):
    run(example.name)
    assert capsys.readouterr().out
    assert any(tmp_path.glob("figures/*.png")) == ("savefig" in example.read_text())
