"""The ranking of models on one data set."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np

from akaike import criteria, show
from akaike.api.averaging import Averaging
from akaike.api.candidates import Candidates
from akaike.api.display import Displayed, frame
from akaike.api.fit import Fit
from akaike.api.scores import STATUS_NAMES, Criterion, observations
from akaike.errors import counted, listing, suggestion
from akaike.least_squares import Quality
from akaike.problem import Status

_SMALL_SAMPLE = 40  # observations for each parameter, after Burnham and Anderson (2002)


def ranking(score: np.ndarray, k: np.ndarray) -> np.ndarray:
    """Order over the last axis: best first, ties to the smaller k then as given, failures last."""
    order = np.argsort(score, -1)
    ranked = np.take_along_axis(score, order, -1)
    follows = np.zeros(order.shape, bool)
    with np.errstate(invalid="ignore"):
        # Two forms of one model differ by rounding, which must not decide between them.
        gap, before = np.diff(ranked), ranked[..., :-1]
        follows[..., 1:] = (gap <= 1e-9 + 1e-14 * np.abs(before)) & (gap < np.inf)
    follows[..., 1:] |= (ranked[..., 1:] == before) | np.isnan(before)
    if follows.any():
        tied = np.nonzero(follows | np.roll(follows, -1, -1))
        sizes = np.where(np.isnan(ranked[tied]), 0, k[(*tied[:-1], order[tied])])
        order[tied] = order[tied][np.lexsort((order[tied], sizes, np.cumsum(~follows[tied])))]
    return order


class Comparison(Averaging, Displayed):
    """Models ranked by a criterion, best first. ``result[name]`` is a `Fit`.

    Attributes:
        loglik, k, score: Aligned with ``names``. A model that is not ranked comes last, with NaN.
        delta: Each score less the best.
        relative_likelihood: exp(-delta / 2).
        weight: The relative likelihoods, scaled to sum to 1.
        criterion: The criterion's name.
    """

    def __init__(self, candidates: Candidates, criterion: Criterion) -> None:
        self._candidates, self._criterion = candidates, criterion
        score = candidates.scores(criterion)
        self._order = ranking(score, candidates.sizes)
        self.criterion, self.score = criterion.name, score[self._order]
        self.loglik, self.k = candidates.loglik[self._order], candidates.k[self._order]
        self.delta = criteria.delta(self.score)
        self.weight = criteria.weights(self.score)

    @cached_property
    def relative_likelihood(self) -> np.ndarray:
        return criteria.relative_likelihood(self.score)

    @cached_property
    def names(self) -> Sequence[str]:
        """The models' names, best first."""
        return self._names(None)

    def _names(self, count: int | None) -> list[str]:
        return [self._candidates.names[i] for i in self._order[:count].tolist()]

    @property
    def n(self) -> Any:
        return observations(np.asarray(self._candidates.n))

    @property
    def status(self) -> np.ndarray:
        return STATUS_NAMES[self._candidates.status[self._order]]

    @property
    def best(self) -> Fit:
        """The fit with the best score, or None if no model has a finite one."""
        return self[0] if self.score[0] < np.inf else None  # type: ignore[return-value]

    @cached_property
    def delta_se(self) -> np.ndarray:
        """The standard error of each ``delta``, which says whether it is more than noise.

        It is 2 sqrt(n) sd(d), for the differences d in log-density from the best model, as in
        Vehtari, Gelman and Gabry (2017). Under QAIC it is divided by c_hat, as ``delta`` is.
        """
        se, ranked = np.full(len(self), np.nan), ~np.isnan(self.score)
        if ranked.any():
            se[ranked] = self._candidates.gap_se(self._order[ranked], int(self._order[0]))
        return 2 * se / self._criterion.dispersion

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __contains__(self, name: object) -> bool:
        return name in self._candidates.names

    def __getitem__(self, key: str | int) -> Fit:
        """Return a fit by its name, or by its rank from 0."""
        if isinstance(key, int | np.integer):
            if not -len(self) <= key < len(self):
                raise IndexError(f"There is no rank {key} among {counted(len(self), 'model')}.")
            return self._candidates.fits[int(self._order[key])]
        if not isinstance(key, str):
            raise TypeError(f"Give one name or one rank, not a {type(key).__name__}.")
        if key not in self:
            known = self._names(200)
            raise KeyError(
                f"There is no model {key!r} among {listing(known)}.{suggestion(key, known)}"
            )
        return self._candidates.fits[self._candidates.names.index(key)]

    def rank_by(self, criterion: Any, c_hat: float | None = None) -> "Comparison":
        """Return the same fits under another criterion."""
        return Comparison(self._candidates, Criterion.of(criterion, c_hat))

    def to_frame(self, quality: bool = False) -> Any:
        """Return a pandas table, indexed by name. ``quality`` adds the fields of `Fit.quality`."""
        columns = {"k": self.k, "loglik": self.loglik, self.criterion: self.score}
        for name in ("delta", "relative_likelihood", "weight", "status"):
            columns[name] = getattr(self, name)
        if quality:
            found = [self[rank].quality for rank in range(len(self))]
            for name in (each.name for each in fields(Quality) if each.name != "residuals"):
                columns[name] = np.array([getattr(each, name) for each in found])
        return frame(columns, self.names, "model")

    def table(self, rows: int | None = None) -> show.Table:
        names = self._names(rows)
        columns = [
            show.Column("model", names),
            show.Column("k", self.k[:rows], "g"),
            show.Column("loglik", self.loglik[:rows], ".3f"),
            show.Column(self._criterion.title, self.score[:rows], ".2f"),
            show.Column("delta", self.delta[:rows], ".2f"),
            show.Column("rel. lik.", self.relative_likelihood[:rows], ".3f"),
            show.Column("weight", self.weight[:rows], ".3f"),
        ]
        notes: dict[str, int] = {}
        marks = {
            row: [notes.setdefault(note, len(notes)) for note in self._footnotes(row)]
            for row in range(len(names))
        }
        size = "" if self.n is None else f", n = {self.n:,}"
        title = f"{counted(len(self), 'model')} ranked by {self._criterion.title}{size}"
        remarks = [*notes, *self._candidates.notes, *self._small_sample()]
        return show.Table(title, columns, remarks, marks, len(self) - len(names))

    def _footnotes(self, row: int) -> list[str]:
        status = self._candidates.status[self._order[row]]
        if status != Status.OK:
            unranked = ", so not ranked" * int(status >= Status.FAILED)
            return [f"{STATUS_NAMES[status]}{unranked}: {self[row].message}"]
        if self.criterion == "loo" and not np.isfinite(self.score[row]):
            return ["Fitted without one of the observations, it cannot predict that one."]
        if self.score[row] == np.inf:
            return [f"Too few observations for {self._criterion.title} with this many parameters."]
        if self._is_pretending(row):
            return [
                "This is the best model plus one parameter that does not earn its penalty. Being "
                "within 2 of the best is no support for that parameter (Arnold 2010)."
            ]
        return []

    def _is_pretending(self, row: int) -> bool:
        close = self.k[row] == self.k[0] + 1 and self.delta[row] <= 2 + 1e-6
        return bool(close) and self._candidates.extends(int(self._order[row]), int(self._order[0]))

    def _small_sample(self) -> list[str]:
        candidates = self._candidates
        if self.criterion != "aic" or not candidates.n < _SMALL_SAMPLE * self.k.max():
            return []
        score = candidates.scores(Criterion.of("aicc"))
        winner = int(ranking(score, candidates.sizes)[0])
        if winner == self._order[0] or not np.isfinite(score[winner]):
            return []
        return [
            f"With fewer than {_SMALL_SAMPLE} observations for each parameter, AICc is the safer "
            f"criterion, and it picks {candidates.names[winner]}. See rank_by('aicc')."
        ]
