"""Information in densities, at any place and scale."""

import math

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from akaike import information as info

pytestmark = pytest.mark.filterwarnings("error")
inf = math.inf
ENTROPIES = {
    "narrow and far": stats.norm(1234567.8, 1e-3),
    "tiny": stats.norm(0, 1e-30),
    "wide": stats.norm(-1e20, 1e18),
    "kinked": stats.laplace(3.3, 2),
    "heavy": stats.cauchy(-5e4, 0.1),
    "very heavy": stats.t(0.03),
    "many decades": stats.lognorm(12),
    "pole at 0": stats.gamma(0.01),
    "two poles": stats.beta(0.5, 0.2),
    "box": stats.uniform(1000, 0.5),
}


@pytest.mark.parametrize("name", ENTROPIES)
def test_differential_entropy_against_closed_forms(name):
    p = ENTROPIES[name]
    assert_allclose(info.differential_entropy(p.logpdf, p.support()), p.entropy(), rtol=1e-8)


@pytest.mark.parametrize("p", [stats.uniform(1000.3, 0.5), stats.gamma(0.5), stats.expon(7)])
def test_a_support_left_out_is_found(p):
    assert_allclose(info.differential_entropy(p.logpdf), p.entropy(), rtol=1e-10)


def test_distant_modes_and_a_marked_spike():
    def mixture(a, b):
        return lambda x: np.logaddexp(a.logpdf(x), b.logpdf(x)) - math.log(2)

    a, b = stats.norm(-300, 0.01), stats.norm(5000, 0.1)
    expected = (a.entropy() + b.entropy()) / 2 + math.log(2)
    assert_allclose(info.differential_entropy(mixture(a, b)), expected, rtol=1e-9)
    a, b = stats.norm(0, 1e8), stats.norm(123.456, 1e-6)
    expected = (a.entropy() + b.entropy()) / 2 + math.log(2)
    assert_allclose(info.differential_entropy(mixture(a, b), points=123.456), expected, rtol=1e-7)


@pytest.mark.parametrize(
    "logp",
    [lambda x: jnp.log(3.0) - 3 * jnp.abs(x), lambda x: math.log(3) - 3 * x if x > 0 else -inf],
)
def test_jax_and_scalar_functions_run_in_float64(logp):
    bits = info.differential_entropy(logp, (0, inf), base=2)
    assert_allclose(bits, math.log2(math.e / 3), rtol=1e-12)


@pytest.mark.parametrize(
    ("p", "q", "expected"),
    [
        (stats.norm(1, 2), stats.norm(0, 3), math.log(18 * math.pi) / 2 + 5 / 18),
        (stats.norm(), stats.gumbel_r(), math.exp(0.5)),
        (stats.norm(), stats.laplace(), math.log(2) + math.sqrt(2 / math.pi)),
        (stats.t(2.05), stats.norm(), math.log(2 * math.pi) / 2 + 20.5),
        (stats.uniform(), stats.uniform(0, 2), math.log(2)),
        (stats.expon(), stats.gamma(2), 1 + np.euler_gamma),
        (stats.uniform(0, 2), stats.uniform(), inf),
        (stats.norm(), stats.uniform(-50, 100), inf),
        (stats.norm(100), stats.gamma(2), inf),
        (stats.cauchy(), stats.norm(), inf),
        (stats.t(2), stats.norm(), inf),
    ],
)
def test_cross_entropy_and_divergence(p, q, expected):
    assert_allclose(info.continuous_cross_entropy(p.logpdf, q.logpdf), expected, rtol=1e-10)
    divergence = info.continuous_kl_divergence(p.logpdf, q.logpdf)
    assert_allclose(divergence, expected - p.entropy(), rtol=1e-9)


def test_rounding_to_zero_at_an_end_rules_nothing_out():
    def larger_of_two(x):
        return np.log(2 * (1 - np.exp(-x))) - x

    divergence = info.continuous_kl_divergence(lambda x: -x, larger_of_two, (0, inf))
    assert_allclose(divergence, 1 - math.log(2), rtol=1e-10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: info.differential_entropy(lambda x: -x * x / 2), "integrates to 2.50663"),
        (lambda: info.differential_entropy(lambda x: -x, (1, 0)), "low < high"),
        (lambda: info.continuous_kl_divergence(stats.norm.logpdf, np.log), "NaN"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
