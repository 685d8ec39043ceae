"""The likelihood-ratio test and Vuong's, against closed forms."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm, poisson
from scipy import stats

import akaike as ak
from statuses import negative_binomial
from uneven_line import DATA, RESIDUAL, X, Y, line


@pytest.fixture(scope="module")
def fit():
    return ak.fit(line, DATA)


def test_the_likelihood_ratio_test(fit):
    small = ak.fit(line.fix(b=0), DATA)
    test, expected = ak.lr_test(small, fit), 40 * np.log(Y.var() / RESIDUAL.var())
    assert (test.statistic, test.df, test.note) == (pytest.approx(expected), 1, "")
    assert test.p_value == pytest.approx(stats.chi2.sf(expected, 1), 1e-6)
    with pytest.raises(ak.ModelError, match="smaller model first"):
        ak.lr_test(fit, small)
    with pytest.raises(ak.DataError, match="different data"):
        ak.lr_test(small, ak.fit(line, {"x": X, "y": Y + 1}))
    with pytest.raises(ak.ModelError, match="not nested"):
        ak.lr_test(ak.fit(line.fix(b=0, sd=1), DATA), ak.fit(line.fix(a=0), DATA))


@pytest.mark.parametrize("restricted", [True, False])
def test_a_null_on_a_bound_halves_the_p_value(restricted):
    spread = ak.model(lambda y, tau=ak.positive(): norm.logpdf(y, 0, jnp.sqrt(1 + tau)))
    null = spread.fix(tau=0) if restricted else ak.model(lambda y: norm.logpdf(y))
    data = {"y": 1.2 * Y / np.sqrt(np.mean(Y**2))}
    with pytest.warns(ak.FitWarning, match="tau on a bound"):
        test = ak.lr_test(ak.fit(null, data), ak.fit(spread, data))
    assert test.p_value == pytest.approx(stats.chi2.sf(40 * (0.44 - np.log(1.44)), 1) / 2, 1e-6)


def test_an_empty_component_has_no_p_value():
    @ak.model
    def mixed(y, share=ak.unit(), shift=ak.real()):
        return jnp.log((1 - share) * norm.pdf(y) + share * norm.pdf(y, shift))

    big = ak.fit(mixed, DATA)
    for null in (mixed.fix(share=0), mixed.fix(share=0, shift=1)):
        with pytest.warns(ak.FitWarning, match="no meaning"):
            assert np.isnan(ak.lr_test(ak.fit(null, DATA), big).p_value)


def test_vuong_and_delta_se():
    result = ak.compare([line.fix(a=0), line.fix(b=0)], DATA)
    gaps = [Y - X * (X @ Y) / (X @ X), Y - Y.mean()]
    a, b = (stats.norm.logpdf(gap, 0, np.sqrt(np.mean(gap**2))) for gap in gaps)
    test, z = ak.vuong(result["line[a=0]"], result["line[b=0]"]), stats.ttest_1samp(a - b, 0)[0]
    assert (test.statistic, test.p_value) == pytest.approx((z, 2 * stats.norm.sf(abs(z))), 1e-6)
    assert result.delta_se == pytest.approx([0, 2 * np.sqrt(40) * np.std(a - b, ddof=1)])


def test_a_useless_parameter_gets_a_footnote():
    data = {"x": X, "y": RESIDUAL + 0.05 * X}
    assert "Arnold" in repr(ak.compare([line, line.fix(b=0)], data))
    assert "Arnold" not in repr(ak.compare([line, line.fix(b=0)], DATA))
    assert "Arnold" not in repr(ak.compare([line.fix(a=0), line.fix(a=0.1, b=0)], data))


def test_a_bound_is_found_without_a_search(monkeypatch):
    y = np.random.default_rng(0).negative_binomial(5, 0.5, 60)
    counts = ak.model(lambda y, mean=ak.positive(): poisson.logpmf(y, mean))
    small, big = ak.fit(counts, {"y": y}), ak.fit(negative_binomial, {"y": y})
    monkeypatch.setattr("akaike.solve.multistart.Multistart.run", None)
    with pytest.warns(ak.FitWarning, match="size on a bound"):
        test = ak.lr_test(small, big)
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2)
