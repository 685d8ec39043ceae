import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from akaike import criteria as c

pytestmark = pytest.mark.filterwarnings("error")
nan, inf = math.nan, math.inf

CASES = [
    (c.aic, (-10, 3), 26),
    (c.aicc, (-10, 3, 10), 30),
    (c.bic, (-10, 3, 10), 20 + 3 * math.log(10)),
    (c.hqic, (-10, 3, 10), 20 + 6 * math.log(math.log(10))),
    (c.qaic, (-10, 3, 2), 18),
    (c.qaic, (-10, 3, 1), 26),
    (c.qaic, (-10, 3, 0.5), 26),
    (c.qaicc, (-10, 3, 10, 2), 26),
    (c.aicc, (-10, 3, 4), inf),
    (c.aicc, (inf, 3, 2), inf),
    (c.aicc, (nan, 3, 2), nan),
    (c.qaicc, (-10, 3, 5, 2), inf),
    (c.hqic, (-10, 3, 1), inf),
]


@pytest.mark.parametrize(("criterion", "arguments", "expected"), CASES)
def test_formulas_in_numpy_and_under_jit(criterion, arguments, expected):
    score = criterion(*arguments)
    assert type(score) is np.float64
    assert_allclose(score, expected, rtol=1e-15)
    assert_allclose(jax.jit(criterion)(*arguments), expected, rtol=1e-6)


def test_criteria_broadcast_and_widen_float32():
    score = c.aicc(np.zeros((4, 1), np.float32), [1, 2, 3], 10)
    assert (score.shape, score.dtype) == ((4, 3), np.float64)


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: jax.jit(jax.vmap(f))])
def test_failed_and_infinite_scores_spoil_no_others(wrap):
    scores = np.array([[5, nan, 5], [inf, 1e6, nan], [nan] * 3, [inf] * 3, [-inf, 0, nan]])
    gaps = [[0, nan, 0], [inf, 0, nan], [nan] * 3, [inf] * 3, [0, inf, nan]]
    assert_array_equal(wrap(c.delta)(scores), gaps)
    assert_array_equal(wrap(c.relative_likelihood)(scores), np.equal(gaps, 0))
    shares = [[0.5, 0, 0.5], [0, 1, 0], [0] * 3, [0] * 3, [1, 0, 0]]
    assert_array_equal(wrap(c.weights)(scores), shares)


def test_gradient_of_weights_at_a_tie_beside_a_failure():
    slope = jax.grad(lambda scores: c.weights(scores)[0])(jnp.array([3.0, 3.0, nan, inf]))
    assert_allclose(slope, [-1 / 8, 1 / 8, 0, 0], atol=1e-7)


def test_numpy_input_stays_off_the_device():
    with jax.transfer_guard("disallow_explicit"):
        shares = c.weights(c.qaicc(np.array([-1.0, -2.0]), [1, 2], 30, 1.5))
    assert type(shares) is np.ndarray
