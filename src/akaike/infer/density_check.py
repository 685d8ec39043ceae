"""Integrate or sum a fitted density over one column, to see whether a constant was dropped."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from akaike.declare.arguments import arguments, call
from akaike.errors import DataError, ModelError, listing, suggestion
from akaike.infer.fitted import Fitted
from akaike.infer.observations import frequencies, independent
from akaike.infer.parameter_function import ParameterFunction
from akaike.information.landmarks import OnArrays, find, on_arrays, search_grid
from akaike.information.quadrature import integrate
from akaike.tracing.evaluate import stage

_PURPOSE = "check_density"
_ROWS = 5
_ONE = 1e-6
_DIVERGED = 1e60
_WINDOW = 4096
_WINDOWS = 256

Support = tuple[float, float]


@np.errstate(all="ignore")
def total_mass(fitted: Fitted, column: str, support: Support | None, rows: Any) -> float:
    """Return the total for the row, among those given or a few, where it is farthest from 1."""
    independent(fitted, _PURPOSE, by_row=False)
    name = _argument(fitted, column)
    data = fitted.columns(0)[name]
    if data.ndim != 1:
        raise DataError(
            f"{_PURPOSE} needs one number a row, but {column!r} has shape {data.shape}."
        )
    if support is not None and not (len(support) == 2 and support[0] < support[1]):
        raise ModelError(f"support= must be (low, high) with low < high, not {support}.")
    chosen = np.unique(np.linspace(0, len(data) - 1, _ROWS).astype(int) if rows is None else rows)
    if chosen.dtype.kind not in "iu" or not np.isin(chosen, np.arange(len(data))).all():
        raise DataError(f"rows= must be whole numbers from 0 to {len(data) - 1}, not {rows!r}.")
    ways = list(ways_to_total(data, fitted.bound.model.info.observation.discrete, support))
    totals = [_best(fitted, name, row, ways) for row in chosen.tolist()]
    return max(totals, key=lambda total: abs(np.log(total)))


@np.errstate(all="ignore")
def moments(fitted: Fitted, name: str) -> np.ndarray:
    """Return the mean and the variance of a count in each row, from the model's own masses."""
    data, found = fitted.columns(0)[name], []
    for row, seen in enumerate(data.tolist()):
        log_mass = conditional(fitted, name, row, summed=True)
        for reach in _WINDOW * 4 ** np.arange(5):
            values = np.arange(max(seen - reach, 0), seen + reach, dtype=float)
            mass = np.nan_to_num(np.exp(log_mass(values)), posinf=np.inf)
            # The formula may go on outside its support, at either end.
            if values[0] == 0 < data.min() and abs(mass[1:].sum() - 1) < _ONE:
                mass[0] = 0.0
            total = mass.cumsum()
            if total[-1] > 1 - _ONE * 1e-3:
                break
        last = np.searchsorted(total, 1 + _ONE)
        values, mass = values[:last], mass[:last]
        if not abs(mass.sum() - 1) < _ONE:
            raise ModelError(
                f"The probabilities of {fitted.bound.model.name} do not sum to 1 over the counts, "
                "so they have no variance. See check_density, and restore the constant."
            )
        mean = mass @ values
        found.append((mean, mass @ np.square(values - mean)))
    return np.array(found).T


def _argument(fitted: Fitted, column: str) -> str:
    model = fitted.bound.model
    read = [*arguments(model.function), *arguments(model.prepare)]
    names = {model.column(name): name for name in read if name in fitted.columns(0)}
    if column in names or column in names.values():
        return names.get(column, column)
    raise DataError(
        f"{model.name} reads no column {column!r}. It reads {listing(names)}."
        f"{suggestion(column, names)}"
    )


def ways_to_total(
    data: np.ndarray, discrete: bool | None, support: Support | None
) -> Iterator[tuple[bool, Support]]:
    """Yield whether to sum, and over what, for all that the data allow, the widest first.

    A formula is often finite outside its support, as an exponential's is below 0.
    """
    whole, least, most = bool((data % 1 == 0).all()), float(data.min()), float(data.max())
    for summed in [True, False][not whole :] if discrete is None else [bool(discrete)]:
        usual = [(-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0), (1.0, np.inf)]
        usual += (
            [(0.0, most), (1.0, most)] if summed else [(-1, 1), (-np.pi, np.pi), (0, 2 * np.pi)]
        )
        for low, high in usual if support is None else [support]:
            if support is not None or low <= least <= most <= high:
                yield summed, (float(low), float(high))


