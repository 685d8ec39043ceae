"""Frequency weights make n larger than the number of rows, and every table that has n says so."""

import pickle

import numpy as np
import pytest
from jax.scipy.stats import norm

import akaike as ak
from akaike.models import distribution, regression

DATA = {"x": [0.0, 1, 2, 3, 4], "y": [1.0, 3, 2, 5, 4], "times": [400, 300, 200, 100, 1]}
LINE, LEVEL = regression("y ~ x", weights="times"), distribution("normal", "y", weights="times")


@pytest.mark.parametrize("model", [LINE, LEVEL, LINE.using(times="count")])
def test_a_fit_shows_its_rows(model):
    fit = ak.fit(model, DATA | {"count": DATA["times"]})
    assert "n 1001 in 5 rows," in str(pickle.loads(pickle.dumps(fit)))


def test_comparisons_show_their_rows_in_every_format():
    result = ak.compare([LINE, LEVEL], DATA)
    for text in (str(result), result._repr_html_(), result.to_latex(), result.to_markdown()):
        assert "n = 1,001 in 5 rows" in text
    assert "n = 1,001 in 5 rows" in str(ak.compare(ak.subsets(LINE), DATA))
    shorter = {name: column[1:] for name, column in DATA.items()}
    assert "n = 1,602 in 9 rows" in str(ak.compare_many([LINE, LEVEL], [DATA, shorter]).total())


def test_a_users_model_shows_its_rows_if_n_is_the_sum_of_a_column():
    @ak.model(n=lambda times: times.sum())
    def level(y, times, mean=ak.real()):
        return times * norm.logpdf(y, mean)

    assert "n 1001 in 5 rows," in str(ak.fit(level, DATA))


def test_a_replicate_shows_its_rows():
    assert "n = 1,001 in 5 rows" in str(ak.bootstrap(LINE, DATA, replicates=3)[2])


def test_weights_of_one_are_not_remarked_on():
    assert "rows" not in str(ak.compare([LINE, LEVEL], DATA | {"times": np.ones(5)}))


def test_weights_that_are_not_whole_point_to_precisions():
    with pytest.raises(ak.DataError, match=r"holds 0\.5 .* var_weights="):
        ak.fit(LINE, DATA | {"times": [1, 0.5, 2, 1, 1]})
