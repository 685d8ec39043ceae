"""Mixtures, hidden Markov models and factors, whose parts can die, merge or collapse."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jax.scipy.stats import multivariate_normal, norm, poisson

import akaike as ak
from hard.case import Case, kind, unit

P, COV = ak.positive(), ak.covariance(2)


@ak.model
def normals(x, share=ak.simplex(4), mean=ak.real(shape=4), sd=ak.positive(shape=4)):
    return logsumexp(jnp.log(share) + norm.logpdf(x[:, None], mean, sd), 1)


@ak.model
def clusters(x, share=ak.simplex(3), mean=ak.real(shape=(3, 2)), first=COV, second=COV, third=COV):
    logs = [
        multivariate_normal.logpdf(x, mean[i], cov) for i, cov in enumerate((first, second, third))
    ]
    return logsumexp(jnp.log(share)[:, None] + jnp.stack(logs), 0)


@ak.model
def lines(x, y, share=ak.simplex(3), level=ak.real(shape=3), slope=ak.real(shape=3), sd=P):
    return logsumexp(jnp.log(share) + norm.logpdf(y[:, None], level + slope * x[:, None], sd), 1)


@ak.model
def classes(answers, share=ak.simplex(3), yes=ak.unit(shape=(3, 6))):
    return logsumexp(
        jnp.log(share) + answers @ jnp.log(yes).T + (1 - answers) @ jnp.log1p(-yes).T, 1
    )


def _forward(emissions, logits):
    size = len(logits)
    moves = jax.nn.softmax(
        jnp.zeros((size, size)).at[~np.eye(size, dtype=bool)].set(logits.ravel()), 1
    )

    def step(state, logs):
        joint = state * jnp.exp(logs - logs.max())
        return joint / joint.sum() @ moves, jnp.log(joint.sum()) + logs.max()

    return jax.lax.scan(step, jnp.ones(size) / size, emissions)[1]


@ak.model
def hidden_counts(y, rate=ak.positive(shape=3), logits=ak.real(shape=(3, 2))):
    return _forward(poisson.logpmf(y[:, None], rate), logits)


@ak.model
def hidden_normals(y, mean=ak.real(shape=3), sd=ak.positive(shape=3), logits=ak.real(shape=(3, 2))):
    return _forward(norm.logpdf(y[:, None], mean, sd), logits)


@ak.model
def factors(x, mean=ak.real(shape=7), loadings=ak.real(shape=(7, 2)), unique=ak.positive(shape=7)):
    return multivariate_normal.logpdf(x, mean, loadings @ loadings.T + jnp.diag(unique))


def _members(random, count, n):
    share = 0.4 / count + 0.6 * random.dirichlet(np.ones(count))
    return share, random.choice(count, n, p=share)


@kind
def four_normals(random):
    (share, member), size = _members(random, 4, 400), unit(random)
    mean = size * (np.cumsum(random.uniform(2.5, 6, 4)) + random.choice([0, 300]))
    sd = size * random.uniform(0.5, 1.3, 4)
    return Case(
        normals,
        {"x": random.normal(mean[member], sd[member])},
        {"share": share, "mean": mean, "sd": sd},
    )


@kind
def clusters_in_the_plane(random):
    (share, member), sizes = _members(random, 3, 300), np.array([unit(random), unit(random)])
    angles = random.uniform(0, 6) + np.arange(3) * 2.1 + random.normal(0, 0.3, 3)
    mean = (random.uniform(2.5, 5, (3, 1)) * np.c_[np.cos(angles), np.sin(angles)] + 10) * sizes
    roots = sizes[:, None] * (np.eye(2) + random.normal(0, 0.3, (3, 2, 2)))
    x = mean[member] + (roots[member] @ random.normal(size=(300, 2, 1)))[..., 0]
    covs = dict(zip(("first", "second", "third"), roots @ roots.mT, strict=True))
    return Case(clusters, {"x": x}, {"share": share, "mean": mean, **covs})


@kind
def mixed_regressions(random):
    (share, member), across, size = _members(random, 3, 250), unit(random), unit(random)
    x = across * random.uniform(0, 1, 250)
    level, slope = size * random.normal(0, 5, 3), size / across * random.normal(0, 10, 3)
    y = random.normal(level[member] + slope[member] * x, size)
    return Case(
        lines, {"x": x, "y": y}, {"share": share, "level": level, "slope": slope, "sd": size}
    )


@kind
def latent_classes(random):
    share, member = _members(random, 3, 500)
    yes = random.uniform(0.1, 0.3, (3, 6))
    yes = np.where(np.array([[1] * 6, [0] * 6, [1, 1, 1, 0, 0, 0]]) == 1, 1 - yes, yes)
    return Case(
        classes,
        {"answers": 1.0 * (random.random((500, 6)) < yes[member])},
        {"share": share, "yes": yes},
    )


def _states(random, n):
    logits, moves = random.normal(-2.5, 0.5, (3, 2)), np.ones((3, 3))
    moves[~np.eye(3, dtype=bool)] = np.exp(logits).ravel()
    states = [0]
    while len(states) < n:
        states.append(random.choice(3, p=moves[states[-1]] / moves[states[-1]].sum()))
    return logits, np.array(states)


@kind
def hidden_markov_counts(random):
    logits, states = _states(random, 250)
    rate = (random.uniform(1, 10) + np.cumsum(random.uniform(0.8, 1.8, 3))) ** 2
    return Case(
        hidden_counts, {"y": random.poisson(rate[states])}, {"rate": rate, "logits": logits}
    )


@kind
def hidden_markov_normals(random):
    (logits, states), size = _states(random, 250), unit(random)
    mean, sd = size * np.cumsum(random.uniform(1.5, 4, 3)), size * random.uniform(0.5, 1.5, 3)
    y = random.normal(mean[states], sd[states])
    return Case(hidden_normals, {"y": y}, {"mean": mean, "sd": sd, "logits": logits})


@kind
def two_factors(random):
    sizes = unit(random) * 10 ** random.uniform(-1, 1, 7)
    loadings = sizes[:, None] * (0.7 * np.eye(2)[np.arange(7) % 2] + random.normal(0, 0.15, (7, 2)))
    sd, mean = sizes * random.uniform(0.5, 0.8, 7), sizes * random.normal(0, 5, 7)
    x = mean + random.normal(size=(300, 2)) @ loadings.T + random.normal(0, sd, (300, 7))
    return Case(factors, {"x": x}, {"mean": mean, "loadings": loadings, "unique": sd**2})
