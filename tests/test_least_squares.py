import math

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from akaike.errors import DataError
from akaike.least_squares import quality

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("measure", "rtol"), [(quality, 1e-14), (jax.jit(quality), 1e-6)])
def test_every_measure_against_hand_arithmetic(measure, rtol):
    result = measure([1, 2, 3, 6], [0, 3, 3, 6], 2)
    misfit = 4 * math.log(0.5)
    expected = {
        "residuals": [1, -1, 0, 0],
        "ss": 2,
        "rms": math.sqrt(0.5),
        "ss_rel": 0.04,
        "rms_rel": 0.2,
        "r2": 6 / 7,
        "r2_adj": 11 / 14,
        "aic_rss": misfit + 4,
        "aicc_rss": misfit + 16,
        "bic_rss": misfit + 2 * math.log(4),
    }
    for name, value in expected.items():
        assert_allclose(getattr(result, name), value, rtol=rtol, atol=rtol, err_msg=name)


def test_several_fits_at_once():
    result = quality([1, 2, 3, 6], [[3, 3, 3, 3], [0, 3, 3, 6]], [1, 2])
    assert_allclose(result.r2_adj, [0, 11 / 14], atol=1e-15)


def test_degenerate_fits_are_quiet():
    exact = quality([1, 2], [1, 2], 2)
    assert (exact.r2, exact.aic_rss, exact.aicc_rss) == (1, -math.inf, math.inf)
    assert np.isnan(exact.r2_adj)
    assert np.isnan(quality([0.1] * 3, 0, 1).r2)
    assert np.isnan(quality([0, 0], 1, 1).ss_rel)


@pytest.mark.parametrize(("y", "fitted"), [([], []), (1, 1), ([1, 2], [1]), ([1, 2], [[1], [2]])])
def test_shapes_that_do_not_match_raise(y, fitted):
    with pytest.raises(DataError):
        quality(y, fitted, 1)
