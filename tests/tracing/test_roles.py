"""What the trace says of each parameter, against the units that the model has on paper."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import logsumexp
from jax.scipy.stats import multivariate_normal, norm, poisson

import akaike as ak
from akaike.solve import likely_starts, multistart

R, P = ak.real(), ak.positive()
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 2)) * [1e-3, 1e4] + [5, 0]
T = np.linspace(0, 1e3, 40)


class Stopped(Exception):
    pass


@pytest.fixture
def guess(monkeypatch):
    """Return the likely guesses for a model's entries by name, without compiling anything."""

    def stop(self, engine, *_):
        raise Stopped(engine.problem)

    def guess(function, **data):
        with pytest.raises(Stopped) as stopped:
            ak.fit(ak.model(function, n=lambda: 40), data)
        (problem,) = stopped.value.args
        guesses = likely_starts.LikelyGuesses(problem, 0)
        drawn = guesses.draw(20, [0])
        names = problem.space.names
        return {n: drawn[:, at] for n, at in names.items()}, {
            n: guesses.sizes[at] for n, at in names.items()
        }

    monkeypatch.setattr(multistart.Multistart, "__init__", stop)
    return guess


def about(expected):
    return pytest.approx(np.asarray(expected), rel=0.25)


def test_means_are_whole_rows_and_a_covariance_has_the_units_of_two_columns(guess):
    def clusters(x, mean=ak.real(shape=(2, 2)), cov=ak.covariance(2)):
        return jnp.logaddexp(*(multivariate_normal.logpdf(x, mean[i], cov) for i in range(2)))

    drawn, sizes = guess(clusters, x=X)
    distances = np.abs((drawn["mean"].reshape(-1, 1, 2) - X) / X.std(0)).max(-1)
    assert distances.min(1).max() < 0.12
    assert sizes["cov"] == about(np.outer(X.std(0), X.std(0)))
    assert np.median(drawn["cov"], 0).diagonal() == about(X.var(0) / 9)


def test_an_empty_slice_has_no_role(guess):
    def running(t, level=ak.real(shape=2), sd=P):
        return norm.logpdf(t, level[:0].sum() + level[0], sd)

    assert guess(running, t=T)[1]["sd"] == about(T.std())


def test_loadings_have_the_units_of_their_column(guess):
    def factor(x, mean=ak.real(shape=2), load=ak.real(shape=(2, 2)), own=ak.positive(shape=2)):
        return multivariate_normal.logpdf(x, mean, load @ load.T + jnp.diag(own))

    _, sizes = guess(factor, x=X)
    assert sizes["load"] == about(X.std(0)[:, None] * np.ones(2))
    assert sizes["own"] == about(X.var(0))


def test_logarithms_of_scales_and_stacked_columns(guess):
    def clusters(u, v, mean=ak.real(shape=(2, 3)), log_sd=ak.real(shape=(2, 3))):
        x = jnp.stack([u, v], 1)[:, :, None]
        return logsumexp(norm.logpdf(x, mean, jnp.exp(log_sd)).sum(1), 1)

    drawn, _ = guess(clusters, u=X[:, 0], v=X[:, 1])
    assert np.exp(drawn["log_sd"].mean((0, 2))) == about(X.std(0) / 3)


def test_slices_of_a_parameter_have_units_of_their_own(guess):
    def pair(u, v, mean=ak.real(shape=(3, 2))):
        return logsumexp(-((u[:, None] - mean[:, 0]) ** 2) - (v[:, None] - mean[:, 1]) ** 2, 1)

    assert guess(pair, u=X[:, 0], v=X[:, 1])[1]["mean"] == about(np.tile(X.std(0), (3, 1)))


def test_the_mean_of_counts_starts_at_a_count(guess):
    def counts(y, rate=ak.positive(shape=2)):
        return logsumexp(poisson.logpmf(y[:, None], rate), 1)

    drawn, _ = guess(counts, y=RANDOM.poisson(5000, 50))
    assert drawn["rate"] == about(np.full((20, 2), 5000))


def test_lags_have_the_scale_of_their_column(guess):
    def process(t, y, level=R, height=P, decay=P):
        kernel = height**2 * jnp.exp(-(((t[:, None] - t) / decay) ** 2))
        return multivariate_normal.logpdf(y, level + 0 * y, kernel)

    y = X[:40, 1]
    _, sizes = guess(process, t=T, y=y)
    assert (sizes["decay"], sizes["height"]) == (about(np.mean(T**2) ** 0.5), about(y.std()))


def test_units_pass_through_the_steps_of_an_ode(guess):
    def prey(t, y, birth=P, hunt=P, death=P, start=P):
        def step(z, h):
            return z + h * jnp.stack([birth - hunt * jnp.exp(z[1]), -death]), z[0]

        logs = jax.lax.scan(step, jnp.log(start) * np.ones(2), jnp.diff(t, append=t[-1]))[1]
        return -((jnp.log(y) - logs) ** 2)

    _, sizes = guess(prey, t=T, y=np.full(40, 1e6))
    time = np.mean(T**2) ** 0.5
    assert (sizes["birth"] * time, sizes["hunt"] * time * 1e6) == (about(1), about(1))
