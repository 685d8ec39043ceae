"""Widen the float32 that creeps into a trace, as it does with a constant made outside a fit."""

from typing import Any

import numpy as np

# A whole number of 256ths, such as 0.375, is exact in a narrow float, and is taken as meant.
_EXACT_FRACTIONS = 256
# A narrow constant was typed, and not computed, if it has so few decimal digits or binary ones.
# float32 holds about 7 and 24.
_TYPED_DIGITS, _TYPED_BITS = 5, 16
_INSPECTED = 1000  # numbers of each array. One is enough for a warning, and text is slow


def is_narrow(dtype: Any) -> bool:
    """Say whether this is a floating-point type with fewer digits than float64."""
    return isinstance(dtype, np.dtype) and dtype in (np.float32, np.float16, np.complex64)


def wide_type(dtype: Any) -> Any:
    """Return the wide form of a narrow type, and anything else as it is."""
    return np.promote_types(dtype, np.float64) if is_narrow(dtype) else dtype


def widen(array: Any) -> Any:
    """Read a narrow float as the shortest decimal that rounds to it: 0.1 was meant as 0.1."""
    if not is_narrow(array.dtype):
        return array
    if array.dtype.kind == "c":
        return np.asarray(widen(array.real) + 1j * widen(array.imag))
    exact = array.astype(np.float64)
    with np.errstate(invalid="ignore"):
        is_exact = exact * _EXACT_FRACTIONS % 1 == 0
        return np.where(is_exact, exact, array.astype(str).astype(np.float64))


def first_rounded(array: Any) -> float | None:
    """Return a number of a narrow array whose lost digits `widen` cannot restore, if it has one."""
    if not is_narrow(array.dtype):
        return None
    values = widen(array.real.ravel()[:_INSPECTED])
    mantissas, _ = np.frexp(values)
    for value in values[np.isfinite(values) & (mantissas * 2**_TYPED_BITS % 1 != 0)]:
        if float(f"{value:.{_TYPED_DIGITS}g}") != value:
            return float(value)
    return None
