"""Estimates with standard errors, their Wald intervals, and their average over models."""

from dataclasses import dataclass, field
from numbers import Real
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from akaike.errors import ModelError


def checked_level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ModelError(f"A level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def critical(level: float) -> float:
    """Return the z for which a standard normal lies within -z to z with this probability."""
    return -NormalDist().inv_cdf((1 - checked_level(level)) / 2)


class Scale(NamedTuple):
    """The map from intervals onto the real line: the identity, a logarithm or a logit."""

    low: Any
    high: Any

    @property
    def bounded(self) -> np.ndarray:
        return np.isfinite(self.low) | np.isfinite(self.high)

    @np.errstate(all="ignore")
    def forward(self, value: Any) -> np.ndarray:
        above = np.where(np.isfinite(self.low), np.log(value - self.low), 0.0)
        below = np.where(np.isfinite(self.high), np.log(self.high - value), 0.0)
        return np.where(self.bounded, above - below, value)

    @np.errstate(all="ignore")
    def slope(self, value: Any) -> np.ndarray:
        steepness = np.divide(1, value - self.low) + np.divide(1, self.high - value)
        return np.where(self.bounded, steepness, 1.0)

    @np.errstate(all="ignore")
    def back(self, place: Any) -> np.ndarray:
        low, high = self
        lower, upper = np.isfinite(low), np.isfinite(high)
        between = low + (high - low) / (1 + np.exp(-place))
        one_sided = np.where(lower, low + np.exp(place), high - np.exp(-place))
        return np.where(lower & upper, between, np.where(lower | upper, one_sided, place))


@np.errstate(all="ignore")
def wald(estimate: Any, se: Any, scale: Scale, level: float) -> np.ndarray:
    """Return the low and high ends, symmetric on the scale that has no bounds."""
    reach, place = critical(level) * se * scale.slope(estimate), scale.forward(estimate)
    return np.where(se == 0, estimate, scale.back(np.stack([place - reach, place + reach])))


def plain(values: Any) -> Any:
    """Return an array as it is, and a single number as a Python float."""
    return values if np.ndim(values) else float(values)


class Band(NamedTuple):
    """A prediction of the mean, and the ends of its confidence interval."""

    estimate: Any
    low: Any
    high: Any


@dataclass(frozen=True, eq=False)
class Estimate:
    """A function of the parameters, and its standard error. ``limits`` is its range, if known."""

    estimate: Any
    se: Any
    limits: tuple[float, float] = field(default=(-np.inf, np.inf), repr=False)

    def confint(self, level: float = 0.95) -> tuple[Any, Any]:
        """Return the Wald interval, as (low, high)."""
        low, high = wald(self.estimate, self.se, Scale(*self.limits), level)
        return plain(low), plain(high)


def first(many: Estimate) -> Estimate:
    return Estimate(plain(many.estimate[0]), plain(many.se[0]), many.limits)


def prediction(mean: Estimate, interval: float | None) -> Any:
    return mean.estimate if interval is None else Band(mean.estimate, *mean.confint(interval))


def averaged(weight: np.ndarray, each: Estimate) -> Estimate:
    """Average over a leading axis of models, with weights that sum to 1.

    se = sqrt(sum of w (se^2 + (estimate - average)^2)), as in Burnham and Anderson (2004).
    """
    mean = np.tensordot(weight, each.estimate, 1)
    variance = np.tensordot(weight, np.square(each.se) + np.square(each.estimate - mean), 1)
    return Estimate(plain(mean), plain(np.sqrt(variance)), each.limits)
