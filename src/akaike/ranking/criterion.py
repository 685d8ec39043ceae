"""Criteria by name: the one table that every ranking reads.

To add a criterion, write its formula in ``akaike/criteria.py`` and give it a line in `CRITERIA`:

    "caic": Definition("CAIC", criteria.caic),

It then works in ``compare(criterion=...)``, ``rank_by``, subsets, batches and the bootstrap. With
``top=``, subsets need it never to rise with the log-likelihood or fall with k, and check that.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from akaike import criteria, runtime
from akaike.errors import ModelError, as_number, listing, suggestion


@dataclass(frozen=True)
class Definition:
    """One of our criteria.

    Attributes:
        title: How tables and plots spell it.
        formula: A function of arrays ``loglik`` and ``k``, which also gets ``n`` and ``c_hat`` if
            it has arguments of those names. None is for a criterion that needs the whole fit: it
            is the attribute of `OneFit` that has the criterion's name.
    """

    title: str
    formula: Callable[..., Any] | None

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """Which of ``n`` and ``c_hat`` the formula takes."""
        arguments = () if self.formula is None else inspect.signature(self.formula).parameters
        return tuple(name for name in ("n", "c_hat") if name in arguments)


CRITERIA = {
    "aic": Definition("AIC", criteria.aic),
    "aicc": Definition("AICc", criteria.aicc),
    "bic": Definition("BIC", criteria.bic),
    "hqic": Definition("HQIC", criteria.hqic),
    "tic": Definition("TIC", None),
    "loo": Definition("LOO", None),
    "qaic": Definition("QAIC", criteria.qaic),
    "qaicc": Definition("QAICc", criteria.qaicc),
}


@dataclass(frozen=True)
class Criterion:
    """A rule that scores models: one of ours by ``name``, or the user's ``function``."""

    name: str
    title: str
    function: Callable[..., Any] | None = None
    c_hat: float | None = None

    @staticmethod
    def of(criterion: Any, c_hat: float | None = None) -> "Criterion":
        """Check what a user gave as ``criterion=`` and ``c_hat=``."""
        if callable(criterion):
            _check_c_hat(c_hat, is_needed=False)
            name = getattr(criterion, "__name__", "").replace("<lambda>", "") or "score"
            return Criterion(name, name, criterion)
        name = str(criterion).lower()
        if name not in CRITERIA:
            raise ModelError(
                f"There is no criterion {criterion!r}.{suggestion(name, CRITERIA)} Use one of "
                f"{listing(CRITERIA, len(CRITERIA))}, or a function of (loglik, k, n)."
            )
        _check_c_hat(c_hat, is_needed="c_hat" in CRITERIA[name].needs)
        return Criterion(name, CRITERIA[name].title, None, c_hat)

    @property
    def dispersion(self) -> float:
        """What variances are multiplied by: c_hat, of which less than 1 counts as 1."""
        return max(self.c_hat or 1.0, 1.0)

    @property
    def needs_fits(self) -> bool:
        """Whether the score is the attribute of this name on a fit, rather than a formula."""
        return self.function is None and CRITERIA[self.name].formula is None

    def __call__(self, loglik: Any, k: Any, n: Any) -> np.ndarray:
        """Score arrays that broadcast. ``n`` is NaN where it is unknown; failures score NaN."""
        is_ranked = ~np.isnan(loglik)
        lacks_n = np.isnan(n) & is_ranked
        if self.function is not None:
            scores = _call_users(self.function, *np.broadcast_arrays(loglik, k, n))
            self._check_n(lacks_n & np.isnan(scores))
            if (np.isnan(scores) & is_ranked).any():
                raise ModelError("A criterion must return a number, but this one gave NaN or None.")
            return scores
        definition = CRITERIA[self.name]
        assert definition.formula is not None
        if "n" in definition.needs:
            self._check_n(lacks_n)
        known = {"n": n, "c_hat": self.c_hat}
        scores = definition.formula(loglik, k, **{name: known[name] for name in definition.needs})
        return np.where(is_ranked, scores, np.nan)

    def slack(self, loglik: Any, k: Any, n: Any, error: np.ndarray) -> np.ndarray:
        """Return how far scores would move, if the log-likelihoods were off by these errors."""
        if self.function is None:
            return 2 * error / self.dispersion
        with np.errstate(invalid="ignore"):
            return np.abs(self(loglik + error, k, n) - self(loglik, k, n))

    def _check_n(self, lacks_n: np.ndarray) -> None:
        if lacks_n.any():
            raise ModelError(
                f"{self.title} needs the number of observations, and a model that returns one sum "
                "has none. Return one log-density for each observation, or give n= to ak.model."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # which, unlike pickle, can store a lambda

        return _load, (self.name, self.title, cloudpickle.dumps(self.function), self.c_hat)


def usual_criteria(n: Any) -> tuple[str, ...]:
    """Name those that are shown unasked. All but AIC need n, which is NaN where it is unknown."""
    return ("aic",) if np.isnan(n).all() else ("aic", "aicc", "bic")


def _load(name: str, title: str, function: bytes, c_hat: float | None) -> Criterion:
    import cloudpickle

    return Criterion(name, title, cloudpickle.loads(function), c_hat)


def _check_c_hat(c_hat: Any, is_needed: bool) -> None:
    if is_needed != (c_hat is not None):
        names = [name for name, definition in CRITERIA.items() if "c_hat" in definition.needs]
        raise ModelError(f"{' and '.join(names)} need c_hat=, and the other criteria take none.")
    if is_needed and not 0 < as_number(c_hat) < np.inf:
        raise ModelError(f"c_hat= must be a positive number, not {c_hat!r}.")


def _call_users(function: Callable[..., Any], loglik: Any, k: Any, n: Any) -> np.ndarray:
    """Call a user's criterion on arrays, or model by model if it takes only numbers."""
    scores, is_ranked = np.full(loglik.shape, np.nan), ~np.isnan(loglik)
    loglik, k, n = loglik[is_ranked], k[is_ranked], n[is_ranked]
    with runtime.scope():
        try:
            scores[is_ranked] = function(loglik, k, n)
        except (TypeError, ValueError):
            scores[is_ranked] = list(map(function, loglik, k, n))
    return scores
