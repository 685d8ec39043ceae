"""Whether some columns are combinations of others."""

import numpy as np

# Of a column's length: what is left of it after projection, if it lies in the other design's span.
# It leaves room for the rounding error of an ill-conditioned design, but not for a real column.
_IN_SPAN = 1e-7
_TINY = 1e-300  # added to a length, so that a column of zeros can be divided by it


def spans(basis: np.ndarray, columns: np.ndarray) -> bool:
    basis, columns = (each / (np.linalg.norm(each, axis=0) + _TINY) for each in (basis, columns))
    rest = columns - basis @ np.linalg.lstsq(basis, columns)[0]
    return bool((np.linalg.norm(rest, axis=0) < _IN_SPAN).all())
