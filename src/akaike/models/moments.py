"""For each family of distributions: rough estimates from a sample, its location and its width."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from akaike.densities import FAMILIES, Family
from akaike.models.building import choose

_EULER = np.euler_gamma
_GUMBEL_SD, _LOGISTIC_SD = np.pi / np.sqrt(6), np.pi / np.sqrt(3)


class Sample:
    """Summaries of weighted values. Widths are never 0, so that they can start a scale."""

    def __init__(self, values: np.ndarray, weights: Any = 1.0) -> None:
        weights = np.broadcast_to(weights, values.shape)
        kept = np.isfinite(values) & (weights > 0)
        self.values = values[kept] if kept.any() else np.ones(1)
        self.weights = weights[kept] if kept.any() else np.ones(1)
        self.mean = np.average(self.values, weights=self.weights)

    @cached_property
    def sd(self) -> float:
        variance = np.average((self.values - self.mean) ** 2, weights=self.weights)
        return np.sqrt(variance) or 0.1 * abs(self.mean) or 1.0

    @cached_property
    def median(self) -> float:
        order = np.argsort(self.values)
        below = np.cumsum(self.weights[order])
        middle = [np.searchsorted(below, below[-1] / 2, side) for side in ("left", "right")]  # type: ignore[call-overload]
        return self.values[order[middle]].mean()

    @cached_property
    def mad(self) -> float:
        return Sample(np.abs(self.values - self.median), self.weights).median or self.sd

    @cached_property
    def log(self) -> "Sample":
        return Sample(np.log(np.where(self.values > 0, self.values, np.nan)), self.weights)

    @property
    def size(self) -> float:
        return self.mean if self.mean > 0 else 0.1


class Moments(NamedTuple):
    """``location`` and ``width`` are functions of the parameters, for ordering and comparing.

    ``width`` is None where a member cannot collapse onto a point. ``concave`` says that the
    likelihood has one maximum, also with censoring.
    """

    guess: Callable[[Sample], tuple[float, ...]]
    location: Callable[..., Any]
    width: Callable[..., Any] | None = None
    concave: bool = False


def _first(*parameters: Any) -> Any:
    return parameters[0]


def _second(*parameters: Any) -> Any:
    return parameters[1]


def _per_shape(shape: Any, scale: Any) -> Any:
    return 1 / shape


def _gumbel(s: Sample) -> tuple[float, float]:
    return s.mean - _EULER * s.sd / _GUMBEL_SD, s.sd / _GUMBEL_SD


def _beta(s: Sample) -> tuple[float, float]:
    mean = np.clip(s.mean, 1e-6, 1 - 1e-6)
    total = max(mean * (1 - mean) / s.sd**2 - 1, 0.1)
    return mean * total, (1 - mean) * total


MOMENTS = {
    "normal": Moments(lambda s: (s.mean, s.sd), _first, _second, True),
    "lognormal": Moments(lambda s: (s.log.mean, s.log.sd), _first, _second, True),
    "exponential": Moments(lambda s: (1 / s.size,), lambda rate: 1 / rate, None, True),
    "gamma": Moments(
        lambda s: ((s.size / s.sd) ** 2, s.size / s.sd**2),
        lambda shape, rate: shape / rate,
        lambda shape, rate: shape**-0.5,
    ),
    "weibull": Moments(
        lambda s: (_GUMBEL_SD / s.log.sd, np.exp(s.log.mean + _EULER * s.log.sd / _GUMBEL_SD)),
        _second,
        _per_shape,
        True,
    ),
    "loglogistic": Moments(
        lambda s: (_LOGISTIC_SD / s.log.sd, np.exp(s.log.mean)), _second, _per_shape, True
    ),
    "lomax": Moments(
        lambda s: (2.0, 2.4 * np.exp(s.log.median)),
        lambda shape, scale: scale * np.expm1(np.log(2) / shape),
    ),
    "logistic": Moments(lambda s: (s.mean, s.sd / _LOGISTIC_SD), _first, _second, True),
    "laplace": Moments(lambda s: (s.median, s.sd / np.sqrt(2)), _first, _second),
    "cauchy": Moments(lambda s: (s.median, s.mad), _first, _second),
    "gumbel": Moments(_gumbel, _first, _second, True),
    "student_t": Moments(lambda s: (s.median, 1.3 * s.mad, 4.0), _first, _second),
    "gev": Moments(lambda s: (*_gumbel(s), 0.0), _first, _second),
    "beta": Moments(_beta, lambda a, b: a / (a + b), lambda a, b: np.sqrt(1 / a + 1 / b)),
    "poisson": Moments(lambda s: (s.size,), _first, None, True),
    "negative_binomial": Moments(
        lambda s: (s.size, s.size**2 / max(s.sd**2 - s.size, 0.1 * s.size)), _first
    ),
    "geometric": Moments(lambda s: (1 / (1 + s.size),), lambda p: 1 / p, None, True),
}


def family_named(name: str) -> tuple[Family, Moments]:
    moments = choose("family", name, MOMENTS)
    return FAMILIES[name], moments
