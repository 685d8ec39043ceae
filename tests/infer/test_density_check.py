"""The total of a fitted density over one column."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import akaike as ak
from uneven_line import COUNTS, DATA, X, Y, counts, line, summed, two


@pytest.fixture(scope="module")
def fit():
    return ak.fit(line, DATA)


def kernel(y, mean=ak.real(), sd=ak.positive()):
    return -jnp.log(sd) - 0.5 * ((y - mean) / sd) ** 2


def beta(y, a=ak.positive()):
    return jnp.log(a) + (a - 1) * jnp.log(y)


@pytest.mark.parametrize(
    ("model", "y", "total"),
    [
        (line, Y, 1),
        (two, Y, 1),
        (summed, Y, 1),
        (counts, COUNTS + 1_000_000, 1),
        (ak.model(kernel), 1e6 + Y / 100, np.sqrt(2 * np.pi)),
        (ak.model(lambda y, r=ak.positive(): jnp.log(r) - r * y), COUNTS, 1),
        (ak.model(beta), np.linspace(0.001, 0.6, 40), 1),
        (ak.model(lambda y, p=ak.unit(): y * jnp.log(p) + (1 - y) * jnp.log1p(-p)), COUNTS % 2, 1),
        (ak.model(lambda y, r=ak.positive(): y * jnp.log(r) - r), COUNTS, np.inf),
        (
            ak.model(
                lambda y, c, r=ak.positive(): y * jnp.log(r) - r - c,
                prepare=lambda y: {"c": special.gammaln(y + 1.0)},
            ),
            COUNTS,
            1,
        ),
    ],
)
def test_check_density(model, y, total):
    assert ak.fit(model, {"x": X, "y": y}).check_density("y") == pytest.approx(total, 1e-6)


def test_check_density_takes_a_support_and_names_the_columns(fit):
    mean, sd = fit.params["a"], fit.params["sd"]
    assert fit.check_density("y", (mean, mean + sd), [0]) == pytest.approx(stats.norm.cdf(1) - 0.5)
    with pytest.raises(ak.DataError, match="reads x, y"):
        fit.check_density("z")
