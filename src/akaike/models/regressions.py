"""Regression on a formula, for any family of responses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from akaike.data import Batch, ColumnRequest
from akaike.data.levels import in_order
from akaike.declare import Declaration, Model
from akaike.declare.prepare import by_argument, prepared
from akaike.densities.family import evaluate
from akaike.densities.special import times
from akaike.errors import ModelError
from akaike.models import rounding
from akaike.models.building import column_names, ready_made, state_of, unused, with_signature
from akaike.models.checks import Checked
from akaike.models.closed_form import Columns
from akaike.models.formulas import transforms
from akaike.models.formulas.design import Encoder, Term, build, terms_of
from akaike.models.formulas.new_rows import new_design
from akaike.models.formulas.parse import Formula, parse
from akaike.models.linear import Factor, Linear, factor_design, project
from akaike.models.outcomes import check_response, is_binary
from akaike.models.powers import Basis, Expansion, centred_maxima
from akaike.models.responses import RESPONSES, Link, Response, declare_own, resolve
from akaike.models.sampling import Sampling
from akaike.problem import Elementwise, Problem, Restrictions, Solution, Tasks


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

    >>> import akaike as ak
    >>> fit = ak.fit(ak.models.regression("y ~ x"), {"x": [0, 1, 2, 3], "y": [1, 2, 2, 5]})
    >>> {name: round(value, 3) for name, value in fit.params.items()}
    {'Intercept': 0.7, 'x': 1.2, 'sigma': 0.671}
    """
    if not isinstance(formula, str):
        raise ModelError(f"The formula must be text, such as 'y ~ x', not {formula!r}.")
    response, chosen = resolve(family, link)
    if trials is not None and response is not RESPONSES["binomial"]:
        raise ModelError("trials= belongs to family='binomial'.")
    parsed = parse(formula, not response.support.whole)
    extras = column_names(offset=offset, weights=weights, trials=trials)
    unusual = [response.name] * (family != "normal")
    unusual += [str(link)] * (link not in (None, response.links[0]) and not callable(family))
    columns = dict.fromkeys([*parsed.responses, *parsed.predictors, *extras.values()])
    return Model(
        lambda: None,
        formula.strip() + (f" ({', '.join(unusual)})" if unusual else ""),
        response=parsed.response,
        discrete=None if callable(family) else response.support.whole,
        rows="independent",
        reads=ColumnRequest(tuple(columns), categorical=parsed.categorical),
        specialize=_specialize,
        hints=Regression(parsed, response, chosen, extras),
    )


