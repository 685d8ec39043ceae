"""Refuse to compare likelihoods that are not of the same data."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np

from akaike.api.fit import Fit
from akaike.declare import BoundModel
from akaike.declare.trace import is_unchanging
from akaike.errors import DataError, ModelError, listing
from akaike.fitting.run import Run
from akaike.infer.comparability.mismatch import different_kinds, mismatch
from akaike.infer.comparability.sampling import Sampling
from akaike.problem import Status


def check_names(names: Sequence[str]) -> None:
    if not names:
        raise ModelError("There are no models to compare.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ModelError(
            f"Two models have the same name, {twice[0]!r}. Pass a dict from names to models, or "
            "rename one with model.named(...)."
        )


def check_declarations(
    names: Sequence[str], models: Sequence[BoundModel], datasets: Sequence[int] | None = None
) -> None:
    """Check what bound models say of themselves: response, mass or density, and sampling.

    ``datasets`` picks one data set for each model. Without it, they share all theirs.
    """
    pairs = [(name, each.model) for name, each in zip(names, models, strict=True)]
    responses = {
        m.column(m.info.observation.response): name
        for name, m in pairs
        if m.info.observation.response is not None
    }
    if len(responses) > 1:
        raise DataError(
            "Likelihoods of different responses cannot be compared: "
            f"{listing(f'{name} is of {response!r}' for response, name in responses.items())}."
        )
    kinds = {
        bool(model.info.observation.discrete): name
        for name, model in pairs
        if model.info.observation.discrete is not None
    }
    if len(kinds) > 1:
        raise DataError(different_kinds(kinds[True], kinds[False]))
    _check_sampling(names, models, datasets)


def _check_sampling(
    names: Sequence[str], models: Sequence[BoundModel], datasets: Sequence[int] | None
) -> None:
    """Check that ready-made models agree on weights, censoring, truncation and trials."""
    kinds: dict[Hashable, tuple[int, Sampling]] = {}
    for at, model in enumerate(models):
        if (found := Sampling.of(model)) is not None:
            kinds.setdefault((*found.options.items(), found.support, found.has_trials), (at, found))
    for (i, first), (j, second) in combinations(kinds.values(), 2):
        if first.options == second.options:
            continue
        size = max(each.batch.size for each in (first, second))
        places = [(datasets[i], datasets[j])] if datasets else [(at, at) for at in range(size)]
        for own, theirs in places:
            if cause := first.difference(own, second, theirs):
                raise DataError(
                    f"{names[i]} ({first.written(cause)}) and {names[j]} ({second.written(cause)}) "
                    f"differ in their {cause}, so their likelihoods are of different observations "
                    "and cannot be compared. Give all models the same columns there."
                )


def check_sizes(names: Sequence[str], n: np.ndarray) -> None:
    """Check that the models x data sets counts of observations agree wherever they are known."""
    differing = np.flatnonzero(np.fmax.reduce(n) > np.fmin.reduce(n))
    if len(differing):
        counts = {size: name for name, size in zip(names, n[:, differing[0]], strict=True)}
        words = [f"{name} has n = {size:g}" for size, name in counts.items() if size > 0]
        raise DataError(
            f"Likelihoods of different observations cannot be compared: {listing(words)}. Give all "
            "models the same rows, and have each return one term for each observation."
        )


def check_densities(names: Sequence[str], fits: Sequence[tuple[Run, int]]) -> None:
    """Check that the user's functions are densities of one thing. A fit is a run and a data set.

    Restrictions of one function need no check, and our own models need none among themselves.
    """
    if all(is_unchanging(run.bound.model.function) for run, _ in fits):
        return
    functions: dict[Hashable, tuple[str, Run, int]] = {}
    # Of several restrictions, one with a regular maximum and many parameters shows the most.
    order = sorted(range(len(fits)), key=lambda i: _plainness(*fits[i]))
    for name, (run, dataset) in ((names[i], fits[i]) for i in order):
        if run.status[dataset] < Status.FAILED:
            layouts = run.bound.buckets[run.places[dataset][0]].layouts
            key = layouts.exact.key, id(run.model.prepare), *run.bound.model.renames.items()
            functions.setdefault(key, (name, run, dataset))
    if len(functions) > 1:
        chosen = sorted(functions.values(), key=lambda each: names.index(each[0]))
        if cause := mismatch([(name, run.single(dataset)) for name, run, dataset in chosen]):
            raise DataError(cause)


def _plainness(run: Run, dataset: int) -> tuple[int, int]:
    return run.status[dataset], -run.k[dataset]


def check_fits(fits: Sequence[Fit]) -> None:
    """Check everything that can be known of finished fits."""
    check_sizes([fit.name for fit in fits], np.array([[fit._n] for fit in fits]))
    fitted = [fit for fit in fits if fit._run is not None]
    seen: dict[str, tuple[str, np.ndarray]] = {}
    for fit in fitted:
        batch = fit._run.batch
        for column, values in fit._run.columns(fit._dataset).items():
            if column in batch.levels:
                values = np.array(batch.levels[column], object)[values]
            name, first = seen.setdefault(column, (fit.name, values))
            if not np.array_equal(first, values):
                raise DataError(
                    f"{name} and {fit.name} were fitted to different data: their columns "
                    f"{column!r} differ. Pass the models and the data to ak.compare together."
                )
    models = [fit._run.bound for fit in fitted]
    names = [fit.name for fit in fitted]
    check_declarations(names, models, [fit._dataset for fit in fitted])
    check_densities(names, [(fit._run, fit._dataset) for fit in fitted])
