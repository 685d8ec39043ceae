"""The families with a limit, a series or a cancelling tail, where SciPy's twins give out."""

import itertools
from functools import cache

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from akaike import densities as d
from differentiating import derivatives, exact_derivatives, quick_jit
from twins import Tweedie


def inverse_gaussian(x, mean, shape):
    """Like the others, this gives the density and the two tails."""
    root = mp.sqrt(shape / x)
    z, mirrored = root * (x / mean - 1), mp.exp(2 * shape / mean) * mp.ncdf(-root * (x / mean + 1))
    return root / x * mp.npdf(z), mp.ncdf(z) + mirrored, mp.ncdf(-z) - mirrored


def generalized_gamma(x, mu, sigma, q):
    w = (mp.log(x) - mu) / sigma
    if q == 0:
        return mp.npdf(w) / (sigma * x), mp.ncdf(w), mp.ncdf(-w)
    k, z = q**-2, mp.exp(q * w) / q**2
    near = mp.gammainc(k, *((0, z) if z < k + 5 else (z, mp.inf)), regularized=True)
    tails = (near, 1 - near) if (z < k + 5) == (q > 0) else (1 - near, near)
    return abs(q) * mp.exp(k * mp.log(z) - z - mp.loggamma(k)) / (sigma * x), *tails


def gompertz(x, shape, rate):
    hazard = rate * (mp.expm1(shape * x) / shape if shape else x)
    return rate * mp.exp(shape * x - hazard), -mp.expm1(-hazard), mp.exp(-hazard)


def beta_binomial(x, trials, p, precision):
    def rising(s, count):
        return mp.fprod(s + i for i in range(count))

    a, b, n, x = p * precision, (1 - p) * precision, int(trials), int(x)
    masses = [mp.binomial(n, j) * rising(a, j) * rising(b, n - j) for j in range(n + 1)]
    return [part / sum(masses) for part in (masses[x], sum(masses[: x + 1]), sum(masses[x + 1 :]))]


def negative_binomial_1(x, mean, dispersion):
    masses = [(1 + dispersion) ** (-mean / dispersion)]
    for j in range(int(x)):
        masses.append(masses[-1] * (mean + j * dispersion) / ((j + 1) * (1 + dispersion)))
    return masses[-1], sum(masses), 1 - sum(masses)


@cache
def tweedie(x, mean, dispersion, power):
    rate, shape = mean ** (2 - power) / (dispersion * (2 - power)), (2 - power) / (power - 1)
    z, density, lower = x / (dispersion * (power - 1) * mean ** (power - 1)), 0, mp.exp(-rate)
    for j in range(1, int(rate + 12 * mp.sqrt(rate)) + 25):
        chance = mp.exp(-rate) * rate**j / mp.factorial(j)
        density += chance * z ** (j * shape) * mp.exp(-z) / (x * mp.gamma(j * shape))
        lower += chance * mp.gammainc(j * shape, 0, z, regularized=True)
    return density, lower, 1 - lower


def logs(family, *values):
    return jnp.stack([method(*values) for method in (family.logpdf, family.logcdf, family.logsf)])


def computed(family, rows):
    with jax.enable_x64(True):
        return np.array(quick_jit(lambda rows: logs(family, *rows.T).T)(rows))


def grid(*axes):
    return np.array(list(itertools.product(*axes)), float)


GRIDS = {
    inverse_gaussian: grid([1e-8, 0.9, 1, 3, 1e4, 1e12], [1], [1e-14, 1e-9, 0.1, 30, 1e7]),
    generalized_gamma: grid([1e-9, 0.6, 1, 1.1, 7], [0], [1], [-30, -1, -0.1, 0, 0.32, 8, 100]),
    gompertz: grid([1e-9, 0.5, 80], [-3, -1e-12, 0, 0.1, 2], [1e-5, 2]),
    beta_binomial: grid([0, 1, 12], [12, 20], [0, 1e-30, 0.4, 1], [1e-22, 3, 1e9, 1e20]),
    negative_binomial_1: grid([0, 1, 9], [0.01, 6], [1e-20, 1e-9, 0.5, 300]),
}


@pytest.mark.slow
@pytest.mark.parametrize("exact", GRIDS)
def test_the_density_and_both_tails_over_wide_ranges(exact):
    with mp.workdps(70):
        expected = [[float(mp.log(p)) for p in exact(*map(mp.mpf, row))] for row in GRIDS[exact]]
    actual = computed(d.FAMILIES[exact.__name__], GRIDS[exact])
    assert_allclose(actual, expected, rtol=1e-11, atol=1e-12)


