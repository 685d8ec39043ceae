"""Tell columns of a design that are collinear from those that only rounding makes so."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from akaike.errors import DataError, listing
from akaike.linear_algebra import ROUNDING
from akaike.models.checks import Checked
from akaike.models.formulas.design import Encoder, terms_of
from akaike.models.formulas.parse import smooth_columns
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
    numbers = set(encoder.formula.predictors) - encoder.levels.keys()
    terms = specs[0].term_indices.items()
    rounded = [at for term, places in terms if _is_rounded(term, numbers) for at in places]
    if not rounded:
        return None
    needed, powers = False, None
    for members, own in _suspects(design, rounded, checked):
        spec, seen = specs[members[0] % len(specs)], checked.batch.dataset(members[0])
        columns = {name: seen[name] for name in encoder.formula.predictors}
        if powers is None:
            powers = _powers(encoder, spec, columns, own)
        basis = Expansion(own, np.array([*columns.values()], float), powers).basis()
        centred = basis.own[0]
        rank, erased = _rank(centred, ROUNDING, basis.blur), []
        if can_centre:
            needed |= _rank(own, _ACCURATE) < rank
        elif _rank(own, _LOST) < rank:
            erased = list(compress(columns, basis.expansion.powers.any(0)))
        if not erased and _rank(centred if can_centre else own, _LOST) < len(powers):
            known = powers * can_centre
            erased = [name for name in columns if _is_erased(encoder, spec, columns, name, known)]
        for i in members if erased else ():
            checked.reject(i, _message([checked.model.column(name) for name in erased]))
    return powers if needed else None


def _message(names: list[str]) -> str:
    return (
        f"The values of {listing(map(repr, names))} lie so close together, for their distance "
        "from 0, that float64 cannot tell the formula's terms apart. Subtract a nearby value "
        f"first, as in center({names[0]}) + I(center({names[0]})**2). If each group covers a "
        "short stretch of its own, do so within groups."
    )


def _is_rounded(term: Any, numbers: set[str]) -> bool:
    """Say whether one of formulaic's terms is a function or a product of numbers."""
    is_function = any(f.eval_method.value == "python" and f.expr[:2] != "C(" for f in term.factors)
    return bool(numbers) and (is_function or sum(f.expr in numbers for f in term.factors) > 1)


def _suspects(
    design: np.ndarray, rounded: list[int], checked: Checked
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield each design in which a rounded column adds next to nothing, after its data sets."""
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
            own, owners = stack[at], members.tolist() if is_shared else [int(members[at])]
            usable = [i for i in owners if i not in checked.faults]
            if usable and np.isfinite(own).all():
                added = _rank(own, _ACCURATE) - _rank(np.delete(own, rounded, 1), _ACCURATE)
                if added < own[:, rounded].any(0).sum():
                    yield usable, own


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