@dataclass(frozen=True, eq=False)
class Regression(Linear):
    """What a regression is made of. ``terms``, ``names`` and ``own`` are known once it meets data.

    The bound model's parameters are the vector ``coef`` and then the family's own. Its columns
    are ``design``, ``y``, and those in ``extras``.

    Attributes:
        extras: The column behind each of "offset", "weights" and "trials" that is in use.
        names: The name of each column of the design, and so of each coefficient.
        own: The names of the family's parameters.
        powers: Where rounding the design would show: each predictor's power in each column.
        blur: In a basis that stands in for those powers, `Basis.blur`.
    """

    formula: Formula
    family: Response
    link: Link | None
    extras: Mapping[str, str]
    terms: tuple[Term, ...] = ()
    names: tuple[str, ...] = ()
    own: tuple[str, ...] = ()
    sampling: Sampling | None = None
    powers: np.ndarray | None = None
    blur: np.ndarray | None = None

    @property
    def concave(self) -> bool:  # type: ignore[override]
        return self.family.concave or self.is_normal

    @property
    def is_linear(self) -> bool:
        """Whether the maximum is that of least squares on the design as it stands."""
        return self.is_normal and self.powers is None

    @property
    def is_normal(self) -> bool:
        """Whether the maximum is that of linear least squares."""
        return self.is_least_squares and self.link is not None and self.link.name == "identity"

    @property
    def is_least_squares(self) -> bool:  # type: ignore[override]
        return self.family.density is RESPONSES["normal"].density

    def mean_at(self, predictor: np.ndarray) -> np.ndarray:
        """Return the mean of the response at values of the linear predictor."""
        return evaluate(_linked, (self.link, self.formula.steps), predictor)

    @property
    def pearson(self) -> Callable[..., np.ndarray] | None:
        """For counts: from ``(columns, mean, *own parameters)`` to each row's (y - E y) / sd y.

        ``mean`` is what ``predict`` gives. A row counts as often as its ``weights`` say.
        """
        variance = self.family.variance
        if variance is None:
            return None

        def residuals(columns: Columns, mean: np.ndarray, *own: float) -> np.ndarray:
            trials = columns.get("trials", 1)
            excess, sd = columns["y"] - trials * mean, np.sqrt(trials * variance(mean, *own))
            return np.divide(excess, sd, out=np.zeros(excess.shape), where=sd > 0)

        return residuals

    def exact(self, problem: Problem, tasks: Tasks) -> Solution | None:
        if self.powers is not None:
            return centred_maxima(problem, tasks, self._expansion, self._in)
        return super().exact(problem, tasks) if self.is_normal else None

    def factor(self, columns: Columns, weights: np.ndarray) -> Factor:
        offset = columns.get("offset", 0.0)
        found = factor_design(columns["design"], columns["y"], weights, self.formula.steps, offset)
        return found if self.blur is None else found._replace(noise=found.noise * [*self.blur, 1])

    def cancels(self, columns: Columns) -> bool:
        """Say whether coefficients that are rounded to float64 may not give their curve back."""
        return self.powers is not None

    def rebased(self, model: Model, columns: Columns, held: Restrictions) -> Model:
        """Return the same regression in a basis that cannot cancel, as a polynomial does."""
        basis, original = self._expansion(columns).basis(held), model.prepare
        assert original is not None
        inputs = list(_inputs(self.formula))
        dataset = int(columns["dataset"][0]) if "dataset" in columns else 0

        def prepare(offset: Any = 0.0, **new: np.ndarray) -> dict[str, np.ndarray]:
            for name, is_far in zip(inputs, basis.expansion.powers.any(0), strict=True):
                # The basis divides a column by its powers. Beside the centre, this is still 0.
                new[name] = np.where(new[name] == 0, 1e-20, new[name]) if is_far else new[name]
            design = original(_dataset=dataset, **new)["design"]
            x = np.broadcast_arrays(*(new[name] for name in inputs))
            design, fixed = basis.at(design, np.array(x, float).reshape(len(x), -1))
            return {"design": design, "offset": fixed + offset}

        plan = replace(self._in(basis), extras={"offset": "offset", **self.extras})
        return replace(
            _with_functions(model, plan),
            prepare=with_signature(prepare, [*inputs, *self.extras.keys() & {"offset"}]),
            specialize=lambda model, batch: (model, prepared(model, batch)),
        )

    def _expansion(self, columns: Columns) -> Expansion:
        assert self.powers is not None
        x = np.array([columns[role] for role in _inputs(self.formula)], float)
        return Expansion(columns["design"], x, self.powers)

    def _in(self, basis: Basis) -> "Regression":
        return replace(self, powers=None, blur=basis.blur)

    def start(self, **columns: np.ndarray) -> tuple[np.ndarray, float]:
        """Regress the linked response: return the coefficients, and the residuals' sd."""
        y = transforms.forward(self.formula.steps, columns["y"], np)[0]
        size, weights = len(self.names), np.ones(len(y)) * columns.get("weights", 1)
        if self.family.support.whole:
            y = (y + 0.5) / (columns.get("trials", 1) + 1 if "logit" in self.family.links else 1)
        with np.errstate(all="ignore"):
            linked = self.link.forward(y) if self.link else np.zeros(len(y))
            weights *= np.isfinite(linked)
            linked = np.where(weights > 0, linked - columns.get("offset", 0.0), 0.0)
            factor = factor_design(columns["design"][None], linked[None], weights[None])
            fit = project(factor, np.eye(size)[None], np.zeros((1, size)))
        return fit.coef[0], float(fit.distance[0] / np.sqrt(max(weights.sum(), 1))) or 1.0


def _inputs(formula: Formula) -> dict[str, str]:
    """Columns may have any name, so the functions know the predictors by these roles."""
    return {f"column{i}": name for i, name in enumerate(formula.predictors)}


def _density(
    density: Any, link: Any, steps: transforms.Steps, own: tuple[str, ...], /, **values: Any
) -> Any:
    y, jacobian = transforms.forward(steps, values["y"], jnp)
    eta = values["design"] @ values["coef"] + values.get("offset", 0.0)
    terms = density(link, y, values.get("trials", 1.0), eta, *(values[name] for name in own))
    terms = terms + jacobian if steps else terms
    return times(values["weights"], terms) if "weights" in values else terms


def _mean(link: Link, steps: transforms.Steps, design: Any, coef: Any, offset: Any = 0.0) -> Any:
    return _linked((link, steps), design @ coef + offset)


def _linked(scale: tuple[Link, transforms.Steps], predictor: Any) -> Any:
    link, steps = scale
    return transforms.back(steps, link.inverse(predictor), jnp)


