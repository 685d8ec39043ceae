"""Design matrices, from formulaic, for every data set of a batch and for new data."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from akaike.declare.info import Term
from akaike.errors import DataError, ModelError
from akaike.models.checks import Checked
from akaike.models.formulas.parse import Formula
from akaike.models.formulas.size import Extent, TooLarge, check_new_rows

_CELLS = 256


class Encoder(NamedTuple):
    """Turns columns, with text as codes, into the matrix of some terms.

    The ``ordered`` columns declare the order of their levels, which ``dose > 'low'`` then follows.
    """

    formula: Formula
    levels: Mapping[str, tuple]
    ordered: frozenset[str] = frozenset()

    def matrix(
        self, terms: Any, columns: Mapping[str, np.ndarray], rows: int, extent: Extent | None = None
    ) -> Any:
        """Return formulaic's matrix, for a formula or for the ``model_spec`` of an earlier one."""
        import formulaic
        import pandas as pd

        from akaike.models.formulas.materializer import Materializer

        table = {name: self._decoded(name, values) for name, values in columns.items()}
        frame = pd.DataFrame(table, index=pd.RangeIndex(rows), copy=False)
        both = (name for name in columns if name in self.levels and self._is_both(name))
        factors = {name: pd.Series(self._factor(name, columns[name])) for name in both}
        materializer = Materializer(frame, factors, extent.check if extent else None)
        try:
            with np.errstate(all="ignore"):
                return materializer.get_model_matrix(terms, output="numpy", na_action="ignore")
        except TooLarge:
            raise
        except (formulaic.errors.FormulaicError, TypeError, ValueError) as error:
            kind = ModelError if isinstance(error.__cause__, NameError) else DataError
            raise kind(f"Cannot evaluate the formula on these data. {error}") from None

    def first(
        self, terms: Any, columns: Mapping[str, np.ndarray], extent: Extent
    ) -> tuple[Any, Any]:
        """Return the matrix of a formula, and its ``model_spec``."""
        rows = extent.rows
        coded = {k: self.levels[k] for k in self.formula.predictors if k in self.levels}
        own = Encoder(self.formula, coded)
        cells = _cells(_Spelled(repr(own), own)) if terms is self.formula.right else None
        if cells is None:
            found = self.matrix(terms, columns, rows, extent)
            return np.asarray(found, float), found.model_spec
        table, spec, numbers, widths = cells
        extent.check(widths)
        codes = tuple(columns[name] for name in coded)
        cell = np.ravel_multi_index(codes, table.shape[:-1]) if codes else np.zeros(rows, int)
        matrix = table.reshape(-1, table.shape[-1]).take(cell, 0)
        with np.errstate(all="ignore"):
            for name, column in numbers:
                matrix[:, column] *= columns[name]
        return matrix, spec

    def again(self, spec: Any, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the design for new data, with the levels, centres and knots of the fit."""
        from formulaic.errors import DataMismatchWarning

        columns = aligned(columns)
        rows = max(map(len, columns.values()), default=1)
        check_new_rows(rows, len(spec.column_names), len(columns))
        with warnings.catch_warnings():
            warnings.simplefilter("error", DataMismatchWarning)
            try:
                design = np.array(self.matrix(spec, columns, rows), float)
            except DataMismatchWarning as error:
                raise DataError(f"A level that the fit has not seen. {error}") from None
        for row, column in np.argwhere(~np.isfinite(design))[:1]:
            raise DataError(f"The term {spec.column_names[column]} is not finite in row {row}.")
        return design

    def _decoded(self, name: str, values: np.ndarray) -> Any:
        if name not in self.levels:
            return values.astype(float)  # integers would overflow in a power, and Booleans not add
        if self._is_both(name):
            return np.array(self.levels[name], float)[values]
        return self._factor(name, values)

    def _is_both(self, name: str) -> bool:
        """Say whether a column's levels also serve as numbers, as in ``C(dose) + dose:x``."""
        is_both = name in self.formula.plain and name in self.formula.categorical
        return is_both and not any(isinstance(level, str) for level in self.levels[name])

    def _factor(self, name: str, codes: np.ndarray) -> Any:
        import pandas as pd

        return pd.Categorical.from_codes(codes, list(self.levels[name]), name in self.ordered)


@dataclass(frozen=True)
class _Spelled:
    """An encoder that is known by its text, which tells a level 1 from 1.0, and a:b from b:a."""

    text: str
    encoder: Encoder = field(compare=False)


@lru_cache(maxsize=1024)
def _cells(key: _Spelled) -> tuple[np.ndarray, Any, list[tuple[str, int]], dict[str, int]] | None:
    """Where terms are only products of columns, formulaic is needed once, not for every fit.

    Return the design for each combination of levels with every number at 1, its ``model_spec``,
    which numbers multiply which of its columns, and how many columns each term has.
    """
    formula, coded = key.encoder.formula, key.encoder.levels
    shape, names = (
        tuple(map(len, coded.values())),
        {*formula.predictors, *(f"C({k})" for k in coded)},
    )
    factors = [
        f for term in formula.right for f in term.factors if f.eval_method.value != "literal"
    ]
    is_plain = all(
        f.expr in names and (f.eval_method.value == "lookup") == (f.expr in formula.predictors)
        for f in factors
    )
    rows = math.prod(shape)
    if not (factors and is_plain) or formula.plain & formula.categorical or rows > _CELLS:
        return None
    grid = dict(zip(coded, np.indices(shape).reshape(-1, rows), strict=True))
    columns = {name: grid.get(name, np.ones(rows)) for name in formula.predictors}
    found = key.encoder.matrix(formula.right, columns, rows)
    numbers = [
        (factor.expr, column)
        for term, places in found.model_spec.term_indices.items()
        for factor in term.factors
        if factor.expr in columns and factor.expr not in coded
        for column in places
    ]
    widths = {str(term): len(places) for term, places in found.model_spec.term_indices.items()}
    table = np.array(found, float).reshape(*shape, found.shape[1])
    return table, found.model_spec, numbers, widths


def aligned(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return flat columns of one length, in which a scalar is repeated."""
    try:
        arrays = np.broadcast_arrays(*columns.values())
    except ValueError:
        shapes = {name: each.shape for name, each in columns.items()}
        raise DataError(f"The columns must have one length, but have shapes {shapes}.") from None
    return {name: each.ravel() for name, each in zip(columns, arrays, strict=True)}


def build(
    encoder: Encoder, terms: Any, names: tuple[str, ...], checked: Checked
) -> tuple[np.ndarray, list[Any]]:
    """Return the matrix over all rows of a batch, and one ``model_spec`` or one a data set.

    Where the data sets share all that it needs, the matrix has the rows of one.
    """
    shared, lengths = checked.batch.shared, checked.lengths
    total = int(lengths.sum())
    extent = Extent(total, int(lengths.max()), checked.batch.size, len(names))
    if shared.keys() >= set(names) and (lengths == lengths[0]).all():
        columns = {name: shared[name] for name in names}
        matrix, spec = encoder.first(terms, columns, extent._replace(rows=extent.longest))
        return matrix, [spec]
    columns = {name: checked[name] for name in names}
    if encoder.formula.rowwise:
        matrix, spec = encoder.first(terms, columns, extent)
        return matrix, [spec]
    # Centres and knots come from each data set alone, as they would outside a batch.
    parts: dict[int, np.ndarray] = {}
    specs: dict[int, Any] = {}
    for i in range(checked.batch.size):
        own = {name: values[checked.rows(i)] for name, values in columns.items()}
        try:
            found = encoder.matrix(terms, own, checked.lengths[i], extent)
        except TooLarge:
            raise
        except DataError as error:
            checked.reject(i, str(error))
            continue
        if specs and found.model_spec.column_names != next(iter(specs.values())).column_names:
            checked.reject(i, "The formula gives other columns here than in the first data set.")
        else:
            parts[i], specs[i] = np.asarray(found, float), found.model_spec
    if not specs:
        raise DataError(checked.errors[0])
    first = next(iter(specs.values()))
    matrix = np.zeros((total, len(first.column_names)))
    for i, part in parts.items():
        matrix[checked.rows(i)] = part
    return matrix, [specs.get(i, first) for i in range(checked.batch.size)]


def terms_of(spec: Any) -> tuple[Term, ...]:
    """Return the terms of a ``model_spec``, in the order of its columns."""

    def written(factor: Any) -> str:
        is_plain = factor.expr.replace(".", "_").isidentifier()
        is_name = factor.eval_method.value == "lookup"
        return f"`{factor.expr}`" if is_name and not is_plain else factor.expr

    return tuple(
        Term(
            ":".join(factor.expr for factor in term.factors),
            ":".join(map(written, term.factors)),
            frozenset(f.expr for f in term.factors if f.eval_method.value != "literal"),
            tuple(columns),
        )
        for term, columns in spec.term_indices.items()
    )
