"""Regression on a formula, for any family of responses."""

import keyword
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from akaike.criteria import float_arrays
from akaike.data import Batch, ColumnRequest, Source
from akaike.data.levels import in_order
from akaike.declare import Declaration, Model, positive, real
from akaike.declare.info import (
    LinearPredictor,
    ModelInfo,
    Nesting,
    Observation,
    Term,
    WrittenFormula,
)
from akaike.declare.prepare import by_argument, prepared
from akaike.densities import binomial, normal
from akaike.densities.family import evaluate
from akaike.densities.links import Link
from akaike.densities.special import times
from akaike.errors import ModelError, counted, listing
from akaike.linear_algebra import Factor, project
from akaike.models import rounding
from akaike.models.building import (
    INDEPENDENT_ROWS,
    column_names,
    ready_made,
    state_of,
    unused,
    with_signature,
)
from akaike.models.checks import Checked
from akaike.models.closed_form import Columns
from akaike.models.families import RegressionFamily, regression_family
from akaike.models.formulas import transforms
from akaike.models.formulas.design import Encoder, build, terms_of
from akaike.models.formulas.new_rows import new_design
from akaike.models.formulas.parse import Formula, parse
from akaike.models.linear import Linear, factor_design
from akaike.models.outcomes import check_response, is_binary
from akaike.models.powers import Basis, Expansion, centred_maxima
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
    found, chosen = regression_family(family, link)
    if trials is not None and found.ours is not binomial:
        raise ModelError("trials= belongs to family='binomial'.")
    parsed = parse(formula, not found.support.whole)
    extras = column_names(offset=offset, weights=weights, trials=trials)
    unusual = [] if found.ours is normal else [found.name]
    if found.ours and link not in (None, found.form.links[0]):
        unusual.append(str(link))
    name = formula.strip() + (f" ({', '.join(unusual)})" if unusual else "")
    return _before_data(Regression(parsed, found, chosen, extras), name)


def _before_data(plan: "Regression", name: str) -> Model:
    """Return the model as the user holds it, when the columns of its design are not yet known."""
    formula = plan.formula
    columns = tuple(dict.fromkeys([*formula.responses, *formula.predictors, *plan.extras.values()]))
    # These stand for the parameters, which are declared in full once there are data.
    parameters = {unused(each, columns): real() for each in ("coef", *plan.family.form.parameters)}
    named = [each for each in columns if each.isidentifier() and not keyword.iskeyword(each)]
    call = partial(_log_densities, plan, name, list(parameters))
    return Model(
        with_signature(call, named, parameters),
        name,
        _info(plan),
        reads=ColumnRequest(columns, categorical=formula.categorical.intersection(columns)),
        specialize=partial(_specialize, plan),
    )


def _log_densities(plan: "Regression", name: str, parameters: list[str], /, **values: Any) -> Any:
    """Evaluate a regression that a user calls, on columns and at values of its parameters."""
    if absent := [each for each in parameters if each not in values]:
        raise ModelError(f"{name} needs a value for {listing(absent)}.")
    coef, *others = (values.pop(each) for each in parameters)
    if any(isinstance(each, jax.core.Tracer) for each in values.values()):
        raise ModelError(
            f"{name} builds its design from the columns' values, which are not known while JAX "
            "traces a function. Give it NumPy arrays from outside that function."
        )
    model = _before_data(plan, name)
    model, batch = _specialize(plan, model, Source.one(values).read([model.column_request])[0])
    names = model.declarations["coef"].levels or ()
    if isinstance(coef, Mapping) and coef.keys() == set(names):
        coef = [coef[each] for each in names]
    coef = np.zeros(()) if isinstance(coef, Mapping) else float_arrays(coef)[1]
    if coef.shape != (len(names),):
        raise ModelError(f"{name} needs {counted(len(names), 'coefficient')}: {listing(names)}.")
    columns = {role: batch.shared[role] for role in ("y", "design", *plan.extras)}
    return model.function(**columns, **dict(zip(model.declarations, [coef, *others], strict=True)))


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
    family: RegressionFamily
    link: Link | None
    extras: Mapping[str, str]
    terms: tuple[Term, ...] = ()
    names: tuple[str, ...] = ()
    own: tuple[str, ...] = ()
    powers: np.ndarray | None = None
    blur: np.ndarray | None = None

    @property
    def concave(self) -> bool:  # type: ignore[override]
        return self.family.form.concave or self.is_normal

    @property
    def is_linear(self) -> bool:  # type: ignore[override]
        """Whether the maximum is that of least squares on the design as it stands."""
        return self.is_normal and self.powers is None

    @property
    def is_normal(self) -> bool:
        """Whether the maximum is that of linear least squares."""
        return self.family.ours is normal and self.link is not None and self.link.name == "identity"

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
            y = (y + 0.5) / (
                columns.get("trials", 1) + 1 if "logit" in self.family.form.links else 1
            )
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


