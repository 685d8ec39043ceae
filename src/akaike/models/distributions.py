"""One family fitted to a sample, which may be censored, truncated or tabulated."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from akaike.data import Batch, ColumnRequest
from akaike.declare import Model
from akaike.densities import Family
from akaike.densities.special import times
from akaike.errors import ModelError
from akaike.models.building import DECLARE, column_names, ready_made, with_signature
from akaike.models.checks import Checked
from akaike.models.closed_form import LARGEST_COUNT, Chunk, Columns, regular
from akaike.models.formulas import transforms
from akaike.models.linear import Factor, Linear, factor_design
from akaike.models.moments import MOMENTS, Sample, family_named
from akaike.models.sampling import Sampling
from akaike.problem import Problem, Solution, Tasks

_NORMAL_AFTER: dict[str, transforms.Steps] = {"normal": (), "lognormal": (("log", 0.0),)}


def distribution(
    family: str,
    x: str = "x",
    event: str | None = None,
    upper: str | None = None,
    entry: str | None = None,
    weights: str | None = None,
) -> Model:
    """Independent draws from one family of `akaike.densities`, with no hidden location shift.

    A row's likelihood is f(x) if it is exact, P(X > x) if it is right-censored, or
    P(x <= X <= upper); each is divided by P(X > entry).

    Args:
        event: A column that is 1 for an observed value, and 0 for a right-censored one.
        upper: A column of upper ends: equal to x if exact, and inf if right-censored.
        entry: A column of points of left truncation.
        weights: A column of whole-number frequencies; n is their sum.

    >>> import akaike as ak
    >>> lifetimes = ak.models.distribution("exponential", event="died")
    >>> round(ak.fit(lifetimes, {"x": [2, 3, 5], "died": [1, 1, 0]}).params["rate"], 5)
    0.2
    """
    found, _ = family_named(family)
    if event is not None and upper is not None:
        raise ModelError("Give event= or upper=, not both: an upper end of inf is censoring too.")
    renames = column_names(x=x, event=event, upper=upper, entry=entry, weights=weights)
    return Model(
        _function(found, list(renames)),
        family,
        n=None if weights is None else lambda weights: weights.sum(),
        response="x",
        discrete=found.discrete,
        rows="independent",
        renames=renames,
        reads=ColumnRequest((), complete=frozenset({"upper"} & renames.keys())),
        specialize=partial(_specialize, found),
    )


def _function(family: Family, columns: list[str]) -> Any:
    def guess(position: int, /, **data: np.ndarray) -> float:
        x, upper = data["x"], data.get("upper", data["x"])
        with np.errstate(all="ignore"):
            middle = np.where(np.isfinite(upper), np.where(x > -np.inf, (x + upper) / 2, upper), x)
            return MOMENTS[family.name].guess(Sample(middle, data.get("weights", 1)))[position]

    declarations = {
        name: DECLARE[kind](with_signature(partial(guess, position), columns))
        for position, (name, kind) in enumerate(family.parameters.items())
    }
    return ready_made(_density, [family], columns, declarations)


def _density(
    family: Family,
    /,
    x: Any,
    event: Any = None,
    upper: Any = None,
    entry: Any = None,
    weights: Any = None,
    **parameters: Any,
) -> Any:
    terms = family.logpdf(x, **parameters)
    if upper is not None:
        between = family.log_interval(x - int(family.discrete), upper, **parameters)
        terms = jnp.where(x == upper, terms, between)
    if event is not None:
        terms = jnp.where(event == 1, terms, family.logsf(x, **parameters))
    if entry is not None:
        terms = terms - family.logsf(entry, **parameters)
    return terms if weights is None else times(weights, terms)


def _exponential(chunk: Chunk) -> tuple[np.ndarray, ...]:
    columns = chunk.columns
    events = chunk.total(columns.get("event", 1))
    exposure = chunk.total(columns["x"] - np.maximum(columns.get("entry", 0), 0))
    point = np.log(events / exposure)
    return point, events * (point - 1), events


def _poisson(chunk: Chunk) -> tuple[np.ndarray, ...]:
    from scipy.special import gammaln

    x = chunk.columns["x"]
    total = chunk.total(x)
    point = np.log(total / chunk.total())
    loglik = total * (point - 1) - chunk.total(gammaln(x + 1))
    return point, np.where(total > LARGEST_COUNT, np.nan, loglik), total


def _geometric(chunk: Chunk) -> tuple[np.ndarray, ...]:
    n, total = chunk.total(), chunk.total(chunk.columns["x"])
    loglik = -n * np.log1p(total / n) - total * np.log1p(n / total)
    return np.log(n / total), loglik, n * total / (n + total)


# Each gives the maximum's place, height and curvature, and can read these columns besides x.
_FORMULAS: dict[str, tuple[Callable[[Chunk], tuple[np.ndarray, ...]], set[str]]] = {
    "exponential": (_exponential, {"event", "entry"}),
    "poisson": (_poisson, set()),
    "geometric": (_geometric, set()),
}


@dataclass(frozen=True, eq=False)
class Sampled(Linear):
    """A sample from one family.

    Attributes:
        steps: The transform after which it is plainly normal, if there is one.
        formula: The closed form of a family with one parameter, if there is one.
    """

    is_least_squares = False

    steps: transforms.Steps | None
    formula: Callable[[Chunk], tuple[np.ndarray, ...]] | None
    concave: bool = False
    sampling: Sampling | None = None
    family: Family | None = None

    def exact(self, problem: Problem, tasks: Tasks) -> Solution | None:
        is_closed = self.steps is not None or (self.formula and tasks.restrictions.free.all())
        return super().exact(problem, tasks) if is_closed else None

    def maximum(self, problem: Problem, chunk: Chunk) -> Solution:
        if self.formula is None:
            return super().maximum(problem, chunk)
        point, loglik, information = self.formula(chunk)
        return regular(chunk.held, point[:, None], loglik, information[:, None])

    def factor(self, columns: Columns, weights: np.ndarray) -> Factor:
        ones = np.ones((*columns["x"].shape, 1))
        return factor_design(ones, columns["x"], weights, self.steps or ())


def _specialize(family: Family, model: Model, batch: Batch) -> tuple[Model, Batch]:
    """Check the data, and leave out the tail probabilities that no row needs: they are slow."""
    columns = list(model.data_arguments)
    checked = Checked(model, batch, columns)
    data = {name: checked.numbers(name) for name in columns}
    exact = _check(family, checked, data)
    usable = checked.usable_rows()
    if exact[usable].all():
        columns = [name for name in columns if name not in ("event", "upper")]
    elif "upper" in data and not family.discrete and (exact | (data["upper"] == np.inf)).all():
        checked.made["event"] = exact.astype(np.int64)
        columns[columns.index("upper")] = "event"
    is_plain = set(columns) <= {"x", "weights"}
    concave = MOMENTS[family.name].concave or (is_plain and family.name in ("gamma", "beta"))
    steps = _NORMAL_AFTER.get(family.name) if is_plain else None
    formula, reads = _FORMULAS.get(family.name, (None, set()))
    formula = formula if set(columns) <= {"x", "weights", *reads} else None
    batch = checked.finish()
    options = {name: model.column(name) for name in data if name != "x"}
    sampling = Sampling(options, batch, family.support)
    structure = Sampled(steps, formula, concave and "entry" not in data, sampling, family)
    return replace(model, function=_function(family, columns), hints=structure), batch


def _check(family: Family, checked: Checked, data: Mapping[str, np.ndarray]) -> np.ndarray:
    """Reject what the family cannot have produced, and return which rows are exact."""
    x, support, column = data["x"], family.support, checked.model.column
    exact = np.ones(len(x), bool)
    if "weights" in data:
        checked.frequencies("weights")
    if (event := data.get("event")) is not None:
        exact = event == 1
        rule = "an event must be 1 (observed) or 0 (right-censored)"
        checked.require(exact | (event == 0), "event", rule, event)
    # A censored row may begin where the support does.
    begins = x == support.low if "upper" in data else (x == support.low) & np.isfinite(x)
    if (upper := data.get("upper")) is not None:
        exact = x == upper
        checked.require(upper >= x, "upper", f"it must not be below {column('x')!r}", upper)
        ends = support.contains(upper) | (upper >= support.high) | exact
        checked.require(ends, "upper", f"the {family.name} family gives {support}", upper)
    rule = f"the {family.name} family gives {support}"
    checked.require(support.contains(x) | (begins & ~exact), "x", rule, x)
    if (entry := data.get("entry")) is not None:
        counted = data.get("event", 1) != 0
        seen = np.where(family.discrete and counted, entry < x, entry <= x)
        checked.require(seen, "entry", f"a row must enter before its {column('x')!r}", entry)
    return exact
