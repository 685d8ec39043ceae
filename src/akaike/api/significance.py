"""Tests of one fit against another."""

import math
import warnings

from akaike.api import comparable
from akaike.api.fit import Fit
from akaike.errors import FitError, FitWarning, ModelError
from akaike.infer import hypotheses
from akaike.infer.hypotheses import Outcome
from akaike.infer.nesting import nested

_ROUNDING = 1e-4  # a supremum is known less exactly than a maximum


def lr_test(small_fit: Fit, big_fit: Fit) -> Outcome:
    """Test a model against a larger one that has it as a special case (Wilks 1938).

    The ``statistic`` is 2 (ln L_big - ln L_small), and ``df`` the difference in k. Where the
    small model lies on a bound of the big one, ``p_value`` is from an equal mixture of chi-squares
    with df - 1 and df degrees of freedom (Self and Liang 1987). Where parameters also lose their
    meaning there, it is NaN. Both give a warning, and say so in ``note``.

    >>> import akaike as ak
    >>> small, big = ak.reported("a", loglik=-50, k=2), ak.reported("b", loglik=-47, k=4)
    >>> round(ak.lr_test(small, big).p_value, 4)
    0.0498
    """
    _check("lr_test", small_fit, big_fit)
    small, big = small_fit.name, big_fit.name
    fitted = small_fit._run is not None and big_fit._run is not None
    df, statistic = big_fit.k - small_fit.k, 2 * (big_fit.loglik - small_fit.loglik)
    if df <= 0:
        raise ModelError(
            f"lr_test takes the smaller model first, but {small} has k = {small_fit.k} and {big} "
            f"has k = {big_fit.k}. For models that are not nested, use ak.vuong."
        )
    if fitted and nested(small_fit._fitted, big_fit._fitted) is False:
        raise ModelError(f"{small} is not nested in {big}, as a special case. Use ak.vuong.")
    if statistic < -_ROUNDING:
        raise ModelError(
            f"{small} has a higher likelihood than {big}. Either it is not nested in it, and "
            f"ak.vuong is the test, or the fit of {big} needs more starts=."
        )
    bounds, regular = (
        hypotheses.bounds(small_fit._fitted, big_fit._fitted) if fitted else ([], True)
    )
    test = hypotheses.chi_square(max(statistic, 0.0), df, bounds, regular)
    if test.note:
        warnings.warn(test.note, FitWarning, stacklevel=2)
    return test


def vuong(fit_a: Fit, fit_b: Fit) -> Outcome:
    """Test whether two models that are not nested are equally close to the truth (Vuong 1989).

    With d the log-densities under a less those under b, the ``statistic`` is
    sqrt(n) mean(d) / sd(d), positive where a is closer. It is not corrected for k, and
    ``p_value`` is two-sided.

    >>> import akaike as ak
    >>> from jax.scipy.stats import logistic, norm
    >>> data = {"x": [-2.0, -0.3, 0.1, 0.4, 0.9, 3.5]}
    >>> a = ak.fit(ak.model(lambda x, sd=ak.positive(): norm.logpdf(x, 0, sd)), data)
    >>> b = ak.fit(ak.model(lambda x, s=ak.positive(): logistic.logpdf(x, 0, s)), data)
    >>> ak.vuong(a, b).p_value > 0.05
    True
    """
    _check("vuong", fit_a, fit_b)
    a, b = fit_a._fitted, fit_b._fitted
    gap, se = hypotheses.difference(a, b, "Vuong's test")
    if not se > 1e-5:
        raise ModelError(
            f"{fit_a.name} and {fit_b.name} give the same densities, up to a constant, so "
            "there is nothing to test."
        )
    statistic, note = gap / se, ""
    if nested(a, b) or nested(b, a):
        note = "These models are nested, so the statistic is not normal. Use ak.lr_test."
        warnings.warn(note, FitWarning, stacklevel=2)
    return Outcome(statistic, math.erfc(abs(statistic) / math.sqrt(2)), None, note)


def _check(call: str, *fits: Fit) -> None:
    for fit in fits:
        if not isinstance(fit, Fit):
            raise ModelError(
                f"{call} takes two fits, not a {type(fit).__name__}. Use ak.fit first."
            )
        if not fit.converged:
            raise FitError(f"{fit.name} has no maximum to test: {fit.message}", fit)
    comparable.check_fits(fits)
