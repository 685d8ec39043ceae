"""The design for new data, unless a term would mean something else there than in the fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from akaike.errors import DataError, ModelError
from akaike.formulas.design import Encoder, aligned

Columns = Mapping[str, np.ndarray]

# Two evaluations of a term may differ by this share of its largest value. That allows for rounding
# in another order, and a term that reads other rows changes by far more.
_ROUNDING = 1e-12


def new_design(encoder: Encoder, spec: Any, fitted: Columns, new: Columns) -> np.ndarray:
    """Return the design for new rows, given the columns and the ``model_spec`` of the fit.

    Most terms are known to use only their own row and what they remember of the fit. Any other,
    such as ``x.clip(0, 1)`` or ``x.rank()``, is tried on the fitted rows and the new ones together,
    forwards and backwards. It must give every row what it gives when the two sets are apart.
    """
    suspects = [text for text, memory in spec.transform_state.items() if memory.suspects]
    if not suspects:
        return encoder.for_new_rows(spec, new)
    new = aligned(new)
    if all(np.array_equal(fitted[name], new[name]) for name in new):
        return encoder.for_new_rows(spec, new)
    both = _joined(fitted, new)
    reversed_rows = {name: values[::-1] for name, values in both.items()}
    try:
        design = encoder.for_new_rows(spec, new)
        forwards = encoder.for_new_rows(spec, both)
        backwards = encoder.for_new_rows(spec, reversed_rows)[::-1]
    except DataError:
        if _can_evaluate(encoder, spec, _joined(fitted, fitted)):
            raise  # The new values are at fault, not the term.
        raise _refusal(" or ".join(suspects)) from None
    apart = np.concatenate([encoder.for_new_rows(spec, fitted), design])
    differences = np.maximum(np.abs(forwards - apart), np.abs(backwards - apart))
    has_changed = differences.max(axis=0) > _ROUNDING * np.abs(apart).max(axis=0)
    if has_changed.any():
        raise _refusal(spec.column_names[has_changed.argmax()])
    return design


def _joined(first: Columns, second: Columns) -> dict[str, np.ndarray]:
    return {name: np.concatenate([first[name], second[name]]) for name in second}


def _can_evaluate(encoder: Encoder, spec: Any, columns: Columns) -> bool:
    try:
        encoder.for_new_rows(spec, columns)
    except DataError:
        return False
    return True


def _refusal(term: str) -> ModelError:
    return ModelError(
        f"The term {term} depends on other rows, so it would mean something else on new data. Make "
        "it a column of the data. Summaries such as x.mean(), and center(x) and scale(x), are "
        "remembered from the fit, and need no such care."
    )
