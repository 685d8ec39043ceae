"""A mass at 0 beside a density compares only with its like, wherever the data hold a 0."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy import stats

import akaike as ak
from akaike.models import distribution, polynomial

R, P, U = ak.real(), ak.positive(), ak.unit()
RANDOM, N = np.random.default_rng(0), 150
SIZE, IS_ZERO = RANDOM.gamma(3, 200, N), RANDOM.random(N) < 0.3
COLUMNS = {
    "many": np.where(IS_ZERO, 0, SIZE),
    "one": np.where(np.arange(N) == 77, 0, SIZE),
    "whole": np.where(IS_ZERO, 0, SIZE).round(),
    "signed": np.where(IS_ZERO, 0, SIZE - 500),
}


def hurdle(x, zero, log_density):
    return jnp.where(x == 0, jnp.log(zero), jnp.log1p(-zero) + log_density(jnp.where(x == 0, 1, x)))


@ak.model
def gamma_hurdle(x, zero=U, shape=P, scale=P):
    return hurdle(x, zero, lambda x: stats.gamma.logpdf(x, shape, scale=scale))


@ak.model
def normal_hurdle(x, zero=U, mean=R, sd=P):
    return hurdle(x, zero, lambda x: stats.norm.logpdf(x, mean, sd))


@ak.model
def no_jacobian(x, zero=U, mean=R, sd=P):
    return hurdle(x, zero, lambda x: stats.norm.logpdf(jnp.log(x), mean, sd))


@ak.model
def plain(x, mean=R, sd=P):
    return stats.norm.logpdf(x, mean, sd)


OURS = distribution("gamma", zero="hurdle")


@pytest.mark.parametrize(
    ("function", "family", "column"),
    [
        (gamma_hurdle, "gamma", "many"),
        (gamma_hurdle, "gamma", "one"),
        (gamma_hurdle, "gamma", "whole"),
        pytest.param(normal_hurdle, "normal", "signed", marks=pytest.mark.slow),
    ],
)
def test_a_hurdle_written_by_hand_compares_with_ours(function, family, column):
    result = ak.compare([function, distribution(family, zero="hurdle")], {"x": COLUMNS[column]})
    assert result.loglik[0] == pytest.approx(result.loglik[1], abs=1e-6)


@pytest.mark.parametrize(
    ("mass", "density", "column"),
    [
        (OURS, distribution("exponential"), "one"),
        (OURS, polynomial(0, y="x"), "many"),
        (OURS, plain, "one"),
        (OURS, plain, "whole"),
        (gamma_hurdle, distribution("normal"), "one"),
        (gamma_hurdle, distribution("normal"), "whole"),
        pytest.param(normal_hurdle, plain, "signed", marks=pytest.mark.slow),
    ],
)
def test_a_mass_at_zero_is_not_ranked_against_a_density_there(mass, density, column):
    with pytest.raises(ak.DataError, match="mass gives the zeros in the data a probability"):
        ak.compare({"density": density, "mass": mass}, {"x": COLUMNS[column]})


@pytest.mark.slow
def test_a_lost_jacobian_is_named_beside_a_mass_at_zero():
    with pytest.raises(ak.DataError, match=r"lacks the Jacobian of log\(x\)"):
        ak.compare([no_jacobian, OURS], {"x": COLUMNS["many"] / 500})


@pytest.mark.slow
def test_without_zeros_a_hurdle_is_the_plain_density_with_one_more_parameter():
    result = ak.compare([distribution("gamma"), OURS], {"x": SIZE}, criterion="aic")
    assert result.delta == pytest.approx([0, 2], abs=1e-6)


@pytest.mark.slow
def test_zeros_that_do_not_count_or_are_censored_are_no_obstacle():
    data = {"x": COLUMNS["many"], "other": ~IS_ZERO * 1}
    for option in ({"weights": "other"}, {"event": "other"}):
        models = [distribution("exponential", zero=zero, **option) for zero in (None, "hurdle")]
        assert ak.compare(models, data, criterion="aic").delta == pytest.approx([0, 2], abs=1e-6)


def test_each_data_set_of_a_batch_is_searched_for_zeros():
    with pytest.raises(ak.DataError, match="zeros in the data"):
        ak.compare_many([OURS, distribution("exponential")], [{"x": SIZE}, {"x": COLUMNS["one"]}])


def test_truncation_at_zero_matters_to_a_mass_there():
    models = {"all": OURS, "above": distribution("gamma", zero="hurdle", entry="entry")}
    with pytest.raises(ak.DataError, match="truncation"):
        ak.compare(models, {"x": SIZE, "entry": 0 * SIZE})


@pytest.mark.parametrize("model", [OURS, gamma_hurdle])
def test_check_density_adds_the_mass_at_zero(model):
    assert ak.fit(model, {"x": COLUMNS["many"]}).check_density("x") == pytest.approx(1, abs=1e-6)
