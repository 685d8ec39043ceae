"""Whether one model's random effects are a special case of another's, and which are added."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from akaike.declare.groups import Groups
from akaike.infer.effects import structure_of
from akaike.infer.fitted import Fitted
from akaike.linear_algebra.span import spans
from akaike.problem.correlation import pairs


class _Effect(NamedTuple):
    """The name of its sd, the linear predictor that it adds to, and what it is multiplied by."""

    label: str
    predictor: tuple[str | None, int]
    multiplier: np.ndarray


class _Block(NamedTuple):
    """Correlated effects, and the group of each row, numbered so that labels do not matter."""

    groups: np.ndarray
    effects: list[_Effect]

    def holds(self, other: "_Block") -> bool:
        """Say whether this block can give the rows any covariance that another can."""
        is_alike = np.array_equal(self.groups, other.groups)
        return is_alike and all(_is_among(each, self.effects) for each in other.effects)


def _is_among(effect: _Effect, others: Sequence[_Effect]) -> bool:
    basis = [each.multiplier for each in others if each.predictor == effect.predictor]
    return bool(basis) and spans(np.column_stack(basis), effect.multiplier[:, None])


def _blocks(fitted: Fitted) -> list[_Block]:
    """List a single fit's blocks, without the effects whose sd is fixed at 0."""
    if (structure := structure_of(fitted)) is None:
        return []
    columns, sds = fitted.columns(0), fitted.space.entries[structure.sds]
    keys = {
        name: (each.quantity, copy)
        for each in fitted.info.predictors
        for copy, name in enumerate(each.effects)
    }
    multipliers, labels = structure.multipliers(columns), fitted.space.labels[sds]
    is_absent, blocks = fitted.restrictions_of(0).pinned[sds] == 0, []
    for block in structure.blocks:
        effects = [
            _Effect(labels[at], keys[structure.predictors[number].effect], multipliers[:, at])
            for at, number in enumerate(block.predictors, block.first)
            if not is_absent[at]
        ]
        groups = Groups.of(columns[structure.groupings[block.grouping]]).of_row
        blocks += [_Block(groups, effects)] if effects else []
    return blocks


def have_same_effects(a: Fitted, b: Fitted) -> bool:
    """Say whether two fits of one conditional function integrate it in the same way."""
    structure = structure_of(a)
    if structure is None or structure != structure_of(b):
        return structure == structure_of(b)
    first, second = a.columns(0), b.columns(0)
    return np.array_equal(structure.multipliers(first), structure.multipliers(second)) and all(
        np.array_equal(Groups.of(first[name]).of_row, Groups.of(second[name]).of_row)
        for name in structure.groupings
    )


def effects_nested(small: Fitted, big: Fitted) -> bool | None:
    """Say whether the effects of ``big`` can do all that those of ``small`` can, if it is known."""
    wide = _blocks(big)
    outside = [block for block in _blocks(small) if not any(each.holds(block) for each in wide)]
    if not outside:
        return True
    # With its correlations fixed at 0, (x | g) is (x || g).
    is_restricted = not small.restrictions_of(0).free[_is_correlation(small)].all()
    has_coarser = all(any(_may_imitate(each, block) for each in wide) for block in outside)
    return None if has_coarser or (is_restricted and wide) else False


def _is_correlation(fitted: Fitted) -> np.ndarray:
    """Mark those slots of a mixed model."""
    structure, space = structure_of(fitted), fitted.space
    assert structure is not None
    return np.arange(space.size) >= space.slots[structure.sds].stop


def _may_imitate(wide: _Block, narrow: _Block) -> bool:
    """Say whether effects of larger groups might stand for these, as (f | g) for (1 | g:f)."""
    if len(wide.effects) < 2 or len(wide.groups) != len(narrow.groups):
        return False
    cells = np.unique([wide.groups, narrow.groups], axis=1).shape[1]
    return bool(wide.groups.max() + 1 < cells == narrow.groups.max() + 1)


def added_effects(small: Fitted, big: Fitted) -> list[str]:
    """Name the sds of ``big`` that must be 0 for it to have no more effects than ``small``."""
    narrow, labels = _blocks(small), []
    for block in (wide := _blocks(big)):
        alike = (each for each in narrow if np.array_equal(each.groups, block.groups))
        known = [effect for each in alike for effect in each.effects]
        for effect in block.effects:
            if not _is_among(effect, known):
                labels.append(effect.label)
                known.append(effect)
    # Another function may have the same effects, on parameters of other names.
    count = sum(len(each.effects) for each in wide) - sum(len(each.effects) for each in narrow)
    return labels[len(labels) - count :] if 0 <= count < len(labels) else labels


def entries_of_effects(fitted: Fitted) -> range:
    """Return the entries of the sds and the correlations, which come last."""
    structure, count = structure_of(fitted), fitted.space.entry_count
    return range(fitted.space.entries[structure.sds].start if structure else count, count)


def idle_correlations(fitted: Fitted) -> int:
    """Count the free correlations of a single fit that mean nothing, as an sd is fixed at 0."""
    if (structure := structure_of(fitted)) is None:
        return 0
    pinned, entries, count = fitted.restrictions_of(0).pinned, fitted.space.entries, 0
    for block in structure.blocks:
        if block.correlations is not None:
            is_absent = pinned[entries[structure.sds]][block.first :] == 0
            is_free = np.isnan(pinned[entries[block.correlations]])
            count += int((is_absent[pairs(len(is_free))].any(1) & is_free).sum())
    return count
