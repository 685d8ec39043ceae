"""The terms that subsets choose among: what each subset is called, and which model it is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, compress

import numpy as np

from akaike.declare import BoundModel, Model, bind
from akaike.declare.info import LinearPredictor, Term
from akaike.declare.restrict import Fix, describe, restrict
from akaike.errors import ModelError, listing, suggestion
from akaike.fitting.run import Run
from akaike.infer.fitted import Fitted
from akaike.problem import Simplex
from akaike.selection.lattice import Lattice


class Terms:
    """``labels`` name all terms. A subset has a Boolean for each that is not ``kept``."""

    def __init__(
        self, full: Model, labels: list[str], kept: np.ndarray, needs: np.ndarray, most: int | None
    ) -> None:
        self.full, self.labels = full, labels
        self.kept = Lattice(needs, len(labels)).closed(kept)
        room = (len(labels) if most is None else int(most)) - int(self.kept.sum())
        if room < 0:
            raise ModelError(
                f"max_terms={most} counts the terms that are kept, and those are more: "
                f"{listing(compress(labels, self.kept))}. Raise it, or keep fewer."
            )
        self.lattice = Lattice(needs[np.ix_(~self.kept, ~self.kept)], room)

    def present(self, subsets: np.ndarray) -> np.ndarray:
        """Put back the terms that are kept."""
        present = np.ones((*subsets.shape[:-1], len(self.labels)), bool)
        present[..., ~self.kept] = subsets
        return present

    def find(self, name: str) -> np.ndarray | None:
        """Return the subset of this name, if there is one."""
        present = self._read(name)
        return present[~self.kept] if present is not None and present[self.kept].all() else None

    def _unknown(self, name: str, labels: Sequence[str]) -> ModelError:
        return ModelError(
            f"Cannot keep {name!r}: the terms are {listing(labels)}.{suggestion(name, labels)}"
        )

    def _read(self, name: str) -> np.ndarray | None:
        raise NotImplementedError

    def name(self, subset: np.ndarray) -> str:
        raise NotImplementedError

    def model(self, subset: np.ndarray) -> Model:
        """Return the model that a user would write for this subset."""
        raise NotImplementedError

    def fixes(self, full: Fitted) -> list[list[Fix]]:
        """Return what takes each optional term out of the full model."""
        raise NotImplementedError

    def are_restrictions(self, run: Run) -> bool:
        """Say whether each subset's model is the full one under its `fixes`."""
        return True

    def slots(self, full: Fitted, own: Fitted) -> np.ndarray:
        """Find the slots of a subset's own model among those of the full one."""
        return np.arange(full.space.size)


def _predictor(model: Model) -> LinearPredictor:
    assert model.info.mean_predictor is not None
    return model.info.mean_predictor


def _coefficients(bound: BoundModel) -> tuple[str, ...]:
    """Return the names of a model's coefficients, in the order of its design."""
    return bound.model.declarations[_predictor(bound.model).coefficients].levels or ()


