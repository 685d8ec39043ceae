"""The vectorised logarithms agree with NumPy's."""

import jax
import numpy as np
import pytest

from akaike.tracing import logarithm


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


@pytest.mark.parametrize("name", ["log", "log1p"])
def test_logarithms_are_good_to_the_last_digits(name):
    random = np.random.default_rng(0)
    sizes = np.exp(np.r_[random.uniform(-700, 700, 5000), random.normal(0, 1, 5000)])
    x = np.r_[sizes, -sizes, 1 + sizes, 1 - sizes, sizes - 1, 0, 1, -1, np.inf, -np.inf, np.nan]
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    np.testing.assert_allclose(jax.jit(getattr(logarithm, name))(x), expected, 5e-16)
