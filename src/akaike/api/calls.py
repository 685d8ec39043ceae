"""The four calls."""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

import numpy as np

from akaike.api import comparable
from akaike.api.candidates import Candidates
from akaike.api.comparison import Comparison
from akaike.api.comparisons import Comparisons
from akaike.api.fit import Fit
from akaike.api.fits import Fits
from akaike.api.scores import Criterion
from akaike.api.subset_comparison import rank_subsets
from akaike.api.subsets import Subsets
from akaike.data import Source
from akaike.declare import Model
from akaike.errors import FitError, ModelError
from akaike.fitting.fit_all import Settings, fit_all, warn_of_failures
from akaike.fitting.run import Run
from akaike.problem import Status


def fit(model: Model, data: Any = None, **options: Any) -> Fit:
    """Find the maximum likelihood of a model on one data set.

    Args:
        model: What `akaike.model` returns.
        data: A mapping from names to arrays, or a pandas, Polars or Arrow table.
        init: A dict of starting values. Other starts are tried too.
        starts: How many starting points. By default, as many as the model turns out to need.
        seed: Fixes the random starts. The default is 0.
        missing: "raise", or "drop" to use only the complete rows.
        optimizer: Any optax optimiser. Its result is checked, and finished, by Newton's method.
        max_steps: The most steps in one run of an optimiser. The default is 3,000.
        progress: Whether to show a bar. By default, for long work on a terminal or in a notebook.
        executor: A `concurrent.futures.Executor` to do the work.

    Raises:
        FitError: There is no maximum, or none was found.

    >>> import akaike as ak
    >>> from jax.scipy.stats import norm
    >>> @ak.model
    ... def normal(x, mean=ak.real(), sd=ak.positive()):
    ...     return norm.logpdf(x, mean, sd)
    >>> round(ak.fit(normal, {"x": [1.0, 2.0, 6.0]}).params["mean"], 6)
    3.0
    """
    (run,) = fit_all([_checked(model)], Source.one(data), Settings.of(options, allow_init=True))
    result = Fit(run)
    if not result.converged:
        raise FitError(f"{result.name} ({result.status}): {result.message}", result)
    return result


def fit_many(model: Model, datasets: Any, **options: Any) -> Fits:
    """Fit a model to each of many data sets. One that fails costs the others nothing.

    ``datasets`` is a list or a dict of data sets, `stacked` or `grouped`. The options are those
    of `fit`.
    """
    runs = fit_all([_checked(model)], Source.many(datasets), Settings.of(options, allow_init=True))
    warn_of_failures(runs)
    return Fits(runs[0])


def compare(
    models: Any, data: Any = None, criterion: Any = "aic", *, c_hat: Any = None, **options: Any
) -> Comparison:
    """Fit models to one data set and rank them, or rank fits that are finished.

    Args:
        models: A list of models, a dict from names to models, the same of fits, or `subsets`.
        criterion: "aic", "aicc", "bic", "hqic", "tic", "loo", "qaic", "qaicc", or a function
            of (loglik, k, n).
        c_hat: The overdispersion, for "qaic" and "qaicc".
        options: Those of `fit`, except ``init``.

    >>> import akaike as ak
    >>> fits = [ak.reported("a", loglik=-48, k=3), ak.reported("b", loglik=-48, k=2)]
    >>> ak.compare(fits).weight.round(3)
    array([0.731, 0.269])
    """
    rule, settings = Criterion.of(criterion, c_hat), Settings.of(options)
    if isinstance(models, Subsets):
        run, terms = models.bound(Source.one(data), settings)
        if terms.are_restrictions(run):
            return rank_subsets(run, terms, models.top, rule, settings)
        reason = "With an intercept or a main effect absent, a factor's coding varies by subset"
        models = models.separately(terms, reason)
    items = named(models)
    if all(isinstance(each, Fit) for each in items):
        if data is not None:
            raise ModelError("Finished fits take no data. Give a criterion as criterion=.")
        comparable.check_fits(items)
        return Comparison(Candidates.of(items), rule)
    runs = fit_comparable(items, Source.one(data), settings)
    warn_of_failures(runs)
    return Comparison(Candidates.of([Fit(run) for run in runs]), rule)


def compare_many(
    models: Any, datasets: Any, criterion: Any = "aic", *, c_hat: Any = None, **options: Any
) -> Comparisons:
    """Rank models on each of many data sets. See `compare` and `fit_many`."""
    rule = Criterion.of(criterion, c_hat)
    runs = fit_comparable(models, Source.many(datasets), Settings.of(options))
    warn_of_failures(runs)
    return Comparisons([Fits(run) for run in runs], rule)


def fit_comparable(models: Any, source: Source, settings: Settings) -> list[Run]:
    if isinstance(models, Subsets):
        terms = models.bound(source, settings)[1]
        models = models.separately(terms, "There are many data sets or replicates")
    models = named(models)
    names = [model.name for model in models]

    def check(runs: list[Run]) -> None:
        comparable.check_declarations(names, [run.bound for run in runs])
        comparable.check_sizes(names, np.array([run.n for run in runs]))

    runs = fit_all([_checked(model) for model in models], source, settings, check)
    # One data set shows what the functions are: the first on which the most have a maximum.
    dataset = int(np.argmin(np.sum([run.status >= Status.FAILED for run in runs], 0)))
    comparable.check_densities(names, [(run, dataset) for run in runs])
    return runs


def named(models: Any) -> list[Any]:
    """Return the models or fits as a list, under the names that they are to have."""
    if isinstance(models, Mapping):
        items = [_renamed(each, str(name)) for name, each in models.items()]
    else:
        items = list(models) if isinstance(models, Iterable) else [models]
    items = [each if isinstance(each, Fit) else _checked(each) for each in items]
    comparable.check_names([each.name for each in items])
    return items


def _renamed(item: Any, name: str) -> Any:
    if not isinstance(item, Fit):
        return _checked(item).named(name)
    item = copy(item)
    item.name = name
    return item


def _checked(model: Any) -> Model:
    if isinstance(model, Model):
        return model
    cures = {
        Fit: "Compare either models or finished fits, not both.",
        Subsets: "Pass ak.subsets(...) to ak.compare on its own, outside any list.",
        list: "Pass one flat list of models to ak.compare, or one model to ak.fit.",
    }
    cure = (
        "Declare it with @ak.model." if callable(model) else "The model comes first, then the data."
    )
    raise ModelError(
        f"A model is needed, not a {type(model).__name__}. {cures.get(type(model), cure)}"
    )
