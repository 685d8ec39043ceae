"""The quadratic from X'WX blocks is the one that JAX gives for the whole function."""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm

import akaike as ak
from akaike import densities, shortcuts
from akaike.engine import compiler
from akaike.engine.derivatives import Mode, predictor_hessian
from akaike.engine.engine import Engine
from akaike.shortcuts import Shortcut
from akaike.solve.race import is_worth_racing

SHORT, LONG = 61, 4300  # rows that are padded, and that are cut into blocks
TWO, THREE, SIX = (ak.real(shape=size) for size in (2, 3, 6))
POSITIVE = ak.positive()


def table(n):
    random = np.random.default_rng(0)
    x, level = np.c_[np.ones(n), random.normal(size=(n, 2))], random.integers(4, size=n)
    return {
        "x": x,
        "z": np.c_[x[:, 1], random.integers(2, size=n)],
        "y": random.normal(size=n),
        "count": random.poisson(3, n) * (level > 0),
        "level": level,
        "above": np.eye(4)[level, :-1],
        "below": np.eye(4)[level, 1:],
    }


@ak.model
def inflated(x, z, count, coef=THREE, zero=TWO):
    odds, mass = z @ zero, densities.poisson_log(count, x @ coef)
    return jnp.where(count == 0, jnp.logaddexp(odds, mass), mass) - jnp.logaddexp(0, odds)


@ak.model
def spread(x, z, y, sd=POSITIVE, coef=THREE, shift=ak.unit(), slope=TWO):
    return norm.logpdf(y, jnp.tanh(x @ coef) + shift, sd * jnp.exp(z @ slope))


@ak.model
def multinomial(z, level, coef=SIX):
    eta = [0.0, *(z @ coef[first : first + 2] for first in (4, 0, 2))]
    top = reduce(jnp.maximum, eta)
    own = sum(jnp.where(level == j, each, 0.0) for j, each in enumerate(eta))
    return own - top - jnp.log(sum(jnp.exp(each - top) for each in eta))


@ak.model
def ordinal(z, above, below, level, coef=TWO, cut=ak.ordered(3)):
    upper, lower = (jax.nn.sigmoid(picks @ cut - z @ coef) for picks in (above, below))
    return jnp.log(jnp.where(level == 3, 1.0, upper) - jnp.where(level == 0, 0.0, lower))


@ak.model
def ordinal_by_lookup(z, level, coef=TWO, cut=ak.ordered(3)):
    ends, eta = jnp.concatenate([np.array([-np.inf]), cut, np.array([np.inf])]), z @ coef
    return jnp.log(jax.nn.sigmoid(ends[level + 1] - eta) - jax.nn.sigmoid(ends[level] - eta))


@ak.model
def entangled(z, y, level, b=THREE, effect=ak.simplex(4), sd=POSITIVE):
    """``b`` and ``sd`` act both in predictors and directly, and a design is computed."""
    return norm.logpdf(y, b[0] + jnp.sin(z) @ b[1:] + (sd * effect)[level], sd)


@ak.model
def softmax(z, level, coef=SIX):
    eta = jnp.stack([0 * z[:, 0], *(z @ row for row in coef.reshape(3, 2))], 1)
    return (jax.nn.log_softmax(eta) * (level[:, None] == np.arange(4))).sum(1)


def engine_of(model, data):
    """Begin a fit, and stop it before anything is compiled."""

    def stop(engine, *_, **__):
        raise SystemExit(engine)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stopped:
        patch.setattr(Engine, "run", stop)
        ak.fit(model, data)
    return stopped.value.code


def evaluated(model, n, weighted):
    """Return the results at one point, and whether they came from X'WX."""
    plain = engine_of(model, table(n))
    weights = np.random.default_rng(1).poisson(1.0, (1, n)) * 1.5  # a third of them are 0
    tasks = plain.tasks._replace(weights=(lambda tasks: weights) if weighted else None)
    engine = Engine(plain.problem, tasks, plain.options)
    assert (engine.blocks > 1) == (n == LONG)
    point = np.random.default_rng(2).uniform(-0.5, 0.5, (1, engine.size))
    with shortcuts.watched() as taken:
        return engine.run(np.zeros(1, int), point, 0), Shortcut.LINEAR_PREDICTOR in taken


