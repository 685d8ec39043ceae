"""Find the reason, if one shows, why the likelihoods of some models are of different things.

Each check needs evidence. A model of which nothing can be told is compared as it is.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product

import numpy as np

from akaike.infer.comparability.measure import Measure, Response, is_monotone, telling_rows
from akaike.infer.comparability.totals import ERROR, Row
from akaike.infer.fitted import Fitted

_WORDS = {
    Row.DENSITY: "a density",
    Row.PROBABILITY: "a probability, as for a censored value",
    Row.IGNORED: "no term",
}
_VOUCH = " If it is a whole density after all, declare normalised=True in ak.model."


def mismatch(named: Sequence[tuple[str, Fitted]]) -> str | None:
    """Return the cause and the cure in words, given one fit of each different function."""
    models = [fitted for _, fitted in named]
    measures = [Measure(name, fitted, models) for name, fitted in named]
    responses: dict[Measure, list[Response]] = {}
    for each in sorted(measures, key=lambda each: not each.is_trusted):
        responses[each] = each.responses([r.values for own in responses.values() for r in own])
    for each in measures:
        if not any(r.finding and r.finding.is_whole for r in responses[each]) and each.is_average:
            return (
                f"{each.name} takes a mean over rows, where a log-likelihood is their sum, so it "
                "cannot be ranked. Return one log-density for each row."
            )
    # Models that are taken on trust are alike, so a few of them stand for all.
    trusted = {
        (each.rows_used, each.model.info.observation.discrete, bool(responses[each])): each
        for each in measures
        if each.is_trusted
    }
    kept = [each for each in measures if not each.is_trusted or each in trusted.values()]
    for a, b in combinations(kept, 2):
        if not (a.is_trusted and b.is_trusted) and (cause := next(_causes(a, b, responses), None)):
            return cause
    return None


def _causes(a: Measure, b: Measure, responses: dict[Measure, list[Response]]) -> Iterator[str]:
    found = {a: responses[a], b: responses[b]}
    if not _pairs(found[a], found[b]):  # a function of y - x is a density of either
        for own, other in ((a, b), (b, a)):
            if again := own.responses([each.values for each in found[other]]):
                found[own] = again
    pairs = _pairs(found[a], found[b])
    for own, other in permutations((a, b)):
        yield from _fewer_rows(own, other, found[other])
    for first, second in pairs:
        if np.array_equal(first.values, second.values):
            kinds = _kinds_of_rows(a, first), _kinds_of_rows(b, second)
            yield from _different_rows(a, b, first, *kinds)
            yield from _different_rows(b, a, first, *kinds[::-1])
        yield from _different_kinds(a, b, first, second)
    for own, other in permutations((a, b)):
        yield from _less_than_whole(own, other, found[own], found[other])
    for first, second in pairs:
        is_one_column = np.array_equal(first.values, second.values)
        if first.finding and second.finding and is_one_column:
            gaps = np.abs(first.finding.lack - second.finding.lack)
            yield from [_lacking(a, first, b)] if (gaps > 4 * ERROR).any() else []
    if found[a] and found[b] and not pairs:
        yield from _different_columns(a, b, found[a], found[b])


def _less_than_whole(
    own: Measure, other: Measure, responses: list[Response], theirs: list[Response]
) -> Iterator[str]:
    """Find what one model lacks, if the other is a whole density."""
    is_whole = other.is_trusted or all(each.finding and each.finding.is_whole for each in theirs)
    # The probability of an interval may be written as a density whose total is the width.
    if not is_whole or (other.sampling and "upper" in other.sampling.options):
        return
    for each in responses:
        is_same = _pairs([each], theirs) if theirs else other.is_trusted
        if is_same and each.finding and not each.finding.is_whole:
            yield _lacking(own, each, other)
    has_one = len(theirs) == 1 == len(other.fitted.problem.density.shapes)
    if responses or not has_one or (rows := own.rows_in(theirs[0].values)) is None:
        return
    yield from _different_rows(own, other, theirs[0], rows, _kinds_of_rows(other, theirs[0]))
    if np.mean(rows == Row.IMPROPER) > 0.5:
        yield (
            f"{own.name} is not a density of {theirs[0].name!r} alone, as {other.name} is: it does "
            "not come to 1 over the values of a row. Either it is a joint density with another "
            "column, or it lacks a constant or the Jacobian of a transform." + _VOUCH
        )


def _pairs(first: list[Response], second: list[Response]) -> list[tuple[Response, Response]]:
    return [(a, b) for a, b in product(first, second) if _is_same(a, b)]


def _is_same(first: Response, second: Response) -> bool:
    """Say whether a density of one column is a density of the other, with no Jacobian."""
    a, b = first.values.astype(float), second.values.astype(float)
    if a.shape != b.shape:
        return False
    if np.array_equal(a, b) or np.array_equal(np.sort(a, 0), np.sort(b, 0)):
        return True
    with np.errstate(invalid="ignore"):
        if min(np.ptp(a - b), np.ptp(a + b)) <= 1e-9 * np.ptp(a):
            return True
    if not any(each.finding and each.finding.discrete is not False for each in (first, second)):
        return False
    # Categories may be coded in any way.
    distinct = [len(np.unique(each, axis=0)) for each in (a, b, np.stack([a, b], 1))]
    return len(set(distinct)) == 1 and distinct[0] <= len(a) / 2


def _lacking(own: Measure, response: Response, other: Measure) -> str:
    assert response.finding is not None
    lack, factor = response.finding.lack, response.finding.factor
    if factor:
        what = factor.format(response.name)
    elif np.nanmax(lack) - np.nanmin(lack) < 2 * ERROR:
        what = f"a constant: {np.nanmean(lack):.3g} in each row would make it whole"
    else:
        what = "a term that depends on the data alone"
    return (
        f"{own.name} and {other.name} cannot be compared, as they do not keep the same constants. "
        f"As a log-density of {response.name!r}, {own.name} lacks {what}. Restore every constant, "
        "and the Jacobian of any transform or change of units." + _VOUCH
    )


def _fewer_rows(own: Measure, other: Measure, theirs: list[Response]) -> Iterator[str]:
    """Find that a model of the other's response gives a term to more or fewer of its rows."""
    if not any(own.reads(each.values) for each in theirs):
        return
    counts = own.rows_used, other.rows_used
    if own.is_summed and not all(own.reads(each.values) for each in theirs):  # several samples
        counts = own.rows_used, sum(len(each.values) for each in theirs)
    weights = (
        other.model.info.observation.read(other.columns).get("weights") if other.sampling else None
    )
    if own.is_summed and weights is not None and not own.reads(weights) and (weights != 1).any():
        counts = own.rows_used, int(weights.sum())
    if counts[0] is None or counts[1] is None or counts[0] == counts[1]:
        return
    # The model with fewer rows may have a column that tallies those of the other.
    shorter = own if counts[0] < counts[1] else other
    tallies = {(len(each), each.sum()) for each in shorter.columns.values() if each.ndim == 1}
    if tuple(sorted([counts[0], counts[1]])) not in tallies:
        yield (
            f"Likelihoods of different observations cannot be compared: {own.name} sums over "
            f"{counts[0]} rows, and {other.name} over {counts[1]}. Give all models the same rows "
            "and weights. In a series, leave out as many first values as the longest lag needs."
        )


