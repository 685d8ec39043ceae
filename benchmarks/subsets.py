"""All subsets and branch and bound, from the call to the ranked table.

A peer that takes subsets one or a few at a time is timed on a random sample, and scaled up.
"""

import shutil
import subprocess
import tempfile
import warnings

import jax
import jax.numpy as jnp
import numpy as np

import akaike as ak
import peers
from harness import Row, in_new_process, lower, report, timed

ROWS = 1000
LEAPS = """
data <- as.matrix(read.table(commandArgs(TRUE)[1])); n <- nrow(data); p <- ncol(data) - 1
time <- system.time(found <- leaps::regsubsets(
  data[, 1:p], data[, p + 1], nbest = 10, nvmax = p, really.big = TRUE))[["elapsed"]]
found <- summary(found); loglik <- -n / 2 * (log(2 * pi * found$rss / n) + 1)
cat(sprintf("%.10f", c(time, loglik[order(rowSums(found$which) - loglik)][1:10])))
"""


def problem(size, family="normal"):
    """Predictors with correlations 0.5^lag, of which every third matters, less and less."""
    rng, lags = np.random.default_rng(0), np.arange(size)
    x = rng.multivariate_normal(np.zeros(size), 0.5 ** np.abs(lags[:, None] - lags), ROWS)
    eta = x[:, ::3] @ np.linspace(0.5, 0.05, len(lags[::3]))
    y = {
        "normal": eta + rng.normal(size=ROWS),
        "binomial": 1 * (eta > rng.logistic(size=ROWS)),
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(3, np.exp(eta) / 3),
        "negative_binomial": rng.negative_binomial(3, 3 / (3 + np.exp(eta))),
    }[family]
    data = {f"x{i}": x[:, i] for i in lags}
    model = ak.models.regression(f"y ~ {' + '.join(data)}", family)
    return model, data | {"y": y}, np.c_[np.ones(ROWS), x], y


def masks_of(result, count, size):
    """Return some ranks, and the columns of the design that those models have."""
    ranks = np.random.default_rng(0).choice(len(result), count, replace=False)
    terms = [set(result.names[rank].split()) for rank in ranks]
    return ranks, np.array([[True] + [f"x{i}" in own for i in range(size)] for own in terms])


def generalised(family):
    import statsmodels.api as sm

    job, (model, data, x, y) = f"4,096 {family} subsets", problem(12, family)
    ours, result = timed(lambda: ak.compare(ak.subsets(model), data))
    peer = {
        "binomial": sm.Logit,
        "poisson": sm.Poisson,
        "negative_binomial": sm.NegativeBinomial,
        "gamma": lambda y, x: sm.GLM(y, x, sm.families.Gamma(sm.families.links.Log())),
    }[family]
    ranks, masks = masks_of(result, 128, 12)
    loop, maxima = timed(lambda: [peer(y, x[:, mask]).fit(disp=0).llf for mask in masks], 1)
    loop *= len(result) / len(masks)
    yield Row(job, "statsmodels loop", ours, loop, 30, lower(result.loglik[ranks], maxima))
    if family != "binomial":
        return
    setup = "import formulaic\nfrom subsets import ak, problem"
    setup += "\nmodel, data, _, _ = problem(12, 'binomial')"
    cold = in_new_process(setup, "ak.compare(ak.subsets(model), data)", 2)
    yield Row(f"{job}, new process", "statsmodels loop", cold, loop, 3)

    def one(mask):
        def loss(coef):
            eta = x @ (coef * mask)
            return (jnp.logaddexp(0, eta) - y * eta).sum()

        return -loss(peers.optax_lbfgs(loss, jnp.zeros(13), tolerance=1e-3))

    ranks, masks = masks_of(result, len(result), 12)
    with jax.enable_x64(True):
        compiled = jax.jit(jax.vmap(one))
        theirs, maxima = timed(lambda: np.asarray(compiled(masks)), 1)
    yield Row(job, "vmap of optax L-BFGS", ours, theirs, 20, lower(result.loglik[ranks], maxima))


def linear():
    model, data, x, y = problem(20)
    ours, result = timed(lambda: ak.compare(ak.subsets(model), data))
    ranks, masks = masks_of(result, 1 << 15, 20)

    def normal_equations():
        gram, moment, squares = x.T @ x, x.T @ y, []
        for mask in np.split(masks, 8):
            own = np.where(mask[:, :, None] & mask[:, None, :], gram, np.eye(21))
            coef = np.linalg.solve(own, (moment * mask)[..., None])[..., 0]
            squares.append(y @ y - coef @ moment)
        return -ROWS / 2 * (np.log(2 * np.pi * np.concatenate(squares) / ROWS) + 1)

    theirs, maxima = timed(normal_equations)
    theirs, short = theirs * len(result) / len(masks), lower(result.loglik[ranks], maxima)
    yield Row("2^20 linear subsets", "batched solves in NumPy", ours, theirs, 10, short)


def best_linear():
    model, data, x, y = problem(40)
    ours, result = timed(lambda: ak.compare(ak.subsets(model, top=10), data))
    peer, theirs, maxima = "none: R's leaps is absent", np.nan, []
    if shutil.which("Rscript"):
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(f"{folder}/data", np.c_[x[:, 1:], y])
            run = subprocess.run(["Rscript", "-e", LEAPS, f"{folder}/data"], capture_output=True)
        if run.returncode == 0:
            peer, (theirs, *maxima) = "R's leaps", map(float, run.stdout.split())
    yield Row("best 10 of 40 linear", peer, ours, theirs, 2, lower(result.loglik, maxima))


def best_logistic():
    model, data, _, _ = problem(25, "binomial")
    ours, _ = timed(lambda: ak.compare(ak.subsets(model, top=10), data), 1)
    yield Row("best 10 of 25 logistic", "none", ours, np.nan, np.nan)


def rows():
    with warnings.catch_warnings(action="ignore"):
        for family in ("binomial", "poisson", "gamma", "negative_binomial"):
            yield from generalised(family)
        for job in (linear, best_linear, best_logistic):
            yield from job()


if __name__ == "__main__":
    report(rows())
