"""Responses that are categories: in order (ordinal), or in none (multinomial)."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.data.checks import Checked
from akaike.declare import Declaration, real
from akaike.declare.signatures import ready_made, with_signature
from akaike.densities import tails
from akaike.densities.links import LINKS
from akaike.densities.special import log, log1mexp
from akaike.errors import DataError, counted, listing
from akaike.models.regressions.density import with_frequencies
from akaike.models.regressions.records import RowModel, Specification
from akaike.problem import Ordered

# Each level has a predictor or a cut point of its own in the compiled program. A response with
# more is all but surely a measurement.
MOST_LEVELS = 100
_HALF_A_COUNT = 0.5  # added to each level's count, so that every start is finite
_NO_EFFECTS = with_signature(lambda: 0.0, ())  # the start of the coefficients
_TAILS = {"logit": tails.logistic, "probit": tails.normal, "cloglog": tails.smallest_extreme}


def response_levels(asked: Specification, checked: Checked) -> tuple[tuple[Any, ...], np.ndarray]:
    """Return the levels of the response, in their order, and the code of each row."""
    name, family = asked.formula.response, asked.family.name
    column, batch = checked.model.column(name), checked.batch
    if name in batch.levels and name not in checked.made:
        levels, codes = batch.levels[name], checked[name]
    else:
        distinct, codes = np.unique(checked.within(name), return_inverse=True)
        levels = tuple(int(each) if each == int(each) else each for each in distinct.tolist())
    if not 1 < len(levels) <= MOST_LEVELS:
        raise DataError(
            f"Column {column!r} has {counted(len(levels), 'level')}, but family={family!r} needs "
            f"from 2 to {MOST_LEVELS}."
        )
    is_text = any(isinstance(level, str) for level in levels)
    if family == "ordinal" and is_text and len(levels) > 2 and name not in batch.orders:
        raise DataError(
            f"Column {column!r} holds text ({listing(map(repr, levels))}), which does not say in "
            f"what order the levels come. Write C({name}, levels=[...]) in the formula, or give it "
            "a type that does, such as pd.Categorical(values, categories=[...]) or pl.Enum([...])."
        )
    return levels, codes


def level_columns(family: str, count: int, codes: np.ndarray) -> dict[str, np.ndarray]:
    """Return what the density reads of the response.

    ``above`` and ``below`` pick the cut points around each row's level. As products with a matrix,
    those are linear predictors, whose derivatives are quick.
    """
    if family == "multinomial":
        return {"level": codes}
    picks = np.eye(count)[codes]
    return {"level": codes, "above": picks[:, :-1].copy(), "below": picks[:, 1:].copy()}


def categorical_model(
    asked: Specification, columns: Sequence[str], names: tuple[str, ...], levels: tuple[Any, ...]
) -> RowModel:
    if asked.family.name == "multinomial":
        density = ready_made(_multinomial, [len(levels)], columns, {"eta": real()})
        mean = ready_made(_multinomial_chances, [len(levels)], ["eta"])
        return RowModel(
            density, mean, None, _NO_EFFECTS, tuple(f"{level}." for level in levels[1:])
        )
    assert asked.link is not None
    link, (cut,) = asked.link.name, names
    labels = tuple(f"{lower}|{upper}" for lower, upper in pairwise(levels))
    init = with_signature(partial(_cuts_without_predictors, link, len(levels)), columns)
    declared = {"eta": real(), cut: Declaration(Ordered(), init=init, levels=labels)}
    density = ready_made(_ordinal, [link, cut], columns, declared)
    mean = ready_made(_ordinal_chances, [link, cut], ["eta", cut])
    return RowModel(density, mean, None, _NO_EFFECTS)


def _cuts_without_predictors(link: str, count: int, /, **data: np.ndarray) -> np.ndarray:
    counts = np.bincount(data["level"], data.get("weights"), count) + _HALF_A_COUNT
    return LINKS[link].forward(np.cumsum(counts)[:-1] / counts.sum())


def _ordinal(link: str, cut: str, /, **values: Any) -> Any:
    level, eta, cuts = values["level"], values["eta"], values[cut]
    lower, upper = values["below"] @ cuts - eta, values["above"] @ cuts - eta
    pointwise = _log_between(link, lower, upper, level == 0, level == len(cuts))
    return with_frequencies(pointwise, values)


def _log_between(link: str, lower: Any, upper: Any, is_first: Any, is_last: Any) -> Any:
    """ln(F(upper) - F(lower)), where the first level has no lower end and the last no upper."""
    is_end = is_first | is_last
    (cdf_lower, sf_lower), (cdf_upper, sf_upper) = _TAILS[link](lower), _TAILS[link](upper)
    if link == "logit":  # the difference is a product, in which nothing cancels
        whole = jnp.where(is_last, 0.0, cdf_upper) + jnp.where(is_first, 0.0, sf_lower)
        log_share = lower - upper
    else:  # the smaller tail keeps its digits
        is_left = is_first | (~is_last & (cdf_upper < sf_lower))
        whole = jnp.where(is_left, cdf_upper, sf_lower)
        log_share = jnp.where(is_left, cdf_lower, sf_upper) - whole
    return whole + jnp.where(is_end, 0.0, log1mexp(jnp.where(is_end, -1.0, log_share)))


def _ordinal_chances(link: str, cut: str, /, **values: Any) -> Any:
    ends = values[cut] - values["eta"][..., None]
    level = jnp.arange(ends.shape[-1] + 1)
    lower, upper = ends[..., jnp.maximum(level - 1, 0)], ends[..., jnp.minimum(level, level[-2])]
    return jnp.exp(_log_between(link, lower, upper, level == 0, level == level[-1]))


def _log_total(eta: Sequence[Any]) -> Any:
    """ln(1 + the sum of e^eta), elementwise, so that each row's derivatives come from one tape."""
    top = lax.stop_gradient(reduce(lax.max, eta, jnp.zeros_like(eta[0])))
    return top + log(sum((jnp.exp(each - top) for each in eta), jnp.exp(-top)))


def _multinomial(count: int, /, **values: Any) -> Any:
    eta, own = values["eta"], jnp.zeros(())
    for level in range(1, count):
        own = jnp.where(values["level"] == level, eta[level - 1], own)
    return with_frequencies(own - _log_total(eta), values)


def _multinomial_chances(count: int, /, eta: Any) -> Any:
    return jnp.exp(jnp.stack([0 * eta[0], *eta], -1) - _log_total(eta)[..., None])
