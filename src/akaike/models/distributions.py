"""One family fitted to a sample, which may be censored, truncated or tabulated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from akaike.data import Batch, ColumnRequest
from akaike.data.checks import Checked
from akaike.declare import Model
from akaike.declare.info import ModelInfo, Observation
from akaike.declare.signatures import ready_made, with_signature
from akaike.densities import Family
from akaike.densities.family import ClosedForm
from akaike.densities.special import weighted
from akaike.densities.summary import Summary
from akaike.errors import ModelError
from akaike.formulas import transforms
from akaike.linear_algebra import Factor
from akaike.models.building import DECLARE, INDEPENDENT_ROWS, column_names, family_scales
from akaike.models.closed_form import Chunk, Columns, regular
from akaike.models.families import sample_family
from akaike.models.linear import Linear, factor_design
from akaike.problem import Problem, Solution, Tasks

_STEPS_TO_NORMAL: dict[str | None, transforms.Steps] = {"identity": (), "log": (("log", 0.0),)}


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
    found = sample_family(family)
    if event is not None and upper is not None:
        raise ModelError("Give event= or upper=, not both: an upper end of inf is censoring too.")
    renames = column_names(x=x, event=event, upper=upper, entry=entry, weights=weights)
    roles: dict[str, Any] = {role: role for role in renames if role != "x"}
    observation = Observation("x", found.discrete, is_complete=True, support=found.support, **roles)
    return Model(
        _function(found, list(renames)),
        family,
        ModelInfo(observation, INDEPENDENT_ROWS, scales=family_scales(found, found.parameters)),
        n=None if weights is None else lambda weights: weights.sum(),
        renames=renames,
        reads=ColumnRequest((), complete=frozenset({"upper"} & renames.keys())),
        specialize=partial(_specialize, found),
    )


def _function(family: Family, columns: list[str]) -> Any:
    def guess(position: int, /, **data: np.ndarray) -> float:
        x, upper = data["x"], data.get("upper", data["x"])
        with np.errstate(all="ignore"):
            middle = np.where(np.isfinite(upper), np.where(x > -np.inf, (x + upper) / 2, upper), x)
            assert family.start is not None
            return family.start(Summary(middle, data.get("weights", 1)))[position]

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
    pointwise = family.logpdf(x, **parameters)
    if upper is not None:
        between = family.log_interval(x - int(family.discrete), upper, **parameters)
        pointwise = jnp.where(x == upper, pointwise, between)
    if event is not None:
        pointwise = jnp.where(event == 1, pointwise, family.logsf(x, **parameters))
    if entry is not None:
        pointwise = pointwise - family.logsf(entry, **parameters)
    return pointwise if weights is None else weighted(weights, pointwise)


@dataclass(frozen=True, eq=False)
class _SampleHints(Linear):
    """What is known of the maximum for a sample from one family.

    Attributes:
        steps: The transform after which the sample is normal, if there is one.
        closed_form: That of a family with one parameter, if it allows for the sample's columns.
    """

    steps: transforms.Steps | None
    closed_form: ClosedForm | None
    concave: bool = False

    def exact(self, problem: Problem, tasks: Tasks) -> Solution | None:
        is_closed = self.steps is not None or (self.closed_form and tasks.restrictions.free.all())
        return super().exact(problem, tasks) if is_closed else None

    def maximum(self, problem: Problem, chunk: Chunk) -> Solution:
        if self.closed_form is None:
            return super().maximum(problem, chunk)
        point, loglik, information = self.closed_form.maximum(chunk.total, chunk.columns)
        return regular(chunk.held, point[:, None], loglik, information[:, None])

    def factor(self, columns: Columns, weights: np.ndarray) -> Factor:
        ones = np.ones((*columns["x"].shape, 1))
        return factor_design(ones, columns["x"], weights, self.steps or ())


def _hints(family: Family, columns: list[str]) -> _SampleHints:
    """Say what is known of the maximum, for a density that reads these columns."""
    censoring = set(columns) - {"x", "weights"}  # with truncation
    concave = family.one_maximum == "always" and "entry" not in censoring
    concave |= family.one_maximum == "uncensored" and not censoring
    steps = None if censoring else _STEPS_TO_NORMAL.get(family.normal_on)
    is_closed = family.closed_form is not None and censoring <= family.closed_form.allows
    return _SampleHints(steps, family.closed_form if is_closed else None, concave)


def _specialize(family: Family, model: Model, batch: Batch) -> tuple[Model, Batch]:
    """Check the data, and leave out the tail probabilities that no row needs: they are slow."""
    columns, info = list(model.data_arguments), model.info
    checked = Checked(model, batch, columns)
    data = {name: checked.numbers(name) for name in columns}
    exact = _check(family, checked, data)
    if exact[checked.usable_rows()].all():
        columns = [name for name in columns if name not in ("event", "upper")]
    elif "upper" in data and not family.discrete and (exact | (data["upper"] == np.inf)).all():
        checked.made["event"] = exact.astype(np.int64)
        columns[columns.index("upper")] = "event"
        info = replace(info, observation=replace(info.observation, event="event"))
    function, hints = _function(family, columns), _hints(family, columns)
    return replace(model, function=function, hints=hints, info=info), checked.finish()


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
