"""The design for new data, unless a term would mean something else there than in the fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from akaike.errors import DataError, ModelError
from akaike.models.formulas.design import Encoder, aligned

Columns = Mapping[str, np.ndarray]

_ROUNDING = 1e-12  # of a column's largest value: how far two evaluations of a term may differ


def new_design(encoder: Encoder, spec: Any, fitted: Columns, new: Columns) -> np.ndarray:
    """Return the design for new rows, given the columns and the ``model_spec`` of the fit.

    Most terms are known to use only their own row and what they remember of the fit. Any other,
    such as ``x.clip(0, 1)`` or ``x.rank()``, is tried on the fitted rows and the new ones together,
    forwards and backwards. It must give every row what it gives when the two sets are apart.
    """
    doubtful = [text for text, memory in spec.transform_state.items() if memory.doubtful]
    if not doubtful:
        return encoder.again(spec, new)
    new = aligned(new)
    if all(np.array_equal(fitted[name], new[name]) for name in new):
        return encoder.again(spec, new)
    both = _joined(fitted, new)
    try:
        design = encoder.again(spec, new)
        forwards = encoder.again(spec, both)
        backwards = encoder.again(spec, {name: each[::-1] for name, each in both.items()})[::-1]
    except DataError:
        if _can_evaluate(encoder, spec, _joined(fitted, fitted)):
            raise  # The new values are at fault, not the term.
        raise _refusal(" or ".join(doubtful)) from None
    apart = np.concatenate([encoder.again(spec, fitted), design])
    differences = np.maximum(np.abs(forwards - apart), np.abs(backwards - apart))
    for column in np.flatnonzero(differences.max(0) > _ROUNDING * np.abs(apart).max(0))[:1]:
        raise _refusal(spec.column_names[column])
    return design


def _joined(first: Columns, second: Columns) -> dict[str, np.ndarray]:
    return {name: np.concatenate([first[name], second[name]]) for name in second}


def _can_evaluate(encoder: Encoder, spec: Any, columns: Columns) -> bool:
    try:
        encoder.again(spec, columns)
    except DataError:
        return False
    return True


def _refusal(term: str) -> ModelError:
    return ModelError(
        f"The term {term} depends on other rows, so it would mean something else on new data. Make "
        "it a column of the data. Summaries such as x.mean(), and center(x) and scale(x), are "
        "remembered from the fit, and need no such care."
    )
