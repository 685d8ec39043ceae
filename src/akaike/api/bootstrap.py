"""The ranking of models on resampled rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from akaike import show
from akaike.api.calls import fit_comparable
from akaike.api.candidates import Candidates
from akaike.api.comparison import Comparison
from akaike.api.comparisons import Comparisons
from akaike.api.fit import Fit
from akaike.api.fits import Fits
from akaike.api.scores import Criterion
from akaike.data import Source
from akaike.declare import BoundModel
from akaike.errors import ModelError, checked_count
from akaike.fitting.fit_all import Settings, warn_of_failures
from akaike.fitting.run import Run
from akaike.infer import resampling
from akaike.infer.fitted import Fitted
from akaike.problem import Solution


class Replicates(Run):
    """A run on resampled rows. It keeps the seed, and makes a replicate's data on demand."""

    def __init__(self, origin: Run, draws: resampling.Draws, solution: Solution) -> None:
        count = len(solution.loglik)
        self.origin, self.draws = origin, draws
        self.later_progress = origin.later_progress
        self.model, self.options, self.declared_k = origin.model, origin.options, origin.declared_k
        self.batch = replace(origin.batch, size=count, keys=range(count))
        self.solutions, self.members, self.unusable = [solution], [np.arange(count)], {}
        self.spaces = origin.spaces
        self.n = origin.n.repeat(count)

    @cached_property
    def bound(self) -> BoundModel:
        return self.origin.bound

    @cached_property
    def parts(self) -> list[Fitted]:
        datasets = np.zeros(self.batch.size, int)
        return [replace(self.origin.parts[0], datasets=datasets, solution=self.solutions[0])]

    def single(self, dataset: int) -> Fitted:
        solution = self.solutions[0].take([dataset])
        return resampling.copied(self.origin.parts[0], self.draws, np.array([dataset]), solution)

    def columns(self, dataset: int) -> dict[str, np.ndarray]:
        columns = self.origin.columns(0)
        own = resampling.drawn(self.origin.parts[0], columns, self.draws, np.array([dataset]))
        return columns | {name: each[0] for name, each in own.items()}

    def shares(self, names: Sequence[str]) -> bool:
        return not names


class Bootstrap(Comparisons):
    """`Comparisons` over replicates. ``original`` is the `Comparison` on the data as they are."""

    _unit = "bootstrap replicate"

    def __init__(self, runs: Sequence[Replicates], criterion: Criterion) -> None:
        self._runs = runs
        super().__init__([Fits(run) for run in runs], criterion)

    @cached_property
    def original(self) -> Comparison:
        return Comparison(Candidates.of([Fit(run.origin) for run in self._runs]), self._criterion)

    def rank_by(self, criterion: Any, c_hat: float | None = None) -> "Bootstrap":
        return Bootstrap(self._runs, Criterion.of(criterion, c_hat))

    def confint(self, level: float = 0.95) -> dict[str, dict[str, tuple[Any, Any]]]:
        """Return percentile intervals, by model and then by parameter."""
        return {name: fits.confint(level, "percentile") for name, fits in self.fits.items()}


def bootstrap(
    models: Any,
    data: Any,
    replicates: int = 1000,
    seed: int = 0,
    criterion: Any = "aic",
    *,
    c_hat: Any = None,
    **options: Any,
) -> Bootstrap:
    """Rank models on rows drawn with replacement (Buckland, Burnham and Augustin 1997).

    ``frequency`` on the result is the share of replicates that each model wins, and ``confint()``
    gives percentile intervals. All models see the same rows, and samples of different sizes are
    each resampled within themselves. The options are those of `compare`, except ``executor``.

    >>> import akaike as ak
    >>> from jax.scipy.stats import norm
    >>> shifted = ak.model(lambda x, mean=ak.real(): norm.logpdf(x, mean), name="shifted")
    >>> ak.bootstrap([shifted, shifted.fix(mean=0)], {"x": [2.1, 3.0, 1.7, 2.6]}, 50).frequency
    array([1., 0.])
    """
    rule, settings = Criterion.of(criterion, c_hat), Settings.of({"seed": seed, **options})
    checked_count("replicates=", replicates, 1)
    if settings.executor is not None:
        raise ModelError("bootstrap takes no executor=. Submit calls with different seeds instead.")
    origins = fit_comparable(models, Source.one(data), settings)
    lengths = {tuple(sorted(resampling.resampled_lengths(run.parts[0]))) for run in origins}
    if len(lengths) > 1:
        raise ModelError(
            "The models divide the data into samples of different sizes, so they cannot be given "
            "the same rows. Have all of them read the same columns."
        )
    families: dict[int, list[Run]] = {}
    for run in origins:
        families.setdefault(id(run.bound), []).append(run)
    draws = resampling.Draws(seed)
    runs: dict[Run, Replicates] = {}
    with show.progress("Resampling", len(origins) * replicates, settings.progress) as advance:
        for family in families.values():
            solved = resampling.replicate(
                [run.parts[0] for run in family], draws, replicates, advance
            )
            runs |= {run: Replicates(run, draws, s) for run, s in zip(family, solved, strict=True)}
    warn_of_failures(list(runs.values()))
    return Bootstrap([runs[run] for run in origins], rule)
