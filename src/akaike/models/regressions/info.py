"""The `ModelInfo` of a regression: what is known at once, and what the data add.

Both name the arguments that the model's functions take once it has met data.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from akaike.declare import Model
from akaike.declare.info import LinearPredictor, ModelInfo, Nesting, Observation, WrittenFormula
from akaike.densities import binomial, normal
from akaike.formulas.parse import Formula, parse
from akaike.formulas.terms import terms_of
from akaike.models.building import INDEPENDENT_ROWS
from akaike.models.regressions.density import inverse_link, mean_function
from akaike.models.regressions.records import Layout, Specification

Rewrite = Callable[[Model, str], Model]


def info_before_data(asked: Specification, rewrite: Rewrite) -> ModelInfo:
    """Describe a regression from what was asked. ``rewrite`` is that of its `WrittenFormula`."""
    family, steps, mean = asked.family, asked.formula.steps, asked.mean
    link = asked.link.name if asked.link else None
    predictor = LinearPredictor(
        quantity="mean",
        coefficients=mean.coefficients,
        design=mean.design,
        offset=mean.offset,
        link=link,
        inverse=inverse_link(asked),
        formula=_written(asked.formula, rewrite),
    )
    return ModelInfo(
        _observation(asked),
        INDEPENDENT_ROWS,
        (predictor,),
        is_mean_linear=link == "identity" and not steps,
        variance=_variance_function(asked, tuple(family.form.parameters)),
        is_least_squares=family.ours is normal,
        nesting=Nesting((family.ours or family.form.density, link, steps)),
        absent_is_zero=frozenset({mean.coefficients}),
        scales={mean.coefficients: (link or family.name, steps)},
    )


def info_with_data(info: ModelInfo, asked: Specification, layout: Layout) -> ModelInfo:
    """Complete a record with the terms' columns, the parameters' names and the mean."""
    predictors = tuple(
        each._replace(formula=each.formula._replace(terms=layout.designs[each.quantity].terms))
        for each in info.predictors
    )
    family_scale: Hashable = asked.family.name, asked.formula.steps
    return replace(
        info,
        predictors=predictors,
        mean=mean_function(asked),
        variance=_variance_function(asked, layout.family_parameters),
        scales={**info.scales, **dict.fromkeys(layout.family_parameters, family_scale)},
        conditioning=layout.designs["mean"].powers,
        prepare_remembers_fit=True,
    )


def _observation(asked: Specification) -> Observation:
    family, extras = asked.family, asked.extras
    return Observation(
        "y",
        discrete=family.support.whole if family.ours else None,
        is_complete=True,
        counts_successes=family.ours is binomial,
        weights="weights" if "weights" in extras else None,
        trials="trials" if "trials" in extras else None,
        proportion="share" if "trials" in extras else None,
    )


def _variance_function(asked: Specification, names: tuple[str, ...]) -> Callable[..., Any] | None:
    variance = asked.family.form.variance
    return None if variance is None else partial(_variance, variance, names)


def _variance(
    variance: Callable[..., Any],
    names: tuple[str, ...],
    mean: np.ndarray,
    parameters: Mapping[str, Any],
) -> np.ndarray:
    return variance(mean, *(parameters[name] for name in names))


def _written(formula: Formula, rewrite: Rewrite) -> WrittenFormula:
    """Return a formula as subsets need it, with terms that have no columns yet."""
    terms = terms_of(SimpleNamespace(term_indices=dict.fromkeys(formula.right, ())))
    return WrittenFormula(formula.left, terms, read=partial(_read, rewrite), rewrite=rewrite)


def _read(rewrite: Rewrite, text: str) -> WrittenFormula:
    return _written(parse(text, False), rewrite)
