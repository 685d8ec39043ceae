"""Many data sets at once give what each would give alone."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from jax.scipy.stats import norm
from pytest import approx

import akaike as ak
from declared import N, X, Y, normal, normal_maximum, quadratic

_random = np.random.default_rng(5)
SAMPLES = _random.normal(np.linspace(0, 1.5, 12)[:, None], 1, (12, N))
RAGGED = [sample[:size] for sample, size in zip(SAMPLES, range(N, 0, -2), strict=False)]
MODELS = {"centred": normal.fix(mu=0), "free": normal}


def maxima(samples):
    return np.array([[normal_maximum(x), normal_maximum(x - x.mean())] for x in samples])


@pytest.mark.parametrize(
    ("datasets", "samples"),
    [
        (ak.stacked({"x": SAMPLES}), SAMPLES),
        ([{"x": x} for x in SAMPLES], SAMPLES),
        ([pl.DataFrame({"x": x}) for x in RAGGED], RAGGED),
    ],
    ids=["stacked", "listed", "ragged"],
)
def test_every_field_has_an_axis_over_data_sets(datasets, samples):
    fits = ak.fit_many(normal, datasets)
    n, sd = np.array([len(x) for x in samples]), np.array([x.std() for x in samples])
    assert (len(fits), fits.keys, fits.n.tolist()) == (12, list(range(12)), n.tolist())
    assert fits.converged.all()
    assert fits.loglik == approx(maxima(samples)[:, 1], abs=1e-8)
    assert fits.bic == approx(2 * np.log(n) - 2 * fits.loglik)
    assert fits.params["mu"] == approx([x.mean() for x in samples], abs=1e-6)
    assert fits.se["mu"] == approx(sd / np.sqrt(n), rel=1e-5)
    assert fits.cov[:, 1, 1] == approx(sd**2 / (2 * n), rel=1e-5)
    assert [len(row) for row in fits.pointwise] == n.tolist()
    assert fits.to_frame().sd.tolist() == fits.params["sd"].tolist()


def test_a_batch_equals_its_single_fits():
    fits = ak.fit_many(quadratic, ak.stacked({"y": SAMPLES}, shared={"x": X}))
    for inside, y in zip(fits, SAMPLES, strict=True):
        alone = ak.fit(quadratic, {"x": X, "y": y})
        assert (inside.status, inside.k, inside.n) == (alone.status, alone.k, alone.n)
        assert inside.loglik == approx(alone.loglik, abs=1e-8)
        assert inside.to_frame().to_numpy() == approx(alone.to_frame().to_numpy(), abs=1e-6)
    expected = [np.polyval(np.polyfit(X, y, 2), [0, 1]) for y in SAMPLES]
    assert fits.predict({"x": [0.0, 1.0]}) == approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_groups_keep_the_order_of_their_rows(table):
    @ak.model
    def walk(x, sd=ak.positive()):
        return norm.logpdf(jnp.diff(x), 0, sd)

    series = {"b": X, "a": Y[:-1]}
    interleaved = table({"who": (["b", "a"] * N)[:-1], "x": np.c_[X, Y].ravel()[:-1]})
    fits = ak.fit_many(walk, ak.grouped(interleaved, by="who"))
    assert sorted(fits.keys) == ["a", "b"]
    for key, x in series.items():
        assert (fits[key].n, fits[key].loglik) == (len(x) - 1, approx(normal_maximum(np.diff(x))))


def test_comparisons():
    result = ak.compare_many(MODELS, ak.stacked({"x": SAMPLES}), "bic")
    score = np.log(N) * np.array([1, 2]) - 2 * maxima(SAMPLES)
    weight = np.exp(-score / 2) / np.exp(-score / 2).sum(1, keepdims=True)
    assert result.names == ["centred", "free"]
    assert result.k.tolist() == [[1, 2]] * 12
    assert result.score == approx(score)
    assert result.delta == approx(score - score.min(1, keepdims=True), abs=1e-7)
    assert result.weight == approx(weight)
    assert result.best.tolist() == [result.names[i] for i in score.argmin(1)]
    assert result.frequency == approx(np.bincount(score.argmin(1)) / 12)
    assert 0 < result.frequency[0] < 1
    assert result[-1].score == approx(np.sort(score[-1]))
    assert result.fits["free"].params["sd"] == approx(SAMPLES.std(1))
    assert result.to_frame().loc[3].bic.tolist() == result.score[3].tolist()
    total = result.total()
    assert (total.score, total.left_out) == (approx(np.sort(score.sum(0))), 0)
    assert total.rank_by("aic").score[0] == approx((4 - 2 * maxima(SAMPLES)[:, 1]).sum())


def test_bad_data_sets_cost_the_others_nothing():
    samples = SAMPLES.copy()
    samples[2, 0], samples[5] = np.nan, 4.0
    with pytest.warns(ak.FitWarning, match="2 of 12") as caught:
        result = ak.compare_many(MODELS, ak.stacked({"x": samples}))
    assert len(caught) == 1
    assert result.status[[2, 5]].tolist() == [["failed", "failed"], ["ok", "unbounded"]]
    assert result.best[[2, 5]].tolist() == [None, "centred"]
    assert result.weight[[2, 5]].tolist() == [[0, 0], [1, 0]]
    good = maxima(np.delete(SAMPLES, [2, 5], 0))
    assert np.delete(result.loglik, [2, 5], 0) == approx(good, abs=1e-8)
    assert np.isnan(result.fits["free"].params["mu"][[2, 5]]).all()
    assert "missing" in result.fits["free"][2].message
    total = result.total()
    assert (total.left_out, total["free"].loglik) == (2, approx(good[:, 1].sum()))
    assert "2 left out" in repr(total)
    for shown in (result, result[2], result.fits["free"], result.fits["free"][2]):
        assert "failed" in repr(shown)
        assert "failed" in shown._repr_html_()


def test_missing_rows_are_dropped_in_each_data_set():
    samples = np.where(np.arange(N) < np.array([[len(x)] for x in RAGGED]), SAMPLES, np.nan)
    fits = ak.fit_many(normal, ak.stacked({"x": samples}), missing="drop")
    assert fits.loglik == approx(maxima(RAGGED)[:, 1], abs=1e-8)


def test_options_change_no_maximum():
    with ThreadPoolExecutor(2) as pool:
        for options in ({"executor": pool}, {"init": {"mu": 40.0}}, {"starts": 3, "seed": 7}):
            fits = ak.fit_many(normal, ak.stacked({"x": SAMPLES}), **options)
            assert fits.loglik == approx(maxima(SAMPLES)[:, 1], abs=1e-8)


def test_batches_pickle():
    result = ak.compare_many(MODELS, [{"x": x} for x in RAGGED])
    loaded = pickle.loads(pickle.dumps(result))
    assert repr(loaded) == repr(result)
    assert loaded.fits["free"].se["mu"].tolist() == result.fits["free"].se["mu"].tolist()


@pytest.fixture
def compilations():
    seen = []

    def listen(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


def test_new_data_and_restrictions_compile_nothing(compilations):
    @ak.model
    def logistic(x, a=ak.real(), b=ak.real(), scale=ak.positive()):
        return jax.scipy.stats.logistic.logpdf(x, a + b * np.linspace(0, 1, N), scale)

    ak.fit(logistic, {"x": X})
    assert compilations
    compilations.clear()
    assert ak.fit(logistic, {"x": Y}).se["a"] > 0
    repr(ak.compare([logistic, logistic.fix(b=0), logistic.tie(c=("a", "b"))], {"x": 100 * X}))
    assert not compilations

    ak.fit_many(logistic, ak.stacked({"x": SAMPLES}))
    compilations.clear()
    ak.compare_many([logistic, logistic.fix(b=0)], ak.stacked({"x": SAMPLES[::-1] + 1}))
    assert not compilations
