"""Find the family that a user names, or take a user's function for one.

The families themselves are defined in `akaike.densities`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from akaike.declare import Declaration, Model
from akaike.declare.arguments import REQUIRED, arguments
from akaike.densities import FAMILIES, Family
from akaike.densities.family import RegressionForm, mean_first
from akaike.densities.links import LINKS, PROBABILITY_LINKS, Link
from akaike.errors import ModelError
from akaike.models.building import choose

# The families of responses that are categories, and the links of each.
_CATEGORICAL = {"ordinal": PROBABILITY_LINKS, "multinomial": ("logit",)}

# What R's packages call our families, by their names there in lower case.
_IN_R = {
    "beta": ("beta_family", "betar"),
    "beta_binomial": ("betabinomial",),
    "binomial": ("bernoulli", "binom"),
    "exponential": ("exp",),
    "generalized_gamma": ("gengamma",),
    "inverse_gaussian": ("inverse.gaussian", "invgauss"),
    "loglogistic": ("llogis",),
    "lognormal": ("lnorm", "loggaussian"),
    "multinomial": ("categorical", "multinom"),
    "negative_binomial": ("nb", "negative.binomial", "negbin", "negbinomial", "nbinom", "nbinom2"),
    "negative_binomial_1": ("nbinom1",),
    "normal": ("gaussian", "norm"),
    "ordinal": ("clm", "cumulative", "polr"),
    "poisson": ("pois",),
    "student_t": ("scat", "student", "t", "t_family"),
    "tweedie": ("tw",),
    "weibull": ("weibullph",),
}
_QUASI = "It has no likelihood. Use {!r} with criterion='qaic', or {!r}."
_WITH_ZEROS = "For a model with a zero part, use {!r} with zero={!r}."
_ADVICE = {name: f"Here it is {ours!r}." for ours, names in _IN_R.items() for name in names} | {
    "quasipoisson": _QUASI.format("poisson", "negative_binomial_1"),
    "quasibinomial": _QUASI.format("binomial", "beta_binomial"),
    "cox": "A partial likelihood compares with no other. 'weibull' has proportional hazards too.",
    "zip": _WITH_ZEROS.format("poisson", "inflated"),
    "zinb": _WITH_ZEROS.format("negative_binomial", "inflated"),
    "truncated_poisson": _WITH_ZEROS.format("poisson", "hurdle"),
    "truncated_nbinom1": _WITH_ZEROS.format("negative_binomial_1", "hurdle"),
    "truncated_nbinom2": _WITH_ZEROS.format("negative_binomial", "hurdle"),
}


class RegressionFamily(NamedTuple):
    """The family of a regression: one of `akaike.densities`, a user's function, or categories.

    Attributes:
        parameters: Those besides the coefficients, each as an `OwnParameter` or a `Declaration`.
        form: None for categories.
        ours, function: The ready-made family, or the user's.
        columns: Those that a user's function takes besides the response.
    """

    name: str
    parameters: Mapping[str, Any]
    form: RegressionForm | None
    ours: Family | None = None
    function: Callable[..., Any] | None = None
    columns: tuple[str, ...] = ()

    @property
    def is_continuous(self) -> bool:
        """Whether it may be a density, whose response can be transformed."""
        return self.form is not None and not (self.ours and self.ours.discrete)

    @property
    def roles(self) -> tuple[str, ...]:
        """The arguments by which the regression takes the ``columns``, whatever their names."""
        return tuple(f"family_column{i}" for i in range(len(self.columns)))


def sample_family(name: str) -> Family:
    """Look up a family that can be fitted to a sample, alone or in a mixture."""
    known = {key: each for key, each in FAMILIES.items() if each.start}
    return choose("family", name, known, _ADVICE)


def regression_family(family: Any, link: str | None) -> tuple[RegressionFamily, Link | None]:
    """Look up a family and its link. A user's function has a link only if one is named."""
    if callable(family):
        return _users_family(family), None if link is None else choose("link", link, LINKS)
    links = {name: each.regression.links for name, each in FAMILIES.items() if each.regression}
    allowed = choose("regression family", family, links | _CATEGORICAL, _ADVICE)
    known = {name: LINKS[name] for name in allowed}
    chosen = choose(f"{family} link", allowed[0] if link is None else link, known)
    if family in _CATEGORICAL:
        return RegressionFamily(family, {"cut": None} if family == "ordinal" else {}, None), chosen
    ours = FAMILIES[family]
    assert ours.regression is not None
    return RegressionFamily(family, ours.regression.parameters, ours.regression, ours), chosen


def _users_family(family: Callable[..., Any]) -> RegressionFamily:
    function = family.function if isinstance(family, Model) else family
    taken = arguments(function)
    required = [name for name, default in taken.items() if default is REQUIRED]
    if len(taken) < 2 or required[:2] != list(taken)[:2]:
        raise ModelError(
            "A family takes the response, the linear predictor, and then any columns and declared "
            "parameters, as in def family(y, eta, scale=ak.positive())."
        )
    declared = {name: each for name, each in taken.items() if isinstance(each, Declaration)}
    name, form = getattr(function, "__name__", "family"), RegressionForm((), {}, mean_first)
    return RegressionFamily(name, declared, form, None, function, tuple(required[2:]))
