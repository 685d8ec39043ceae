"""Find the reason, if one shows, why the likelihoods of some models are of different things.

Each check needs evidence. A model of which nothing can be told is compared as it is. The checks
yield their messages, the most specific first, and only the first message is used.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product

import numpy as np

from akaike.infer.comparability.finding import ERROR, NO_LACK, Kind
from akaike.infer.comparability.measure import Measure, Response, is_monotone, telling_rows
from akaike.infer.comparability.sampling import exact_zeros, right_censored
from akaike.infer.fitted import Fitted

# Two models that each count as whole may differ by this much, so only more is a difference.
_SAME_LACK = 2 * NO_LACK
# The share of its rows that must be improper to refuse a model. A few may be so for a reason
# that the rules do not know.
_MOSTLY = 0.5
# Of a column's range: a difference of two columns that varies by less is a constant shift.
_CONSTANT_SHIFT = 1e-9
# Columns that match one to one are categories only if they have no more levels than this share
# of their rows. Any monotone transform of distinct measurements matches one to one, too.
_MOST_LEVELS_A_ROW = 0.5

_WORDS = {
    Kind.DENSITY: "a density",
    Kind.PROBABILITY: "a probability, as for a censored value",
    Kind.IGNORED: "no log-density",
}
_VOUCH = " If it is a whole density after all, declare normalised=True in ak.model."

Responses = dict[Measure, list[Response]]


def mismatch(named: Sequence[tuple[str, Fitted]]) -> str | None:
    """Return the cause and the cure in words, given one fit of each different function."""
    models = [fitted for _, fitted in named]
    measures = [Measure(name, fitted, models) for name, fitted in named]
    responses: Responses = {}
    # Trusted models come first, since their responses are the likeliest for the others.
    for measure in sorted(measures, key=lambda measure: not measure.is_trusted):
        likely = [response.values for known in responses.values() for response in known]
        responses[measure] = measure.responses(likely)
    for measure in measures:
        if not any(map(_is_whole, responses[measure])) and measure.is_average:
            return (
                f"{measure.name} takes a mean over rows, where a log-likelihood is their sum, so "
                "it cannot be ranked. Return one log-density for each row."
            )
    # Models that are taken on trust are alike, so a few of them stand for all.
    trusted = {
        (
            each.rows_used,
            each.observation.discrete,
            each.observation.has_mass_at_zero,
            bool(responses[each]),
        ): each
        for each in measures
        if each.is_trusted
    }
    kept = [each for each in measures if not each.is_trusted or each in trusted.values()]
    for a, b in combinations(kept, 2):
        if not (a.is_trusted and b.is_trusted) and (cause := next(_causes(a, b, responses), None)):
            return cause
    return None


def _causes(a: Measure, b: Measure, of_all: Responses) -> Iterator[str]:
    responses = {a: of_all[a], b: of_all[b]}
    if not _pairs(responses[a], responses[b]):  # a function of y - x is a density of either
        for model, other in permutations((a, b)):
            if again := model.responses([response.values for response in responses[other]]):
                responses[model] = again
    pairs = _pairs(responses[a], responses[b])
    for model, other in permutations((a, b)):
        yield from _fewer_rows(model, other, responses[other])
    for of_a, of_b in pairs:
        discrete = {_is_discrete(a, of_a): a.name, _is_discrete(b, of_b): b.name}
        if np.array_equal(of_a.values, of_b.values, equal_nan=True):
            at_zero = {_has_mass_at_zero(a, of_a): a.name, _has_mass_at_zero(b, of_b): b.name}
            are_measurements = False in discrete and True not in discrete
            if are_measurements and at_zero.keys() == {True, False} and _hold_zeros(a, b, of_a):
                yield different_at_zero(mass=at_zero[True], density=at_zero[False])
            kinds_a, kinds_b = _kinds_of_rows(a, of_a), _kinds_of_rows(b, of_b)
            if at_zero.keys() == {True}:  # however the rows of 0 were totalled, they agree
                is_zero = of_a.values[telling_rows(a.models, len(of_a.values))] == 0
                kinds_a = np.where(is_zero, Kind.UNCLEAR, kinds_a)
            yield from _different_rows(a, b, of_a, kinds_a, kinds_b)
            yield from _different_rows(b, a, of_a, kinds_b, kinds_a)
        if True in discrete and False in discrete:
            yield different_kinds(mass=discrete[True], density=discrete[False])
    for model, other in permutations((a, b)):
        yield from _less_than_whole(model, other, responses[model], responses[other])
    for of_a, of_b in pairs:
        if _lack_different_amounts(of_a, of_b):
            yield _lacking(a, of_a, b)
    if responses[a] and responses[b] and not pairs:
        yield from _different_columns(a, b, responses[a], responses[b])


def _is_whole(response: Response) -> bool:
    return response.finding is not None and response.finding.is_whole


def _lack_different_amounts(first: Response, second: Response) -> bool:
    are_equal = np.array_equal(first.values, second.values, equal_nan=True)
    if not (first.finding and second.finding and are_equal):
        return False
    return bool((np.abs(first.finding.lack - second.finding.lack) > _SAME_LACK).any())


def _less_than_whole(
    model: Measure, other: Measure, responses: list[Response], theirs: list[Response]
) -> Iterator[str]:
    """Find what one model lacks, if the other is a whole density."""
    is_other_whole = other.is_trusted or all(map(_is_whole, theirs))
    # The probability of an interval may be written as a density whose total is the width.
    if not is_other_whole or other.observation.upper is not None:
        return
    for response in responses:
        is_shared = _pairs([response], theirs) if theirs else other.is_trusted
        if is_shared and response.finding and not response.finding.is_whole:
            yield _lacking(model, response, other)
    # What remains is a model that is a density of no column, beside one of exactly one.
    if responses or len(theirs) != 1 or len(other.fitted.problem.density.shapes) != 1:
        return
    (response,) = theirs
    if (kinds := model.kinds_in(response.values)) is None:
        return
    yield from _different_rows(model, other, response, kinds, _kinds_of_rows(other, response))
    if np.mean(kinds == Kind.IMPROPER) > _MOSTLY:
        yield (
            f"{model.name} is not a density of {response.name!r} alone, as {other.name} is: it "
            "does not come to 1 over the values of a row. Either it is a joint density with "
            "another column, or it lacks a constant or the Jacobian of a transform." + _VOUCH
        )


def _pairs(first: list[Response], second: list[Response]) -> list[tuple[Response, Response]]:
    return [(a, b) for a, b in product(first, second) if _is_same(a, b)]


def _is_same(first: Response, second: Response) -> bool:
    """Say whether a density of one column is a density of the other, with no Jacobian."""
    a, b = first.values.astype(float), second.values.astype(float)
    if np.isnan(a).any() or np.isnan(b).any():  # gaps are no observations
        a, b = a[~np.isnan(a)], b[~np.isnan(b)]
    if a.shape != b.shape:
        return False
    if np.array_equal(a, b) or np.array_equal(np.sort(a, 0), np.sort(b, 0)):
        return True
    with np.errstate(invalid="ignore"):
        if min(np.ptp(a - b), np.ptp(a + b)) <= _CONSTANT_SHIFT * np.ptp(a):
            return True
    if not any(each.finding and each.finding.discrete is not False for each in (first, second)):
        return False
    # Categories may be coded in any way.
    in_a, in_b, in_both = (len(np.unique(each, axis=0)) for each in (a, b, np.stack([a, b], 1)))
    return in_a == in_b == in_both and in_a <= _MOST_LEVELS_A_ROW * len(a)


def _lacking(model: Measure, response: Response, other: Measure) -> str:
    assert response.finding is not None
    lack, factor = response.finding.lack, response.finding.factor
    if factor:
        what = factor.format(response.name)
    elif np.nanmax(lack) - np.nanmin(lack) < NO_LACK:
        what = f"a constant: {np.nanmean(lack):.3g} in each row would make it whole"
    else:
        what = "a summand that depends on the data alone"
    return (
        f"{model.name} and {other.name} cannot be compared, as they do not keep the same "
        f"constants. As a log-density of {response.name!r}, {model.name} lacks {what}. Restore "
        "every constant, and the Jacobian of any transform or change of units." + _VOUCH
    )


def _fewer_rows(model: Measure, other: Measure, theirs: list[Response]) -> Iterator[str]:
    """Find that a model of the other's response adds up more or fewer of its rows."""
    if not any(model.reads(response.values) for response in theirs):
        return
    count, their_count = model.rows_used, other.rows_used
    if model.is_summed:
        if not all(model.reads(response.values) for response in theirs):  # several samples
            their_count = sum(len(response.values) for response in theirs)
        weights = other.observation.read(other.columns).get("weights")
        if weights is not None and not model.reads(weights) and (weights != 1).any():
            their_count = int(weights.sum())
    if count is None or their_count is None or count == their_count:
        return
    # The model with fewer rows may have a column that tallies those of the other.
    shorter = model if count < their_count else other
    tallies = {(len(each), each.sum()) for each in shorter.columns.values() if each.ndim == 1}
    if (min(count, their_count), max(count, their_count)) not in tallies:
        yield (
            f"Likelihoods of different observations cannot be compared: {model.name} sums over "
            f"{count} rows, and {other.name} over {their_count}. Give all models the same rows "
            "and weights. In a series, leave out as many first values as the longest lag needs."
        )


