"""Likelihoods that are dear to evaluate: processes, simulations, ODEs and long memories."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jax.scipy.stats import multivariate_normal, norm
from scipy import signal

import akaike as ak
from hard.case import Case, kind, unit

R, P = ak.real(), ak.positive()


def _kernel(t, height, decay, sd, period=None, sharpness=None):
    lag = t[:, None] - t
    exponent = -0.5 * (lag / decay) ** 2
    if period is not None:
        exponent -= sharpness * jnp.sin(np.pi * lag / period) ** 2
    return height**2 * jnp.exp(exponent) + sd**2 * jnp.eye(len(t))


@ak.model(n=lambda y: len(y))
def smooth(t, y, level=R, height=P, decay=P, sd=P):
    return multivariate_normal.logpdf(y, level + 0 * y, _kernel(t, height, decay, sd))


@ak.model(n=lambda y: len(y))
def recurring(t, y, level=R, height=P, decay=P, sd=P, period=P, sharpness=P):
    kernel = _kernel(t, height, decay, sd, period, sharpness)
    return multivariate_normal.logpdf(y, level + 0 * y, kernel)


@ak.model
def choices(chosen, price, time, draws, by_price=R, by_time=R, spread=P):
    tastes = by_time + spread * draws
    utility = by_price * price[:, None] + tastes[..., None] * time[:, None]
    logs = (jax.nn.log_softmax(utility, 2) * chosen[:, None]).sum(2)
    return logsumexp(logs, 1) - np.log(draws.shape[1])


def _populations(t, birth, hunt, growth, death, prey, predators):
    def slope(z):
        return jnp.stack([birth - hunt * jnp.exp(z[1]), growth * jnp.exp(z[0]) - death])

    def step(z, h):
        a = slope(z)
        b = slope(z + h / 2 * a)
        c = slope(z + h / 2 * b)
        return z + h / 6 * (a + 2 * b + 2 * c + slope(z + h * c)), z

    return jax.lax.scan(step, jnp.log(jnp.stack([prey, predators])), jnp.diff(t, append=t[-1]))[1]


@ak.model
def lotka_volterra(t, seen, birth=P, hunt=P, growth=P, death=P, prey=P, predators=P, sd=P):
    return norm.logpdf(
        jnp.log(seen), _populations(t, birth, hunt, growth, death, prey, predators), sd
    )


def _process(random, model, **periodic):
    n, span, size = 70, unit(random), unit(random)
    t = np.sort(random.uniform(0, span, n))
    decay = span * (random.uniform(0.4, 1) if periodic else random.uniform(0.02, 0.2))
    truth = {"height": size, "decay": decay, "sd": 0.25 * size}
    if periodic:
        truth |= {"period": span / periodic["cycles"], "sharpness": 1.0}
    with jax.enable_x64(True):
        y = np.linalg.cholesky(_kernel(t, **truth)) @ random.normal(size=n)
    return Case(model, {"t": t, "y": 3 * size + y}, truth | {"level": 3 * size})


@kind
def smooth_process(random):
    return _process(random, smooth)


@kind
def periodic_process(random):
    return _process(random, recurring, cycles=random.uniform(4, 14))


@kind
def simulated_likelihood(random):
    n, money, minutes = 200, unit(random), unit(random)
    price, time = money * random.random((n, 3)), minutes * random.random((n, 3))
    truth = {"by_price": -4 / money, "by_time": -5 / minutes, "spread": 4 / minutes}
    tastes = random.normal(truth["by_time"], truth["spread"], (n, 1))
    utility = truth["by_price"] * price + tastes * time + random.gumbel(size=(n, 3))
    data = {"chosen": np.eye(3)[utility.argmax(1)], "price": price, "time": time}
    return Case(choices, data | {"draws": random.normal(size=(n, 50))}, truth)


@kind
def predators_and_prey(random):
    span, size = unit(random, -1, 3), unit(random, 0, 4)
    t = np.linspace(0, span, 60)
    birth, death = random.uniform(10, 25, 2) / span
    truth = {"birth": birth, "hunt": birth / size, "growth": death / (3 * size), "death": death}
    truth |= {
        "prey": 3 * size * random.uniform(1.5, 2.5),
        "predators": size * random.uniform(0.5, 1.5),
    }
    with jax.enable_x64(True):
        seen = np.exp(np.asarray(_populations(t, **truth)) + random.normal(0, 0.2, (60, 2)))
    return Case(lotka_volterra, {"t": t, "seen": seen}, truth | {"sd": 0.2})


def _stable(random, pairs):
    roots = random.uniform(0.5, 0.95, pairs) * np.exp(1j * random.uniform(0.2, 3, pairs))
    return np.poly(np.r_[roots, roots.conj()]).real


@kind
def arma_of_high_order(random):
    from statsmodels.tsa.arima.model import ARIMA

    ar, ma, size = _stable(random, 2), _stable(random, 1), unit(random)
    y = signal.lfilter(ma, ar, random.normal(size=400))[200:]
    peer = ARIMA(y, order=(4, 0, 2)).fit(
        np.r_[0, -ar[1:], ma[1:], 1], method_kwargs={"maxiter": 500}
    )
    return Case(ak.models.arma(4, 2), {"y": size * y}, best=peer.llf - len(y) * np.log(size))
