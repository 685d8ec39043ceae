"""A line with its least squares, a logistic curve and three shares, all with closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm
from scipy import stats

import akaike as ak

Z = stats.norm.ppf(0.975)
RANDOM = np.random.default_rng(0)
X = np.linspace(0, 4, 30)
DATA = {"x": X, "y": 1 + 0.5 * X + RANDOM.normal(size=30)}
DESIGN = np.c_[np.ones(30), X]
BETA, (SS,) = np.linalg.lstsq(DESIGN, DATA["y"])[:2]
COV = np.linalg.inv(DESIGN.T @ DESIGN) * SS / 30


@ak.model(mean=lambda x, coef: coef[0] + coef[1] * x)
def line(x, y, coef=ak.real(shape=2), sd=ak.positive()):
    return norm.logpdf(y, coef[0] + coef[1] * x, sd)


@ak.model(mean=lambda x, a, b: jax.nn.sigmoid(a + b * x))
def logit(x, y, a=ak.real(), b=ak.real()):
    return jax.nn.log_sigmoid((2 * y - 1) * (a + b * x))


@ak.model
def shares(kind, p=ak.simplex(3)):
    return jnp.log(p[kind])