def _best(fitted: Fitted, name: str, row: int, ways: list[tuple[bool, Support]]) -> float:
    """Return a total of 1 if some way gives it, and else the first that is finite."""
    seen, totals = float(fitted.columns(0)[name][row]), []
    for summed, (low, high) in ways:
        log_density = conditional(fitted, name, row, summed)
        totals.append((_sum if summed else _integral)(log_density, low, high, seen))
        if abs(totals[-1] - 1) < _ONE:
            return totals[-1]
        # Counts up to the largest seen have a finite sum whatever the formula, which says nothing.
        if summed and len(ways) > 1 and 1 < high < np.inf:
            totals.pop()
    return next((total for total in totals if total < _DIVERGED), np.inf)


def conditional(fitted: Fitted, name: str, row: int, summed: bool) -> OnArrays:
    """Return one row's log-density as a function of its value in a column."""
    fitted = fitted.reconditioned
    model, columns = fitted.bound.model, fitted.columns(0)
    rows = columns[name].shape
    single = {k: v[row : row + 1] if v.shape[:1] == rows else v for k, v in columns.items()}
    single[name] = single[name].astype(columns[name].dtype if summed else float)
    # One exact observation stands for a row with a frequency, or a censored one.
    observation = model.info.observation
    for each in filter(None, [frequencies(fitted), observation.event]):
        single[each] = np.ones_like(single[each])
    traced = ParameterFunction(model.function, fitted, single)
    density, parameters = traced.density, traced.split(fitted.entries[0])
    graph, inputs = density.graph, density.graph.inputs[len(density.parameters) :]

    def varied(values: np.ndarray) -> dict[str, np.ndarray]:
        changed = {name: values.astype(single[name].dtype)}
        if observation.upper:
            changed[observation.upper] = changed[name]
        if name in arguments(model.prepare):
            copies = {
                k: v.repeat(len(values), 0) if columns[k].shape[:1] == rows else v
                for k, v in single.items()
            }
            made = {k: np.asarray(v) for k, v in call(model.prepare, copies | changed).items()}
            changed |= {
                k: v for k, v in made.items() if v.shape[:1] == values.shape and (v != v[0]).any()
            }
        return {k: v[:, None] for k, v in changed.items() if k in density.columns}

    def program(given: Any, fixed: Any, changed: Any) -> jax.Array:
        moving = graph.downstream([inputs[density.columns.index(k)] for k in changed])
        # An array that ignores the column is another sample's; a scalar may hold the constant.
        kept = [value in moving or not graph.shape(value) for value in graph.outputs]

        def one(own: Any) -> Any:
            arrays = [own.get(k, v) for k, v in zip(density.columns, fixed, strict=True)]
            results = zip(stage(graph, arrays)(given), kept, strict=True)
            return sum(each.sum() for each, keep in results if keep)

        return jax.vmap(one)(changed)

    compiled = density.cached("conditional", lambda: jax.jit(program))
    least = single[observation.entry][0] if observation.entry else -np.inf
    return on_arrays(
        lambda x: np.where(x > least, compiled(parameters, traced.arrays, varied(x)), -np.inf)
    )


def _integral(log_density: OnArrays, low: float, high: float, seen: float) -> float:
    def integrand(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = log_density(np.clip(x, np.nextafter(low, high), np.nextafter(high, low)))
        return np.where(np.isfinite(values), values, -np.inf), np.zeros(x.shape)

    grid = search_grid(low, high, np.array([seen]), 100)
    far = grid[np.abs(grid) > 1]
    if (integrand(far)[0] + np.log(np.abs(far)) > np.log(_DIVERGED)).any():
        return np.inf
    marks = find(log_density, grid)
    anchors = np.concatenate([[seen], marks.peaks, marks.inside])
    return float(integrate(integrand, low, high, anchors)[0])


def _sum(log_density: OnArrays, low: float, high: float, seen: float) -> float:
    """Sum outwards from an observed value, a window at a time, until nothing is added."""
    total, start = 0.0, np.round(np.clip(seen, np.ceil(low), np.floor(high)))
    for side, first in ((1, start), (-1, start - 1)):
        added = []
        for window in range(_WINDOWS):
            values = first + side * (window * _WINDOW + np.arange(_WINDOW))
            mass = np.exp(log_density(values[(values >= low) & (values <= high)]))
            added.append(float(np.nansum(mass)))
            total += added[-1]
            if not total < _DIVERGED or added[-1] <= 1e-13 * total:
                break
        else:
            if added[-1] >= 0.999 * added[-2]:
                return np.inf
    return total
