"""Inference that is weighted over the models of a comparison. `Comparison` has all of this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from akaike import show
from akaike.api.candidates import Candidates
from akaike.api.display import Displayed, frame
from akaike.api.scores import Criterion
from akaike.errors import FitError, listing
from akaike.infer import predict
from akaike.infer.averaging import LACKING
from akaike.infer.fitted import Fitted
from akaike.infer.intervals import Estimate, averaged, prediction
from akaike.infer.wald import checked_level


@dataclass(frozen=True, eq=False, repr=False)
class Average(Displayed):
    """Parameters averaged over models. ``left_out`` names those that could not be."""

    params: dict[str, Any]
    se: dict[str, Any]
    left_out: list[str]
    _levels: dict[str, Any]
    _reasons: dict[str, str] | None = None

    def _flat(self) -> tuple[list[str], dict[str, np.ndarray]]:
        labels = []
        for name, value in self.params.items():
            indices = [",".join(map(str, at)) for at in np.ndindex(np.shape(value))]
            own = self._levels.get(name) or indices
            labels += [f"{name}[{at}]" if np.ndim(value) else name for at in own]
        columns = {"estimate": self.params, "se": self.se}
        return labels, {
            header: np.concatenate([[], *map(np.ravel, named.values())])
            for header, named in columns.items()
        }

    def to_frame(self) -> Any:
        """Return the averages and their standard errors as a pandas table."""
        labels, columns = self._flat()
        return frame(columns, labels, "parameter")

    def table(self, rows: int | None = None) -> show.Table:
        labels, flat = self._flat()
        columns = [
            show.Column("parameter", labels[:rows]),
            show.Column("estimate", flat["estimate"][:rows], ".6g"),
            show.Column("se", flat["se"][:rows], ".3g"),
        ]
        reasons = self._reasons or dict.fromkeys(self.left_out, LACKING)
        notes = [
            f"Left out, as {why}: {listing(name for name in reasons if reasons[name] == why)}."
            for why in dict.fromkeys(reasons.values())
        ]
        omitted = len(labels) - len(labels[:rows])
        return show.Table("Averaged over models", columns, notes, {}, omitted)


def levels_of(fitted: Fitted) -> dict[str, Any]:
    """Return the levels that label the entries of each parameter, where it has any."""
    return {block.name: block.levels for block in fitted.space.parameters if not block.spread}


class Averaging:
    """The part of `Comparison` that weighs its models."""

    weight: np.ndarray
    _order: np.ndarray
    _candidates: Candidates
    _criterion: Criterion
    _names: Callable[[int | None], list[str]]

    def _weighted(self, purpose: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the models that have any weight, best first, and their weights."""
        self._candidates.check_complete(purpose)
        if not (counted := self.weight > 0).any():
            raise FitError(f"{purpose} needs a model with a finite score, and there is none.")
        return self._order[counted], self.weight[counted]

    def _averaged(self, weight: np.ndarray, each: Estimate) -> Estimate:
        return averaged(weight, each, self._criterion.dispersion)

    def confidence_set(self, level: float = 0.95) -> list[str]:
        """Return the names of the fewest best models whose weights sum to at least ``level``.

        >>> import akaike as ak
        >>> fits = [ak.reported(n, loglik=ll, k=2) for n, ll in zip("abc", [-48, -49, -55])]
        >>> ak.compare(fits).confidence_set()
        ['a', 'b']
        """
        _, weight = self._weighted("A confidence set")
        wanted = np.inf if level == 1 else checked_level(level) - 1e-12
        return self._names(min(int(np.searchsorted(weight.cumsum(), wanted)) + 1, len(weight)))

    def importance(self) -> dict[str, float]:
        """Return the summed weight of the models that have each term, the largest first.

        The terms are those of a regression's formula, and any other model's free parameters.
        """
        which, weight = self._weighted("Importance")
        terms, present = self._candidates.terms()
        sums = [min(float(weight[each[which]].sum()), 1.0) for each in present.T]
        return dict(sorted(zip(terms, sums, strict=True), key=lambda pair: -round(pair[1], 12)))

    def average(self) -> Average:
        """Average ``all_params`` over the models, by their weights w.

        se = sqrt(sum of w (se^2 + (estimate - average)^2)), after Burnham and Anderson (2004).
        Under QAIC, each se^2 is multiplied by c_hat. A coefficient counts as 0 in a regression
        without it. Any other parameter that some model lacks is left out, and named, and so is
        one whose scale differs between models, as a slope's does with the link.
        """
        which, weight = self._weighted("An average")
        each, left_out = self._candidates.parameters(which)
        means = {name: self._averaged(weight, values) for name, values in each.items()}
        params = {name: mean.estimate for name, mean in means.items()}
        se = {name: mean.se for name, mean in means.items()}
        levels = levels_of(self._candidates.fits[which[0]]._fitted)
        return Average(params, se, list(left_out), levels, left_out)

    def derived(self, function: Callable[..., Any], data: Any = None) -> Estimate:
        """Average `Fit.derived` over the models, with the standard error of `average`."""
        which, weight = self._weighted("An average")
        values = self._candidates.values(which, predict.given(function), data, True)
        return self._averaged(weight, values)

    def predict(self, data: Any = None, interval: float | None = None) -> Any:
        """Average the models' means. ``interval=0.95`` gives ``(estimate, low, high)``."""
        which, weight = self._weighted("An average")
        means = self._candidates.values(which, None, data, interval is not None)
        return prediction(self._averaged(weight, means), interval)
