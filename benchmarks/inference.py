"""The bootstrap, leave-one-out and profile intervals, all compiled already, beside their peers."""

import jax.numpy as jnp
import numpy as np
import statsmodels.api as sm
from iminuit import Minuit
from jax.scipy.stats import norm
from scipy import special

import akaike as ak
from harness import Row, report, timed

FORMULAS = {"y ~ a": 2, "y ~ a + b": 3, "y ~ a + b + c": 4}
PEERS = {
    "binomial": lambda y, design, start: sm.Logit(y, design).fit(start, disp=0),
    "normal": lambda y, design, start: sm.OLS(y, design).fit(),
}


def regression_data(rows, family):
    random = np.random.default_rng(0)
    design = np.c_[np.ones(rows), random.normal(size=(rows, 3))]
    eta = design @ [-0.3, 0.8, 0.3, 0.05]
    if family == "binomial":
        y = (random.random(rows) < special.expit(eta)).astype(int)
    else:
        y = eta + random.normal(size=rows)
    return {"y": y, **dict(zip("abc", design.T[1:], strict=True))}, y, design


def bootstrap(family, rows=200, replicates=1000):
    data, y, design = regression_data(rows, family)
    models = [ak.models.regression(formula, family) for formula in FORMULAS]

    def loop():
        random, wins = np.random.default_rng(0), np.zeros(len(models))
        for _ in range(replicates):
            at = random.integers(rows, size=rows)
            fits = [PEERS[family](y[at], design[at, :k], None) for k in FORMULAS.values()]
            wins[np.argmin([fit.aic for fit in fits])] += 1
        return wins / replicates

    ours, frequency = timed(lambda: ak.bootstrap(models, data, replicates).frequency)
    theirs, expected = timed(loop, 1, warm=False)
    np.testing.assert_allclose(frequency, expected, atol=0.08)  # the two draw different rows
    return Row(f"{replicates:,} replicates, 3 {family} models", "statsmodels", ours, theirs, 30)


def leave_one_out(rows=1000):
    data, y, design = regression_data(rows, "binomial")
    model = ak.models.regression("y ~ a + b + c", "binomial")

    def loop():
        refits = [
            PEERS["binomial"](np.delete(y, i), np.delete(design, i, 0), None).params
            for i in range(rows)
        ]
        return -2 * special.log_expit((2 * y - 1) * (design * refits).sum(1)).sum()

    ours, score = timed(lambda: ak.fit(model, data).loo)
    theirs, expected = timed(loop, 1, warm=False)
    np.testing.assert_allclose(score, expected, 1e-8)
    return Row(f"logistic leave-one-out, {rows:,} rows", "statsmodels", ours, theirs, 30)


def peak(xp, x, y, height, centre, width, floor, sd):
    mean = floor + height * xp.exp(-0.5 * ((x - centre) / width) ** 2)
    return -0.5 * ((y - mean) / sd) ** 2 - xp.log(sd * np.sqrt(2 * np.pi))


def profiles(rows=10_000):
    random = np.random.default_rng(0)
    x = random.uniform(-4, 6, rows)
    y = 0.5 + 2 * np.exp(-0.5 * ((x - 1) / 0.8) ** 2) + random.normal(size=rows)

    @ak.model
    def model(
        x,
        y,
        height=ak.positive(),
        centre=ak.real(),
        width=ak.positive(),
        floor=ak.real(),
        sd=ak.positive(),
    ):
        return peak(jnp, x, y, height, centre, width, floor, sd)

    fit = ak.fit(model, {"x": x, "y": y})
    minuit = Minuit(lambda p: -2 * peak(np, x, y, *p).sum(), list(fit.params.values()))
    minuit.migrad()

    def minos():
        errors = minuit.minos(cl=0.95).merrors.values()
        return [(each.min + each.lower, each.min + each.upper) for each in errors]

    ours, ends = timed(lambda: list(fit.confint(method="profile").values()))
    theirs, expected = timed(minos)
    np.testing.assert_allclose(ends, expected, atol=2e-3)
    return Row(f"profile intervals, 5 parameters, {rows:,} rows", "iminuit MINOS", ours, theirs)


def density_check(rows=100):
    """Time what `compare` spends on seeing that two functions are whole densities."""
    data, real, positive = regression_data(rows, "normal")[0], ak.real(), ak.positive()

    def compare(vouched):
        def line(y, a, level=real, slope=real, sd=positive):
            return norm.logpdf(y, level + slope * a, sd)

        def flat(y, level=real, sd=positive):
            return norm.logpdf(y, level, sd)

        models = [ak.model(each, normalised=vouched) for each in (line, flat)]
        return timed(lambda: ak.compare(models, data), 5)[0]

    return Row(
        "two of your models, compared",
        "the same, vouched for",
        *map(compare, (False, True)),
        np.nan,
    )


def rows():
    yield bootstrap("binomial")
    yield bootstrap("normal")
    yield leave_one_out()
    yield profiles()
    yield density_check()


if __name__ == "__main__":
    report(rows())
