"""Regressions with several linear predictors, beside statsmodels and lifelines.

Each peer runs by the fastest of its optimisers that reaches the maximum. All start from the same
table, from which statsmodels gets designs built by hand, since its formulas take longer.
"""

import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
from statsmodels.discrete.truncated_model import TruncatedLFPoisson
from statsmodels.miscmodels.ordinal_model import OrderedModel

import akaike as ak
from akaike.models import regression
from harness import Row, lower, report, timed

TERMS = "x + z + w + group"
LEVELS = 4
TARGETS = {1000: 2, 200_000: 10}  # the ratio to reach, by the number of rows
LBFGS = {"method": "lbfgs", "maxiter": 500, "disp": 0}


def table(n):
    r = np.random.default_rng(0)
    x, (z, w), group = r.uniform(0, 2, n), r.normal(size=(2, n)), r.integers(3, size=n)
    eta = 0.5 * x - 0.3 * z + 0.2 * w + 0.2 * group
    utilities = np.outer(eta - 0.7, np.linspace(0, 2, LEVELS)) + r.gumbel(size=(n, LEVELS))
    life, end = np.exp(eta) * r.weibull(np.exp(0.3 + 0.2 * z)), r.uniform(0.5, 8, n)
    responses = {
        "count": r.poisson(np.exp(0.3 + eta)) * (r.logistic(size=n) > -1 + 0.7 * z),
        "choice": utilities.argmax(1),
        "grade": np.digitize(eta + r.logistic(size=n), np.linspace(-0.5, 2, LEVELS - 1)),
        "time": np.minimum(life, end),
        "died": 1 * (life < end),
    }
    return pd.DataFrame(
        {"x": x, "z": z, "w": w, "group": np.array(list("abc"))[group], **responses}
    )


def design(data, *names):
    return np.column_stack([np.ones(len(data)), *(data[name] for name in names)])


def full_design(data):
    return np.c_[design(data, "x", "z", "w"), data.group == "b", data.group == "c"]


def inflated(counts, of_mean, of_zero):
    return sm.ZeroInflatedPoisson(counts, of_mean, of_zero).fit(**LBFGS).llf


def inflated_by_statsmodels(data):
    return inflated(data["count"].to_numpy(), full_design(data), design(data, "z"))


def hurdle_by_statsmodels(data):
    """In two parts, since `HurdleCountModel` has no logit link, and gives both the same terms."""
    counts = data["count"].to_numpy()
    zeros = sm.Logit(counts == 0, design(data, "z")).fit(disp=0)
    return zeros.llf + TruncatedLFPoisson(counts, full_design(data)).fit(**LBFGS).llf


def multinomial_by_statsmodels(data):
    return sm.MNLogit(data.choice.to_numpy(), full_design(data)).fit(disp=0).llf


def ordinal_by_statsmodels(data):
    model = OrderedModel(data.grade.to_numpy(), full_design(data)[:, 1:], distr="logit")
    return model.fit(**LBFGS).llf


def weibull_by_lifelines(data):
    from lifelines import WeibullAFTFitter

    return (
        WeibullAFTFitter().fit(data, "time", "died", formula=TERMS, ancillary="z").log_likelihood_
    )


def jobs():
    """Return each job's peer, our model, and the peer's call."""
    return {
        "zero-inflated Poisson": (
            "statsmodels",
            regression(f"count ~ {TERMS}", "poisson", zero="inflated").vary(zero="z"),
            inflated_by_statsmodels,
        ),
        "hurdle Poisson": (
            "statsmodels",
            regression(f"count ~ {TERMS}", "poisson", zero="hurdle").vary(zero="z"),
            hurdle_by_statsmodels,
        ),
        "multinomial": (
            "statsmodels",
            regression(f"choice ~ {TERMS}", "multinomial"),
            multinomial_by_statsmodels,
        ),
        "ordinal": (
            "statsmodels",
            regression(f"grade ~ {TERMS}", "ordinal"),
            ordinal_by_statsmodels,
        ),
        "Weibull regression": (
            "lifelines",
            regression(f"time ~ {TERMS}", "weibull", event="died").vary(shape="z"),
            weibull_by_lifelines,
        ),
    }


def inflated_subsets(sample=24):
    """The peer fits a sample of the subsets, and its time is scaled up."""
    r, data = np.random.default_rng(1), table(1000)
    data = data.assign(**{f"noise{i}": r.normal(size=len(data)) for i in range(4)})
    of_mean, of_zero = ["x", "z", "w", "noise0", "noise1", "noise2", "noise3"], ["x", "z", "w"]
    model = regression(f"count ~ {' + '.join(of_mean)}", "poisson", zero="inflated")
    model = model.vary(zero=" + ".join(of_zero))
    ours, result = timed(lambda: ak.compare(ak.subsets(model), data), 1)

    ranks, counts = r.choice(len(result), sample, replace=False), data["count"].to_numpy()
    designs = []
    for rank in ranks:
        own = result[result.names[rank]].params
        in_mean, in_zero = (
            [x for x in of_mean if x in own],
            [x for x in of_zero if f"zero.{x}" in own],
        )
        designs.append((design(data, *in_mean), design(data, *in_zero)))
    loop, maxima = timed(lambda: [inflated(counts, *pair) for pair in designs], 1)
    job, beaten = f"{len(result):,} zero-inflated subsets", lower(result.loglik[ranks], maxima)
    return Row(job, "statsmodels loop", ours, loop * len(result) / sample, 30, beaten)


def rows():
    warnings.simplefilter("ignore")
    for n, target in TARGETS.items():
        data = table(n)
        for name, (peer, model, theirs) in jobs().items():
            a, found = timed(lambda m=model, d=data: ak.fit(m, d).loglik)
            b, best = timed(lambda f=theirs, d=data: f(d))
            yield Row(f"{name}, n = {n:,}", peer, a, b, target, lower(found, best))
    yield inflated_subsets()


if __name__ == "__main__":
    report(rows())