def test_tweedie_from_few_jumps_to_many_and_in_any_units():
    xs, units = np.array([0, 0.6, 1, 1.1, 2]), np.array([1e-30, 1, 1e30])
    cases = grid([0.01, 0.03, 0.07, 0.13, 0.4, 100], [1.02, 1.2, 1.49, 1.51, 1.8, 1.95])
    rows = [(x * u, u, phi * u ** (2 - p), p) for phi, p in cases for u in units for x in xs]
    actual = computed(d.tweedie, np.array(rows)).reshape(len(cases), len(units), len(xs), 3)
    actual[:, :, 1:, 0] += np.log(units)[:, None]
    for each, (phi, p) in zip(actual, cases, strict=True):
        twin = Tweedie(1, phi, p, most=int(2.5 / (phi * (2 - p))) + 100)
        expected = np.transpose([twin.logpdf(xs), twin.logcdf(xs), twin.logsf(xs)])
        assert_allclose(each, [expected] * len(units), rtol=1e-9, atol=1e-9)


def test_tweedie_reaches_the_gamma_and_the_normal():
    near_two = d.tweedie.logpdf(1.3, 1, 0.2, [2, 2 - 1e-12])
    assert_allclose(near_two, stats.gamma.logpdf(1.3, 5, scale=0.2), rtol=1e-10)
    narrow = d.tweedie.logpdf(1 + 1e-7, 1, 1e-14, [1.01, 1.99])
    assert_allclose(narrow, stats.norm.logpdf(1 + 1e-7, 1, 1e-7), rtol=1e-7)
    assert np.isnan(d.tweedie.logpdf(1.3, 1, 0.2, [0.9, 2.1])).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("exact", "held", "points"),
    [
        (inverse_gaussian, [2], [(1, 3), (2, 1e-3), (9, 40)]),
        (generalized_gamma, [2], [(0.2, 0.7, -0.8), (0.2, 0.7, 0.1), (1, 2, 3)]),
        (gompertz, [2], [(0, 0.3), (-0.5, 2), (1, 0.01)]),
        (beta_binomial, [2, 9], [(0.3, 0.2), (0.5, 40)]),
        (negative_binomial_1, [2], [(3, 0.01), (0.2, 9)]),
        (tweedie, [2], [(1, 2, 1.1), (2.5, 0.2, 1.7), (1.9, 0.02, 1.4)]),
    ],
)
def test_derivatives(exact, held, points):
    family, points = d.FAMILIES[exact.__name__], np.array(points, float)
    origin = np.zeros(points.shape[1])
    actual = derivatives(lambda t: logs(family, *held, *(points + t).T), origin, jax.jacrev)
    for part, row in itertools.product(range(3), range(len(points))):
        expected = exact_derivatives(
            lambda *t, i=part: mp.log(exact(*map(mp.mpf, held), *t)[i]), points[row].tolist()
        )
        for got, want in zip(actual, expected, strict=True):
            assert_allclose(got[part, row], want, rtol=1e-7, atol=1e-9)


def test_the_generalized_gamma_is_smooth_at_the_lognormal():
    # To second order in q, the standard density is the normal's times this polynomial.
    def series(w, q):
        return 1 - q * w**3 / 6 + q * q * (w**6 / 72 - w**4 / 24 - mp.mpf(1) / 12)

    def both(t):
        family = d.generalized_gamma
        return jnp.stack(
            [family.logpdf(np.exp(1.5), 0, 1, *t), family.logsf(np.exp(1.5), 0, 1, *t)]
        )

    actual = derivatives(both, [0])
    density = exact_derivatives(lambda q: mp.log(mp.npdf(1.5) * series(mp.mpf(1.5), q)) - 1.5, [0])
    tail = exact_derivatives(
        lambda q: mp.log(mp.quad(lambda w: mp.npdf(w) * series(w, q), [1.5, 15])), [0]
    )
    for got, *want in zip(actual, density, tail, strict=True):
        assert_allclose(got, want, rtol=1e-9)


def test_moments_at_limits_and_where_they_do_not_exist():
    inf, nan = np.inf, np.nan
    assert_allclose(d.gev.mean(1, 2, [0, 1e-12, 1]), [*[1 + 2 * np.euler_gamma] * 2, inf])
    assert_allclose(d.gev.variance(1, 2, [0, 0.5, -1]), [4 * np.pi**2 / 6, inf, 4])
    assert_array_equal(d.student_t.mean(1, 2, [1, 2, inf]), [nan, 1, 1])
    assert_array_equal(d.student_t.variance(1, 2, [1, 2, inf]), [nan, inf, 4])
    assert_allclose(d.gompertz.mean([0, -0.1, 1], [4, 4, -4]), [0.25, inf, nan])
    lognormal = stats.lognorm(0.5, scale=np.e)
    assert_allclose(d.generalized_gamma.mean(1, 0.5, [0, -2]), [lognormal.mean(), inf])
    assert_allclose(d.generalized_gamma.variance(1, 0.5, [0, -1]), [lognormal.var(), inf])
    assert d.loglogistic.mean(1, 2) == d.loglogistic.variance(2, 2) == inf
