"""From a residual to the normal likelihood, against scipy's density."""

import numpy as np
import pytest
from scipy.stats import norm

from akaike.linear_algebra import normal_loglik, normal_maximum, project_subsets, upper

X, Y = np.split(np.random.default_rng(0).normal(size=(30, 3)), [2], 1)
[(_, _, FIT)] = project_subsets(upper(np.c_[X, Y]), np.ones((2, 2), bool))  # the same fit, twice
RESIDUALS = Y[:, 0] - X @ FIT.coef[0]


def test_sigma_is_estimated_unless_it_is_fixed():
    maximum = normal_maximum(FIT, 30, fixed_sigma=np.array([np.nan, 2.0]))
    for row, sigma in enumerate([np.sqrt(np.mean(RESIDUALS**2)), 2.0]):
        assert maximum.loglik[row] == pytest.approx(norm.logpdf(RESIDUALS, 0, sigma).sum(), 1e-13)
        np.testing.assert_allclose(maximum.point[row], [*FIT.coef[row], np.log(sigma)])
        expected = np.zeros((3, 3))
        expected[:2, :2] = sigma**2 * np.linalg.inv(X.T @ X)
        expected[2, 2] = 1 / 60 if row == 0 else 0
        np.testing.assert_allclose(maximum.cov_factor[row] @ maximum.cov_factor[row].T, expected)
    assert normal_loglik(FIT.distance, 30)[0] == pytest.approx(maximum.loglik[0], 1e-13)


def test_an_exact_fit_has_an_infinite_likelihood_at_a_finite_point():
    maximum = normal_maximum(FIT._replace(distance=np.zeros(2)), 30)
    assert np.isposinf(maximum.loglik).all() and np.isfinite(maximum.point).all()
    assert np.isposinf(normal_loglik(np.zeros(1), 30)).all()
