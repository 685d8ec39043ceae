"""Find the runs of a sorted sample that lie much closer together than the values around them."""

import numpy as np

# The numbers of values in a run. Ordinary starts find the components that hold more.
_LENGTHS = (3, 5, 8, 14, 24, 48)
# The runs that are kept of each length.
_RUNS = 3
# A run is set against its surroundings: so many times its length on either side.
_SURROUNDINGS = 1


def tight_runs(values: np.ndarray) -> list[np.ndarray]:
    """Return the tightest runs of several lengths. Those of one length do not overlap."""
    runs, count = [], len(values)
    for length in (each for each in _LENGTHS if 2 * each <= count):
        first = np.arange(count - length + 1)
        last = first + length - 1
        below = np.maximum(first - _SURROUNDINGS * length, 0)
        above = np.minimum(last + _SURROUNDINGS * length, count - 1)
        inside, around = values[last] - values[first], values[above] - values[below]
        # On equal values a component can only collapse.
        tightness = around / (above - below) / np.where(inside > 0, inside, np.inf)
        for _ in range(_RUNS):
            if tightness[at := tightness.argmax()] > 0:
                runs.append(values[at : at + length])
                tightness[np.abs(first - at) < length] = 0
    return runs
