"""The interval of a function of the parameters: its range over their Wald ellipsoid.

The ellipsoid is that of the unconstrained parameters, with the radius of one parameter's interval.
For a linear function this is the usual interval. For any other it holds only values that the
function takes, and the interval of g(f) is g of that of f, for any monotone g.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike import runtime
from akaike.engine.runner import quick_jit
from akaike.infer.fitted import Fitted
from akaike.infer.intervals import Estimate, within
from akaike.infer.parameter_function import ParameterFunction, as_one_array, slope_along
from akaike.infer.wald import critical
from akaike.problem import ParameterSpace, TracedFunction
from akaike.tracing.rows import Mixing

_STEPS = 200
_CLOSE = 1e-10  # of the half-width: what a further step could gain, and the shortest step
_SINGULAR = 1e8  # a slope that has grown by this much is that of a pole, or of a logarithm at 0
_INSIDE = 0.998  # a squared distance at which a climb has not reached the surface
_FAR = 1e3  # in standard errors. What is the same there and four times as far is a limit
_HUGE = 1e100
_LANES = 4096  # climbs in one call
# Where rows depend on each other, each climb computes them all, and the cost is their square.
_MOST_LINKED = 256


class _Lane(NamedTuple):
    """One climb: of ``sign`` times result ``index``, over centre + frame @ z for |z| <= 1."""

    centre: Any
    frame: Any
    pinned: Any
    low: Any
    high: Any
    index: Any
    sign: Any


class Ellipsoid:
    """Finds the ends for each fit in ``fitted``, given the function's `Estimate` there."""

    def __init__(self, traced: ParameterFunction, fitted: Fitted, found: Estimate) -> None:
        self.traced, self.fitted, self.found = traced, fitted, found
        self.count = found.estimate[0].size

    def __call__(self, level: float) -> np.ndarray:
        found = self.found
        if self._row_by_row is None and self.count > _MOST_LINKED:
            sample = np.linspace(0, self.count - 1, _MOST_LINKED // 8).astype(int)
            low, high = self._limits(sample)
            shape = (-1, *[1] * (found.estimate.ndim - 1))
            limits = np.fmin.reduce(low, 1).reshape(shape), np.fmax.reduce(high, 1).reshape(shape)
            return within(found, limits, level)
        every = np.arange(self.count)
        ends = self._limits(every) if level == 1 else self._range(self._radius(level), every)
        return np.where(np.isnan(found.se), np.nan, ends.reshape(2, *found.estimate.shape))

    def _radius(self, level: float) -> np.ndarray:
        return np.asarray(critical(level, self.fitted.df(self.fitted.space.size)))[..., None]

    def _limits(self, results: np.ndarray) -> np.ndarray:
        near, far = (self._range(radius, results) for radius in (_FAR, 4 * _FAR))
        estimate = self.found.estimate.reshape(-1, self.count)[:, results]
        with np.errstate(invalid="ignore"):
            is_limit = (np.abs(far - near) <= 0.01 * np.abs(far - estimate)) & (np.abs(far) < _HUGE)
        return np.where(is_limit, far, np.array([-np.inf, np.inf])[:, None, None])

    @cached_property
    def _row_by_row(self) -> tuple[TracedFunction, list[str]] | None:
        """If each result reads one row: the function on two rows, and the columns with rows."""
        traced, shape = self.traced, self.found.estimate.shape[1:]
        names = [k for k, each in traced.columns.items() if each.shape[:1] == shape[:1] != ()]
        if len(traced.density.shapes) > 1 or not names or shape[0] <= 2:
            return None
        layouts = traced.layouts(names)
        if layouts.dependence(None) != (Mixing.NONE, ((0, 0),)):
            return None
        short = layouts.at([2])
        return None if short is None else (short, names)

    def _range(self, radius: Any, results: np.ndarray) -> np.ndarray:
        """Return 2 x fits x results: the least and the most."""
        fitted, traced = self.fitted, self.traced
        density, by_row = self._row_by_row or (traced.density, [])
        held, problem = fitted.own_restrictions or fitted.restricted.restrictions, fitted.problem
        fits, ties = len(fitted.datasets), held.ties()
        moving = np.nan_to_num(fitted.slot_cov_factor) * ~fitted.solution.no_se[..., None]
        each_fit = (
            held.expand(np.nan_to_num(fitted.solution.point)),
            ties @ (radius * moving),
            np.broadcast_to(held.pinned, (fits, fitted.space.entry_count)),
            problem.low[fitted.datasets],
            problem.high[fitted.datasets],
        )
        side, fit, index = np.indices((2, fits, len(results))).reshape(3, -1)
        in_row = self.count // self.found.estimate.shape[1] if by_row else self.count
        row, index = np.divmod(results[index], in_row)
        places = tuple((each.shape, each.tobytes()) for each in traced.places.values())
        key = "ellipsoid", fitted.space.signature, places
        program = density.cached(key, lambda: _program(density, fitted.space, traced.places))
        shared = {k: each for k, each in traced.columns.items() if k not in by_row}
        width, climbed = min(_LANES, 8 ** int(np.ceil(np.log2(len(side)) / 3))), []
        for first in range(0, len(side), width):
            at = np.minimum(first + np.arange(width), len(side) - 1)
            lanes = _Lane._make(
                [*(each[fit[at]] for each in each_fit), index[at], 2.0 * side[at] - 1]
            )
            own = {name: traced.columns[name][row[at, None].repeat(2, 1)] for name in by_row}
            with runtime.scope():
                climbed.append(np.asarray(program(lanes, own, shared)))
        reached, passed = np.concatenate(climbed)[: len(side)].T.reshape(2, 2, fits, -1)
        return np.stack([np.fmin(reached[0], passed[1]), np.fmax(reached[1], passed[0])])


def _program(
    density: TracedFunction, space: ParameterSpace, places: dict[str, np.ndarray]
) -> Callable[..., Any]:
    def run(lane: _Lane, own: dict, shared: dict) -> jax.Array:
        function = as_one_array(density, [(shared | own)[name] for name in density.columns])

        def height(z: jax.Array) -> jax.Array:
            point = lane.centre + lane.frame @ z
            entries = jnp.concatenate(space.values(point, lane.pinned, lane.low, lane.high, jnp))
            return lane.sign * function([entries[at] for at in places.values()]).ravel()[lane.index]

        return lane.sign * _climb(height, space.size)

    return quick_jit(jax.vmap(run, (0, 0, None)))


class _Climb(NamedTuple):
    """The best point so far, and the step to try next: a ``share`` of the way to its target."""

    z: Any
    most: Any
    heading: Any
    steepness: Any
    promise: Any  # what the whole step would gain, were the function linear
    share: Any
    least: Any
    centre: Any  # the height and the steepness at z = 0
    steps: Any


def _climb(height: Callable[[jax.Array], jax.Array], size: int) -> jax.Array:
    """Return the most of a function on the unit ball, and the least that was met on the way.

    Each step heads for the point of the ball that is best by the slope (Frank and Wolfe 1956),
    and is shortened until it gains. From the centre, one step solves a linear predictor.
    """

    def going(now: _Climb) -> jax.Array:
        promising = now.promise > _CLOSE * (now.most - now.centre[0])
        return (now.steps == 0) | (promising & (now.share > _CLOSE) & (now.steps < _STEPS))

    def step(now: _Climb) -> _Climb:
        z = now.z + now.share * now.heading
        value, slope = jax.vmap(partial(slope_along, height, z), out_axes=(None, 0))(np.eye(size))
        steepness = jnp.abs(slope).max()
        direction = slope / steepness  # the squares of the slope itself may underflow
        heading = direction / jnp.sqrt(direction @ direction) - z
        gained = z, value, heading, steepness, slope @ heading, jnp.minimum(2 * now.share, 1.0)
        stayed = *now[:5], now.share / 4
        best = (jnp.where(value > now.most, *pair) for pair in zip(gained, stayed, strict=True))
        centre = jnp.where(now.steps == 0, jnp.stack([value, steepness]), now.centre)
        return _Climb._make([*best, jnp.fmin(now.least, value), centre, now.steps + 1])

    origin = np.zeros(size)
    start = _Climb(origin, -np.inf, origin, 0.0, 0.0, 1.0, np.inf, np.zeros(2), 0)
    end = lax.while_loop(going, step, jax.tree.map(np.asarray, start))
    steep = _SINGULAR * end.centre[1]
    is_singular = (end.steepness > steep) & (end.z @ end.z < _INSIDE)
    # Past a pole of a ratio, the function comes back from the other side.
    changes_sign = is_singular & (end.centre[0] - end.least > steep / 100)
    return jnp.stack(
        [jnp.where(is_singular, np.inf, end.most), jnp.where(changes_sign, -np.inf, end.least)]
    )