def assert_equals_the_general_path(model, n=SHORT, weighted=False, has_ties=False):
    fast, is_taken = evaluated(model, n, weighted)
    with shortcuts.turned_off(Shortcut.TAPE):
        general, is_taken_anyway = evaluated(model, n, weighted)
    assert (is_taken, is_taken_anyway) == (True, False)
    assert np.isfinite(general.value).all()
    # The last two hold the Hessian. Of tied slots the fast path adds the squared scores.
    for field in ["score_squares", "value", "gradient", "pivots", "elimination"][has_ties:]:
        np.testing.assert_allclose(getattr(fast, field), getattr(general, field), 1e-9, 1e-10)


@pytest.mark.slow
@pytest.mark.ci
def test_two_designs_in_weighted_blocks(monkeypatch):
    monkeypatch.setattr(compiler, "_MANY_BLOCKS", 2)  # so that ln y! is vectorised too
    assert_equals_the_general_path(inflated.fix(coef={1: 0.2}), LONG, weighted=True)


def test_slices_of_one_vector_with_a_tie():
    assert_equals_the_general_path(multinomial.tie(slope=("coef[0]", "coef[3]")), has_ties=True)


def test_an_ordered_vector_in_two_predictors():
    assert_equals_the_general_path(ordinal.fix(cut={0: -1.0}), weighted=True)


@pytest.mark.slow
def test_too_many_inputs_for_the_tape(monkeypatch):
    monkeypatch.setattr(predictor_hessian, "_TAPE_INPUTS", 0)
    monkeypatch.setattr(predictor_hessian, "by_tape", None)
    assert_equals_the_general_path(entangled, weighted=True)


@pytest.mark.slow
@pytest.mark.parametrize("uses_tape", [True, False])
@pytest.mark.parametrize(
    "model",
    [inflated, spread, multinomial, ordinal, ordinal_by_lookup, entangled, softmax],
    ids=lambda model: model.name,
)
def test_every_form_by_both_ways(model, uses_tape, monkeypatch):
    if not uses_tape:
        monkeypatch.setattr(predictor_hessian, "_TAPE_INPUTS", 0)
    # Programs are kept by their shapes, so each way has rows of its own.
    assert_equals_the_general_path(model, LONG if uses_tape else SHORT + 30, weighted=not uses_tape)


@pytest.mark.slow
def test_a_batch_with_shared_designs():
    data = table(200)
    levels = np.random.default_rng(3).integers(4, size=(40, 200))
    batch = ak.stacked({"level": levels}, shared={"z": data["z"]})
    with shortcuts.watched() as taken:
        fast = ak.fit_many(multinomial, batch)
    with shortcuts.turned_off(Shortcut.LINEAR_PREDICTOR):
        general = ak.fit_many(multinomial, batch)
    assert Shortcut.LINEAR_PREDICTOR in taken
    np.testing.assert_allclose(fast.loglik, general.loglik, 0, 1e-8)
    np.testing.assert_allclose(fast.cov, general.cov, 1e-3, 1e-6)


@pytest.mark.parametrize(
    "mean",
    [
        lambda eta: eta - eta.mean(),
        jnp.cumsum,
        lambda eta: eta[::-1],
        lambda eta: eta[np.zeros(len(eta), int)],
    ],
    ids=["centred", "summed", "reversed", "looked up"],
)
def test_predictors_that_mix_rows_are_left_to_jax(mean):
    model = ak.model(lambda x, z, y, b=THREE, c=TWO: norm.logpdf(y, mean(x @ b) + z @ c))
    assert engine_of(model, table(SHORT)).modes[0] is Mode.REVERSE


def test_a_mixture_of_regressions_races_and_a_zero_part_does_not():
    @ak.model
    def mixture(x, y, a=THREE, b=THREE, c=THREE):
        return jnp.log(sum(norm.pdf(y, x @ coef) for coef in (a, b, c)) / 3)

    @ak.model
    def wide(x, z, count, coef=SIX, zero=THREE):
        return inflated.function(jnp.c_[x, x**3], jnp.c_[z, z[:, 0] ** 2], count, coef, zero)

    engines = [engine_of(model, table(SHORT)) for model in (mixture, wide)]
    assert [(engine.size, engine.modes[0]) for engine in engines] == [(9, Mode.LINEAR)] * 2
    assert list(map(is_worth_racing, engines)) == [True, False]
