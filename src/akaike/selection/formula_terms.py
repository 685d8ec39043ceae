"""The terms of a regression's formula. A subset is named by its own formula."""

from collections.abc import Sequence
from itertools import combinations, compress

import numpy as np

from akaike.declare import BoundModel, Model, bind
from akaike.declare.info import LinearPredictor, WrittenFormula
from akaike.declare.restrict import Fix
from akaike.errors import ModelError
from akaike.fitting.run import Run
from akaike.formulas.terms import Term
from akaike.infer.fitted import Fitted
from akaike.selection.terms import Terms, cannot_keep

_INTERCEPT: frozenset[str] = frozenset()  # the term that is a product of no factors


class FormulaTerms(Terms):
    """All terms but the intercept, which stays. An interaction needs the terms that it contains."""

    def __init__(self, full: Model, keep: Sequence[str], most: int | None) -> None:
        self.full = full
        self.left = self.formula.left
        self.terms = [term for term in self.formula.terms if term.factors != _INTERCEPT]
        self.has_intercept = len(self.terms) < len(self.formula.terms)
        labels, count = [term.name for term in self.terms], len(self.terms)
        needs = np.array([[a.contains(b) for b in self.terms] for a in self.terms], bool)
        super().__init__(full, labels, self._kept(keep, labels), needs.reshape(count, count), most)

    @property
    def formula(self) -> WrittenFormula:
        # Read from the model each time: it holds functions that only the model can pickle.
        return _predictor(self.full).formula

    def _kept(self, keep: Sequence[str], labels: list[str]) -> np.ndarray:
        kept = np.zeros(len(labels), bool)
        for name in keep:
            if name in labels:
                kept[labels.index(name)] = True
            elif not (self.has_intercept and name in ("1", "Intercept")):
                formula = self._parse(f"{self.left} ~ {name}")
                present = None if formula is None else self._terms_in(formula)
                if present is None:
                    raise cannot_keep(name, labels)
                kept |= present
        return kept

    def _parse(self, text: str) -> WrittenFormula | None:
        try:
            return self.formula.read(text)
        except ModelError:
            return None

    def _terms_in(self, formula: WrittenFormula) -> np.ndarray | None:
        """Return which of our terms a formula has, in any order, or None if it has others."""
        wanted = {term.factors for term in formula.terms} - {_INTERCEPT}
        present = np.array([term.factors in wanted for term in self.terms], bool)
        return present if present.sum() == len(wanted) else None

    def _present_in(self, name: str) -> np.ndarray | None:
        # A regression's own name may end in its family and link, in brackets.
        family = self.full.name.removesuffix(")").rpartition(" (")[2]
        formula = self._parse(name.removesuffix(f" ({family})"))
        if formula is None or formula.left != self.left:
            return None
        has_intercept = any(term.factors == _INTERCEPT for term in formula.terms)
        return self._terms_in(formula) if has_intercept == self.has_intercept else None

    def name(self, subset: np.ndarray) -> str:
        texts = [term.text for term in compress(self.terms, self.present(subset).tolist())]
        if not self.has_intercept:
            texts.insert(0, "0")
        return f"{self.left} ~ {' + '.join(texts) or '1'}"

    def model(self, subset: np.ndarray) -> Model:
        return self.formula.rewrite(self.full, self.name(subset))

    def fixes(self, full: Fitted) -> list[list[Fix]]:
        fixes = []
        for term in compress(self.terms, ~self.kept):
            coefficients = _coefficients_of(term, full.bound)
            if not full.restricted.labels.keys() >= set(coefficients):
                raise ModelError(
                    f"A coefficient of {term.name} is fixed or tied, so that term cannot be left "
                    "out. Name it in keep=."
                )
            fixes.append([Fix(name, 0.0) for name in coefficients])
        return fixes

    def are_restrictions(self, run: Run) -> bool:
        """Say whether each term has the same columns in the smallest subset that has it.

        A factor's coding can depend on other terms only where its margins are incomplete.
        """
        written = {term.factors for term in self.formula.terms}
        for position, term in enumerate(self.terms):
            coefficients = _coefficients_of(term, run.bound)
            if coefficients == [term.name] or written.issuperset(_margins(term)):
                continue
            only_this = np.arange(len(self.terms)) == position
            smallest = self.model(self.lattice.closed(only_this[~self.kept]))
            if _coefficients_of(term, bind(smallest.unrestricted, run.batch)) != coefficients:
                return False
        return True


def slots_in_full(subset: Fitted, full: Fitted) -> np.ndarray:
    """Find the slots of a subset's own model among those of the full one.

    The coefficients come first in both, and then parameters such as sigma, which all subsets have.
    """
    coefficients = _coefficients(full.bound)
    shared = [coefficients.index(name) for name in _coefficients(subset.bound)]
    return np.array([*shared, *range(len(coefficients), full.space.size)], int)


def _predictor(model: Model) -> LinearPredictor:
    assert model.info.mean_predictor is not None
    return model.info.mean_predictor


def _coefficients(bound: BoundModel) -> tuple[str, ...]:
    """Return the names of a model's coefficients, in the order of its design."""
    return bound.model.declarations[_predictor(bound.model).coefficients].levels or ()


def _coefficients_of(term: Term, bound: BoundModel) -> list[str]:
    """Return the names of the coefficients that a term has in this model."""
    bound_terms, names = _predictor(bound.model).formula.terms, _coefficients(bound)
    columns = next(other.columns for other in bound_terms if other.factors == term.factors)
    return [names[column] for column in columns]


def _margins(term: Term) -> list[frozenset[str]]:
    """Return the products of some but not all of a term's factors, the intercept included."""
    sizes = range(len(term.factors))
    return [frozenset(factors) for size in sizes for factors in combinations(term.factors, size)]
