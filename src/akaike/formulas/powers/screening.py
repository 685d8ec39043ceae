"""Tell columns of a design that are collinear from those that only rounding makes so.

A cheap test picks the suspect designs. Each is compared with the same design in Chebyshev columns:
if that has the higher rank, rounding has erased a power. A normal regression can recover it, and
any other refuses the data. An erased term that is no power, such as log(x) beside x, shows when the
values of x are moved apart, and is always refused.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from akaike.data.checks import Checked
from akaike.errors import DataError, listing
from akaike.formulas.design import Encoder
from akaike.formulas.parse import smooth_columns
from akaike.formulas.powers.designs import Expansion
from akaike.formulas.terms import terms_of
from akaike.linear_algebra import ROUNDING

# Least singular values, for columns of length 1.
_ACCURATE = 1e-9  # above it, rounding moves a log-likelihood by less than about 1e-6
_LOST = 1e-11  # below it, a search on the design as it stands may end anywhere
# The determinant of the cosines between columns, below which singular values are computed. It lies
# well above _ACCURATE squared, and above its own rounding error. A larger one costs only time.
_SUSPECT_DETERMINANT = 1e-12
# How closely, for its size, a column must scale as a power does. Doubling itself is exact, so this
# allows only for the few roundings within a term.
_POWER_TOLERANCE = 1e-14
# Values that are moved apart span this many times the least of them, so that smooth functions of
# them are clearly curved.
_SPREAD = 3
_TINY = 1e-300  # keeps a column of zeros from a division by 0


class _DataSet(NamedTuple):
    """The predictors of one data set, and how they become its design."""

    encoder: Encoder
    spec: Any
    columns: Mapping[str, np.ndarray]

    def expansion(self, design: np.ndarray, powers: np.ndarray) -> Expansion:
        return Expansion(design, np.array([*self.columns.values()], float), powers)

    def design_with(self, name: str, values: np.ndarray) -> np.ndarray | None:
        """Return the design with other numbers in one column, if the formula allows them."""
        if name in self.encoder.levels:
            return None
        try:
            return self.encoder.for_new_rows(self.spec, {**self.columns, name: values})
        except DataError:
            return None


def screen(
    encoder: Encoder, designs: np.ndarray, specs: Sequence[Any], checked: Checked, can_cure: bool
) -> np.ndarray | None:
    """Reject the data sets in which rounding has erased a term.

    With ``can_cure``, erased powers are recovered instead. If some data set needs that, return
    the power of each predictor in each column of the design.
    """
    numbers = set(encoder.formula.predictors) - encoder.levels.keys()
    terms = specs[0].term_indices.items()
    rounded = [place for term, places in terms if _is_rounded(term, numbers) for place in places]
    if not rounded:
        return None
    needs_cure, powers = False, None
    for members, design in _suspects(designs, rounded, checked):
        columns = checked.batch.dataset(members[0])
        predictors = {name: columns[name] for name in encoder.formula.predictors}
        data = _DataSet(encoder, specs[members[0] % len(specs)], predictors)
        if powers is None:
            powers = _powers(data, design)
        is_cured, erased = _diagnose(data, design, powers, can_cure)
        needs_cure |= is_cured
        if erased:
            message = _message([checked.model.column(name) for name in erased])
            for member in members:
                checked.reject(member, message)
    return powers if needs_cure else None


def _diagnose(
    data: _DataSet, design: np.ndarray, powers: np.ndarray, can_cure: bool
) -> tuple[bool, list[str]]:
    """Return whether the cure recovers a column, and the predictors whose terms stay erased."""
    expansion = data.expansion(design, powers)
    basis = expansion.basis()
    curves = expansion.own_curves(basis)
    true_rank = _rank(curves, ROUNDING, expansion.inflation_of(basis))
    if not can_cure and _rank(design, _LOST) < true_rank and expansion.is_far.any():
        return False, list(compress(data.columns, expansion.is_far))
    is_cured = can_cure and _rank(design, _ACCURATE) < true_rank
    if _rank(curves if can_cure else design, _LOST) == len(powers):
        return is_cured, []
    cured_powers = powers if can_cure else np.zeros_like(powers)
    return is_cured, [name for name in data.columns if _is_erased(data, name, cured_powers)]


def _message(names: list[str]) -> str:
    return (
        f"The values of {listing(map(repr, names))} lie so close together, for their distance "
        "from 0, that float64 cannot tell the formula's terms apart. Subtract a nearby value "
        f"first, as in center({names[0]}) + I(center({names[0]})**2). If each group covers a "
        "short stretch of its own, do so within groups."
    )


def _is_rounded(term: Any, numbers: set[str]) -> bool:
    """Say whether one of formulaic's terms is a function or a product of numbers."""
    is_function = any(
        factor.eval_method.value == "python" and not factor.expr.startswith("C(")
        for factor in term.factors
    )
    is_product = sum(factor.expr in numbers for factor in term.factors) > 1
    return bool(numbers) and (is_function or is_product)


