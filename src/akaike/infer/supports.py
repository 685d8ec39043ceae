"""The usual supports of a density, for a model that does not say which one it has."""

from collections.abc import Iterator

import numpy as np

Range = tuple[float, float]

_OF_ANY = [(-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0), (1.0, np.inf)]
_OF_CORRELATIONS_AND_ANGLES = [(-1.0, 1.0), (-np.pi, np.pi), (0.0, 2 * np.pi)]

# The finite ends of those supports, at which a density may jump.
USUAL_ENDS = np.unique([*_OF_ANY, *_OF_CORRELATIONS_AND_ANGLES])[1:-1]

# In log-density: a larger step between 0 and the smallest value tried is no slope, but a jump.
_JUMP = 0.01


def jumps_at_zero(values: np.ndarray, logs: np.ndarray) -> bool:
    """Say whether a log-density on a sorted grid gives 0 a probability of its own.

    A total cannot tell: it hardly changes with a small probability, or a low density, at 0.
    """
    after = int(np.searchsorted(values, 0, "right"))
    if not (0 < after < len(values) and values[after - 1] == 0 and -np.inf < logs[after - 1] < 0):
        return False
    return not abs(logs[after] - logs[after - 1]) < _JUMP


def ways_to_total(
    data: np.ndarray, discrete: bool | None, support: Range | None
) -> Iterator[tuple[bool, Range]]:
    """Yield whether to sum, and over what, for all that the data allow, the widest first.

    A formula is often finite outside its support, as an exponential's is below 0.
    """
    least, most = float(data.min()), float(data.max())
    if discrete is not None:
        kinds = [bool(discrete)]
    else:
        kinds = [True, False] if (data % 1 == 0).all() else [False]
    for summed in kinds:
        if support is not None:
            yield summed, (float(support[0]), float(support[1]))
            continue
        special = [(0.0, most), (1.0, most)] if summed else _OF_CORRELATIONS_AND_ANGLES
        for low, high in [*_OF_ANY, *special]:
            if low <= least <= most <= high:
                yield summed, (low, high)
