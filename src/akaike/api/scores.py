"""Criteria by name, and the scores that a fit or many fits have."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from akaike import criteria, runtime
from akaike.errors import ModelError, listing, suggestion
from akaike.problem import Status

STATUS_NAMES = np.array([status.name.lower() for status in Status])
_FORMULAS: dict[str, tuple[str, Any, tuple[str, ...]]] = {
    "aic": ("AIC", criteria.aic, ()),
    "aicc": ("AICc", criteria.aicc, ("n",)),
    "bic": ("BIC", criteria.bic, ("n",)),
    "hqic": ("HQIC", criteria.hqic, ("n",)),
    "tic": ("TIC", None, ()),
    "loo": ("LOO", None, ()),
    "qaic": ("QAIC", criteria.qaic, ("c_hat",)),
    "qaicc": ("QAICc", criteria.qaicc, ("n", "c_hat")),
}
_C_HAT = "qaic and qaicc need c_hat=, and the other criteria take none."


@dataclass(frozen=True)
class Criterion:
    """A rule that scores models: one of ours by ``name``, or the user's ``function``."""

    name: str
    title: str
    function: Callable[..., Any] | None = None
    c_hat: float | None = None

    @staticmethod
    def of(criterion: Any, c_hat: float | None = None) -> "Criterion":
        if isinstance(criterion, Criterion):
            return criterion
        if callable(criterion) and c_hat is not None:
            raise ModelError(_C_HAT)
        if callable(criterion):
            name = getattr(criterion, "__name__", "").replace("<lambda>", "") or "score"
            return Criterion(name, name, criterion)
        name = str(criterion).lower()
        if name not in _FORMULAS:
            raise ModelError(
                f"There is no criterion {criterion!r}.{suggestion(name, _FORMULAS)} Use one of "
                f"{listing(_FORMULAS, 20)}, or a function of (loglik, k, n)."
            )
        title, _, needs = _FORMULAS[name]
        if ("c_hat" in needs) != (c_hat is not None):
            raise ModelError(_C_HAT)
        if c_hat is not None and not 0 < as_number(c_hat) < np.inf:
            raise ModelError(f"c_hat= must be a positive number, not {c_hat!r}.")
        return Criterion(name, title, None, c_hat)

    @property
    def dispersion(self) -> float:
        """What variances are multiplied by: c_hat, of which less than 1 counts as 1."""
        return max(self.c_hat or 1.0, 1.0)

    @property
    def needs_fits(self) -> bool:
        """Whether the score is the attribute of this name on a fit, rather than a formula."""
        return self.function is None and _FORMULAS[self.name][1] is None

    def __call__(self, loglik: Any, k: Any, n: Any) -> np.ndarray:
        """Score arrays that broadcast. ``n`` is NaN where it is unknown; failures score NaN."""
        unknown = np.isnan(n) & ~np.isnan(loglik)
        if self.function is not None:
            scores = _call_per_model(self.function, *np.broadcast_arrays(loglik, k, n))
            self._check_n(unknown & np.isnan(scores))
            if (np.isnan(scores) & ~np.isnan(loglik)).any():
                raise ModelError("A criterion must return a number, but this one gave NaN or None.")
            return scores
        _, formula, needs = _FORMULAS[self.name]
        self._check_n(unknown & ("n" in needs))
        given = {"n": n, "c_hat": self.c_hat}
        return np.where(
            np.isnan(loglik), np.nan, formula(loglik, k, *(given[each] for each in needs))
        )

    def _check_n(self, lacking: np.ndarray) -> None:
        if lacking.any():
            raise ModelError(
                f"{self.title} needs the number of observations, and a model that returns one sum "
                "has none. Return one log-density for each observation, or give n= to ak.model."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _load, (self.name, self.title, cloudpickle.dumps(self.function), self.c_hat)


def _load(name: str, title: str, function: bytes, c_hat: float | None) -> Criterion:
    import cloudpickle

    return Criterion(name, title, cloudpickle.loads(function), c_hat)


def _call_per_model(function: Callable[..., Any], loglik: Any, k: Any, n: Any) -> np.ndarray:
    """Call a user's criterion on arrays, or model by model if it takes only numbers."""
    scores, ranked = np.full(loglik.shape, np.nan), ~np.isnan(loglik)
    arguments = loglik[ranked], k[ranked], n[ranked]
    with runtime.scope():
        try:
            scores[ranked] = function(*arguments)
        except (TypeError, ValueError):
            scores[ranked] = [function(*each) for each in zip(*arguments, strict=True)]
    return scores


def as_number(value: Any) -> float:
    """Return a number as a float, and NaN for anything else, text included."""
    try:
        return np.nan if isinstance(value, str) else float(value)
    except (TypeError, ValueError):
        return np.nan


def observations(n: np.ndarray) -> Any:
    """Return n as users see it: whole numbers if possible, and None if it is unknown."""
    if np.isnan(n).all():
        return None
    n = n.astype(np.int64) if (n % 1 == 0).all() else n
    return n if n.ndim else n.item()


def usual_criteria(n: Any) -> tuple[str, ...]:
    """Name those that are shown unasked. All but AIC need n."""
    return ("aic",) if n is None else ("aic", "aicc", "bic")


class Scored:
    """The criteria of anything with a log-likelihood, k and n. They are NaN for a failed fit."""

    loglik: Any
    k: Any
    _n: Any

    @property
    def n(self) -> Any:
        """The number of observations, or None if the model has none."""
        return observations(np.asarray(self._n))

    def _score(self, name: str) -> Any:
        scores = Criterion.of(name)(self.loglik, self.k, self._n)
        return scores if scores.ndim else scores.item()

    @property
    def aic(self) -> Any:
        return self._score("aic")

    @property
    def aicc(self) -> Any:
        return self._score("aicc")

    @property
    def bic(self) -> Any:
        return self._score("bic")

    @property
    def hqic(self) -> Any:
        return self._score("hqic")

    def _known_scores(self) -> dict[str, Any]:
        return {name: self._score(name) for name in usual_criteria(self.n)}
