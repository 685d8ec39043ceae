"""From a regression and its data to the model that is fitted, and the arrays that it reads.

That model takes its columns by role, whatever their names in the data: ``y``, ``design``, any of
``offset``, ``weights`` and ``trials``, and the inputs from which a design is made for new rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from akaike.data import Batch, ColumnRequest
from akaike.data.checks import Checked
from akaike.data.levels import in_order
from akaike.declare import Model
from akaike.declare.prepare import by_argument, state_of
from akaike.declare.signatures import unused, with_signature
from akaike.formulas.design import Encoder, build
from akaike.formulas.new_rows import new_design
from akaike.formulas.terms import terms_of
from akaike.models.conditioning.formulas import FormulaPowers
from akaike.models.conditioning.screening import screen
from akaike.models.regressions.density import density_function
from akaike.models.regressions.hints import declared_parameters, solver_hints
from akaike.models.regressions.info import info_with_data
from akaike.models.regressions.records import Design, Layout, Specification
from akaike.models.regressions.responses import check_response


def meet_data(asked: Specification, model: Model, batch: Batch) -> tuple[Model, Batch]:
    """Serve as the model's ``specialize``."""
    formula = asked.formula
    batch = _coded(batch, formula.predictors + (formula.responses if asked.is_binary else ()))
    checked = Checked(model, batch, model.reads.required)
    encoder = Encoder(formula, batch.levels, frozenset(batch.orders))
    check_response(asked, encoder, checked)
    mean, matrix, specs = _design(asked, encoder, checked)

    made = {mean.arguments.design: matrix}
    if "trials" in asked.extras:
        made["share"] = checked[formula.response] / np.maximum(checked[asked.extras["trials"]], 1)
    if mean.powers is not None and len(specs) > 1:  # `rebased` must find its own knots and centres
        made["dataset"] = np.repeat(np.arange(batch.size), checked.lengths)
    arrays, roles = _by_role(asked, model, checked, made)

    taken = {*mean.names, *roles, mean.arguments.coefficients, "offset", "weights", "trials"}
    family_parameters = tuple(unused(name, taken) for name in asked.family.form.parameters)
    layout = Layout({"mean": mean}, family_parameters)
    return replace(
        model,
        function=density_function(asked, layout, declared_parameters(asked, layout)),
        info=info_with_data(model.info, asked, layout),
        n=(lambda weights: weights.sum()) if "weights" in asked.extras else None,
        prepare=_prepare_new_rows(asked, encoder, specs, batch),
        renames={role: model.column(name) for role, name in roles.items()},
        reads=ColumnRequest(()),
        hints=solver_hints(asked, layout),
    ), arrays


def _design(
    asked: Specification, encoder: Encoder, checked: Checked
) -> tuple[Design, np.ndarray, Sequence[Any]]:
    """Build and check a design. Return its record, its rows, and formulaic's ``model_spec``s."""
    formula = encoder.formula
    matrix, specs = build(encoder, formula.right, formula.predictors, checked)
    names = tuple(specs[0].column_names)
    for column in np.flatnonzero(~np.isfinite(matrix).all(0)):
        values = np.resize(matrix[:, column], checked.lengths.sum())
        checked.require(np.isfinite(values), names[column], "a term must be finite", values)
    erased = screen(encoder, matrix, specs, checked, can_cure=asked.is_normal_linear)
    powers = None if erased is None else FormulaPowers(erased, tuple(asked.inputs), formula.steps)
    return Design(asked.mean, terms_of(specs[0]), names, powers), matrix, specs


def _by_role(
    asked: Specification, model: Model, checked: Checked, made: dict[str, np.ndarray]
) -> tuple[Batch, dict[str, str]]:
    """Return the columns and the arrays that were made, by role, and the name of each role."""
    response = asked.formula.response
    roles = {"y": response, **asked.extras, **asked.inputs}
    for role, values in made.items():
        roles[role] = unused(role, [*model.reads.required, response])
        checked.made[roles[role]] = values
    arrays = by_argument(replace(model, renames=roles), checked.finish(), roles)
    # A share of the trials is shown under the name of the response.
    return arrays, roles | {"share": response}


def _prepare_new_rows(
    asked: Specification, encoder: Encoder, specs: Sequence[Any], batch: Batch
) -> Callable[..., dict[str, np.ndarray]]:
    """Return the ``prepare`` that makes the design of new rows as it was made for a fit."""
    inputs, mean = asked.inputs, asked.mean

    def prepare(_dataset: int | None = None, **columns: np.ndarray) -> dict[str, np.ndarray]:
        new = {name: columns[role] for role, name in inputs.items()}
        spec, data = state_of(specs, _dataset), batch.dataset(_dataset or 0)
        fitted = {name: data[name] for name in inputs.values()}
        return columns | {mean.design: new_design(encoder, spec, fitted, new)}

    read = [*inputs, mean.offset] if mean.offset else list(inputs)
    return with_signature(prepare, read, {"_dataset": None})


def _coded(batch: Batch, names: tuple[str, ...]) -> Batch:
    """Code the columns that hold numbers but are categorical by their type."""
    shared, columns, levels = dict(batch.shared), dict(batch.columns), dict(batch.levels)
    for name in batch.factors.intersection(names) - levels.keys():
        home: dict[str, Any] = shared if name in shared else columns
        parts = home[name] if isinstance(home[name], list) else [home[name]]
        distinct = np.unique(np.concatenate([part.ravel() for part in parts]))
        levels[name] = in_order(name, distinct.tolist(), batch.orders.get(name, ()))
        code_by_rank = np.argsort(levels[name])
        codes = [code_by_rank[np.searchsorted(distinct, part)] for part in parts]
        home[name] = codes if isinstance(home[name], list) else codes[0]
    return replace(batch, shared=shared, columns=columns, levels=levels)
