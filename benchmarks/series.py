"""Seasonal ARMA beside statsmodels' SARIMAX, once compiled."""

import warnings

import numpy as np
from scipy import signal
from statsmodels.tsa.statespace.sarimax import SARIMAX

import akaike as ak
from harness import Row, lower, report, timed

BURN_IN = 2000


def seasonal_series(n, period, gaps):
    random, between = np.random.default_rng(0), np.zeros(period - 1)
    ar = np.convolve([1, -0.6], np.r_[1, between, -0.7])
    ma = np.convolve([1, 0.4], np.r_[1, between, -0.3])
    y = 5 + signal.lfilter(ma, ar, random.normal(size=n + BURN_IN))[BURN_IN:]
    y[random.choice(n, gaps, replace=False)] = np.nan
    return y


def sarimax(n, period, target, gaps=0):
    """The peer only maximises. It skips its smoother and covariance, which take gigabytes."""
    y, model = seasonal_series(n, period, gaps), ak.models.arma(1, 1, seasonal=(1, 1, period))

    def by_statsmodels():
        peer = SARIMAX(y, order=(1, 0, 1), seasonal_order=(1, 0, 1, period), trend="c")
        return peer.loglike(peer.fit(disp=0, return_params=True))

    ours, found = timed(lambda: ak.fit(model, {"y": y}, missing="keep").loglik)
    theirs, best = timed(by_statsmodels, 1, warm=False)
    job = f"{model.name}, n = {n:,}" + (f", {gaps} gaps" if gaps else "")
    return Row(job, "statsmodels", ours, theirs, target, lower(found, best))


def rows():
    warnings.simplefilter("ignore")
    for period in (12, 24, 52):
        yield sarimax(1000, period, 2)
    yield sarimax(1000, 12, 2, gaps=50)
    yield sarimax(200_000, 12, 10)


if __name__ == "__main__":
    report(rows())
