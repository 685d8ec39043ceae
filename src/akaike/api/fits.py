"""The result of one model on many data sets."""

import operator
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from akaike import show
from akaike.api.display import Displayed, frame
from akaike.api.fit import Fit
from akaike.api.run import Run
from akaike.api.scores import STATUS_NAMES, Scored
from akaike.infer.fitted import Fitted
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

    def _gather(self, pick: Callable[[Fitted], np.ndarray]) -> np.ndarray:
        whole = self._run.gather([pick(part) for part in self._run.parts], np.nan)
        whole[~self.converged] = np.nan
        return whole

    def _named(self, field: str, free_only: bool = True) -> dict[str, np.ndarray]:
        parts = self._run.parts
        named = {part: part.by_name(getattr(part, field), free_only) for part in parts}
        return {name: self._gather(lambda part: named[part][name]) for name in named[parts[0]]}  # noqa: B023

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

        return self._gather(pick)

    @cached_property
    def cov(self) -> np.ndarray:
        root = self._by_label("root")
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
        title = f"{self.name} on {len(self):,} data sets: the spread of the estimates"
        notes = [tally(self._run.status)]
        for status in np.unique(self._run.status[self._run.status != Status.OK]):
            first = int(np.argmax(self._run.status == status))
            notes.append(
                f"{self.status[first]}, such as {self.keys[first]}: {self._run.message(first)}"
            )
        return show.Table(title, columns, notes, omitted=len(self.labels) - values.shape[1])


def tally(status: np.ndarray) -> str:
    """Count the statuses, in words."""
    counts = zip(np.bincount(status), STATUS_NAMES, strict=False)
    return ", ".join(f"{count:,} {name}" for count, name in counts if count)


def position(index: Any, keys: list[Any]) -> int:
    """Return where a data set is: an integer is a position, and anything else a key."""
    if isinstance(index, int | np.integer):
        return range(len(keys))[operator.index(index)]
    if index not in keys:
        raise KeyError(f"There is no data set {index!r}.")
    return keys.index(index)
