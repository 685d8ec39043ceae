"""Evaluate a user's function of parameters and columns, such as a model's mean."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from akaike.data.table_view import TableView
from akaike.declare.info import LinearPredictor
from akaike.errors import ModelError
from akaike.infer.determined import arbitrary
from akaike.infer.ellipsoid import Ellipsoid
from akaike.infer.fitted import Fitted
from akaike.infer.intervals import Estimate, joined
from akaike.infer.new_data import check_rows_stand_alone, columns_for
from akaike.infer.parameter_function import ParameterFunction


def _own_columns(fitted: Fitted) -> dict[str, np.ndarray]:
    """Return the data of the fit by argument, and also by their names in the data."""
    columns, model = fitted.columns(0), fitted.bound.model
    return {model.column(name): each for name, each in reversed(columns.items())} | columns


def mean_of(fitted: Fitted) -> Callable[..., Any]:
    model = fitted.bound.model
    if model.info.mean is None:
        raise ModelError(f"{model.name} has no mean. Give mean= to ak.model.")
    return model.info.mean


def given(function: Any) -> Callable[..., Any]:
    if not callable(function):
        raise ModelError(f"A function that takes parameters by name is needed, not {function!r}.")
    return function


def derive(
    function: Callable[..., Any] | None,
    fitted: Fitted,
    data: Any,
    se: bool = True,
    constants: Mapping[str, np.ndarray] | None = None,
) -> Estimate:
    """Evaluate a function, or for None the mean, on new data or on the first row's own."""
    if function is None and len(fitted.datasets) == 1:
        fitted = fitted.reconditioned
    elif function is None and fitted.is_ill_conditioned:
        rows = [derive(None, fitted.take([row]), data, se) for row in range(len(fitted.datasets))]
        return joined(rows, np.concatenate)
    is_mean, function = function is None, function or mean_of(fitted)
    known = dict(constants or {})
    columns = _own_columns(fitted) if data is None else columns_for(function, fitted, data, known)
    if is_mean and data is not None:
        check_rows_stand_alone(fitted, fitted.columns(0), columns)
    found = evaluate(function, fitted, columns | known, se)
    if is_mean:
        found = _without_arbitrary(found, fitted, columns)
    if not is_mean or found.estimate.shape[1:] not in ((), (1,)):
        return found
    # A mean that reads no column is the same in every row.
    if data is not None and not columns.keys() - fitted.bound.made:
        sheet = TableView(data)
        columns = {name: sheet.array(name)[0] for name in sheet.names[:1]}
    read = columns.keys() - fitted.bound.made or columns.keys()
    lengths = {len(columns[name]) for name in read if columns[name].shape}
    if len(lengths) != 1:
        return found
    return found.map(lambda values: values.reshape(-1, 1).repeat(max(lengths), 1))


def _without_arbitrary(
    mean: Estimate, fitted: Fitted, columns: Mapping[str, np.ndarray]
) -> Estimate:
    """Put NaN for the predictions that the data do not determine, as for a level they lack."""

    def slopes(row: int, at: Mapping[str, np.ndarray], directions: np.ndarray) -> np.ndarray:
        if predictor := fitted.info.mean_predictor:  # a link's slope may round to 0
            coefficients = fitted.space.entries_named(predictor.coefficients)
            return directions[:, coefficients] @ at[predictor.design].T
        # One direction for each slot, so that one program serves all rows.
        padded = np.zeros((1, fitted.space.size, directions.shape[1]))
        padded[0, : len(directions)] = directions
        found = ParameterFunction(mean_of(fitted), fitted, at).run(fitted.entries[[row]], padded)[1]
        return found[0, : len(directions)].reshape(len(directions), -1)

    if not (unknown := arbitrary(fitted, columns, slopes)):
        return mean
    marks = np.zeros(mean.estimate.shape, bool)
    for row, own in unknown.items():
        marks[row] = own.reshape(marks.shape[1:])
    return mean.map(lambda values: np.where(marks, np.nan, values))


def evaluate(
    function: Callable[..., Any], fitted: Fitted, columns: Mapping[str, np.ndarray], se: bool = True
) -> Estimate:
    """Return the function at each row's estimates, and perhaps its delta-method standard error."""
    traced = ParameterFunction(function, fitted, columns)
    if not se:
        (value,) = traced.run(fitted.entries, None)
        return Estimate(value, np.broadcast_to(np.nan, value.shape))
    # One more direction shows whether the result moves with an entry that has no standard error.
    lacking = np.isnan(fitted.cov_factor).any(-1)
    probe = lacking * np.sqrt(np.arange(2, 2 + lacking.shape[1]) + np.pi)
    root = np.where(lacking[..., None], 0.0, fitted.cov_factor)
    value, slopes = traced.run(fitted.entries, np.concatenate([probe[:, None], root.mT], 1))
    spread = np.where(slopes[:, 0] == 0, np.sqrt(np.square(slopes[:, 1:]).sum(1)), np.nan)
    found = Estimate(value, spread, fitted.residual_df.reshape(-1, *[1] * (value.ndim - 1)))
    # The range of a linear function over the ellipsoid needs no search.
    info = fitted.info
    if function is info.mean and info.mean_predictor:
        ends = partial(_through_link, info.mean_predictor, fitted, columns, found)
        return replace(found, ends=ends)
    if function is info.mean and info.is_mean_linear:
        return found
    return replace(found, ends=Ellipsoid(traced, fitted, found))


def _through_link(
    predictor: LinearPredictor,
    fitted: Fitted,
    columns: Mapping[str, np.ndarray],
    mean: Estimate,
    level: float,
) -> np.ndarray:
    assert predictor.inverse is not None  # else the model would have no mean
    design = columns[predictor.design]
    coefficients = fitted.space.entries_named(predictor.coefficients)
    values = fitted.entries[:, coefficients] @ design.T + predictor.offset_in(columns)
    se = np.linalg.norm(design @ np.nan_to_num(fitted.cov_factor[:, coefficients]), axis=-1)
    se = np.where(np.isnan(mean.se), np.nan, se)
    return np.sort(predictor.inverse(Estimate(values, se, mean.df).interval(level)), 0)
