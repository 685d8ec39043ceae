"""Least-squares quality and overdispersion."""

import numpy as np
import pytest

import akaike as ak
from uneven_line import COUNTS, DATA, X, Y, counts, line, two


@pytest.fixture(scope="module")
def fit():
    return ak.fit(line, DATA)


def test_quality_counts_the_coefficients_of_the_mean(fit):
    r2 = np.corrcoef(X, Y)[0, 1] ** 2
    assert (fit.quality.r2, fit.quality.r2_adj) == pytest.approx((r2, 1 - (1 - r2) * 39 / 38))
    table = ak.compare([line, line.fix(b=0)], DATA).to_frame(quality=True)
    assert table.aic_rss["line[b=0]"] == pytest.approx(40 * np.log(Y.var()) + 2)
    with pytest.raises(ak.ModelError, match="mean="):
        ak.fit(two, DATA).quality  # noqa: B018
    with pytest.raises(ak.ModelError, match="response="):
        ak.fit(ak.model(two.function, mean=lambda mx: mx), DATA).quality  # noqa: B018


def test_c_hat_of_a_users_counts(fit):
    assert ak.fit(counts, {"y": COUNTS}).c_hat == pytest.approx(COUNTS.var(ddof=1) / COUNTS.mean())
    with pytest.raises(ak.ModelError, match="discrete=True"):
        fit.c_hat  # noqa: B018
