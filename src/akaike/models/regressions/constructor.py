"""`regression` itself: the model as the user holds it, before it has met data."""

import keyword
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from akaike.data import ColumnRequest
from akaike.declare import Model, real
from akaike.declare.signatures import unused, with_signature
from akaike.densities import binomial, normal
from akaike.errors import ModelError
from akaike.formulas.parse import parse
from akaike.models.building import column_names
from akaike.models.families import regression_family
from akaike.models.regressions.calling import evaluate_call
from akaike.models.regressions.info import info_before_data
from akaike.models.regressions.meeting_data import meet_data
from akaike.models.regressions.records import Specification


def regression(
    formula: str,
    family: str | Callable[..., Any] = "normal",
    link: str | None = None,
    offset: str | None = None,
    weights: str | None = None,
    trials: str | None = None,
) -> Model:
    """y ~ family(mean), with link(mean) = design @ coefficients + offset.

    Args:
        formula: As in ``"log(y) ~ x * group + I(x**2)"``. It is evaluated as Python. A transformed
            response gets its Jacobian, so that the likelihood is that of y.
        family: "normal", "binomial", "poisson", "negative_binomial", "gamma", "student_t", "beta",
            or a function ``(y, eta, own parameters)`` that returns log-densities.
        link: By default identity, log or logit, as suits the family. Binomial and beta also take
            "probit" and "cloglog". For a function, it is used only to predict.
        offset: A column to add to the linear predictor, as it is: take any logarithm first.
        weights: A column of whole-number frequencies; n is their sum.
        trials: For binomial counts, the column of the numbers of trials.

    Called with its columns, ``coef`` and the family's parameters, the model returns each row's
    log-density. ``coef`` is a list in the order of the design, or a dict by name.

    >>> import akaike as ak
    >>> line = ak.models.regression("y ~ x")
    >>> fit = ak.fit(line, {"x": [0, 1, 2, 3], "y": [1, 2, 2, 5]})
    >>> {name: round(value, 3) for name, value in fit.params.items()}
    {'Intercept': 0.7, 'x': 1.2, 'sigma': 0.671}
    >>> line(y=[1, 2], x=[0, 1], coef={"Intercept": 1, "x": 1}, sigma=1).round(3)
    array([-0.919, -0.919])
    """
    if not isinstance(formula, str):
        raise ModelError(f"The formula must be text, such as 'y ~ x', not {formula!r}.")
    chosen_family, chosen_link = regression_family(family, link)
    if trials is not None and chosen_family.ours is not binomial:
        raise ModelError("trials= belongs to family='binomial'.")
    parsed = parse(formula, not chosen_family.support.whole)
    extras = column_names(offset=offset, weights=weights, trials=trials)
    unusual = [] if chosen_family.ours is normal else [chosen_family.name]
    if chosen_family.ours and link not in (None, chosen_family.form.links[0]):
        unusual.append(str(link))
    name = formula.strip() + (f" ({', '.join(unusual)})" if unusual else "")
    return _before_data(Specification(parsed, chosen_family, chosen_link, extras), name)


def _before_data(asked: Specification, name: str) -> Model:
    """Return the model while the columns of its design are not yet known."""
    columns = asked.columns
    # These stand for the parameters, which are declared in full once there are data.
    wanted = (asked.mean.coefficients, *asked.family.form.parameters)
    parameters = {unused(each, columns): real() for each in wanted}
    in_signature = [each for each in columns if each.isidentifier() and not keyword.iskeyword(each)]
    log_densities = partial(evaluate_call, partial(_before_data, asked, name))
    return Model(
        with_signature(log_densities, in_signature, parameters),
        name,
        info_before_data(asked, rewrite=_with_fewer_terms),
        reads=ColumnRequest(columns, categorical=asked.formula.categorical.intersection(columns)),
        specialize=partial(meet_data, asked),
    )


def _with_fewer_terms(model: Model, text: str) -> Model:
    # Results of subsets pickle this function, and only a `Model` can pickle a family's lambdas.
    assert isinstance(model.specialize, partial)
    (asked,) = model.specialize.args
    # The full formula decides how columns are read, so it decides how they are decoded.
    formula = parse(text, not asked.family.support.whole)
    formula = formula._replace(categorical=asked.formula.categorical, bare=asked.formula.bare)
    smaller = _before_data(replace(asked, formula=formula), text)
    return replace(smaller, restrictions=model.restrictions, renames=model.renames)
