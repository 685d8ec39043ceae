"""The ranking of subsets, by listing them or by search, and averages over them."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from akaike import show
from akaike.api.averaging import Average, levels_of
from akaike.api.comparison import Comparison, ranking
from akaike.api.scores import Criterion
from akaike.api.subset_candidates import Names, SubsetCandidates
from akaike.api.subset_family import SubsetFamily
from akaike.api.subsets import listed
from akaike.errors import FitWarning, ModelError, listing
from akaike.fitting.fit_all import Settings, confirm_or_refit
from akaike.fitting.impossible import explain_impossible
from akaike.fitting.run import Run
from akaike.infer import predict
from akaike.infer.fitted import Fitted
from akaike.infer.intervals import Estimate, averaged, bounded_like, first, joined, prediction
from akaike.infer.wald import as_scalar
from akaike.problem import Status
from akaike.selection.branch_and_bound import BranchAndBound
from akaike.selection.lattice import distinct
from akaike.selection.least_squares import LeastSquares
from akaike.selection.terms import Terms

_MOST_NAMED = 1 << 14  # up to here, names are a plain list and averages take in every model
_NEGLIGIBLE = 1e-17  # a total weight that adding to 1 would round away
_AT_ONCE = 64


class SubsetComparison(Comparison):
    """A `Comparison` of subsets."""

    _candidates: SubsetCandidates

    @cached_property
    def names(self) -> Sequence[str]:
        """The models' names, best first. In a long table, each is made when it is read."""
        if len(self) <= _MOST_NAMED:
            return self._names(None)
        return Names(self._candidates.family.terms, self._candidates.table, self._order)

    def rank_by(self, criterion: Any, c_hat: float | None = None) -> "Comparison":
        """Rank under another criterion. With ``top=`` this searches again, as its best differ."""
        rule, top = Criterion.of(criterion, c_hat), self._candidates.top
        if top is None:
            return SubsetComparison(self._candidates, rule)
        family = self._candidates.family
        return _best(family, rule, top, family.run.later_progress)

    def _small_sample(self) -> list[str]:
        return super()._small_sample() if self._candidates.top is None else []

    def _counted(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the subsets that an average takes in, best first, and their weights."""
        which, weight = self._weighted("An average")
        if len(which) <= _MOST_NAMED:
            return which, weight
        count = int((weight[::-1].cumsum() > _NEGLIGIBLE).sum())
        return which[:count], weight[:count]

    def _pooled(self, estimate: Callable[[Fitted], Estimate]) -> Estimate:
        """Average a slice at a time, and then the slices, which gives the same mean and se."""
        which, weight = self._counted()
        candidates, count, numbers = self._candidates, len(which), 0
        lanes = candidates.family.lanes
        if count > _AT_ONCE:
            probe = estimate(candidates.together(which[:1]))
            numbers = probe.estimate.size * (2 if np.isnan(probe.se).all() else lanes.slots + 2)
        total, mean, best = 0.0, None, None
        for part in candidates.family.slices("Averaging", count, numbers):
            share, found = weight[part].sum(), estimate(candidates.together(which[part]))
            own, best = self._averaged(weight[part] / share, found), best or found
            if mean is not None:
                both = joined([mean, own], np.stack)
                pooled = averaged(np.array([total, share]) / (total + share), both)
                own = replace(pooled, ends=None)  # which would keep every slice in memory
            total, mean = total + share, own
        assert mean is not None and best is not None
        return bounded_like(best, mean)

    def _as_one_fit(self) -> Fitted | None:
        """For least squares, return the average as if it were a fit of the full model."""
        family, subsets = self._candidates.family, self._candidates.table.subsets
        if not isinstance(family.lanes, LeastSquares):
            return None
        weight = np.bincount(*self._counted(), len(subsets))
        mean = family.lanes.average(
            subsets[weight > 0], weight[weight > 0], self._criterion.dispersion
        )
        return None if mean is None else family.holding.fitted(np.ones_like(subsets[:1]), mean)

    def average(self) -> Average:
        one, full = self._as_one_fit(), self._candidates.family.lanes.full
        mean = self._pooled(_entries) if one is None else first(_entries(one))
        params, se = (
            {name: as_scalar(value) for name, value in full.by_name(each, free_only=False).items()}
            for each in (mean.estimate, mean.se)
        )
        return Average(params, se, [], levels_of(full))

    def derived(self, function: Callable[..., Any], data: Any = None) -> Estimate:
        return self._pooled(lambda each: predict.derive(predict.given(function), each, data))

    def predict(self, data: Any = None, interval: float | None = None) -> Any:
        def mean_of(each: Fitted) -> Estimate:
            return predict.derive(None, each, data, interval is not None)

        # A mean that is linear in the coefficients has its average at theirs.
        is_linear = self._candidates.family.lanes.full.info.is_mean_linear
        one = self._as_one_fit() if is_linear else None
        if one is None or one.solution.no_se.any():
            return prediction(self._pooled(mean_of), interval)
        which, weight = self._counted()
        df = 1 / (weight @ (1 / (self._candidates.n + 1 - self._candidates.k[which])))
        mean = first(mean_of(one))
        return prediction(Estimate(mean.estimate, mean.se, df), interval)


def _entries(fitted: Fitted) -> Estimate:
    return Estimate(fitted.entries, fitted.se)


def rank_subsets(
    run: Run, terms: Terms, top: int | None, rule: Criterion, settings: Settings
) -> Comparison:
    """Rank the subsets of a model that is bound to its data, and not yet solved."""
    if settings.executor is not None:
        raise ModelError("Subsets are lanes of one program, so they take no executor=.")
    subsets = None if top else listed(terms)
    family = SubsetFamily(run, terms)
    run.solve(None, lambda count: None)
    confirm_or_refit([run], None)
    explain_impossible(family.holding.full, raising=True)
    if subsets is None:
        return _best(family, rule, top or 0, settings.progress)
    with show.progress("Fitting", len(subsets), settings.progress) as advance:
        table = family.lanes.table(subsets, advance)
    candidates = SubsetCandidates.of_table(family, table)
    lost = np.flatnonzero(table.maxima.status >= Status.FAILED)
    if len(lost):
        names = listing([repr(candidates.names[row]) for row in lost[:3]])
        warnings.warn(
            f"No maximum for {len(lost):,} of {len(subsets):,} models, such as {names}. For the "
            f"first: {candidates.fits[int(lost[0])].message}",
            FitWarning,
            stacklevel=3,
        )
    return SubsetComparison(candidates, rule)


def _best(family: SubsetFamily, rule: Criterion, top: int, progress: bool | None) -> Comparison:
    if rule.needs_fits:
        raise ModelError(
            f"top= needs a criterion that is monotone in the likelihood and k, and {rule.title} "
            "depends on more. Use one such as 'aic', or leave out top= to list every subset."
        )
    lanes, n = family.lanes, family.run.n[0]
    search = BranchAndBound(lanes, lambda loglik, k: rule(loglik, k, n), top, family.counting())
    with show.progress("Searching", None, progress) as advance:
        search.run(advance)
    subsets = [search.found, search.lost]
    if not lanes.concave:  # so that one that is beaten by a narrower one starts again
        subsets += [
            search.found[search.found[:, i]] & ~out for i, out in enumerate(lanes.lattice.leaving)
        ]
    every = np.concatenate(subsets)
    table = lanes.table(every[distinct(every)], lambda count: None)
    found = SubsetCandidates.of_table(family, table)
    order = ranking(found.scores(rule), found.sizes)
    notes = ["Only the best subsets were sought, by branch and bound. Weights are among these."]
    if not lanes.concave:
        notes.append(
            "The likelihood is not known to be concave, so the search is exact only as far as "
            "each maximum is global."
        )
    if len(search.lost):
        names = listing([repr(family.terms.name(each)) for each in search.lost[:3]])
        notes.append(f"No maximum for some subsets, which are not ranked, such as {names}.")
        warnings.warn(notes[-1], FitWarning, stacklevel=4)
    best = table.take(np.sort(order[:top]))
    return SubsetComparison(SubsetCandidates.of_table(family, best, top, tuple(notes)), rule)
