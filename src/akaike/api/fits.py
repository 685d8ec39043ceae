"""The result of one model on many data sets."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np

from akaike import show
from akaike.api.display import Displayed, frame
from akaike.api.fit import Fit
from akaike.api.scores import STATUS_NAMES, Scored
from akaike.api.uncertainty import checked_method, places
from akaike.declare.arguments import arguments
from akaike.errors import FitError, FitWarning, ModelError, counted
from akaike.fitting.run import Run, filled
from akaike.infer import predict
from akaike.infer.fitted import Fitted
from akaike.infer.intervals import Estimate, joined, prediction
from akaike.infer.parameter_function import parameters_of
from akaike.infer.wald import as_scalar, checked_level
from akaike.least_squares import Quality
from akaike.problem import Status


class Fits(Scored, Displayed):
    """The fields of `Fit`, with a leading axis over data sets. ``fits[i]`` is a `Fit`.

    A data set that did not converge has NaN for its log-likelihood and estimates. Where the size
    of a parameter differs between data sets, the smaller ones are filled up with NaN.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._n = run, run.n
        self.name, self.keys = run.model.name, list(run.batch.keys)
        self.loglik, self.k = run.loglik, run.k
        self.status = STATUS_NAMES[run.status]
        self.converged = run.status < Status.FAILED

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: Any) -> Fit:
        return Fit(self._run, position(index, self.keys))

    def __iter__(self) -> Iterator[Fit]:
        return (self[i] for i in range(len(self)))

    def _gather(self, arrays: Iterable[np.ndarray]) -> np.ndarray:
        """Join an array for each part of the run, with NaN where there is no maximum."""
        whole = self._run.gather(list(arrays), np.nan)
        whole[~self.converged] = np.nan
        return whole

    def _joined(self, named: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        return {name: self._gather([each[name] for each in named]) for name in named[0]}

    def _named(self, field: str, free_only: bool = True) -> dict[str, np.ndarray]:
        parts = self._run.parts
        return self._joined([part.by_name(getattr(part, field), free_only) for part in parts])

    @cached_property
    def params(self) -> dict[str, np.ndarray]:
        return self._named("entries")

    @cached_property
    def all_params(self) -> dict[str, np.ndarray]:
        return self._named("entries", free_only=False)

    @cached_property
    def se(self) -> dict[str, np.ndarray]:
        return self._named("se")

    @cached_property
    def labels(self) -> list[str]:
        parts = sorted(self._run.parts, key=lambda part: -len(part.restricted.labels))
        return list(dict.fromkeys(label for part in parts for label in part.restricted.labels))

    def _by_label(self, field: str) -> np.ndarray:
        def pick(part: Fitted) -> np.ndarray:
            values, known = getattr(part, field), part.restricted.labels
            picked = values[:, [known.get(label, 0) for label in self.labels]]
            picked[:, [label not in known for label in self.labels]] = np.nan
            return picked

        return self._gather(map(pick, self._run.parts))

    @cached_property
    def cov(self) -> np.ndarray:
        root = self._by_label("cov_factor")
        known = ~np.isnan(root[..., :1])
        root = np.where(known, np.nan_to_num(root), np.nan)  # smaller models are filled with NaN
        return root @ root.mT

    @cached_property
    def pointwise(self) -> Any:
        """One array with a row for each data set, or a list where their sizes differ."""
        rows = [fit.pointwise for fit in self]
        return np.stack(rows) if len(set(map(len, rows))) == 1 else rows

    @cached_property
    def message(self) -> list[str]:
        return [self._run.message(i) for i in range(len(self))]

    @property
    def starts(self) -> np.ndarray:
        return self._run.field("starts", 0)

    @property
    def starts_agreed(self) -> np.ndarray:
        return self._run.field("agreed", 0)

    def _each(self, pick: Callable[[Fit], Any]) -> dict[Any, np.ndarray]:
        """Collect a dict of arrays from each converged fit. NaN fills the gaps."""
        found, datasets = {}, np.flatnonzero(self.converged).tolist()
        with show.progress(self.name, len(datasets), self._run.later_progress) as advance:
            for i in datasets:
                found[i] = pick(self[i])
                advance(1)
        collected = {}
        for key in dict.fromkeys(key for each in found.values() for key in each):
            own = {i: np.asarray(each[key]) for i, each in found.items() if key in each}
            collected[key] = filled(len(self), [([i], each[None]) for i, each in own.items()])
        return collected

    def _figure(self, name: str) -> np.ndarray:
        found = self._each(lambda fit: {name: getattr(fit, name)})
        return found.get(name, np.full(len(self), np.nan))

    @cached_property
    def tic(self) -> np.ndarray:
        return self._figure("tic")

    @cached_property
    def loo(self) -> np.ndarray:
        return self._figure("loo")

    @cached_property
    def c_hat(self) -> np.ndarray:
        return self._figure("c_hat")

    @cached_property
    def robust_se(self) -> dict[str, np.ndarray]:
        return self._each(lambda fit: fit.robust_se) or self.se

    @cached_property
    def quality(self) -> Quality:
        found = self._each(lambda fit: vars(fit.quality))
        return Quality(*(found.get(each.name, self.loglik) for each in fields(Quality)))

    def confint(
        self, level: float = 0.95, method: str = "wald", names: str | Iterable[str] | None = None
    ) -> dict[str, tuple[Any, Any]]:
        """Return `Fit.confint` for each data set.

        ``method="percentile"`` gives one interval instead, from the quantiles of the estimates
        over the data sets: for bootstrap replicates, that of Efron (1981).
        """
        tail, parts = (1 - checked_level(level)) / 2, self._run.parts
        method = checked_method(method, "wald", "profile", "percentile")
        chosen = names if names is None or isinstance(names, str) else list(names)
        wanted = {part: places(part, chosen) for part in parts}

        def collect(values: Callable[[Fitted], np.ndarray]) -> dict[str, np.ndarray]:
            pairs = [(values(part), wanted[part]) for part in parts]
            return self._joined(
                [{k: own[:, at] for k, at in named.items()} for own, named in pairs]
            )

        if method == "percentile":
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                found = collect(lambda part: part.identified).items()
                ends = {name: np.nanquantile(each, [tail, 1 - tail], 0) for name, each in found}
            return {name: (as_scalar(low), as_scalar(high)) for name, (low, high) in ends.items()}
        lows = collect(lambda part: part.wald(level)[0])
        highs = collect(lambda part: part.wald(level)[1])
        if method == "profile":
            for name, both in self._each(lambda fit: _profiled(fit, level, chosen)).items():
                lows[name], highs[name] = both[:, 0], both[:, 1]
        return {name: (lows[name], highs[name]) for name in lows}

    def derived(self, function: Callable[..., Any], data: Any = None) -> Estimate:
        """Return `Fit.derived` for each data set, on its own columns or all on ``data``."""
        return self._derive(predict.given(function), data, se=True)

    def predict(self, data: Any = None, interval: float | None = None) -> Any:
        """Return `Fit.predict` for each data set, on its own columns or all on ``data``."""
        return prediction(self._derive(None, data, interval is not None), interval)

    def _derive(self, function: Callable[..., Any] | None, data: Any, se: bool) -> Estimate:
        run, first = self._run, self._run.parts[0]
        wanted = function or predict.mean_of(first)
        read = [name for name in arguments(wanted) if name not in parameters_of(first, wanted)]
        found: list[tuple[Any, Estimate]] = []
        if data is not None or run.shares(read):
            # New data may need what was kept from each data set, such as a spline's knots.
            with suppress(ModelError):
                pairs = zip(run.members, run.parts, strict=True)
                found = [(at, predict.derive(function, part, data, se)) for at, part in pairs]
        for i in [] if found else np.flatnonzero(self.converged).tolist() or [0]:
            found.append(([i], predict.derive(function, run.single(i), data, se)))

        def join(arrays: list[np.ndarray]) -> np.ndarray:
            whole = filled(len(self), [(at, a) for (at, _), a in zip(found, arrays, strict=True)])
            whole[~self.converged] = np.nan
            return whole

        return joined([each for _, each in found], join)

    def to_frame(self) -> Any:
        """Return a pandas table with a row for each data set."""
        columns = {"status": self.status, "loglik": self.loglik, "k": self.k, "n": self.n}
        columns |= self._known_scores()
        for label, values, se in zip(
            self.labels, self._by_label("entries").T, self._by_label("se").T, strict=True
        ):
            name = f"{label}_estimate" if label in columns else label
            columns |= {name: values, f"{label}_se": se}
        return frame(columns, self.keys, "dataset")

    def table(self, rows: int | None = None) -> show.Table:
        values = self._by_label("entries")[self.converged][:, :rows]
        spread = (
            np.nanquantile(values, [0.025, 0.5, 0.975], 0)
            if values.size
            else np.full((3, values.shape[1]), np.nan)
        )
        columns = [show.Column("parameter", self.labels[:rows])]
        columns += [
            show.Column(h, v, ".6g")
            for h, v in zip(("2.5%", "median", "97.5%"), spread, strict=True)
        ]
        title = f"{self.name} on {counted(len(self), 'data set')}: the spread of the estimates"
        notes = [tally(self._run.status)]
        for status in np.unique(self._run.status[self._run.status != Status.OK]):
            first = int(np.argmax(self._run.status == status))
            example = f"{self.status[first]}, such as data set {self.keys[first]}"
            notes.append(f"{example}: {self._run.message(first)}")
        return show.Table(title, columns, notes, omitted=len(self.labels) - values.shape[1])


def _profiled(fit: Fit, level: float, names: Any) -> dict[str, Any]:
    """Return profile intervals, or NaN with a warning, so that one data set spoils no other."""
    try:
        return fit.confint(level, "profile", names)
    except FitError as error:
        key = fit._run.batch.keys[fit._dataset]
        warnings.warn(f"Data set {key}: {error}", FitWarning, stacklevel=2)
        return {k: np.multiply(v, np.nan) for k, v in fit.confint(level, "wald", names).items()}


def tally(status: np.ndarray) -> str:
    """Count the statuses, in words."""
    counts = zip(np.bincount(status), STATUS_NAMES, strict=False)
    return ", ".join(f"{count:,} {name}" for count, name in counts if count)


def position(index: Any, keys: list[Any]) -> int:
    """Return where a data set is: an integer is a position, and anything else a key."""
    if isinstance(index, int | np.integer):
        if not -len(keys) <= index < len(keys):
            raise IndexError(
                f"There is no position {index} among {len(keys)} data sets. For one whose key is "
                "an integer, use result[result.keys.index(key)]."
            )
        return int(index) % len(keys)
    if isinstance(index, slice | list | np.ndarray):
        raise TypeError("Give one position or one key. For several, index an array such as loglik.")
    if index not in keys:
        raise KeyError(f"There is no data set {index!r}.")
    return keys.index(index)
