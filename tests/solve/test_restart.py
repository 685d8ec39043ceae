"""A model is solved again where one of its special cases beats it."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm

import akaike as ak
from poor_search import one_start


def test_a_model_that_its_restriction_beats_is_restarted():
    @ak.model
    def wave(x, y, rate=ak.positive(init=0.1)):
        return norm.logpdf(y, jnp.sin(rate * x), 0.3)

    x = np.linspace(0, 50, 200)
    data = {"x": x, "y": np.sin(3.3 * x)}
    with one_start():
        assert ak.fit(wave, data).params["rate"] < 1
        result = ak.compare([wave, wave.fix(rate=3.29)], data)
    assert result["wave"].params["rate"] == pytest.approx(3.3)
