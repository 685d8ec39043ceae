"""Groups of rows as the independent units, for a model with `Model.per` or random effects.

A group counts as one observation, whose log-density is the sum of its rows'. A model with no groups
of its own takes those of the models beside it. Rows that share an effect in any of the models, or
one group of ``per``, are in one group.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from akaike.declare.effects.tiers import clusters
from akaike.declare.groups import Groups
from akaike.declare.trace import is_unchanging
from akaike.declare.tracer import ModelChanged
from akaike.errors import DataError, ModelError, listing
from akaike.infer.effects import groupings_of
from akaike.infer.fitted import Fitted
from akaike.infer.observations import (
    by_rows,
    counts_of,
    log_densities,
    observed_row_sets,
    pointwise_dependence,
    weightable,
)
from akaike.problem import Problem

# Rows on which a joint density is traced at once. It may build a matrix of rows x rows in NumPy.
_MOST_JOINT_ROWS = 1000


class TooFewGroups(ModelError):
    """A data set has too few groups for some method. The others of its batch may have enough."""


class Clusters(NamedTuple):
    """The groups of one fit's log-densities.

    Attributes:
        places: Where the log-densities lie among the engine's.
        groups, counts: For each, the number of its group, and how often its row counts.
        sizes: The observations in each group. Lags or weights may leave one with none.
        problem: The fit's, in a form whose rows take weights.
        of_weight: For each of those weights, the number of its group, or -1 if it has none.
    """

    places: np.ndarray
    groups: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray
    problem: Problem
    of_weight: np.ndarray

    def totals(self, pointwise: np.ndarray) -> np.ndarray:
        """Add up each row of the engine's log-densities and scores, within groups."""
        by_term = pointwise[:, self.places]
        return np.array([np.bincount(self.groups, row, len(self.sizes)) for row in by_term])

    def weights(self, of_groups: np.ndarray) -> np.ndarray:
        """Turn tasks x groups weights into those of rows."""
        return np.where(self.of_weight >= 0, of_groups[:, self.of_weight], 1.0)


def _arguments_of_groups(fitted: Fitted) -> dict[str, str]:
    """Return the arguments that tie a model's rows together, with their names for messages."""
    group = fitted.info.unit.group
    per = {} if group is None else {group: fitted.bound.model.column(group)}
    return per | {each.argument: each.name for each in groupings_of(fitted)}


def outermost(fits: Sequence[Fitted]) -> tuple[str, Callable[[int], str]]:
    """Return the name of the grouping with the fewest levels, and what labels a row's level."""
    every = [(f, argument) for f in fits for argument in _arguments_of_groups(f)]
    fitted, argument = min(every, key=lambda pair: len(np.unique(pair[0].columns(0)[pair[1]])))
    groups, levels = Groups.of(fitted.columns(0)[argument]), fitted.bound.batch.levels.get(argument)
    if levels:  # in a replicate, further copies of a level have higher codes
        groups = groups._replace(labels=groups.labels % len(levels))
    return _arguments_of_groups(fitted)[argument], lambda row: groups.label(
        groups.of_row[row], levels
    )


def has_groups(fits: Sequence[Fitted]) -> bool:
    return any(map(_arguments_of_groups, fits))


def groups_of(fits: Sequence[Fitted], purpose: str) -> Groups | None:
    """Return the groups of those fits that have any, which must be two or more."""
    found = _groups_of_per(fits, purpose)
    mixed = [fitted for fitted in fits if fitted.info.random]
    if not mixed:
        if found:
            check_count(found[0][0], len(found[0][1].sizes), purpose)
        return found[0][1] if found else None
    if any(fitted.weights is not None for fitted in mixed):
        raise ModelError(
            f"{purpose} is not possible within one replicate of {mixed[0].bound.model.name}, "
            "which has random effects and runs per group. Use the original fit."
        )
    columns = [fitted.columns(0)[g.argument] for fitted in mixed for g in groupings_of(fitted)]
    columns += [groups.of_row for _, groups in found[:1]]
    if len(set(map(len, columns))) > 1:
        raise DataError(f"{purpose} needs the same rows in all models, to find their groups.")
    groups = Groups.of(clusters(columns))
    if len(groups.sizes) < 2:
        names = dict.fromkeys(k for fitted in fits for k in _arguments_of_groups(fitted).values())
        raise TooFewGroups(
            f"{purpose} needs independent groups of rows, but the groupings "
            f"{listing(map(repr, names))} are crossed, and tie all rows together. Use AIC, AICc or "
            "BIC, lr_test, and Wald or profile intervals, none of which needs such groups."
        )
    return groups


def has_same_groups(fitted: Fitted, beside: Sequence[Fitted], purpose: str) -> bool:
    """Say whether a fit's own groups are those that it has among other models."""
    joint, own = groups_of([fitted, *beside], purpose), groups_of([fitted], purpose)
    return bool(joint and own and len(joint.sizes) == len(own.sizes))


def _groups_of_per(fits: Sequence[Fitted], purpose: str) -> list[tuple[Fitted, Groups]]:
    """Return the fits that have `Model.per`, with their groups, which must agree."""
    named = [(fitted, group) for fitted in fits if (group := fitted.info.unit.group) is not None]
    found = [(fitted, Groups.of(fitted.columns(0)[group])) for fitted, group in named]
    for (other, group), (_, theirs) in zip(named, found, strict=True):
        if not np.array_equal(found[0][1].of_row, theirs.of_row):
            first, model = named[0][0].bound.model, other.bound.model
            raise DataError(
                f"{purpose} needs the same independent groups in all models, but "
                f"{first.name} runs per {first.column(named[0][1])!r} and "
                f"{model.name} per {model.column(group)!r}, which divide the rows "
                "differently. Give them the same column."
            )
    return found