def _suspects(
    designs: np.ndarray, rounded: list[int], checked: Checked
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield each design in which a rounded column adds next to nothing, after its data sets."""
    lengths, size = checked.lengths, designs.shape[1]
    is_shared = len(designs) < lengths.sum()
    for length in np.unique(lengths).tolist():
        members = np.flatnonzero(lengths == length)
        if len(members) == len(lengths):
            stack = designs.reshape(-1, length, size)
        else:
            stack = designs[checked.starts[members, None] + np.arange(length)]
        for place in np.flatnonzero(_may_be_collinear(stack)).tolist():
            design, owners = stack[place], members.tolist() if is_shared else [int(members[place])]
            usable = [i for i in owners if i not in checked.faults]
            if usable and np.isfinite(design).all():
                added = _rank(design, _ACCURATE) - _rank(np.delete(design, rounded, 1), _ACCURATE)
                if added < design[:, rounded].any(0).sum():
                    yield usable, design


def _may_be_collinear(stack: np.ndarray) -> np.ndarray:
    """Mark designs by the determinant of their cosines, a cheap bound on the least eigenvalue."""
    with np.errstate(all="ignore"):
        products = stack.mT @ stack
        norms = np.sqrt(products.diagonal(0, 1, 2))
        cosines = np.nan_to_num(products / norms[:, None] / norms[..., None])
        cosines = np.where(np.eye(stack.shape[-1]), 1.0, cosines)
        return np.linalg.det(cosines) < _SUSPECT_DETERMINANT


def _rank(matrix: np.ndarray, least: float, error_inflation: Any = 1.0) -> int:
    scaled = matrix / (np.linalg.norm(matrix, axis=0) * error_inflation + _TINY)
    return int(np.count_nonzero(np.linalg.svd(scaled, compute_uv=False) > least))


def _powers(data: _DataSet, design: np.ndarray) -> np.ndarray:
    """Find powers however they are written: doubling x multiplies x**3 by 8."""
    powers = np.zeros((design.shape[1], len(data.columns)), int)
    for variable, (name, values) in enumerate(data.columns.items()):
        doubled = data.design_with(name, 2.0 * values)
        if doubled is not None:
            with np.errstate(all="ignore"):
                power = np.log2(np.abs(doubled).max(0) / np.abs(design).max(0)).round()
                scales = np.isclose(doubled, design * 2**power, _POWER_TOLERANCE, atol=0).all(0)
            powers[:, variable] = np.where(scales & (power > 0), power, 0)
    return powers


def _is_erased(data: _DataSet, name: str, cured_powers: np.ndarray) -> bool:
    """Say whether smooth terms in one column would be distinct, were its values further apart."""
    signs = np.sign(data.columns[name])
    sizes, ranks = np.unique(np.abs(data.columns[name]), return_inverse=True)
    if not (signs == signs[0]).all() or not sizes[0]:
        return False
    apart = data.design_with(name, signs * sizes[0] * (1 + _SPREAD * ranks / len(sizes)))
    if apart is None or not (places := _smooth_in(data, name)):
        return False
    design = data.encoder.for_new_rows(data.spec, data.columns)[:, places]
    expansion = data.expansion(design, cured_powers[places])
    return _rank(expansion.own_curves(expansion.basis()), _LOST) < _rank(apart[:, places], _LOST)


def _smooth_in(data: _DataSet, name: str) -> list[int]:
    """Return the design's columns that are smooth functions of this predictor and of levels."""
    allowed = {name, *data.encoder.levels}
    places: list[int] = []
    for written, term in zip(data.spec.term_indices, terms_of(data.spec), strict=True):
        reads = smooth_columns(written)
        if reads is not None and reads <= allowed:
            places += term.columns
    return places
