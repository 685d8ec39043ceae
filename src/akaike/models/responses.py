"""The families and links of a regression."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from akaike import densities
from akaike.declare import Declaration, Model, positive
from akaike.declare.arguments import REQUIRED, arguments
from akaike.densities import Support
from akaike.densities.counts import negative_binomial_log
from akaike.densities.family import COUNTS, POSITIVE, REAL, UNIT
from akaike.densities.positive import gamma_log
from akaike.densities.special import exp
from akaike.errors import ModelError
from akaike.models.building import choose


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
        Link("logit", lambda eta: jax.nn.sigmoid(eta), _logit),
        Link("probit", lambda eta: jax.scipy.special.ndtr(eta), lambda p: _logit(p) / 1.7),
        Link("cloglog", lambda eta: -jnp.expm1(-exp(eta)), lambda p: np.log(-np.log1p(-p))),
    )
}
_BINARY = ("logit", "probit", "cloglog")


class Response(NamedTuple):
    """A family of responses.

    Attributes:
        density: Takes the link, y, the trials, the linear predictor, then the own parameters.
        links: Those allowed, with the default first.
        own: Each own parameter, with its start as a function of the working residuals' sd.
        variance: For counts: that of one trial, from its mean and the own parameters.
        concave: Whether the likelihood has no maximum but the highest.
    """

    name: str
    support: Support
    links: tuple[str, ...]
    density: Callable[..., Any]
    own: Mapping[str, Any]
    variance: Callable[..., Any] | None = None
    concave: bool = False


def _normal(link: Link, y: Any, trials: Any, eta: Any, sigma: Any) -> Any:
    return densities.normal.logpdf(y, link.inverse(eta), sigma)


def _student_t(link: Link, y: Any, trials: Any, eta: Any, scale: Any, df: Any) -> Any:
    return densities.student_t.logpdf(y, link.inverse(eta), scale, df)


def _binomial(link: Link, y: Any, trials: Any, eta: Any) -> Any:
    density = getattr(densities, f"binomial_{link.name}")
    if isinstance(trials, float) and link.name != "cloglog":  # by symmetry, one tail is enough
        return jnp.where((y == 0) | (y == 1), density(1.0, 1.0, (2 * y - 1) * eta), -jnp.inf)
    return density(y, trials, eta)


def _poisson(link: Link, y: Any, trials: Any, eta: Any) -> Any:
    return densities.poisson_log(y, eta)


def _negative_binomial(link: Link, y: Any, trials: Any, eta: Any, size: Any) -> Any:
    return negative_binomial_log(1.0 * y, eta, size)


def _gamma(link: Link, y: Any, trials: Any, eta: Any, shape: Any) -> Any:
    return gamma_log(1.0 * y, eta, shape)


def _beta(link: Link, y: Any, trials: Any, eta: Any, precision: Any) -> Any:
    rest = jnp.exp(-exp(eta)) if link.name == "cloglog" else link.inverse(-eta)
    return densities.beta.logpdf(y, link.inverse(eta) * precision, rest * precision)


def _users(function: Any, link: Any, y: Any, trials: Any, eta: Any, *own: Any) -> Any:
    names = [name for name, each in arguments(function).items() if isinstance(each, Declaration)]
    return function(y, eta, **dict(zip(names, own, strict=True)))


RESPONSES = {
    each.name: each
    for each in (
        Response("normal", REAL, ("identity", "log"), _normal, {"sigma": lambda sd: sd}),
        Response("binomial", COUNTS, _BINARY, _binomial, {}, lambda p: p * (1 - p), True),
        Response("poisson", COUNTS, ("log",), _poisson, {}, lambda mean: mean, True),
        Response(
            "negative_binomial",
            COUNTS,
            ("log",),
            _negative_binomial,
            {"size": lambda sd: sd**-2},
            lambda mean, size: mean + mean**2 / size,
        ),
        Response("gamma", POSITIVE, ("log",), _gamma, {"shape": lambda sd: sd**-2}, None, True),
        Response(
            "student_t",
            REAL,
            ("identity", "log"),
            _student_t,
            {"scale": lambda sd: 0.8 * sd, "df": lambda sd: 5.0},
        ),
        Response("beta", UNIT, _BINARY, _beta, {"precision": lambda sd: 1 + 4 * sd**-2}),
    )
}


def resolve(family: Any, link: str | None) -> tuple[Response, Link | None]:
    """Look up a family and its link. A user's function has a link only if one is named."""
    if not callable(family):
        found = choose("regression family", family, RESPONSES)
        allowed = {name: LINKS[name] for name in found.links}
        return found, choose(f"{family} link", found.links[0] if link is None else link, allowed)
    function = family.function if isinstance(family, Model) else family
    taken = list(arguments(function).items())
    own = {name: each for name, each in taken if isinstance(each, Declaration)}
    if [name for name, each in taken if each is REQUIRED] != [*dict(taken[:2])] or len(taken) < 2:
        raise ModelError(
            "A family takes the response, the linear predictor, and then only declared "
            "parameters, as in def family(y, eta, scale=ak.positive())."
        )
    name = getattr(function, "__name__", "family")
    found = Response(name, REAL, tuple(LINKS), partial(_users, function), own)
    return found, None if link is None else choose("link", link, LINKS)


def declare_own(family: Response, spread: Callable[..., Any]) -> list[Declaration]:
    """Declare the family's parameters. ``spread`` turns a rule for a start into an ``init``."""
    rules = family.own.values()
    return [each if isinstance(each, Declaration) else positive(spread(each)) for each in rules]
