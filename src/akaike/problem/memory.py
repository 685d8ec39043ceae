"""Arrays that XLA reads without a copy."""

import math

import numpy as np

_ALIGNMENT = 64  # bytes in a cache line. XLA copies an array that starts elsewhere


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return an empty array that starts on a cache line, which NumPy's own need not."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    return raw[-raw.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)
