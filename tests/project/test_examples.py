"""Every example runs, saves its figure, and finds what it says. The demos give R's answers."""

import runpy

import numpy as np
import pytest
from matplotlib import image, pyplot
from pytest import approx

from manual import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run an example, and check that it saves a figure, with something drawn in colour."""

    def run(name):
        names = runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        pixels = image.imread(tmp_path / "figures" / name.replace(".py", ".png"))
        assert np.ptp(pixels[..., :3], axis=-1).max() > 0.3
        return names

    monkeypatch.chdir(tmp_path)
    yield run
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


def test_cement_predicts_as_least_squares_does(run):
    names = run("cement.py")
    data, best = names["data"], names["result"].best
    design = np.c_[np.ones(13), data["x1"], data["x2"]]
    assert best.predict() == approx(design @ np.linalg.lstsq(design, data["y"])[0])


def test_r2_always_rises_and_the_criteria_do_not(run):
    table = run("polynomials.py")["by_degree"]
    assert (np.diff(table.r2) > 0).all()
    assert 0 < table.aicc.argmin() < 12


@pytest.mark.parametrize(
    ("name", "best"),
    [
        ("enzyme.py", "michaelis_menten"),
        pytest.param("lifetimes.py", "lognormal", marks=pytest.mark.slow),
        pytest.param("periodic_signal.py", "2 tones", marks=pytest.mark.slow),
        pytest.param("epidemic.py", "seir", marks=pytest.mark.slow),
        pytest.param("arma_order.py", "arma(1,1)", marks=pytest.mark.slow),
        pytest.param("mixture_components.py", "normal mixture(3)", marks=pytest.mark.slow),
    ],
)
def test_the_expected_model_is_plausible(run, name, best):
    result = run(name)["result"]
    assert result.delta[list(result.names).index(best)] < 2


@pytest.mark.slow
def test_the_hidden_markov_models_reach_the_published_maxima(run):
    # Zucchini, MacDonald and Langrock (2016), for stationary chains of 3, 2 and 1 states.
    loglik = run("hidden_markov.py")["result"].loglik
    assert loglik == approx([-329.4603, -342.3183, -391.9189], abs=1e-4)


# From R, best model first: by nls, by glm, or by nlminb on the likelihood in R's own densities.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "loglik", "n"),
    [
        ("enzyme_by_treatment.py", [-85.295637, -84.300058, -94.092524, -98.840137], 23),
        ("survival.py", [-106.579492, -106.704622, -108.524050, -106.578786, -116.405407], 42),
        ("extra_zeros.py", [-1594.115687, -1593.360188, -1657.381282, -1713.267553], 915),
    ],
)
def test_a_worked_example_reaches_the_maxima_of_r(run, name, loglik, n):
    result = run(name)["result"]
    assert (result.loglik, result.n) == (approx(loglik, abs=1e-5), n)


def test_aic_estimates_divergence_and_bic_finds_the_truth(run):
    table = run("why_aic_works.py")["table"]
    # The mean of 2,000 differences has a standard error of at most 0.08.
    np.testing.assert_allclose(table["AICc"], table["2 KL"], atol=0.3)
    assert table["BIC picks"].iloc[0] > 0.97 > table["AIC picks"].iloc[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::akaike.FitWarning")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_prints_and_saves_its_figure(run, example, capsys):
    run(example.name)
    assert capsys.readouterr().out
