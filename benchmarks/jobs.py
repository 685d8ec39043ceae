"""The likelihoods and the simulated data of the main benchmarks, shared with the peers."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm

import akaike as ak


@ak.model
def weibull(x, shape=ak.positive(), scale=ak.positive()):
    z = x / scale
    return jnp.log(shape / scale) + (shape - 1) * jnp.log(z) - z**shape


def weibull_samples(count, seed=0):
    random = np.random.default_rng(seed)
    shape, scale = random.uniform(1, 2.5, (count, 1)), random.uniform(1, 5, (count, 1))
    return scale * random.weibull(shape, (count, 200))


def hill(dose, low, high, ec50, slope):
    return low + (high - low) / (1 + (ec50 / dose) ** slope)


@ak.model
def dose_response(
    dose,
    y,
    low=ak.real(),
    high=ak.real(),
    ec50=ak.positive(),
    slope=ak.positive(),
    sd=ak.positive(),
):
    return norm.logpdf(y, hill(dose, low, high, ec50, slope), sd)


def dose_curves(count, points=24, seed=0):
    random = np.random.default_rng(seed)
    dose = np.geomspace(1e-3, 1e3, points)
    low, high, log_ec50, slope = random.uniform([0, 80, -2, 0.7], [15, 110, 2, 1.6], (count, 4)).T
    mean = hill(dose[:, None], low, high, np.exp(log_ec50), slope).T
    return dose, mean + random.normal(0, 4, mean.shape)


@ak.model
def learner(choice, reward, rate=ak.unit(), greed=ak.positive()):
    def trial(values, outcome):
        chosen, got = outcome
        term = jax.nn.log_softmax(greed * values)[chosen]
        return values.at[chosen].add(rate * (got - values[chosen])), term

    return jax.lax.scan(trial, jnp.zeros(2), (choice, reward))[1]


def learners(count, seed=0):
    random = np.random.default_rng(seed)
    rate, greed = random.uniform([0.15, 2], [0.6, 6], (count, 2)).T
    values, rows = np.zeros((count, 2)), np.arange(count)
    choice, reward = np.zeros((count, 250), int), np.zeros((count, 250))
    for t in range(250):
        choice[:, t] = random.random(count) < 1 / (
            1 + np.exp(greed * (values[:, 0] - values[:, 1]))
        )
        reward[:, t] = random.random(count) < np.where(choice[:, t] == t // 50 % 2, 0.75, 0.25)
        values[rows, choice[:, t]] += rate * (reward[:, t] - values[rows, choice[:, t]])
    lengths = random.integers(150, 251, count)
    return [{"choice": choice[i, :n], "reward": reward[i, :n]} for i, n in enumerate(lengths)]


@ak.model
def mixture(x, share=ak.unit(), a=ak.real(), b=ak.real(), sd_a=ak.positive(), sd_b=ak.positive()):
    first = jnp.log(share) + norm.logpdf(x, a, sd_a)
    return jnp.logaddexp(first, jnp.log1p(-share) + norm.logpdf(x, b, sd_b))


ARMA_ORDERS = [(1, 0), (2, 0), (0, 1), (0, 2), (1, 1), (2, 1)]


def arma_series(count, seed=0):
    from scipy import signal

    return signal.lfilter(
        [1, 0.4], [1, -0.6], np.random.default_rng(seed).normal(size=(count, 300))
    )


def mixed_sample(size, seed=0):
    random = np.random.default_rng(seed)
    return np.where(
        random.random(size) < 0.35, random.normal(0, 1, size), random.normal(4, 1.5, size)
    )