def check_count(fitted: Fitted, count: int, purpose: str) -> None:
    """Refuse a lone group, which shows nothing of how groups differ."""
    if count < 2:
        raise TooFewGroups(
            f"{purpose} needs two or more independent groups, but all observations of "
            f"{fitted.bound.model.name} are in one. Leave out per(), or name another column."
        )


def within(fitted: Fitted, groups: Groups) -> np.ndarray:
    """Return which of these groups holds each of a model's own groups of `Model.per`."""
    own = Groups.of(fitted.columns(0)[str(fitted.info.unit.group)])
    return groups.of_row[own.rows[own.starts]]


def clusters_of(fitted: Fitted, groups: Groups, purpose: str, series: bool = False) -> Clusters:
    """Find each log-density's group. With ``series``, it may be conditional on other groups."""
    if fitted.info.unit.terms is not None:
        return _of_wrapped(fitted, fitted.info.unit.terms, groups)
    dependence = pointwise_dependence(fitted, purpose, by_row=True, series=series)
    lengths, rows = fitted.problem.lengths[fitted.datasets[0]], len(groups.of_row)
    observed = observed_row_sets(fitted, dependence)
    if (lengths[observed] != rows).any():
        raise DataError(
            f"{purpose} needs the group of each observation, but {fitted.bound.model.name} does "
            f"not have the {rows:,} rows that the groups have. Give all models the same per()."
        )
    arrays = by_rows(fitted, dependence)
    # It is the first rows that lags use up.
    own = [np.arange(rows - len(each), rows).clip(0).repeat(each.shape[1]) for each in arrays]
    row_of_term = np.concatenate(own)
    of_term, counts = groups.of_row[row_of_term], counts_of(fitted, rows)[row_of_term]
    of_weight = [
        groups.of_row if row_set in observed else np.full(length, -1)
        for row_set, length in enumerate(lengths)
    ]
    return Clusters(
        np.concatenate([each.ravel() for each in arrays]),
        of_term,
        counts,
        np.bincount(of_term, counts, len(groups.sizes)),
        weightable(fitted, dependence)[0],
        np.concatenate(of_weight),
    )


def _of_wrapped(fitted: Fitted, terms: str, groups: Groups) -> Clusters:
    """Read what binding recorded. The log-densities are the first row set."""
    assert fitted.bound.plan is not None
    columns, lengths = fitted.columns(0), fitted.problem.lengths[fitted.datasets[0]]
    (places,), outer = fitted.engine.unpadded(0), within(fitted, groups)
    of_term = outer[columns[terms]]
    problem, _ = weightable(fitted, fitted.bucket.layouts.dependence(None))
    of_weight = np.concatenate([of_term, np.full(lengths[1:].sum(), -1)])
    sizes = np.bincount(outer, columns[fitted.bound.plan.counts], len(groups.sizes))
    return Clusters(places, of_term, np.ones(len(places), int), sizes, problem, of_weight)


def as_one_group(fitted: Fitted) -> Fitted:
    """Return a fit whose function runs on all rows together, as checks of its density need."""
    plan, bound = fitted.bound.plan, fitted.bound
    if plan is None or plan.density is None or is_unchanging(bound.model.function):
        return fitted
    indices = {plan.density.order, *plan.density.indices}
    is_costly = plan.is_joint and len(fitted.columns(0)[plan.group]) > _MOST_JOINT_ROWS
    if not (plan.density.packed or is_costly):
        try:
            return fitted.on({k: v for k, v in fitted.columns(0).items() if k not in indices}, None)
        except ModelChanged:
            raise
        except (DataError, ModelError):  # the function may need the length of a group
            pass
    # Nothing can then be told of it, so it is compared as it is.
    info = replace(fitted.info, observation=replace(fitted.info.observation, normalised=True))
    return replace(fitted, bound=replace(bound, model=replace(bound.model, info=info)))


def independent_parts(
    fits: Sequence[Fitted], purpose: str, scores: bool = False, beside: Sequence[Fitted] = ()
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return each fit's `log_densities` and their counts: of groups, if any fit has those."""
    groups = groups_of([*fits, *beside], purpose)
    if groups is None:
        values, counts = zip(*(log_densities(each, purpose, scores) for each in fits), strict=True)
        if not all(np.array_equal(counts[0], each) for each in counts):
            raise DataError(f"{purpose} needs the same observations in both models.")
        return list(values), counts[0]
    totals, is_seen = [], np.zeros(len(groups.sizes), bool)
    for fitted in (each.reconditioned for each in fits):
        own = clusters_of(fitted, groups, purpose, series=True)
        pointwise = fitted.engine.pointwise(np.zeros(1, int), fitted.solution.point, scores)[0]
        totals.append(own.totals(pointwise))
        is_seen |= own.sizes > 0
    check_count(fits[0], int(is_seen.sum()), purpose)
    seen = [each[:, is_seen] if scores else each[0, is_seen] for each in totals]
    return seen, np.ones(is_seen.sum(), int)
