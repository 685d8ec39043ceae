"""Curves with normal errors: a polynomial, or any function of the user's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from akaike.data import Batch
from akaike.declare import Declaration, Model, model, positive, real
from akaike.declare.arguments import arguments
from akaike.declare.info import ModelInfo, Nesting, Observation
from akaike.declare.prepare import prepared
from akaike.densities import normal
from akaike.densities.family import POSITIVE
from akaike.errors import ModelError, checked_count
from akaike.linear_algebra import ROUNDING, Factor, project, triangle
from akaike.models.building import (
    INDEPENDENT_ROWS,
    column_names,
    ready_made,
    unused,
    with_signature,
)
from akaike.models.checks import Checked, all_within
from akaike.models.closed_form import Columns
from akaike.models.linear import Linear
from akaike.models.powers import extent
from akaike.problem import Restrictions

_CANCELLATION = 1e6  # how far the terms may exceed their sum before rounding them shows


def polynomial(degree: int, x: str = "x", y: str = "y") -> Model:
    """y ~ Normal(coef[0] + coef[1] x + ... + coef[degree] x^degree, sigma).

    It is solved in closed form in an orthogonal basis, so calendar years are safe as x.

    >>> import akaike as ak
    >>> fit = ak.fit(ak.models.polynomial(1), {"x": [0, 1, 2, 3], "y": [1, 2, 2, 5]})
    >>> fit.params["coef"].round(3), fit.k
    (array([0.7, 1.2]), 3)
    """
    size = checked_count("The degree", degree) + 1
    declarations = {"coef": real(shape=size), "sigma": positive()}
    hints, renames = Polynomial(size), column_names(x=x, y=y)
    info = ModelInfo(
        Observation("y", discrete=False, is_complete=True),
        INDEPENDENT_ROWS,
        mean=ready_made(_powers, [size], ["x", "coef"]),
        is_mean_linear=True,
        is_least_squares=True,
        nesting=Nesting("polynomial", order=degree, arguments=("x",)),
        absent_is_zero=frozenset({"coef"}),
        scales={"coef": renames.get("x", "x")},
        conditioning=hints,
    )
    return Model(
        ready_made(_polynomial_density, [size], ["x", "y"], declarations),
        f"polynomial({degree})",
        info,
        renames=renames,
        specialize=_specialize_polynomial,
        hints=hints,
    )


def _specialize_polynomial(model: Model, batch: Batch) -> tuple[Model, Batch]:
    if model.info.scales["coef"] != model.column("x"):  # `using` has given it another x
        model = replace(model, info=replace(model.info, scales={"coef": model.column("x")}))
    return all_within(["x", "y"], model, batch)


def _powers(size: int, /, x: Any, coef: Any) -> Any:
    total = 0.0 * x
    for power in reversed(range(size)):
        total = total * x + coef[power]
    return total


def _polynomial_density(size: int, /, x: Any, y: Any, coef: Any, sigma: Any) -> Any:
    return normal.logpdf(y, _powers(size, x, coef), sigma)


def _combination(design: Any, offset: Any, coef: Any) -> Any:
    return design @ coef + offset


class Polynomial(Linear):
    """Factors Chebyshev polynomials of x, and turns the result into powers without rounding."""

    def __init__(self, size: int) -> None:
        self.size = size

    def factor(self, columns: Columns, weights: np.ndarray) -> Factor:
        (centre, reach), y = extent(columns["x"]), columns["y"]
        # One more degree than is needed makes room for y without a copy.
        matrix = chebyshev.chebvander((columns["x"] - centre) / reach, self.size)
        matrix[..., -1] = y - y[:, :1]
        square = triangle(matrix, weights)
        square[:, 0, -1] += square[:, 0, 0] * y[:, 0]
        sizes = np.maximum(np.linalg.norm(square, axis=1), np.abs(square[:, 0, :1]))
        sizes[:, -1] = np.linalg.norm(square[..., -1], axis=1)
        noise, change = (
            ROUNDING * sizes[:, None] * np.tri(self.size + 1).T,
            self._change(centre, reach),
        )
        return Factor(square @ change, noise @ np.abs(change), np.zeros(len(weights)))

    def _change(self, centre: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """Column j expands x^j, by t T(i) = (T(i + 1) + T(|i - 1|)) / 2. The last is for y."""
        times_t = (np.eye(self.size + 1, k=1) + np.eye(self.size + 1, k=-1)) / 2
        times_t[0, 1] = 1
        change = np.tile(np.eye(self.size + 1), (len(centre), 1, 1))
        for j in range(1, self.size):
            change[..., j] = centre * change[..., j - 1] + reach * (change[..., j - 1] @ times_t)
        return change

    def cancels(self, columns: Columns) -> bool:
        """Say whether coefficients that are rounded to float64 would not give their curve back."""
        centre, reach = extent(columns["x"])
        growth = 2.5 * (1 + np.abs(centre / reach).item())
        return (self.size - 1) * np.log(growth) > np.log(_CANCELLATION)

    def rebased(self, model: Model, columns: Columns, held: Restrictions) -> Model:
        """Return a model of the curves that a restriction allows, in a basis that cannot cancel.

        Its free coefficients have the same slots, and the others have no effect.
        """
        centre, reach = extent(columns["x"])
        change = self._change(centre[None], reach[None])
        powers = Factor(change, ROUNDING * np.abs(change), np.zeros(1))
        ties, pinned = held.ties()[None, :-1, :-1], np.nan_to_num(held.pinned[None, :-1])
        frame = project(powers, ties, pinned).frame[0, :-1]

        def prepare(x: np.ndarray) -> dict[str, np.ndarray]:
            basis = chebyshev.chebvander((x - centre) / reach, self.size - 1)
            both = basis.reshape(*x.shape, self.size) @ frame
            return {"design": both[..., :-1], "offset": -both[..., -1]}

        options, columns_read = [_combination, "y", "sigma"], ["design", "offset", "y"]
        function = ready_made(_curve_density, options, columns_read, model.declarations)
        info = replace(model.info, mean=_combination, conditioning=None)
        return replace(
            model, function=function, info=info, prepare=prepare, specialize=None, hints=Linear()
        )


def curve(f: Callable[..., Any], y: str = "y", sigma: str | None = None) -> Model:
    """y ~ Normal(f(columns, parameters), sigma): nonlinear least squares.

    Args:
        f: Declares its columns and parameters as a model does, and returns the mean. If it has
            a ``sigma`` of its own, that of the errors is ``sigma_``.
        sigma: A column of known standard deviations. Without it, one is estimated.

    >>> import akaike as ak
    >>> def proportional(x, slope=ak.real()):
    ...     return slope * x
    >>> fit = ak.fit(ak.models.curve(proportional), {"x": [1, 2, 3], "y": [2, 5, 5]})
    >>> round(fit.params["slope"], 4), fit.k
    (1.9286, 2)
    """
    inner = f if isinstance(f, Model) else model(f)
    if inner.restrictions:
        raise ModelError("Apply fix and tie to the model that curve returns, not to f.")
    own, names = dict(arguments(inner.function)), column_names(y=y, sigma=sigma)
    response, spread = unused("y", own), unused("sigma", own)
    known = {response: names["y"]} | ({} if sigma is None else {spread: sigma})
    estimated: dict[str, Declaration] = {spread: positive()} if sigma is None else {}
    density = partial(_curve_density, inner.function, response, spread)

    def specialize(model: Model, batch: Batch) -> tuple[Model, Batch]:
        shape = batch.dataset(0).get(spread, np.zeros(0)).shape
        checked = Checked(model, batch, known if shape else [response])
        checked.within(response)
        if sigma is not None and shape:
            checked.within(spread, POSITIVE, "a standard deviation")
        return model, prepared(model, checked.finish())

    normalised = inner.info.observation.normalised
    observation = Observation(response, False, normalised, is_complete=True)
    return replace(
        inner,
        function=with_signature(density, list(known), own | estimated),
        info=ModelInfo(
            observation, inner.info.unit, mean=inner.function, is_least_squares=sigma is None
        ),
        renames={**inner.renames, **known},
        specialize=specialize,
        hints=None,
    )


def _curve_density(f: Callable[..., Any], response: str, spread: str, /, **values: Any) -> Any:
    y, sigma = values.pop(response), values.pop(spread)
    return normal.logpdf(y, f(**values), sigma)
