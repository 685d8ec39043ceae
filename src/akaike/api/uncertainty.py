"""How sure a single fit is: intervals, derived quantities and checks. `Fit` has all of this."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from akaike import criteria
from akaike.errors import ModelError, checked_count, listing, suggestion
from akaike.infer import density_check, leave_one_out, predict, residuals, robust
from akaike.infer.fitted import Fitted
from akaike.infer.intervals import Estimate, first, prediction
from akaike.infer.profile import Profile, profile_curve, profile_intervals
from akaike.infer.wald import as_scalar
from akaike.least_squares import Quality


def checked_method(method: str, *known: str) -> str:
    if str(method).lower() not in known:
        raise ModelError(f"method= must be one of {listing(known)}, not {method!r}.")
    return method.lower()


def places(fitted: Fitted, names: str | Iterable[str] | None) -> dict[str, np.ndarray]:
    """Return the entries behind some names or labels, or by default all free parameters."""
    restricted = fitted.restricted
    labels = {label: at for at, label in enumerate(fitted.space.labels)} | restricted.labels
    known = {label: np.array(at) for label, at in labels.items()} | restricted.names
    wanted = restricted.free if names is None else [names] if isinstance(names, str) else [*names]
    for name in wanted:
        if name not in known:
            raise ModelError(
                f"There is no parameter {name!r}. The model has {listing(restricted.labels)}."
                f"{suggestion(name, known)}"
            )
    return {name: known[name] for name in wanted}


class Uncertain:
    name: str
    loglik: Any

    @cached_property
    def _fitted(self) -> Fitted:
        raise NotImplementedError

    @property
    def converged(self) -> bool:
        raise NotImplementedError

    def confint(
        self, level: float = 0.95, method: str = "wald", names: str | Iterable[str] | None = None
    ) -> dict[str, tuple[Any, Any]]:
        """Return (low, high) for each free parameter, or for ``names`` such as ``"coef[2]"``.

        "wald" is the estimate +- z se on a scale without bounds: a logarithm for a positive
        parameter, a logit for one in an interval. "profile" holds the values at which twice the
        fall in the profile log-likelihood is below z^2 (Venzon and Moolgavkar 1988). It ends at
        a bound, or at infinity, where the profile never falls that far. For the coefficients of a
        ready-made least-squares model, both use Student's t in place of z.

        Raises:
            FitError: The profile found a higher maximum than the fit.

        >>> import akaike as ak, jax.numpy as jnp
        >>> waiting = ak.model(lambda x, rate=ak.positive(): jnp.log(rate) - rate * x)
        >>> fit = ak.fit(waiting, {"x": [0.5, 1.0, 2.5, 4.0]})
        >>> np.round(fit.confint(method="profile")["rate"], 3)
        array([0.155, 1.162])
        """
        fitted = self._fitted
        wanted = places(fitted, names)
        if checked_method(method, "wald", "profile") == "wald":
            ends = fitted.wald(level)[:, 0]
        else:
            entries = np.concatenate([np.zeros(0, int), *map(np.ravel, wanted.values())])
            ends = profile_intervals(fitted, entries, level)
        return {
            name: (as_scalar(ends[0, at]), as_scalar(ends[1, at])) for name, at in wanted.items()
        }

    def profile(
        self, name: str, values: Any = None, *, level: float = 0.99, points: int = 41
    ) -> Profile:
        """Return ``values`` of one parameter, and the highest ``loglik`` with it held at each.

        By default, ``points`` values span the profile interval of this ``level``.
        """
        fitted = self._fitted
        (entry,) = places(fitted, [name]).values()
        if entry.size != 1 or not np.isnan(fitted.restricted.restrictions.pinned[entry]).all():
            raise ModelError(
                f"A profile is of one estimated number: {listing(fitted.restricted.labels)}."
            )
        if not self.converged:
            raise ModelError(f"{self.name} has no maximum, and so no profile.")
        given = None if values is None else np.array(values, float).ravel()
        if given is not None and not len(given):
            raise ModelError("A profile needs some values=, or else leave that out.")
        return profile_curve(
            fitted, entry.item(), given, level, checked_count("points=", points, 2)
        )

    def derived(self, function: Callable[..., Any], data: Any = None) -> Estimate:
        """Return the ``estimate`` and ``se`` of a function of parameters and columns, by name.

        se = sqrt(g' cov g) for the gradient g: the delta method. ``confint()`` on the result is
        the range of the function over the Wald ellipsoid of the parameters. Columns come from
        ``data``, or by default from the data of the fit.

        >>> import akaike as ak, jax.numpy as jnp
        >>> waiting = ak.model(lambda x, rate=ak.positive(): jnp.log(rate) - rate * x)
        >>> mean = ak.fit(waiting, {"x": [0.5, 1.0, 2.5, 4.0]}).derived(lambda rate: 1 / rate)
        >>> round(mean.estimate, 4), round(mean.se, 4)
        (2.0, 1.0)
        """
        return first(predict.derive(predict.given(function), self._fitted, data))

    def predict(self, data: Any = None, interval: float | None = None) -> Any:
        """Return the model's mean for new data, or by default for the data of the fit.

        With ``interval=0.95``, return ``(estimate, low, high)``: a confidence band for the mean,
        made as in `derived`. For a regression, that is the band of the linear predictor, taken
        through the link.
        """
        mean = predict.derive(None, self._fitted, data, se=interval is not None)
        return prediction(first(mean), interval)

    @cached_property
    def robust_se(self) -> dict[str, Any]:
        """Standard errors that hold when the model is wrong, from J^-1 K J^-1 (White 1982).

        J is the observed information, and K the sum of the outer products of the scores.
        """
        se = np.linalg.norm(robust.sandwich_root(self._fitted), axis=1)
        return {name: as_scalar(each) for name, each in self._fitted.by_name(se).items()}

    @cached_property
    def tic(self) -> float:
        """Takeuchi's (1976) criterion, -2 ln L + 2 tr(J^-1 K), for when no model is true."""
        size = robust.effective_size(self._fitted) if self.converged else np.nan
        return float(criteria.aic(self.loglik, size))

    @cached_property
    def loo(self) -> float:
        """-2 times the summed log-density of each observation, fitted without it (Stone 1977)."""
        return float(-2 * leave_one_out.held_out(self._fitted).sum()) if self.converged else np.nan

    @cached_property
    def c_hat(self) -> float:
        """Overdispersion: the sum of squared Pearson residuals over n - k (Wedderburn 1974)."""
        return residuals.dispersion(self._fitted) if self.converged else np.nan

    @cached_property
    def quality(self) -> Quality:
        """Least-squares measures of the mean, counting its coefficients but not sigma."""
        return residuals.quality(self._fitted)

    def check_density(
        self, column: str, support: tuple[float, float] | None = None, rows: Any = None
    ) -> float:
        """Integrate or sum the fitted density over a column: 1, unless a constant was dropped.

        The other columns keep the values of one row. Of five rows, or those in ``rows``, the
        total farthest from 1 is returned. Without ``support=(low, high)``, the usual supports
        that hold the data are tried.

        >>> import akaike as ak
        >>> kernel = ak.model(lambda y, mean=ak.real(): -0.5 * (y - mean) ** 2)
        >>> round(ak.fit(kernel, {"y": [-0.5, 1.2, 2.5]}).check_density("y"), 4)  # sqrt(2 pi)
        2.5066
        """
        fitted = self._fitted
        return density_check.total_mass(fitted, column, support, rows) if self.converged else np.nan
