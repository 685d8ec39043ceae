"""Tests of one model against another."""

from dataclasses import dataclass

import numpy as np

from akaike.errors import DataError, listing
from akaike.infer.fitted import Fitted
from akaike.infer.nesting import are_siblings
from akaike.infer.observations import terms
from akaike.infer.pinning import Pinning
from akaike.infer.wald import Scale
from akaike.problem import Simplex, Status

_NEAR_BOUND = 14.0  # on a logarithmic scale: close to the limit, yet clear of rounding noise
_SAME = 0.02


@dataclass(frozen=True)
class Outcome:
    """A test's outcome. ``note`` says how the p-value was found, if not in the usual way."""

    statistic: float
    p_value: float
    df: float | None = None
    note: str = ""


def difference(a: Fitted, b: Fitted, purpose: str) -> tuple[float, float]:
    """Return one log-likelihood less another, and its standard error, sqrt(n) sd(d).

    d is that difference for each observation, and sd divides by n - 1.
    """
    (first, counts), (second, others) = terms(a, purpose), terms(b, purpose)
    if not np.array_equal(counts, others):
        raise DataError(f"{purpose} needs the same observations in both models.")
    gaps, n = first - second, counts.sum()
    total = counts @ gaps
    return float(total), float(np.sqrt(counts @ np.square(gaps - total / n) * n / (n - 1)))


def chi_square(statistic: float, df: float, bounds: list[str], regular: bool) -> Outcome:
    """Refer a likelihood-ratio statistic to its distribution, given what lies on a bound."""
    from scipy.special import chdtrc

    if not regular:
        note = (
            "Some parameters of the larger model have no meaning under the smaller, as with an "
            "empty mixture component, so the statistic is not chi-square and there is no p-value. "
            "Simulate from the smaller model and use ak.compare_many."
        )
        return Outcome(statistic, np.nan, df, note)
    p_value = float(chdtrc(df, statistic))
    if not bounds:
        return Outcome(statistic, p_value, df)
    fewer = float(chdtrc(df - 1, statistic)) if df > 1 else 0.0
    note = (
        f"The smaller model has {listing(bounds)} on a bound, so the p-value is from an equal "
        f"mixture of chi-squares with {df - 1:g} and {df:g} degrees of freedom"
        + (", which errs on the high side." if len(bounds) > 1 else ".")
    )
    return Outcome(statistic, (p_value + fewer) / 2 if statistic > 1e-6 else 1.0, df, note)


def bounds(small: Fitted, big: Fitted) -> tuple[list[str], bool]:
    """Return what the small model has on a bound of the big, and whether all else is regular."""
    return (_pinned_on_bounds if are_siblings(small, big) else _reached_at_bounds)(small, big)


def _pinned_on_bounds(small: Fitted, big: Fitted) -> tuple[list[str], bool]:
    """For restrictions of one model, read the bounds from the values that are fixed."""
    pinned, limits = small.restricted.restrictions.pinned, big.limits[:, 0]
    labels = [name for name, at in big.restricted.labels.items() if pinned[at] in limits[:, at]]
    # A parameter that the restriction leaves without effect is flat, or was fixed to hide that.
    regular = _flat(small) <= _flat(big)
    if labels and regular and big.solution.k[0] - small.solution.k[0] > 1:
        entries = np.array([big.restricted.labels[name] for name in labels])
        pinning = Pinning(big)
        found = pinning.solve(entries, pinned[entries])
        regular = not (found.ranked & (found.k < big.solution.k[0] - 1)).any()
    return labels, regular


def _flat(fitted: Fitted) -> int:
    return int(fitted.restricted.restrictions.free.sum() - fitted.solution.k[0])


@np.errstate(all="ignore")
def _reached_at_bounds(small: Fitted, big: Fitted) -> tuple[list[str], bool]:
    """For unrelated functions, see whether the big one turns into the small at a bound."""
    df = big.solution.k[0] - small.solution.k[0]
    extra = {k: at for k, at in big.restricted.labels.items() if k not in small.restricted.labels}
    for block, where in zip(big.space.parameters, big.space.entries, strict=True):
        more = any(where.start <= at < where.stop for at in extra.values())
        if isinstance(block.constraint, Simplex) and more and df >= max(block.shape[0], 2):
            return [], False
    labels, regular, pinning = [], True, Pinning(big)
    for label, at in extra.items():
        scale = Scale(*big.limits[:, 0, at])
        if not scale.bounded:
            continue
        loglik, k = big.solution.loglik, big.solution.k
        if not (big.undetermined[0, at] and big.solution.status[0] == Status.BOUNDARY):
            near = scale.forward(big.entries[0, at]) + np.array([-_NEAR_BOUND, _NEAR_BOUND])
            values = np.array([*scale.back(near), *filter(np.isfinite, scale)])
            entries = np.full(len(values), at)
            found = pinning.solve(entries, values)
            loglik, k = np.where(found.ranked, found.loglik, -np.inf), found.k
        gain = loglik - small.solution.loglik[0]
        if (reached := (gain > -_SAME) & ((gain < _SAME) | (df > 1))).any():
            labels.append(label)
            regular &= not (k[reached] < big.solution.k[0] - 1).any()
    return labels, regular
