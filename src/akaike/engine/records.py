"""The records that enter and leave the compiled program, each packed into one row of numbers.

One array in and one out keeps both the compilation and each call short.
"""

import math
from functools import cache
from typing import Any

import numpy as np


class Stop:
    """Why a lane ended. These are plain numbers, since NumPy is slow to compare with an enum."""

    STILL_CLIMBING = 0  # it ran out of steps
    REGULAR = 1  # zero gradient, and a curvature that is negative and no longer changes
    STATIONARY = 2  # zero gradient, but no more is known
    TAIL = 3  # on its way to a limit, until rounding noise took over
    STALLED = 4  # no step goes up, though the gradient says that one should
    UNDEFINED = 5  # the start has no finite value or derivatives
    KINK = 6  # stalled, and no direction leads up


class Packing:
    """Named arrays, side by side along a last axis."""

    def __init__(self, **shapes: tuple[int, ...]) -> None:
        self.shapes = shapes
        self.places: dict[str, slice] = {}
        self.width = 0
        self._indices: dict[str, Any] = {}
        for name, shape in shapes.items():
            self.places[name] = slice(self.width, self.width + math.prod(shape))
            self._indices[name] = ..., self.places[name] if shape else self.width
            self.width += math.prod(shape)

    def read(self, rows: Any, name: str) -> Any:
        field, shape = rows[self._indices[name]], self.shapes[name]
        return field.reshape(rows.shape[:-1] + shape) if len(shape) > 1 else field


@cache
def lane_packing(slots: int, entries: int, families: int) -> Packing:
    """A lane maximises over z, from ``start``, at the point ``offset + frame @ z``.

    ``reach`` limits each step, ``max_loop_trips`` the trips of a while loop in the model, and ``blocks``
    the blocks of rows that count. A regular maximum is reached at a decrement of ``tolerance``.
    ``lengths`` are the true numbers of rows.
    """
    vector = (slots,)
    return Packing(
        **dict.fromkeys(("start", "offset", "max_step", "low", "high"), vector),
        basis=(slots, slots),
        pinned=(entries,),
        lengths=(families,),
        **dict.fromkeys(("limit", "damping", "max_loop_trips", "blocks", "tolerance"), ()),
    )


@cache
def result_packing(slots: int) -> Packing:
    return Packing(
        **dict.fromkeys(("value", "decrement", "tail_error", "blocked", "stop", "steps"), ()),
        **dict.fromkeys(("point", "gradient", "score_squares", "pivots"), (slots,)),
        elimination=(slots, slots),
        rounding_error=(),
    )


@cache
def _no_end(slots: int) -> np.ndarray:
    end = LaneResults(np.zeros(result_packing(slots).width), slots)
    end.value[()], end.stop[()], end.point[:] = -np.inf, Stop.UNDEFINED, np.nan
    return end.buffer


class LaneResults:
    """Where lanes ended. Indexing works on the leading axes, and each field is a writable view.

    Attributes:
        value, point, gradient: The log-likelihood at the end, the place, and the slope there.
        decrement: Twice what a Newton step would gain; in a tail, all that is left to gain.
        doubt: In a tail, the error of that estimate.
        blocked: Whether a higher point had to be refused for lack of finite derivatives.
        scale: The squared sensitivity to each coordinate.
        pivots, elimination: The information is E^-1 diag(pivots) E^-T.
        noise: The rounding noise in ``value``, once measured.
    """

    def __init__(self, rows: np.ndarray, slots: int) -> None:
        self.buffer, self.slots = rows, slots

    @classmethod
    def nowhere(cls, shape: tuple[int, ...], slots: int) -> "LaneResults":
        rows = np.empty((*shape, result_packing(slots).width))
        rows[:] = _no_end(slots)
        return cls(rows, slots)

    def __getattr__(self, name: str) -> np.ndarray:
        if name.startswith("_"):
            raise AttributeError(name)
        view = vars(self)[name] = result_packing(self.slots).read(self.buffer, name)
        return view

    def __getitem__(self, index: Any) -> "LaneResults":
        return LaneResults(self.buffer[index], self.slots)

    def __setitem__(self, index: Any, other: "LaneResults") -> None:
        self.buffer[index] = other.buffer

    def beside(self, other: "LaneResults") -> "LaneResults":
        """Join tasks x starts to more starts of the same tasks."""
        return LaneResults(np.concatenate([self.buffer, other.buffer], 1), self.slots)

    @property
    def cov_factor(self) -> np.ndarray:
        """A square root of the covariance, and so a frame in which the curvature is 1."""
        return self.elimination.mT / np.sqrt(np.abs(self.pivots))[..., None, :]
