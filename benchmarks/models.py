"""Each ready-made model beside statsmodels, scipy or scikit-learn."""

import warnings

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import optimize, signal, stats
from sklearn.mixture import GaussianMixture
from statsmodels.tsa.arima.model import ARIMA

import akaike as ak
from akaike import models
from harness import Row, in_new_process, lower, report, timed
from jobs import ARMA_ORDERS, arma_series

FORMULA = " ~ x + z + group"


def table(n):
    r = np.random.default_rng(0)
    x, z, noise = r.uniform(0.1, 2, n), r.normal(size=n), r.normal(size=n)
    columns = {
        "y": 3 * x / (0.5 + x) + 0.2 * noise,
        "yes": 1 * (z + r.logistic(size=n) > 0),
        "count": r.poisson(np.exp(x)),
        "life": 3 * r.weibull(1.5, n),
        "mixed": noise + 4 * (z > 0.3),
        "series": signal.lfilter([1, 0.4], [1, -0.6], noise),
    }
    return pd.DataFrame({"x": x, "z": z, "group": r.choice(list("abc"), n), **columns})


def saturation(x, top=ak.positive(), half=ak.positive()):
    return top * x / (half + x)


def normal_loglik(residuals):
    return stats.norm.logpdf(residuals, 0, np.sqrt(np.mean(residuals**2))).sum()


def fitted(model):
    return lambda data: ak.fit(model, data).loglik


def degrees(data):
    result = ak.compare([models.polynomial(degree) for degree in range(13)], data)
    return [result[f"polynomial({degree})"].loglik for degree in range(13)]


def degrees_by_statsmodels(data):
    from statsmodels.api import OLS

    basis = np.polynomial.chebyshev.chebvander(data.x - 1, 12)
    return [OLS(data.y, basis[:, : degree + 1]).fit().llf for degree in range(13)]


def curve_by_scipy(data):
    found = optimize.curve_fit(saturation, data.x.to_numpy(), data.y.to_numpy(), [1, 1])[0]
    return normal_loglik(data.y - saturation(data.x, *found))


def weibull_by_scipy(data):
    return stats.weibull_min.logpdf(data.life, *stats.weibull_min.fit(data.life, floc=0)).sum()


def mixture_by_sklearn(data):
    x = data[["mixed"]].to_numpy()
    return len(x) * GaussianMixture(2, tol=1e-8, max_iter=1000, random_state=0).fit(x).score(x)


def proportions(data):
    counts = data.groupby(data.x > 1).yes
    return {"successes": counts.sum().to_numpy(), "trials": counts.size().to_numpy()}


def proportions_by_statsmodels(data):
    from statsmodels.api import GLM, families

    successes, trials = proportions(data).values()
    return GLM(np.c_[successes, trials - successes], np.ones(2), families.Binomial()).fit().llf


def normals_by_scipy(data):
    return sum(stats.norm.logpdf(v, *stats.norm.fit(v)).sum() for v in (data.x, data.y))


def jobs():
    """Return each job's peer, our call, the peer's call, and the large size."""
    shared = models.two_proportions()[1]
    return {
        "normal regression": (
            "statsmodels",
            fitted(models.regression("y" + FORMULA)),
            lambda data: smf.ols("y" + FORMULA, data).fit().llf,
            200_000,
        ),
        "logistic regression": (
            "statsmodels",
            fitted(models.regression("yes" + FORMULA, "binomial")),
            lambda data: smf.logit("yes" + FORMULA, data).fit(disp=0).llf,
            200_000,
        ),
        "Poisson regression": (
            "statsmodels",
            fitted(models.regression("count" + FORMULA, "poisson")),
            lambda data: smf.poisson("count" + FORMULA, data).fit(disp=0).llf,
            200_000,
        ),
        "degrees 0 to 12": ("statsmodels", degrees, degrees_by_statsmodels, 200_000),
        "curve": ("scipy", fitted(models.curve(saturation)), curve_by_scipy, 200_000),
        "Weibull distribution": (
            "scipy",
            fitted(models.distribution("weibull", "life")),
            weibull_by_scipy,
            200_000,
        ),
        "normal mixture": (
            "scikit-learn",
            fitted(models.mixture("normal", 2, "mixed")),
            mixture_by_sklearn,
            200_000,
        ),
        "arma(1,1)": (
            "statsmodels",
            fitted(models.arma(1, 1, "series")),
            lambda data: ARIMA(data.series, order=(1, 0, 1)).fit().llf,
            5000,
        ),
        "two normals": ("scipy", fitted(models.two_normals()[0]), normals_by_scipy, 200_000),
        "two proportions": (
            "statsmodels",
            lambda data: ak.fit(shared, proportions(data)).loglik,
            proportions_by_statsmodels,
            200_000,
        ),
    }


def arma_orders(count=200, sample=10):
    """The peer fits a sample of the series, and its time is scaled up."""
    series = arma_series(count)
    candidates = [models.arma(p, q) for p, q in ARMA_ORDERS]
    ours, result = timed(lambda: ak.compare_many(candidates, ak.stacked({"y": series})), 1)
    theirs, found = timed(
        lambda: [
            [ARIMA(y, order=(p, 0, q)).fit().llf for p, q in ARMA_ORDERS] for y in series[:sample]
        ],
        1,
        warm=False,
    )
    job, beaten = f"6 ARMA orders on {count} series", lower(result.loglik, found)
    return Row(job, "statsmodels", ours, theirs * count / sample, 30, beaten)


def rows():
    warnings.simplefilter("ignore")
    setup = "import models\ndata, jobs = models.table(100), models.jobs()"
    for name, (peer, ours, theirs, large) in jobs().items():
        first = [in_new_process(setup, f"jobs[{name!r}][{side}](data)", 1) for side in (1, 2)]
        yield Row(f"{name}, first call", peer, *first)
        for n in (100, large):
            data = table(n)
            (a, found), (b, best) = (timed(lambda f=f, d=data: f(d)) for f in (ours, theirs))
            yield Row(f"{name}, n = {n:,}", peer, a, b, lower=lower(found, best))
    yield arma_orders()


if __name__ == "__main__":
    report(rows())
