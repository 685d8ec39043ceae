"""The examples of ready-made models run, and find what they say that they find."""

import runpy
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]


def run(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_r2_always_rises_and_the_criteria_do_not():
    table = run("polynomials")["by_degree"]
    assert (np.diff(table.r2) > 0).all()
    assert 0 < table.aicc.argmin() < 12


@pytest.mark.parametrize(
    ("name", "best"),
    [
        ("enzyme", "michaelis_menten"),
        pytest.param("lifetimes", "lognormal", marks=pytest.mark.slow),
        pytest.param("arma_order", "arma(1,1)", marks=pytest.mark.slow),
        pytest.param("mixture_components", "normal mixture(3)", marks=pytest.mark.slow),
    ],
)
def test_the_expected_model_is_plausible(name, best):
    result = run(name)["result"]
    assert result.delta[list(result.names).index(best)] < 2


def test_aic_estimates_divergence_and_bic_finds_the_truth():
    table = run("why_aic_works")["table"]
    # The mean of 2,000 differences has a standard error of at most 0.08.
    np.testing.assert_allclose(table["AICc"], table["2 KL"], atol=0.3)
    assert table["BIC picks"].iloc[0] > 0.97 > table["AIC picks"].iloc[0]
