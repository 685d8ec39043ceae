"""Models with a dear Hessian reach the maxima that EM finds from the truth, by gradients alone."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import logsumexp
from jax.scipy.stats import norm, poisson
from scipy import special, stats

import akaike as ak
from akaike import shortcuts
from akaike.engine.engine import Engine
from akaike.engine.records import LaneResults, Stop
from akaike.shortcuts import Shortcut
from akaike.solve import full_search, race
from akaike.solve.multistart import Multistart
from akaike.solve.perturb import revived_starts

CENTRES = np.array([[0, 0], [5, 1], [1, 6]])


@ak.model
def clusters(x, share=ak.simplex(3), mean=ak.real(shape=(3, 2)), sd=ak.positive(shape=(3, 2))):
    return logsumexp(jnp.log(share) + norm.logpdf(x[:, None], mean, sd).sum(2), 1)


def simulate(seed, units=(1, 1)):
    """Return three clusters, and the maximum that EM climbs to from their true members."""
    random = np.random.default_rng(seed)
    member = random.choice(3, 150, p=[0.6, 0.3, 0.1])
    x = (random.normal(CENTRES[member]) + 50) * units
    weights = np.eye(3)[member]
    for _ in range(300):
        total = weights.sum(0)[:, None]
        mean = weights.T @ x / total
        sd = np.sqrt((weights[..., None] * (x[:, None] - mean) ** 2).sum(0) / total)
        logs = np.log(total.T / len(x)) + stats.norm.logpdf(x[:, None], mean, sd).sum(2)
        weights = special.softmax(logs, 1)
    return {"x": x}, special.logsumexp(logs, 1).sum()


@pytest.fixture
def searches(monkeypatch):
    """The searches that have finished."""
    found, classify = [], full_search.classify
    monkeypatch.setattr(full_search, "classify", lambda each: found.append(each) or classify(each))
    return found


@pytest.fixture
def steps(monkeypatch):
    """The steps that have been taken, by whether they were Newton's."""
    taken, run = {True: 0, False: 0}, Engine.run

    def counting(*args, **options):
        results = run(*args, **options)
        taken["method" not in options] += results.steps.sum()
        return results

    monkeypatch.setattr(Engine, "run", counting)
    return taken


@pytest.mark.parametrize("units", [(1, 1), (1e-7, 1e9)])
@pytest.mark.parametrize("seed", range(3))
def test_clusters_in_any_units_take_few_hessians(seed, units, steps):
    data, maximum = simulate(seed, units)
    with shortcuts.watched() as taken:
        fit = ak.fit(clusters, data)
    assert Shortcut.RACE in taken
    assert (fit.status, fit.loglik) == ("ok", pytest.approx(maximum, abs=1e-6))
    assert steps[True] < 50
    assert steps[False] < 2000


def test_newton_alone_finds_the_same():
    data, maximum = simulate(0)
    with shortcuts.turned_off(Shortcut.RACE):
        assert ak.fit(clusters, data).loglik == pytest.approx(maximum, abs=1e-6)


def test_restrictions_hold_in_a_race():
    data, _ = simulate(0)
    model = clusters.fix(share=[0.6, 0.3, 0.1])
    fit = ak.fit(model, data)
    with shortcuts.turned_off(Shortcut.RACE):
        from_truth = ak.fit(model, data, init={"mean": CENTRES + 50, "sd": np.ones((3, 2))})
    assert fit.loglik == pytest.approx(from_truth.loglik, abs=1e-6)


@np.errstate(all="ignore")  # as within `solve`
def test_a_dead_component_comes_back_far_from_the_living(searches):
    data, maximum = simulate(1)
    ak.fit(clusters, data)
    search = Multistart(searches[0].engine, searches[0].tasks)
    rows, dead = np.arange(1), [0, 0, 50, 50, 55, 51, 500, 500, *np.zeros(6)]
    search.climb(rows, np.array([[dead]], float))
    assert search.board.best.value[0] < maximum - 10

    points, has_lost = revived_starts(search.starts, search.tasks, search.board.best, 8, 2, None)
    assert has_lost.all()
    assert (points[0, :, 2:6] == search.board.best.point[0, 2:6]).all()
    search.race(rows, points, 0, halvings=0)
    assert search.board.best.value[0] == pytest.approx(maximum, abs=1e-6)


def test_a_collapse_is_no_leader_unless_it_fits_every_row(searches):
    ak.fit(clusters, simulate(0)[0])
    engine = searches[0].engine
    rough = LaneResults.nowhere((1, 3), engine.size)
    rough.point[:], rough.point[0, :, -1] = 0, -30
    rough.stop[:] = [Stop.STATIONARY, Stop.STALLED, Stop.STALLED]
    rough.value[:], rough.decrement[:] = [-500, -470, 4000], [0, 5, 5]
    marks = race.is_collapsing(engine, 0 * rough.point, rough, np.array([-np.inf]), None)
    assert marks.tolist() == [[False, True, False]]


def test_a_result_that_is_behind_leads_only_if_newton_has_added_as_much():
    rough = LaneResults.nowhere((2, 2), 1)
    rough.value[:] = [-10.001, -13]
    leaders = race.next_leaders(rough, np.ones((2, 2), bool), np.full(2, -10), np.array([0, 5]))
    assert leaders.tolist() == [[False, False], [False, True]]


@pytest.mark.slow
def test_a_batch_equals_its_single_fits():
    sets, maxima = zip(*(simulate(seed, (10.0**seed, 1)) for seed in range(4)), strict=True)
    assert ak.fit_many(clusters, list(sets)).loglik == pytest.approx(maxima, abs=1e-6)


# Major earthquakes a year, 1900 to 2006 (Zucchini and MacDonald 2009).
EARTHQUAKES = """13 14 8 10 16 26 32 27 18 32 36 24 22 23 22 18 25 21 21 14 8 11 14 23 18 17 19 20
22 19 13 26 13 14 22 24 21 22 26 21 23 24 27 41 31 27 35 26 28 36 39 21 17 22 17 19 15 34 10 15 22
18 15 20 15 22 19 16 30 27 29 23 20 16 21 21 25 16 18 15 18 14 10 15 8 15 6 11 8 7 18 16 13 12 13 20
15 16 12 18 15 16 13 15 16 11 11"""


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("seed", range(3))
def test_four_hidden_states_whichever_way_their_logits_point(seed, sign):
    @ak.model
    def hidden(y, rate=ak.positive(shape=4), logits=ak.real(shape=12)):
        moves = jax.nn.softmax(jnp.zeros((4, 4)).at[~np.eye(4, dtype=bool)].set(sign * logits), 1)

        def step(state, mass):
            return state * mass / (state @ mass) @ moves, jnp.log(state @ mass)

        stationary = jnp.linalg.solve((jnp.eye(4) - moves + 1).T, jnp.ones(4))
        return jax.lax.scan(step, stationary, poisson.pmf(y[:, None], rate))[1]

    fit = ak.fit(hidden, {"y": np.array(EARTHQUAKES.split(), int)}, seed=seed)
    assert fit.loglik == pytest.approx(-327.8316, abs=1e-3)  # the best of many climbs by scipy
    assert np.abs(fit.params["logits"]).max() < 1e4
