"""The request for every subset of a model's terms."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from akaike.data import Source
from akaike.declare import Model
from akaike.errors import ModelError, checked_count
from akaike.fitting.fit_all import Settings
from akaike.fitting.run import Run
from akaike.selection.lattice import MOST_LISTED
from akaike.selection.terms import FormulaTerms, ParameterTerms, Terms

MOST_SEPARATE = 1024  # subsets that may be fitted as so many models


@dataclass(frozen=True, eq=False)
class Subsets:
    """What `subsets` returns. Pass it to `compare` in place of a list of models."""

    model: Model
    keep: tuple[str, ...]
    max_terms: int | None
    top: int | None
    off: Mapping[str, Any] | None

    def bound(self, source: Source, settings: Settings) -> tuple[Run, Terms]:
        """Bind the full model, and return its terms, whose number may depend on the data."""
        (batch,) = source.read([self.model.column_request], settings.missing)
        run = Run(self.model, batch, settings.solver, progress=settings.progress)
        if self.off is None:
            return run, FormulaTerms(self.model, self.keep, self.max_terms)
        return run, ParameterTerms(self.model, self.keep, self.max_terms, self.off, run.parts[0])

    def separately(self, terms: Terms, reason: str) -> list[Model]:
        """Return the subsets as a plain list of models."""
        listed = terms.lattice.listing(MOST_SEPARATE) if self.top is None else None
        if listed is None:
            raise ModelError(
                f"{reason}, so each subset is fitted as a model of its own. That takes no top=, "
                f"and at most {MOST_SEPARATE:,} subsets. Narrow them with keep= or max_terms=."
            )
        return [terms.model(subset) for subset in sorted(listed, key=np.sum)]


def listed(terms: Terms) -> np.ndarray:
    """Return every subset, or refuse if they are too many."""
    found = terms.lattice.listing(MOST_LISTED)
    if found is None:
        raise ModelError(
            f"These {terms.lattice.size} terms have more than {MOST_LISTED:,} subsets, too many to "
            "list. Give top=100 to find the best 100 by branch and bound, or narrow them with "
            "keep= or max_terms=."
        )
    return found


def subsets(
    model: Model,
    keep: Iterable[str] | str = (),
    max_terms: int | None = None,
    top: int | None = None,
    *,
    off: Mapping[str, Any] | None = None,
) -> Subsets:
    """Every subset of a regression's terms, or of any model's parameters, for `compare`.

    p terms give 2^p models. The intercept stays, a factor is in or out whole, and an interaction
    comes only with its main effects.

    Args:
        model: A regression, or with ``off`` any model.
        keep: Terms that every subset has.
        max_terms: The most terms in a subset, with those kept and without the intercept.
        top: Find only so many of the best, by branch and bound (Furnival and Wilson 1974).
        off: Parameters and values: each parameter, or each element of one, is free or held there.

    >>> import akaike as ak
    >>> data = {"y": [1, 3, 2, 5, 4, 7], "a": [1, 2, 3, 4, 5, 6], "b": [1, 0, 0, 0, 0, 1]}
    >>> ak.compare(ak.subsets(ak.models.regression("y ~ a + b")), data).names
    ['y ~ a', 'y ~ a + b', 'y ~ 1', 'y ~ b']
    """
    if not isinstance(model, Model):
        raise ModelError(
            f"ak.subsets takes one model, such as ak.models.regression('y ~ a + b'), not {model!r}."
        )
    for name, value, least in (("max_terms", max_terms, 0), ("top", top, 1)):
        if value is not None:
            checked_count(f"{name}=", value, least)
    if top is not None and top > MOST_LISTED:
        raise ModelError(f"top= can be at most {MOST_LISTED:,}, the most subsets in one table.")
    if off is None and model.info.mean_predictor is None:
        raise ModelError(
            f"{model.name} has no formula, so say which parameters may be left out, and at what "
            "value, as in off={'beta': 0.0}."
        )
    if off is not None and not (isinstance(off, Mapping) and off):
        raise ModelError(f"off= maps parameters to values, as in off={{'beta': 0.0}}, not {off!r}.")
    is_one = isinstance(keep, str) or not isinstance(keep, Iterable)
    kept = (str(keep),) if is_one else tuple(map(str, keep))
    if off is None:
        terms = FormulaTerms(model, kept, max_terms)
        if top is None and terms.lattice.surely_exceeds(MOST_LISTED):
            listed(terms)
    return Subsets(model, kept, max_terms, top, None if off is None else dict(off))
