"""Find the family that a user names, or take a user's function for one.

The families themselves are defined in `akaike.densities`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from akaike.declare import Declaration, Model
from akaike.declare.arguments import REQUIRED, arguments
from akaike.densities import FAMILIES, Family, Support
from akaike.densities.family import REAL, RegressionForm
from akaike.densities.links import LINKS, Link
from akaike.errors import ModelError
from akaike.models.building import choose


class RegressionFamily(NamedTuple):
    """The family of a regression. ``ours`` is None for a user's function."""

    name: str
    support: Support
    form: RegressionForm
    ours: Family | None = None


def sample_family(name: str) -> Family:
    """Look up a family that can be fitted to a sample, alone or in a mixture."""
    return choose("family", name, {key: each for key, each in FAMILIES.items() if each.start})


def regression_family(family: Any, link: str | None) -> tuple[RegressionFamily, Link | None]:
    """Look up a family and its link. A user's function has a link only if one is named."""
    if callable(family):
        return _users_family(family), None if link is None else choose("link", link, LINKS)
    forms = {name: each.regression for name, each in FAMILIES.items() if each.regression}
    form = choose("regression family", family, forms)
    links = {name: LINKS[name] for name in form.links}
    chosen = choose(f"{family} link", form.links[0] if link is None else link, links)
    return RegressionFamily(family, FAMILIES[family].support, form, FAMILIES[family]), chosen


def _users_family(family: Callable[..., Any]) -> RegressionFamily:
    function = family.function if isinstance(family, Model) else family
    taken = arguments(function)
    required = [name for name, default in taken.items() if default is REQUIRED]
    if len(taken) < 2 or required != list(taken)[:2]:
        raise ModelError(
            "A family takes the response, the linear predictor, and then only declared "
            "parameters, as in def family(y, eta, scale=ak.positive())."
        )
    declared = {name: each for name, each in taken.items() if isinstance(each, Declaration)}
    form = RegressionForm(partial(_users_density, function, [*declared]), tuple(LINKS), declared)
    return RegressionFamily(getattr(function, "__name__", "family"), REAL, form)


def _users_density(
    function: Any, names: list[str], link: Any, y: Any, trials: Any, eta: Any, *parameters: Any
) -> Any:
    return function(y, eta, **dict(zip(names, parameters, strict=True)))
