"""A mixture's spare components end on the tight runs of values where they gain most."""

import numpy as np
import pytest
from scipy import special, stats

import akaike as ak
from akaike.models.tight_runs import tight_runs

# The velocities of 82 galaxies in km/s, as in R's package MASS.
GALAXIES = """9172 9350 9483 9558 9775 10227 10406 16084 16170 18419 18552 18600 18927 19052 19070
19330 19343 19349 19440 19473 19529 19541 19547 19663 19846 19856 19863 19914 19918 19973 19989
20166 20175 20179 20196 20215 20221 20415 20629 20795 20821 20846 20875 20986 21137 21492 21701
21814 21921 21960 22185 22209 22242 22249 22314 22374 22495 22746 22747 22888 22914 23206 23241
23263 23484 23538 23542 23666 23706 23711 24129 24285 24289 24366 24717 24990 25633 26690 26995
32065 32789 34279"""


def test_a_tight_run_is_found_and_equal_values_are_not():
    values = np.sort(np.r_[np.arange(30.0), 7.5 + np.arange(5) / 100, [20.5] * 3])
    runs = tight_runs(values)
    assert any(np.array_equal(run, 7.5 + np.arange(5) / 100) for run in runs)
    assert all(np.ptp(run) > 0 for run in runs)
    assert tight_runs(np.ones(20)) == tight_runs(np.arange(4.0)) == []


def test_five_normals_on_the_galaxies():
    x = np.array(GALAXIES.split(), float) / 1000
    weights, mean = np.array([0.1, 0.1, 0.1, 0.65, 0.05]), np.array([9.7, 19.45, 20, 22, 33])
    sd = np.array([0.4, 0.1, 0.15, 2, 1])
    for _ in range(500):  # EM
        logs = np.log(weights) + stats.norm.logpdf(x[:, None], mean, sd)
        member = special.softmax(logs, 1)
        weights, mean = member.mean(0), x @ member / member.sum(0)
        sd = np.sqrt((member * (x[:, None] - mean) ** 2).sum(0) / member.sum(0))
    fit = ak.fit(ak.models.mixture("normal", 5), {"x": x})
    assert (fit.status, fit.loglik) == ("ok", pytest.approx(special.logsumexp(logs, 1).sum()))
