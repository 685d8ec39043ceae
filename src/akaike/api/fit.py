"""The result of one model on one data set."""

from functools import cached_property
from typing import Any

import numpy as np

from akaike import show
from akaike.api.display import Displayed, frame
from akaike.api.scores import STATUS_NAMES, Criterion, Scored, as_number
from akaike.api.uncertainty import Uncertain
from akaike.errors import ModelError
from akaike.fitting.run import Run
from akaike.infer.fitted import Fitted
from akaike.infer.wald import as_scalar
from akaike.problem import Status


class Fit(Scored, Uncertain, Displayed):
    """A maximum of the likelihood, and what follows from it.

    Attributes:
        name: The model's name.
        loglik: The maximum log-likelihood; the supremum at a boundary; NaN if not ``converged``.
        k: The number of parameters that were estimated.
        status: "ok", "unidentified", "boundary", "failed" or "unbounded".
        message: What happened and what to do, where there is anything to say.
    """

    def __init__(self, run: Run, dataset: int = 0) -> None:
        self._run, self._dataset = run, dataset
        self.name = run.model.name
        self.loglik, self.k = float(run.loglik[dataset]), int(run.k[dataset])
        self._n, self._status = run.n[dataset], Status(run.status[dataset])
        self.message = run.message(dataset)

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name != "_fitted"}

    @cached_property
    def _fitted(self) -> Fitted:
        if self._run is None:
            raise ModelError(f"{self.name} was reported, not fitted, so it has only its figures.")
        return self._run.single(self._dataset)

    @property
    def status(self) -> str:
        return str(STATUS_NAMES[self._status])

    @property
    def converged(self) -> bool:
        """Whether a maximum or a supremum was found, so that the fit can be ranked."""
        return self._status < Status.FAILED

    @property
    def starts(self) -> int:
        """How many starting points were followed."""
        return int(self._fitted.solution.starts[0])

    @property
    def starts_agreed(self) -> int:
        """How many of them reached this maximum."""
        return int(self._fitted.solution.agreed[0])

    def _named(self, entries: np.ndarray, free_only: bool = True) -> dict[str, Any]:
        named = self._fitted.by_name(entries, free_only)
        return {name: as_scalar(value) for name, value in named.items()}

    @cached_property
    def params(self) -> dict[str, Any]:
        """The free parameters, on the natural scale."""
        return self._named(self._fitted.entries[0])

    @cached_property
    def all_params(self) -> dict[str, Any]:
        """All parameters, the fixed and tied ones too."""
        return self._named(self._fitted.entries[0], free_only=False)

    @cached_property
    def se(self) -> dict[str, Any]:
        """Standard errors, from the observed information. NaN at a boundary or where flat."""
        return self._named(self._fitted.se[0])

    @property
    def labels(self) -> list[str]:
        """A label for each estimated number, such as ``sd`` or ``coef[2]``."""
        return list(self._fitted.restricted.labels)

    @property
    def _listed(self) -> list[int]:
        return list(self._fitted.restricted.labels.values())

    @cached_property
    def cov(self) -> np.ndarray:
        """The covariance of the estimates, in the order of ``labels``."""
        root = self._fitted.cov_factor[0, self._listed]
        return root @ root.T

    @cached_property
    def pointwise(self) -> np.ndarray:
        """The log-density of each observation at the maximum, as one flat array."""
        return self._fitted.pointwise(0)

    def to_frame(self) -> Any:
        """Return the estimates and standard errors as a pandas table."""
        return frame(self._estimates(), self.labels, "parameter")

    def _estimates(self) -> dict[str, np.ndarray]:
        fitted = self._fitted
        return {"estimate": fitted.entries[0, self._listed], "se": fitted.se[0, self._listed]}

    def table(self, rows: int | None = None) -> show.Table:
        figures = [f"loglik {self.loglik:.3f}", f"k {self.k}"]
        if self.n is not None:
            figures.append(f"n {self.n}")
        scores = [f"{Criterion.of(k).title} {v:.2f}" for k, v in self._known_scores().items()]
        notes = [", ".join(figures + scores)] if self.converged else []
        if self.message:
            notes.append(self.message)
        columns, omitted = [show.Column("parameter", [])], 0
        if self._run is not None:
            estimate, se = (each[:rows] for each in self._estimates().values())
            columns = [
                show.Column("parameter", self.labels[:rows]),
                show.Column("estimate", estimate, f".{_digits(estimate, se)}g"),
                show.Column("se", se, ".3g"),
            ]
            omitted = len(self.labels) - len(se)
        return show.Table(f"{self.name}: {self.status}", columns, notes, omitted=omitted)


def _digits(estimate: np.ndarray, se: np.ndarray) -> int:
    """Return enough digits to show every estimate down to its standard error."""
    with np.errstate(all="ignore"):
        needed = np.log10(np.abs(estimate) / se) + 3
    return int(np.clip(needed[np.isfinite(needed)].max(initial=0), 6, 15))


def reported(name: str, *, loglik: float, k: int, n: float | None = None) -> Fit:
    """Make a fit from figures that were computed elsewhere, to compare it with others.

    >>> import akaike as ak
    >>> ak.reported("from the paper", loglik=-46.0, k=4, n=60).aic
    100.0
    """
    loglik, count, n = as_number(loglik), as_number(k), None if n is None else as_number(n)
    if not np.isfinite(loglik) or not 0 <= count < np.inf or (n is not None and not 0 < n < np.inf):
        raise ModelError(f"{name} needs a finite loglik, k of 0 or more, and a positive n or none.")
    fit = Fit.__new__(Fit)
    figures = {"loglik": loglik, "k": int(count) if count % 1 == 0 else count, "message": ""}
    state = {"_run": None, "_status": Status.OK, "_n": np.nan if n is None else n}
    vars(fit).update(figures | state, name=str(name), params={}, all_params={}, se={})
    return fit