def _different_rows(
    model: Measure, other: Measure, response: Response, kinds: np.ndarray, theirs: np.ndarray
) -> Iterator[str]:
    """Find a row of which this model says less than the other does."""
    says_less = (kinds == Kind.PROBABILITY) & (theirs == Kind.DENSITY)
    says_less |= (kinds == Kind.IGNORED) & np.isin(theirs, [Kind.DENSITY, Kind.PROBABILITY])
    if says_less.any():
        first = np.argmax(says_less)
        row = telling_rows(model.models, len(response.values))[first]
        yield (
            f"Likelihoods of different observations cannot be compared: in row {row} of "
            f"{response.name!r}, {model.name} has {_WORDS[kinds[first]]}, but {other.name} has "
            f"{_WORDS[theirs[first]]}. Censor, and leave out, the same rows in all models."
        )


def _kinds_of_rows(measure: Measure, response: Response) -> np.ndarray:
    """Return the kinds of the telling rows: as found, or else as the model declares them."""
    if response.finding is not None:
        return response.finding.kinds
    rows = telling_rows(measure.models, len(response.values))
    if measure.sampling is None:
        return np.full(len(rows), Kind.UNCLEAR)
    # Weights and upper ends may be written in ways that change what an exact row seems to be.
    is_plain = measure.sampling.options.keys() <= {"entry", "event"}
    censored = np.broadcast_to(right_censored(measure.fitted), len(response.values))
    return np.where(censored[rows], Kind.PROBABILITY, Kind.DENSITY if is_plain else Kind.UNCLEAR)


