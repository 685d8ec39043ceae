"""Tell columns of a design that are collinear from those that only rounding makes so."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from akaike.errors import DataError, listing
from akaike.models.checks import Checked
from akaike.models.design import Encoder, terms_of
from akaike.models.formula import smooth_columns
from akaike.models.linear import ROUNDING
from akaike.models.powers import Expansion

# Least singular values, for columns of length 1.
_ACCURATE = 1e-9  # above it, rounding moves a log-likelihood by less than about 1e-6
_LOST = 1e-11  # below it, a search on the design as it stands may end anywhere


def screen(
    encoder: Encoder, design: np.ndarray, specs: Sequence[Any], checked: Checked, can_centre: bool
) -> np.ndarray | None:
    """Reject the data sets in which rounding has erased a term.

    With ``can_centre``, erased powers are recovered instead. If some data set needs that, return
    the power of each predictor in each column of the design.
    """
    if not _is_curved(encoder):
        return None
    names, needed, powers = encoder.formula.predictors, False, None
    for i, own in _suspects(design, checked):
        spec, seen = specs[i % len(specs)], checked.batch.dataset(i)
        columns = {name: seen[name] for name in names}
        x = np.array([*columns.values()], float)
        if powers is None:
            powers = _powers(encoder, spec, columns, own)
        basis = Expansion(own, x, powers).basis()
        centred = basis.own[0]
        rank = _rank(centred, ROUNDING, basis.blur)
        erased = []
        if can_centre:
            needed |= _rank(own, _ACCURATE) < rank
        elif _rank(own, _LOST) < rank:
            is_far = basis.expansion.powers.any(0)
            erased = [name for name, far in zip(names, is_far, strict=True) if far]
        if not erased and _rank(centred if can_centre else own, _LOST) < len(powers):
            known = powers * can_centre
            erased = [name for name in names if _is_erased(encoder, spec, columns, name, known)]
        if erased:
            checked.reject(i, _message([checked.model.column(name) for name in erased]))
    return powers if needed else None


def _message(names: list[str]) -> str:
    return (
        f"The values of {listing(map(repr, names))} lie so close together, for their distance "
        "from 0, that float64 cannot tell the formula's terms apart. Subtract a nearby value "
        f"first, as in center({names[0]}) + I(center({names[0]})**2). If each group covers a "
        "short stretch of its own, do so within groups."
    )


def _is_curved(encoder: Encoder) -> bool:
    """Say whether some term is a function or a product of numbers, and so was rounded."""
    numbers = set(encoder.formula.predictors) - encoder.levels.keys()
    return bool(numbers) and any(
        sum(factor.expr in numbers for factor in term.factors) > 1
        or any(f.eval_method.value == "python" and f.expr[:2] != "C(" for f in term.factors)
        for term in encoder.formula.right
    )


def _suspects(design: np.ndarray, checked: Checked) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each usable data set whose columns are close to collinear, with its design."""
    lengths, size = checked.lengths, design.shape[1]
    is_shared = len(design) < lengths.sum()
    for length in np.unique(lengths).tolist():
        members = np.flatnonzero(lengths == length)
        if len(members) == len(lengths):
            stack = design.reshape(-1, length, size)
        else:
            stack = design[checked.starts[members, None] + np.arange(length)]
        with np.errstate(all="ignore"):
            products = stack.mT @ stack
            norms = np.sqrt(products.diagonal(0, 1, 2))
            cosines = np.nan_to_num(products / norms[:, None] / norms[..., None])
            # The determinant is a cheap bound on the least eigenvalue.
            is_doubtful = np.linalg.det(np.where(np.eye(size), 1.0, cosines)) < 1e-12
        for at in np.flatnonzero(is_doubtful).tolist():
            own = stack[at]
            if np.isfinite(own).all() and _rank(own, _ACCURATE) < own.any(0).sum():
                for i in members.tolist() if is_shared else [int(members[at])]:
                    if i not in checked.faults:
                        yield i, own


def _rank(matrix: np.ndarray, least: float, blur: Any = 1.0) -> int:
    scaled = matrix / (np.linalg.norm(matrix, axis=0) * blur + 1e-300)
    return int(np.count_nonzero(np.linalg.svd(scaled, compute_uv=False) > least))


def _powers(
    encoder: Encoder, spec: Any, columns: Mapping[str, np.ndarray], design: np.ndarray
) -> np.ndarray:
    """Find powers however they are written: doubling x multiplies x**3 by 8."""
    powers = np.zeros((design.shape[1], len(columns)), int)
    for at, name in enumerate(columns):
        doubled = _changed(encoder, spec, columns, name, 2.0 * columns[name])
        if doubled is not None:
            with np.errstate(all="ignore"):
                power = np.log2(np.abs(doubled).max(0) / np.abs(design).max(0)).round()
                fits = np.isclose(doubled, design * 2**power, 1e-14, 0).all(0)
            powers[:, at] = np.where(fits & (power > 0), power, 0)
    return powers


def _changed(
    encoder: Encoder, spec: Any, columns: Mapping[str, np.ndarray], name: str, values: np.ndarray
) -> np.ndarray | None:
    """Return the design with other numbers in one column, if the formula allows them."""
    if name in encoder.levels:
        return None
    try:
        return encoder.again(spec, {**columns, name: values})
    except DataError:
        return None


def _is_erased(
    encoder: Encoder, spec: Any, columns: Mapping[str, np.ndarray], name: str, powers: np.ndarray
) -> bool:
    """Say whether smooth terms in one column would be distinct, were its values further apart."""
    x = np.array([*columns.values()], float)
    values, order = np.unique(np.abs(columns[name]), return_inverse=True)
    if not (np.sign(columns[name]) == np.sign(columns[name][0])).all() or not values[0]:
        return False
    apart = np.sign(columns[name]) * values[0] * (1 + 3 * order / len(values))
    if (spread := _changed(encoder, spec, columns, name, apart)) is None:
        return False
    allowed = {name, *encoder.levels}
    own: list[int] = []
    for term, found in zip(spec.term_indices, terms_of(spec), strict=True):
        reads = smooth_columns(term)
        if reads is not None and reads <= allowed:
            own += found.columns
    if not own:
        return False
    design = encoder.again(spec, columns)[:, own]
    centred = Expansion(design, x, powers[own]).basis().own[0]
    return _rank(centred, _LOST) < _rank(spread[:, own], _LOST)
