"""The links of a regression, which tie its linear predictor, eta, to its mean."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from akaike.densities.special import exp, reciprocal

_LOGITS_PER_PROBIT = 1.7  # the scale at which the logistic CDF is closest to the normal one


class Link(NamedTuple):
    """``inverse`` is exact and in JAX. ``forward`` is in NumPy, and serves only for starts."""

    name: str
    inverse: Callable[[Any], Any]
    forward: Callable[[np.ndarray], np.ndarray]


def _logit(p: np.ndarray) -> np.ndarray:
    return np.log(p) - np.log1p(-p)


LINKS = {
    link.name: link
    for link in (
        Link("identity", lambda eta: eta, lambda mean: mean),
        Link("log", lambda eta: exp(eta), lambda mean: np.log(mean)),
        Link("inverse", lambda eta: reciprocal(eta), lambda mean: 1 / mean),
        Link("logit", lambda eta: jax.nn.sigmoid(eta), _logit),
        Link(
            "probit",
            lambda eta: jax.scipy.special.ndtr(eta),
            lambda p: _logit(p) / _LOGITS_PER_PROBIT,
        ),
        Link("cloglog", lambda eta: -jnp.expm1(-exp(eta)), lambda p: np.log(-np.log1p(-p))),
    )
}
PROBABILITY_LINKS = ("logit", "probit", "cloglog")