def _specialize(plan: Regression, model: Model, batch: Batch) -> tuple[Model, Batch]:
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
    own = tuple(unused(name, taken) for name in plan.family.form.parameters)
    plan = replace(plan, terms=terms_of(specs[0]), names=names, own=own, powers=powers)
    return replace(
        _with_functions(model, plan),
        prepare=with_signature(prepare, [*inputs, *extras.keys() & {"offset"}], {"_dataset": None}),
        renames={role: model.column(name) for role, name in roles.items()},
        reads=ColumnRequest(()),
    ), arrays


def _with_functions(model: Model, plan: Regression) -> Model:
    columns, steps = ["y", "design", *plan.extras], plan.formula.steps
    init = with_signature(lambda **data: plan.start(**data)[0], columns)
    coef = Declaration(Elementwise(), init=init, levels=plan.names, spread=True)
    declarations = {"coef": coef}
    for name, rule in zip(plan.own, plan.family.form.parameters.values(), strict=True):
        start = with_signature(partial(_start_from_residuals, plan, rule), columns)
        declarations[name] = rule if isinstance(rule, Declaration) else positive(start)
    options = plan.family.form.density, plan.link, steps, plan.own
    if plan.family.ours:
        function = ready_made(_density, options, columns, declarations)
    else:
        function = with_signature(partial(_density, *options), columns, declarations)
    read = ["design", "coef", *({"offset"} & plan.extras.keys())]
    info = _info(plan)
    return replace(
        model,
        function=function,
        n=(lambda weights: weights.sum()) if "weights" in plan.extras else None,
        info=replace(info, mean=ready_made(_mean, [plan.link, steps], read)) if plan.link else info,
        hints=plan,
    )


def _start_from_residuals(
    plan: Regression, rule: Callable[[float], float], /, **data: Any
) -> float:
    return rule(plan.start(**data)[1])


def _info(plan: Regression) -> ModelInfo:
    """Describe a regression by the arguments that its functions take once it has met data."""
    family, link, steps, extras = plan.family, plan.link, plan.formula.steps, plan.extras
    observation = Observation(
        "y",
        family.support.whole if family.ours else None,
        is_complete=True,
        counts_successes=family.ours is binomial,
        weights="weights" if "weights" in extras else None,
        trials="trials" if "trials" in extras else None,
        proportion="share" if "trials" in extras else None,
    )
    predictor = LinearPredictor(
        quantity="mean",
        coefficients="coef",
        design="design",
        offset="offset" if "offset" in extras else None,
        link=link.name if link else None,
        inverse=partial(evaluate, _linked, (link, steps)) if link else None,
        formula=_written(plan, plan.formula, plan.terms),
    )
    return ModelInfo(
        observation,
        INDEPENDENT_ROWS,
        (predictor,),
        is_mean_linear=predictor.link == "identity" and not steps,
        variance=partial(_variance, plan) if family.form.variance else None,
        is_least_squares=family.ours is normal,
        nesting=Nesting((family.ours or family.form.density, predictor.link, steps)),
        absent_is_zero=frozenset({"coef"}),
        scales={"coef": (predictor.link or family.name, steps)}
        | dict.fromkeys(plan.own, (family.name, steps)),
        conditioning=plan,
    )


def _variance(plan: Regression, mean: np.ndarray, parameters: Mapping[str, Any]) -> np.ndarray:
    assert plan.family.form.variance is not None
    return plan.family.form.variance(mean, *(parameters[name] for name in plan.own))


def _written(plan: Regression, formula: Formula, terms: tuple[Term, ...] = ()) -> WrittenFormula:
    """Return a formula as subsets need it. Without ``terms``, it has not met data."""
    terms = terms or terms_of(SimpleNamespace(term_indices=dict.fromkeys(formula.right, ())))
    return WrittenFormula(
        formula.left,
        terms,
        read=lambda text: _written(plan, parse(text, False)),
        rewrite=partial(_with_fewer_terms, plan),
    )


def _with_fewer_terms(plan: Regression, model: Model, text: str) -> Model:
    # The full formula decides how columns are read, so it decides how they are decoded.
    formula = parse(text, not plan.family.support.whole)
    formula = formula._replace(categorical=plan.formula.categorical, plain=plan.formula.plain)
    smaller = _before_data(replace(plan, formula=formula), text)
    return replace(smaller, restrictions=model.restrictions, renames=model.renames)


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
