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
from akaike.declare.columns import prepared
from akaike.densities import normal
from akaike.densities.family import POSITIVE
from akaike.errors import ModelError
from akaike.models.checks import Checked
from akaike.models.linear import ROUNDING, Columns, Factor, Linear, project, triangle
from akaike.models.parts import column_names, signed, state_of, unused, whole

_CANCELLATION = 1e6  # how far the terms may exceed their sum before rounding them shows


def polynomial(degree: int, x: str = "x", y: str = "y") -> Model:
    """y ~ Normal(coef[0] + coef[1] x + ... + coef[degree] x^degree, sigma).

    It is solved in closed form in an orthogonal basis, so calendar years are safe as x.

    >>> import akaike as ak
    >>> fit = ak.fit(ak.models.polynomial(1), {"x": [0, 1, 2, 3], "y": [1, 2, 2, 5]})
    >>> fit.params["coef"].round(3), fit.k
    (array([0.7, 1.2]), 3)
    """
    size = whole("The degree", degree) + 1
    declarations = {"coef": real(shape=size), "sigma": positive()}
    return Model(
        signed(_polynomial_density, ["x", "y"], declarations),
        f"polynomial({degree})",
        mean=signed(_polynomial_mean, ["x", "coef"]),
        response="y",
        discrete=False,
        rows="independent",
        renames=column_names(x=x, y=y),
        specialize=_specialize_polynomial,
        structure=Polynomial(size),
    )


def _polynomial_mean(x: Any, coef: Any, anchor: Any = None, anchored: Any = 0.0) -> Any:
    total = 0.0 * x
    for power in reversed(range(len(coef))):
        total = total * x + (coef[power] if anchor is None else coef[power] - anchor[..., power])
    return anchored + total


def _polynomial_density(y: Any, sigma: Any, **rest: Any) -> Any:
    return normal.logpdf(y, _polynomial_mean(**rest), sigma)


class Polynomial(Linear):
    """Factors Chebyshev polynomials of x, and turns the result into powers without rounding."""

    def __init__(self, size: int) -> None:
        self.size = size

    def factor(self, columns: Columns, weights: np.ndarray) -> Factor:
        return self.in_powers(self.in_basis(columns, weights), columns["x"])

    def in_basis(self, columns: Columns, weights: np.ndarray) -> Factor:
        (centre, reach), y = _extent(columns["x"]), columns["y"]
        basis = chebyshev.chebvander((columns["x"] - centre) / reach, self.size - 1)
        square = triangle(np.concatenate([basis, (y - y[:, :1])[..., None]], -1), weights)
        square[:, 0, -1] += square[:, 0, 0] * y[:, 0]
        sizes = np.maximum(np.linalg.norm(square, axis=1), np.abs(square[:, 0, :1]))
        sizes[:, -1] = np.linalg.norm(square[..., -1], axis=1)
        noise = ROUNDING * sizes[:, None] * np.tri(self.size + 1).T
        return Factor(square, noise, np.zeros(len(y)))

    def in_powers(self, factor: Factor, x: np.ndarray) -> Factor:
        centre, reach = _extent(x)
        # Column j of the change expands x^j, by t T(i) = (T(i + 1) + T(|i - 1|)) / 2.
        times_t = (np.eye(self.size + 1, k=1) + np.eye(self.size + 1, k=-1)) / 2
        times_t[0, 1] = 1
        change = np.tile(np.eye(self.size + 1), (len(x), 1, 1))
        for j in range(1, self.size):
            change[..., j] = centre * change[..., j - 1] + reach * (change[..., j - 1] @ times_t)
        return Factor(factor.triangle @ change, factor.noise @ np.abs(change), factor.constant)

    def anchor(self, x: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
        """Return a function that gives the least-squares coefficients and curve at any x."""
        x, y = x[None], y[None]
        factor = self.in_basis({"x": x, "y": y}, np.ones(x.shape))
        unrestricted = np.eye(self.size)[None], np.zeros((1, self.size))
        series = project(factor, *unrestricted).coef[0]
        coef = project(self.in_powers(factor, x), *unrestricted).coef[0]
        centre, reach = (each.item() for each in _extent(x))
        return lambda x: {
            "anchor": np.broadcast_to(coef, (*x.shape, self.size)),
            "anchored": chebyshev.chebval((x - centre) / reach, series),
        }


def _extent(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = x.min(-1, keepdims=True), x.max(-1, keepdims=True)
    return (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)


def _specialize_polynomial(model: Model, batch: Batch) -> tuple[Model, Batch]:
    """Where the powers cancel, write the mean as a departure from the least-squares curve.

    Coefficients rounded to float64 would not give that curve back.
    """
    checked, structure = Checked(model, batch, ["x", "y"]), model.structure
    assert isinstance(structure, Polynomial)
    x, y = checked.within("x"), checked.within("y")
    x, y = np.where(checked.usable_rows(), [x, y], 0.0)
    low, high = np.minimum.reduceat(x, checked.starts), np.maximum.reduceat(x, checked.starts)
    growth = 2.5 * (1 + np.abs(low + high) / np.where(high > low, high - low, np.inf)).max()
    if (structure.size - 1) * np.log(growth) < np.log(_CANCELLATION):
        return model, checked.finish()
    rows = [checked.rows(i) for i in range(batch.size)]
    anchors = [structure.anchor(x[each], y[each]) for each in rows]
    parts = [anchor(x[each]) for anchor, each in zip(anchors, rows, strict=True)]
    checked.made = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return replace(
        model,
        function=signed(_polynomial_density, ["x", "y", *checked.made], model.declarations),
        mean=signed(_polynomial_mean, ["x", "coef", *checked.made]),
        prepare=lambda x, _dataset=None: state_of(anchors, _dataset)(x),
    ), checked.finish()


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

    return replace(
        inner,
        function=signed(density, list(known), own | estimated),
        mean=inner.function,
        response=response,
        discrete=False,
        renames={**inner.renames, **known},
        specialize=specialize,
    )


def _curve_density(f: Callable[..., Any], response: str, spread: str, /, **values: Any) -> Any:
    y, sigma = values.pop(response), values.pop(spread)
    return normal.logpdf(y, f(**values), sigma)