def _different_rows(
    own: Measure, other: Measure, response: Response, kinds: np.ndarray, theirs: np.ndarray
) -> Iterator[str]:
    """Find a row of which this model says less than the other does."""
    is_less = (kinds == Row.PROBABILITY) & (theirs == Row.DENSITY)
    is_less |= (kinds == Row.IGNORED) & np.isin(theirs, [Row.DENSITY, Row.PROBABILITY])
    for at in np.flatnonzero(is_less)[:1]:
        row = telling_rows(own.models, len(response.values))[at]
        yield (
            f"Likelihoods of different observations cannot be compared: in row {row} of "
            f"{response.name!r}, {own.name} has {_WORDS[kinds[at]]}, but {other.name} has "
            f"{_WORDS[theirs[at]]}. Censor, and leave out, the same rows in all models."
        )


def _kinds_of_rows(measure: Measure, response: Response) -> np.ndarray:
    if response.finding is not None:
        return response.finding.rows
    rows = telling_rows(measure.models, len(response.values))
    if measure.sampling is None or not measure.sampling.options.keys() <= {"entry", "event"}:
        return np.full(len(rows), Row.UNCLEAR)
    known = measure.model.info.observation.read(measure.columns)
    is_exact = known.get("event", np.ones(len(response.values)))[rows] == 1
    return np.where(is_exact, Row.DENSITY, Row.PROBABILITY)


def _different_kinds(a: Measure, b: Measure, first: Response, second: Response) -> Iterator[str]:
    names = {}
    for measure, response in ((a, first), (b, second)):
        finding = response.finding
        is_found = (
            finding is not None
            and finding.is_whole
            and measure.model.info.observation.discrete is None
        )
        names[
            finding.discrete if finding and is_found else measure.model.info.observation.discrete
        ] = measure.name
    if True in names and False in names:
        yield different_kinds(names[True], names[False])


def different_kinds(mass: str, density: str) -> str:
    return (
        f"{mass} is a probability mass and {density} is a density, whose size depends on the "
        "units, so the two cannot be compared. Use discrete models only, or continuous ones only."
    )


def _different_columns(
    a: Measure, b: Measure, first: list[Response], second: list[Response]
) -> Iterator[str]:
    for own, theirs in product(first, second):
        # One sample may be laid out as several, and successes may be counted as failures.
        if own.values.shape != theirs.values.shape:
            return
        both = own.values.astype(float) + theirs.values
        if any(np.array_equal(both, each) for m in (a, b) for each in m.columns.values()):
            return
        # A term that varies by row may be the Jacobian that makes one column the other.
        varies = [np.nanstd(each.finding.lack) > ERROR for each in (own, theirs) if each.finding]
        if any(varies) and is_monotone(own.values, theirs.values):
            return
    yield (
        f"Likelihoods of different responses cannot be compared: {a.name} is of "
        f"{first[0].name!r}, and {b.name} is of {second[0].name!r}. If one is a transform of the "
        "other, write the density of the untransformed values, with the Jacobian."
    )