def _specialize(model: Model, batch: Batch) -> tuple[Model, Batch]:
    plan = model.hints
    assert isinstance(plan, Regression)
    formula, extras = plan.formula, plan.extras
    binary = is_binary(plan.family, extras)
    batch = _coded(batch, formula.predictors + formula.responses * binary)
    checked = Checked(model, batch, model.reads.required)
    encoder = Encoder(formula, batch.levels, frozenset(batch.orders))
    check_response(plan.family, extras, encoder, checked)
    design, specs = build(encoder, formula.right, formula.predictors, checked)
    names = tuple(specs[0].column_names)
    for column in np.flatnonzero(~np.isfinite(design).all(0)):
        values = np.resize(design[:, column], checked.lengths.sum())
        checked.require(np.isfinite(values), names[column], "a term must be finite", values)
    powers = rounding.screen(encoder, design, specs, checked, plan.is_normal)

    inputs = _inputs(formula)
    roles = {"y": formula.response, **extras, **inputs}
    made = {"design": design}
    if "trials" in extras:
        made["share"] = checked[formula.response] / np.maximum(checked[extras["trials"]], 1)
    if powers is not None and len(specs) > 1:  # `rebased` must find its own knots and centres
        made["dataset"] = np.repeat(np.arange(batch.size), checked.lengths)
    for role, values in made.items():
        roles[role] = unused(role, [*model.reads.required, formula.response])
        checked.made[roles[role]] = values
    arrays = by_argument(replace(model, renames=roles), checked.finish(), roles)
    roles["share"] = formula.response

    def prepare(_dataset: int | None = None, **columns: np.ndarray) -> dict[str, np.ndarray]:
        named = {name: columns[role] for role, name in inputs.items()}
        spec, seen = state_of(specs, _dataset), batch.dataset(_dataset or 0)
        fitted = {name: seen[name] for name in formula.predictors}
        return columns | {"design": new_design(encoder, spec, fitted, named)}

    taken = {*names, *roles, "coef", "offset", "weights", "trials"}
    own = tuple(unused(name, taken) for name in plan.family.own)
    options = {role: model.column(name) for role, name in extras.items() if role != "offset"}
    sampling = Sampling(options, arrays, has_trials=binary or "trials" in extras)
    plan = replace(
        plan, terms=terms_of(specs[0]), names=names, own=own, sampling=sampling, powers=powers
    )
    return replace(
        _with_functions(model, plan),
        response="share" if "trials" in extras else "y",
        prepare=with_signature(prepare, [*inputs, *extras.keys() & {"offset"}], {"_dataset": None}),
        renames={role: model.column(name) for role, name in roles.items()},
        reads=ColumnRequest(()),
    ), arrays


def _with_functions(model: Model, plan: Regression) -> Model:
    columns, steps = ["y", "design", *plan.extras], plan.formula.steps
    init = with_signature(lambda **data: plan.start(**data)[0], columns)
    coef = Declaration(Elementwise(), init=init, levels=plan.names, spread=True)
    own = declare_own(
        plan.family,
        lambda rule: with_signature(lambda **data: rule(plan.start(**data)[1]), columns),
    )
    declarations = {"coef": coef} | dict(zip(plan.own, own, strict=True))
    options = plan.family.density, plan.link, steps, plan.own
    if any(plan.family.density is each.density for each in RESPONSES.values()):
        function = ready_made(_density, options, columns, declarations)
    else:
        function = with_signature(partial(_density, *options), columns, declarations)
    predictors = ["design", "coef", *["offset"] * ("offset" in plan.extras)]
    return replace(
        model,
        function=function,
        n=(lambda weights: weights.sum()) if "weights" in plan.extras else None,
        mean=ready_made(_mean, [plan.link, steps], predictors) if plan.link else None,
        hints=plan,
    )


def _coded(batch: Batch, names: tuple[str, ...]) -> Batch:
    """Code the columns that hold numbers but are categorical by their type."""
    shared, columns, levels = dict(batch.shared), dict(batch.columns), dict(batch.levels)
    for name in batch.factors.intersection(names) - levels.keys():
        home: dict[str, Any] = shared if name in shared else columns
        parts = home[name] if isinstance(home[name], list) else [home[name]]
        found = np.unique(np.concatenate([part.ravel() for part in parts]))
        levels[name] = in_order(name, found.tolist(), batch.orders.get(name, ()))
        code_by_rank = np.argsort(levels[name])
        codes = [code_by_rank[np.searchsorted(found, part)] for part in parts]
        home[name] = codes if isinstance(home[name], list) else codes[0]
    return replace(batch, shared=shared, columns=columns, levels=levels)
