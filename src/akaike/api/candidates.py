"""The models of one comparison, as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from akaike.api.fit import Fit
from akaike.api.scores import Criterion
from akaike.infer import averaging, hypotheses
from akaike.infer.fitted import Fitted
from akaike.infer.intervals import Estimate
from akaike.infer.nesting import nested


@dataclass(frozen=True, eq=False)
class Candidates:
    """Models in the order given. ``names`` and ``fits`` may make items on demand.

    A subclass that has no `Fit` for each model overrides the methods. There, ``which`` numbers
    some of the models, and results have a leading axis over those.
    """

    names: Sequence[str]
    fits: Sequence[Fit]
    loglik: np.ndarray
    k: np.ndarray
    status: np.ndarray
    n: float
    notes: tuple[str, ...] = ()

    @staticmethod
    def of(fits: Sequence[Fit]) -> "Candidates":
        loglik, k, status = (
            np.array([getattr(fit, name) for fit in fits]) for name in ("loglik", "k", "_status")
        )
        n = np.fmax.reduce([fit._n for fit in fits])
        return Candidates([fit.name for fit in fits], fits, loglik, k, status, n)

    def scores(self, criterion: Criterion) -> np.ndarray:
        if criterion.needs_fits:
            return np.array([getattr(fit, criterion.name) for fit in self.fits])
        return criterion(self.loglik, self.k, self.n)

    @property
    def sizes(self) -> np.ndarray:
        """What decides between equal scores: the smaller wins."""
        return self.k

    def check_complete(self, purpose: str) -> None:
        """Raise if these are only some of the models, so that their weights are not the true."""

    def terms(self) -> tuple[list[str], np.ndarray]:
        """Return the terms, and models x terms: whether each model has each."""
        own = [averaging.terms_of(fit._fitted) for fit in self.fits]
        terms = list(dict.fromkeys(term for each in own for term in each))
        return terms, np.array([[term in each for term in terms] for each in own], bool)

    def parameters(self, which: np.ndarray) -> tuple[dict[str, Estimate], dict[str, str]]:
        """Return the parameters that can be averaged, and why each of the others cannot."""
        return averaging.parameters(self._fitted(which))

    def values(
        self, which: np.ndarray, function: Callable[..., Any] | None, data: Any, se: bool
    ) -> Estimate:
        """Return a function of parameters and columns, or for None the mean; ``se`` if wanted."""
        return averaging.values(function, self._fitted(which), data, se)

    def gap_se(self, which: np.ndarray, best: int) -> np.ndarray:
        """Return the standard error of each log-likelihood less that of the best model."""
        leader = self.fits[best]._fitted
        gaps = [hypotheses.difference(each, leader, "delta_se") for each in self._fitted(which)]
        return np.array([se for _, se in gaps])

    def extends(self, big: int, small: int) -> bool:
        """Say whether one model is known to have another as a special case."""
        fits = self.fits[small], self.fits[big]
        return all(fit._run is not None for fit in fits) and bool(
            nested(*(f._fitted for f in fits))
        )

    def _fitted(self, which: np.ndarray) -> list[Fitted]:
        return [self.fits[i]._fitted for i in which.tolist()]
