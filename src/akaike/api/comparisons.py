"""The ranking of models on many data sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from akaike import criteria, show
from akaike.api.candidates import Candidates
from akaike.api.comparison import Comparison, ranking
from akaike.api.display import Displayed, frame
from akaike.api.fit import reported
from akaike.api.fits import Fits, position, tally
from akaike.api.scores import STATUS_NAMES, Criterion, observations
from akaike.errors import FitError, counted


class Comparisons(Displayed):
    """A ranking for each data set. ``result[i]`` is a `Comparison`.

    Attributes:
        names: The models, in the order given.
        loglik, k, score, delta, weight, status: Data sets x models.
        keys, n, best: For each data set. ``best`` is a name, or None if no model is ranked.
        frequency: The share of the data sets with a winner that each model wins.
        fits: The `Fits` of each model, by name.
    """

    _unit = "data set"

    def __init__(self, fits: Sequence[Fits], criterion: Criterion) -> None:
        self.fits = {each.name: each for each in fits}
        self.names, self.keys = list(self.fits), fits[0].keys
        self._criterion, self.criterion = criterion, criterion.name
        self.loglik = np.column_stack([each.loglik for each in fits])
        self.k = np.column_stack([each.k for each in fits])
        self._status = np.column_stack([each._run.status for each in fits])
        self.status = STATUS_NAMES[self._status]
        self._n = np.fmax.reduce([each._n for each in fits])
        self.n = observations(self._n)
        if criterion.needs_fits:
            self.score = np.column_stack([getattr(each, criterion.name) for each in fits])
        else:
            self.score = criterion(self.loglik, self.k, self._n[:, None])
        self.delta, self.weight = criteria.delta(self.score), criteria.weights(self.score)
        decided = (self.score < np.inf).any(1)
        winner = np.where(decided, ranking(self.score, self.k)[:, 0], -1)
        self.best = np.array([*self.names, None], object)[winner]
        self._wins = np.bincount(winner[decided], minlength=len(fits))
        self.frequency = self._wins / max(decided.sum(), 1)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: Any) -> Comparison:
        at = position(index, self.keys)
        return Comparison(Candidates.of([each[at] for each in self.fits.values()]), self._criterion)

    def __iter__(self) -> Iterator[Comparison]:
        return (self[i] for i in range(len(self)))

    def rank_by(self, criterion: Any, c_hat: float | None = None) -> "Comparisons":
        """Return the same fits under another criterion."""
        return Comparisons(list(self.fits.values()), Criterion.of(criterion, c_hat))

    def total(self) -> Comparison:
        """Rank by the criterion summed over the data sets on which every model has a score.

        ``left_out`` on the result counts the others.
        """
        return Total(self, self._criterion)

    def to_frame(self) -> Any:
        """Return a pandas table with a row for each data set and model."""
        models = len(self.names)
        columns = {"model": np.tile(self.names, len(self)), "k": self.k.ravel()}
        columns |= {"loglik": self.loglik.ravel(), self.criterion: self.score.ravel()}
        columns |= {name: getattr(self, name).ravel() for name in ("delta", "weight", "status")}
        return frame(columns, [key for key in self.keys for _ in range(models)], "dataset")

    @property
    def _basis(self) -> str:
        return f"{self._criterion.title} on {counted(len(self), self._unit)}"

    def table(self, rows: int | None = None) -> show.Table:
        order = np.argsort(-self._wins, kind="stable")[:rows]
        decided = max(self._wins.sum(), 1)
        columns = [
            show.Column("model", [self.names[i] for i in order]),
            show.Column("k", self.k.max(0)[order], "g"),
            show.Column("wins", self._wins[order], ",d"),
            show.Column("frequency", self.frequency[order], ".3f"),
            show.Column("mean weight", self.weight.sum(0)[order] / decided, ".3f"),
        ]
        statuses = enumerate(self._status[:, order].T)
        troubled = {row: tally(status) for row, status in statuses if status.any()}
        notes = list(dict.fromkeys(troubled.values()))
        if undecided := len(self) - self._wins.sum():
            notes.append(f"No model is ranked on {undecided:,} of the {self._unit}s.")
        marks = {row: [notes.index(note)] for row, note in troubled.items()}
        return show.Table(
            f"{counted(len(self.names), 'model')} ranked by {self._basis}",
            columns,
            notes,
            marks,
            len(self.names) - len(order),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class _Summed(Candidates):
    summed: np.ndarray

    def scores(self, criterion: Criterion) -> np.ndarray:
        return self.summed


class Total(Comparison):
    """A ranking by scores that are summed over data sets. ``left_out`` counts those skipped."""

    def __init__(self, parts: Comparisons, criterion: Criterion) -> None:
        self._parts = parts = parts.rank_by(criterion)
        kept = np.isfinite(parts.score).all(1)
        if not kept.any():
            raise FitError("There is no data set on which every model has a score.")
        self.left_out = int((~kept).sum())
        loglik, k, score, n = (
            each[kept].sum(0) for each in (parts.loglik, parts.k, parts.score, parts._n)
        )
        fits = [
            reported(name, loglik=loglik[i], k=k[i], n=observations(np.asarray(n)))
            for i, name in enumerate(parts.names)
        ]
        note = f"Summed over {counted(kept.sum(), parts._unit)}."
        if self.left_out:
            note += f" {self.left_out:,} left out, where some model has no score."
        status = np.zeros(len(fits), int)
        super().__init__(
            _Summed(parts.names, fits, loglik, k, status, n, (note,), summed=score), criterion
        )

    def rank_by(self, criterion: Any, c_hat: float | None = None) -> Comparison:
        return Total(self._parts, Criterion.of(criterion, c_hat))