class FormulaTerms(Terms):
    def __init__(self, full: Model, keep: Sequence[str], most: int | None) -> None:
        self.formula = _predictor(full).formula
        self.left, written = self.formula.left, self.formula.terms
        self.terms = [term for term in written if term.factors]
        self.has_intercept = len(self.terms) < len(written)
        labels, kept = [term.name for term in self.terms], np.zeros(len(self.terms), bool)
        for name in keep:
            if name in labels:
                kept[labels.index(name)] = True
            elif not (self.has_intercept and name in ("1", "Intercept")):
                if (found := self._match(f"{self.left} ~ {name}")[0]) is None:
                    raise self._unknown(name, labels)
                kept |= found
        needs = np.array([[a.contains(b) for b in self.terms] for a in self.terms], bool)
        super().__init__(full, labels, kept, needs.reshape(len(kept), len(kept)), most)

    def _match(self, formula: str) -> tuple[np.ndarray | None, bool]:
        """Return which terms a formula has, in any order, and whether the rest of it is ours."""
        try:
            parsed = self.formula.read(formula)
        except ModelError:
            return None, False
        wanted = {term.factors for term in parsed.terms}
        found = np.array([term.factors in wanted for term in self.terms], bool)
        is_ours = parsed.left == self.left and (frozenset() in wanted) == self.has_intercept
        return found if found.sum() == len(wanted - {frozenset()}) else None, is_ours

    def _read(self, name: str) -> np.ndarray | None:
        # A regression's own name may end in its family and link.
        family = self.full.name.removesuffix(")").rpartition(" (")[2]
        found, is_ours = self._match(name.removesuffix(f" ({family})"))
        return found if is_ours else None

    def name(self, subset: np.ndarray) -> str:
        texts = [term.text for term in compress(self.terms, self.present(subset).tolist())]
        return f"{self.left} ~ {' + '.join(['0'] * (not self.has_intercept) + texts) or '1'}"

    def model(self, subset: np.ndarray) -> Model:
        return self.formula.rewrite(self.full, self.name(subset))

    def _columns(self, bound: BoundModel, term: Term) -> list[str]:
        terms, names = _predictor(bound.model).formula.terms, _coefficients(bound)
        own = next(each for each in terms if each.factors == term.factors)
        return [names[column] for column in own.columns]

    def fixes(self, full: Fitted) -> list[list[Fix]]:
        restricted, fixes = full.restricted, []
        for term in compress(self.terms, ~self.kept):
            names = self._columns(full.bound, term)
            if not restricted.labels.keys() >= set(names):
                raise ModelError(
                    f"A coefficient of {term.name} is fixed or tied, so that term cannot be left "
                    "out. Name it in keep=."
                )
            fixes.append([Fix(name, 0.0) for name in names])
        return fixes

    def are_restrictions(self, run: Run) -> bool:
        """A factor's coding can depend on other terms only where its margins are incomplete."""
        known = {term.factors for term in self.formula.terms}
        for at, term in enumerate(self.terms):
            names, sizes = self._columns(run.bound, term), range(len(term.factors))
            margins = (
                frozenset(part) for size in sizes for part in combinations(term.factors, size)
            )
            if names == [term.name] or known.issuperset(margins):
                continue
            least = self.lattice.closed((np.arange(len(self.terms)) == at)[~self.kept])
            if self._columns(bind(self.model(least).unrestricted, run.batch), term) != names:
                return False
        return True

    def slots(self, full: Fitted, own: Fitted) -> np.ndarray:
        names = _coefficients(full.bound)
        columns = [names.index(name) for name in _coefficients(own.bound)]
        return np.array([*columns, *range(len(names), full.space.size)], int)


class ParameterTerms(Terms):
    def __init__(
        self, full: Model, keep: Sequence[str], most: int | None, off: Mapping, part: Fitted
    ) -> None:
        space, restricted = part.space, part.restricted
        given = restricted.assign(off, space)
        base = part.bound.model.restrictions + full.restrictions
        values = restrict(
            [*base, *map(Fix._make, off.items())], part.resolved(0)
        ).restrictions.pinned
        for block, where in zip(space.parameters, space.entries, strict=True):
            if isinstance(block.constraint, Simplex):  # a share that the others imply is no term
                values[where] = given[where]
        if (fixed := ~np.isnan(given) & ~np.isnan(restricted.restrictions.pinned)).any():
            labels = listing(compress(space.labels, fixed))
            raise ModelError(f"off= names {labels}, fixed already. Leave that out of off=.")
        entries = {name: at for name, at in restricted.labels.items() if not np.isnan(values[at])}
        self.held = [
            Fix(name if name in restricted.names else space.labels[at], float(values[at]))
            for name, at in entries.items()
        ]
        self.words = [describe([fix])[1:-1] for fix in self.held]
        self.stem = full.name.removesuffix(describe(full.restrictions))
        self.earlier = [describe(full.restrictions)[1:-1]] * (self.stem != full.name)
        kept = np.zeros(len(entries), bool)
        for name in keep:
            wanted = restricted.names.get(name, np.array(entries.get(name, -1)))
            found = np.isin(list(entries.values()), restricted.leader[wanted[wanted >= 0]])
            if not found.any():
                raise self._unknown(name, list(entries))
            kept |= found
        super().__init__(full, list(entries), kept, np.zeros((len(kept),) * 2, bool), most)

    def _named(self, present: np.ndarray) -> str:
        words = [*self.earlier, *compress(self.words, (~present).tolist())]
        return f"{self.stem}[{', '.join(words)}]" if words else self.stem

    def name(self, subset: np.ndarray) -> str:
        return self._named(self.present(subset))

    def _read(self, name: str) -> np.ndarray | None:
        text = f", {name[len(self.stem) + 1 : -1]}, "
        present = np.array([f", {word}, " not in text for word in self.words], bool)
        return present if self._named(present) == name else None

    def model(self, subset: np.ndarray) -> Model:
        restrictions = (*self.full.restrictions, *compress(self.held, ~self.present(subset)))
        return replace(self.full, name=self.name(subset), restrictions=restrictions)

    def fixes(self, full: Fitted) -> list[list[Fix]]:
        return [[fix] for fix in compress(self.held, ~self.kept)]
