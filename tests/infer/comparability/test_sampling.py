"""Ready-made models compare only if their rows were observed in the same way."""

import numpy as np
import pytest

import akaike as ak
from akaike.models import distribution, polynomial, regression

X = np.array([2.0, 3.0, 5.0, 1.0, 4.0, 7.0])
DIED, W = np.array([1, 1, 0, 1, 0, 1]), np.array([1, 2, 0, 3, 1, 2])
DATA = {"x": X, "z": X[::-1], "w": W, "copy": W * 1.0, "other": W[::-1], "died": DIED}
DATA |= {"end": np.where(DIED, X, np.inf), "ones": np.ones(6), "zeros": np.zeros(6)}
DATA |= {"entry": X / 2, "ten": np.full(6, 10), "nine": np.full(6, 9)}


def waiting(**options):
    return distribution("exponential", **options)


def counts(trials):
    return regression("x ~ 1", "binomial", trials=trials)


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        (regression("x ~ z", weights="w"), waiting(weights="other"), "'w'.*'other'.*frequencies"),
        (waiting(event="died"), distribution("lognormal"), "'died'.*no event=.*censoring"),
        (polynomial(1, "z", "x"), waiting(upper="end"), "'end'.*censoring"),
        (waiting(entry="entry"), waiting(), "'entry'.*truncation"),
        (regression("x ~ z", "weibull", event="died"), regression("x ~ z"), "censoring"),
        (regression("w ~ z", "tweedie"), regression("w ~ z"), "zeros in the data"),
        (regression("w ~ z", "ordinal"), regression("w ~ z"), "probability mass"),
        (counts("ten"), counts("nine"), "'ten'.*'nine'.*trials"),
        (distribution("poisson", event="died"), distribution("poisson", upper="end"), "censoring"),
    ],
)
def test_other_observations_are_refused(a, b, words):
    with pytest.raises(ak.DataError, match=words):
        ak.compare({"a": a, "b": b}, DATA)


def test_finished_fits_and_batches_are_checked_too():
    models = {"a": waiting(weights="w"), "b": waiting(weights="other")}
    with pytest.raises(ak.DataError, match="frequencies"):
        ak.compare({name: ak.fit(each, DATA) for name, each in models.items()})
    alike = DATA | {"other": W}
    with pytest.raises(ak.DataError, match="frequencies"):
        ak.compare_many(models, [alike, DATA])
    fits = {name: ak.fit_many(each, [DATA, alike])[1] for name, each in models.items()}
    assert ak.compare(fits).weight == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("a", "b", "events", "exposure"),
    [
        (waiting(weights="w"), waiting(weights="copy"), W.sum(), W @ X),
        (waiting(event="died"), waiting(upper="end"), 4, X.sum()),
        (waiting(), waiting(event="ones", entry="zeros", weights="ones"), 6, X.sum()),
    ],
)
def test_the_same_observations_may_be_written_in_other_ways(a, b, events, exposure):
    expected = events * (np.log(events / exposure) - 1)
    assert ak.compare({"a": a, "b": b}, DATA).loglik == pytest.approx([expected] * 2)


def test_categories_compare_with_other_masses_of_the_same_column():
    models = [regression("died ~ 1", family) for family in ("ordinal", "multinomial", "binomial")]
    expected = 4 * np.log(4 / 6) + 2 * np.log(2 / 6)
    assert ak.compare(models, DATA).loglik == pytest.approx([expected] * 3)