def _is_discrete(measure: Measure, response: Response) -> bool | None:
    """Return what the model declares, or else what was found of a whole density."""
    declared, finding = measure.observation.discrete, response.finding
    return finding.discrete if declared is None and finding and finding.is_whole else declared


def _has_mass_at_zero(measure: Measure, response: Response) -> bool | None:
    """Say whether a model gives 0 a probability beside its density, if that is known."""
    if response.finding is not None:
        return response.finding.has_mass_at_zero
    return measure.observation.has_mass_at_zero if measure.sampling else None


def _hold_zeros(a: Measure, b: Measure, response: Response) -> bool:
    """Say whether the response has zeros that neither model is known to censor."""
    declaring = (each for each in (a, b) if each.sampling and each.declared)
    are_exact = all(exact_zeros(each.observation, each.columns) for each in declaring)
    return are_exact and bool((response.values == 0).any())


def different_at_zero(mass: str, density: str) -> str:
    return (
        f"{mass} gives the zeros in the data a probability, and {density} gives them a density, "
        "whose size depends on the units, so the two cannot be compared. Give all models a mass "
        "at 0, as zero='hurdle' does, or censor the same rows in all."
    )


def different_kinds(mass: str, density: str) -> str:
    return (
        f"{mass} is a probability mass and {density} is a density, whose size depends on the "
        "units, so the two cannot be compared. Use discrete models only, or continuous ones only."
    )


def _different_columns(
    a: Measure, b: Measure, first: list[Response], second: list[Response]
) -> Iterator[str]:
    """Find that two models are of different responses, unless something could explain that."""
    columns = [*a.columns.values(), *b.columns.values()]
    for of_a, of_b in product(first, second):
        # One sample may be laid out as several, and successes may be counted as failures.
        if of_a.values.shape != of_b.values.shape:
            return
        # One may mark as -inf the rows that are censored on the left.
        if ((of_a.values == of_b.values) | np.isinf(of_a.values) | np.isinf(of_b.values)).all():
            return
        trials = of_a.values.astype(float) + of_b.values
        if any(np.array_equal(trials, column) for column in columns):
            return
        # A lack that varies by row may be the Jacobian that makes one column the other.
        varies = [np.nanstd(each.finding.lack) > ERROR for each in (of_a, of_b) if each.finding]
        if any(varies) and is_monotone(of_a.values, of_b.values):
            return
    yield (
        f"Likelihoods of different responses cannot be compared: {a.name} is of "
        f"{first[0].name!r}, and {b.name} is of {second[0].name!r}. If one is a transform of the "
        "other, write the density of the untransformed values, with the Jacobian."
    )
