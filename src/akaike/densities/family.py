"""The record of a distribution family, and all that its formulas need not repeat."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from akaike import runtime
from akaike.criteria import float_arrays
from akaike.densities.special import log, log1mexp
from akaike.densities.tails import Tails, bounded


class Support(NamedTuple):
    """The values between ``low`` and ``high``, with ``low`` itself if ``closed``.

    >>> COUNTS.contains(np.array([0, 1.5, -1]))
    array([ True, False, False])
    """

    low: float
    high: float
    closed: bool = False
    whole: bool = False

    def contains(self, x: ArrayLike) -> Any:
        """Say which values some member of the family can produce."""
        xp, value = float_arrays(x)
        inside = (value >= self.low if self.closed else value > self.low) & (value < self.high)
        return inside & (value == xp.floor(value)) if self.whole else inside

    def __str__(self) -> str:
        ends = f"{'[' if self.closed else '('}{self.low:g}, {self.high:g})"
        return f"{'whole ' if self.whole else ''}numbers in {ends}"


REAL = Support(-math.inf, math.inf)
POSITIVE = Support(0.0, math.inf)
NONNEGATIVE = Support(0.0, math.inf, closed=True)
UNIT = Support(0.0, 1.0)
COUNTS = Support(0.0, math.inf, closed=True, whole=True)


@partial(jax.jit, static_argnums=(0, 1))
def _compiled(formula: Callable[..., Array], subject: Any, *values: Array) -> Array:
    return formula(subject, *values)


def evaluate(formula: Callable[..., Array], subject: Any, *values: Any) -> Any:
    """Return formula(subject, *values): NumPy float64 for plain values outside any trace."""
    xp, *arrays = float_arrays(*values)
    if xp is np:
        with runtime.scope():
            # Copies, because JAX may cache one array's conversion across both precisions.
            result = _compiled(formula, subject, *(array.copy() for array in arrays))
            if not isinstance(result, jax.core.Tracer):
                return np.array(result)[()]
    return _compiled(formula, subject, *arrays)


def on_support(support: Support, x: Array, formula: Callable[[Array], Array]) -> Array:
    """Return formula(x) on the support and -inf off it, with zero derivatives there."""
    inside = support.contains(x)
    value = formula(jnp.where(inside, x, 0.0 if support.whole else 0.5))
    return jnp.where(inside, value, jnp.where(jnp.isnan(x), jnp.nan, -jnp.inf))


@dataclass(frozen=True)
class Family:
    """A family of distributions. Methods take the parameters by position or by name, and broadcast.

    A parameter outside its range gives NaN. ``known`` names arguments that come before the
    parameters and are not estimated, such as a binomial's ``trials``.

    >>> from akaike.densities import weibull
    >>> weibull.parameters
    {'shape': 'positive', 'scale': 'positive'}
    """

    name: str
    support: Support
    _kinds: tuple[str, ...] = field(repr=False)
    _density: Callable[..., Array] = field(repr=False)
    _tails: Callable[..., Tails] = field(repr=False)
    known: tuple[str, ...] = ()

    @property
    def parameters(self) -> dict[str, str]:
        """Each parameter's name, in order, with "real", "positive" or "unit"."""
        names = list(inspect.signature(self._density).parameters)[1 + len(self.known) :]
        return dict(zip(names, self._kinds, strict=True))

    @property
    def discrete(self) -> bool:
        """Whether `logpdf` is a probability mass."""
        return self.support.whole

    def logpdf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Any:
        """ln f(x), a density or a mass, and -inf outside the support.

        >>> from akaike.densities import exponential
        >>> exponential.logpdf([2, -1], rate=1)
        array([ -2., -inf])
        """
        return evaluate(_logpdf, self, *self._bind(x, args, kwargs))

    logpmf = logpdf

    def logcdf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Any:
        """ln P(X <= x).

        >>> from akaike.densities import normal
        >>> print(normal.logcdf(-40, 0, 1).round(6))
        -804.608442
        """
        return evaluate(_logcdf, self, *self._bind(x, args, kwargs))

    def logsf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Any:
        """ln P(X > x).

        >>> from akaike.densities import weibull
        >>> print(weibull.logsf(30, shape=2, scale=1).round(6))
        -900.0
        """
        return evaluate(_logsf, self, *self._bind(x, args, kwargs))

    def log_interval(
        self, lower: ArrayLike, upper: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike
    ) -> Any:
        """ln P(lower < X <= upper). Either end may be infinite; an empty interval gives -inf.

        >>> from akaike.densities import exponential
        >>> exponential.log_interval(1000, [1001, np.inf], rate=1).round(3)
        array([-1000.459, -1000.   ])
        """
        return evaluate(_log_interval, self, lower, *self._bind(upper, args, kwargs))

    def _bind(self, x: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        try:
            return inspect.signature(self._density).bind(x, *args, **kwargs).args
        except TypeError as error:
            names = ", ".join([*self.known, *self.parameters])
            raise TypeError(f"The {self.name} family takes {names}: {error}.") from None


def _checked(family: Family, value: Array, arguments: tuple[Array, ...]) -> Array:
    kinds = ("positive",) * len(family.known) + family._kinds
    for kind, argument in zip(kinds, arguments, strict=True):
        low, high = -math.inf if kind == "real" else 0, 1 if kind == "unit" else math.inf
        value = jnp.where((argument >= low) & (argument <= high), value, jnp.nan)
    return value


def _logpdf(family: Family, x: Array, *arguments: Array) -> Array:
    value = on_support(family.support, x, lambda x: family._density(x, *arguments))
    return _checked(family, value, arguments)


def _both_tails(family: Family, x: Array, *arguments: Array) -> Tails:
    below = x < family.support.low if family.discrete else x <= family.support.low
    above = x >= family.support.high
    inner = jnp.where(below | above, 0.5, x)
    tails = family._tails(jnp.floor(inner) if family.discrete else inner, *arguments)
    lower, upper = bounded(below, above, tails)
    return _checked(family, lower, arguments), _checked(family, upper, arguments)


def _logcdf(family: Family, *values: Array) -> Array:
    return _both_tails(family, *values)[0]


def _logsf(family: Family, *values: Array) -> Array:
    return _both_tails(family, *values)[1]


def _log_interval(family: Family, lower: Array, upper: Array, *arguments: Array) -> Array:
    # Both ends go through one copy of the formula, which halves the program.
    ends = jnp.stack(jnp.broadcast_arrays(lower, upper, *arguments)[:2])
    cdf, sf = _both_tails(family, ends, *arguments)
    left = cdf[1] < sf[0]
    whole, cut = jnp.where(left, cdf[1], sf[0]), jnp.where(left, cdf[0], sf[1])
    empty = cut >= whole
    log_share = jnp.where(empty, -1.0, cut - whole)
    value = jnp.where(empty, -jnp.inf, whole + log1mexp(log_share))
    if family.discrete:
        return value
    # Across a sliver the two tails cancel, and the midpoint rule is the more accurate.
    width = upper - lower
    room = jnp.minimum(lower - family.support.low, family.support.high - upper)
    sliver = (cut - whole > -1e-5) & (width > 0) & (width < 1e-4 * room)
    middle = jnp.where(sliver, lower + width / 2, 0.5)
    midpoint_rule = family._density(middle, *arguments) + log(jnp.where(sliver, width, 1.0))
    return jnp.where(sliver, midpoint_rule, value)
