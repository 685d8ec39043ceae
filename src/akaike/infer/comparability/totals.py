"""Total a row's density over its values, and find what it lacks to come to 1.

The right way to total gives a result that does not change with the parameters. What the row's
log-density then lacks is the logarithm of that way's factor at the observed value, less that of
the total.
"""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from akaike.infer.comparability.row_density import RowDensity
from akaike.infer.comparability.ways import Way, Ways, is_indicator

ERROR = 0.01  # of a total, by the fixed rules: a kink in a density costs them about 0.3%
_STEADY = 0.003  # the change in a total, between sets of parameters, that counts as none
# A sum is nearly exact where few values hold most of it. Chance alone brings many within 1% of 1.
_EXACT, _LARGE_SHARE = 1e-4, 0.05
_APPROXIMATE = 0.05  # how far off a sound approximation to a density may be
_ROUNDING = 1e-9
_LEAST_PROBABILITY = 1e-3  # at which a curve that levels off is no density with a floor
_NEGLIGIBLE = 40.0  # on a logarithmic scale, beside the largest part of a sum
_MOST_DIMENSIONS = 40  # of a normal vector, whose curvature takes their square in evaluations


Logs = list[np.ndarray]  # for each grid, rows x values log-densities


class Row(enum.IntEnum):
    """What one row's term is, as a function of its value."""

    DENSITY = 0  # or mass, up to a factor that is free of the parameters
    PROBABILITY = 1  # of a range of values, as where it is censored
    IGNORED = 2  # always 0
    MONOTONE = 3  # it may be a probability, or a density that only falls
    UNCLEAR = 4  # it may be a density on a support that is not known, or a part of one
    IMPROPER = 5


_ENOUGH = 3  # rows that are densities, beside any that are censored
_DOUBTS = (Row.UNCLEAR, Row.IMPROPER)


class Finding(NamedTuple):
    """What some rows' terms are in one column.

    Attributes:
        lack: What each `Row.DENSITY` lacks, and NaN for the others.
        factor: The name of the factor that they lack, besides a constant.
        discrete: Whether they are masses; None if they could be either masses or densities.
    """

    rows: np.ndarray
    lack: np.ndarray
    factor: str = ""
    discrete: bool | None = None

    @property
    def is_density(self) -> bool:
        """Whether it is one up to a factor. A lack may be chance, unless all rows bear it out."""
        return self.is_clear or self.is_whole

    @property
    def is_clear(self) -> bool:
        is_enough = np.sum(self.rows == Row.DENSITY) >= min(_ENOUGH, len(self.rows))
        return bool(is_enough) and not np.isin(self.rows, _DOUBTS).any()

    @property
    def is_whole(self) -> bool:
        is_proper = Row.DENSITY in self.rows and Row.IMPROPER not in self.rows
        return is_proper and bool(np.nanmax(np.abs(self.lack)) < 2 * ERROR)


@np.errstate(all="ignore")
def examine(density: RowDensity, estimates: np.ndarray, others: Sequence[np.ndarray]) -> Finding:
    """Say what the rows' terms are, at the estimates and, if need be, at other parameters."""
    if density.columns[density.name].ndim > 1:
        return _as_normal_vectors(density, estimates, others)
    return _Totals(density, estimates).finding(others)


class _Totals:
    def __init__(self, density: RowDensity, estimates: np.ndarray) -> None:
        self.density, self.estimates = density, estimates
        column = density.columns[density.name]
        beside = {
            name: density.columns[name].astype(float)
            for name in density.traced.columns
            if name != density.name and density.columns[name].shape == column.shape
        }
        self.ways = Ways(column.astype(float), density.rows, beside, density.is_real)
        self.logs = self._evaluate(estimates)  # on the grids that have no partner
        self.plain = list(self.ways.plain())
        self.totals = np.array([self._total(way, self.logs) for way in self.plain])

    def finding(self, others: Sequence[np.ndarray]) -> Finding:
        # A survival curve with a mean of 1 totals 1 too, but not at other parameters.
        second = self._evaluate(others[0]) if others else self.logs
        again = np.array([self._total(way, second) for way in self.plain])
        is_one = np.maximum(np.abs(self.totals), np.abs(again)) < self._errors(self.plain, ERROR)
        if not others or is_one.all(1).any():
            return self._classified(self.plain, is_one, np.zeros(is_one.shape))
        self.ways.add_partners()
        ways = [*self.plain, *self.ways.with_factors()]
        known = [self.logs, second, *([] for _ in others[1:])]
        evaluated = [*map(self._evaluate, (self.estimates, *others), known)]
        found = np.array([[self._total(way, each) for way in ways] for each in evaluated])
        lack = np.array([way.log_factor - total for way, total in zip(ways, found[0], strict=True)])
        is_steady = np.ptp(found, axis=0) < self._errors(ways, _STEADY, evaluated[0])
        is_steady |= (np.abs(found) < self._errors(ways, ERROR, evaluated[0])).all(0)
        # Times a factor, a curve that starts at 1 may have a total that is steady by chance.
        is_steady[:, [self._other(at) == Row.PROBABILITY for at in range(lack.shape[1])]] = False
        # So, for certain, has a term that does not change with the parameters.
        is_steady[:, np.isclose(self.logs[-1], second[-1], 0, 0, equal_nan=True).all(1)] = False
        is_steady[: len(is_one)] |= is_one
        return self._classified(ways, is_steady & np.isfinite(lack), lack)

    def _errors(self, ways: list[Way], usual: float, logs: Logs | None = None) -> np.ndarray:
        """Return ways x rows: how far each total may be off."""
        errors = np.full((len(ways), len(self.ways.rows)), usual)
        for at, way in enumerate(ways):
            if self.ways.grids[way.grid].discrete:
                parts = (logs or self.logs)[way.grid] + way.log_weights
                share = np.exp(np.fmax.reduce(parts, 1) - _log_sum(parts))
                errors[at, share > _LARGE_SHARE] = _EXACT
                # A weight of 0 gives a mass of 1 whatever the parameters, which shows nothing.
                errors[at, (share > 1 - ERROR) & (at >= len(self.plain))] = 0.0
        return errors

    def _classified(self, ways: list[Way], fits: np.ndarray, lack: np.ndarray) -> Finding:
        """Take the first way that fits the most rows, or of those one that leaves no lack."""
        merit = 2 * fits.sum(1) + (np.abs(lack) < ERROR).all(1, where=fits)
        best = int(np.argmax(merit))
        rows = np.array(
            [Row.DENSITY if fit else self._other(at) for at, fit in enumerate(fits[best])]
        )
        rows[fits[best] & np.isin(self.ways.seen, ways[best].atoms)] = Row.PROBABILITY
        as_good = np.flatnonzero(merit == merit[best])
        kinds = {self.ways.grids[ways[at].grid].discrete for at in as_good}
        discrete = kinds.pop() if len(kinds) == 1 and self.density.is_real else None
        found = np.where(rows == Row.DENSITY, lack[best], np.nan)
        return Finding(rows, found, ways[best].factor, discrete)

    def _other(self, at: int) -> Row:
        """Say what a row is that no way fits."""
        ways, grids = self.ways, self.ways.grids[: len(self.logs)]
        values, logs = grids[-1].values[at], self.logs[-1][at]
        kept = ~np.isnan(logs) & (values > (0 if ways.least > 0 else -np.inf))
        values, logs = values[kept], logs[kept]
        steps = np.diff(np.exp(logs - logs.max(initial=-np.inf)))
        if not np.isfinite(ways.seen[at]) or not steps.any():
            is_zero = len(logs) and not logs.any() and self.density.is_by_row
            return Row.IGNORED if is_zero else Row.UNCLEAR
        low, high = ways.narrowest(at)
        is_monotone = min(steps.max(), -steps.min()) < _ROUNDING
        if is_monotone and (logs[(values >= low) & (values <= high)] < _ROUNDING).all():
            top, ends = logs.max(), logs[[1, -2] if len(logs) > 2 else [0, -1]]
            levels_off = ways.is_real and ends[1] > max(top - _ROUNDING, np.log(_LEAST_PROBABILITY))
            is_sure = abs(top) < ERROR or (levels_off and top < 0)
            return Row.PROBABILITY if is_sure else Row.MONOTONE
        # A total below 1 may be one share of a density, as that of the deaths in a cure model,
        # or of one count among several.
        may_be_share = not ways.is_real or any(map(is_indicator, ways.beside.values()))
        may_be_share |= len(ways.grids) > len(grids) and bool((logs <= 0).all())
        for number, (each, grid) in enumerate(zip(self.logs, grids, strict=True)):
            # A support that is not known lies between the range of the data and everything.
            least = _log_sum(each[at] + grid.log_weights(low, high)[at])
            most = self.totals[[way.grid == number for way in self.plain], at].max()
            if least < _APPROXIMATE and (most > -_APPROXIMATE or may_be_share):
                return Row.UNCLEAR
        return Row.IMPROPER

    def _evaluate(self, entries: np.ndarray, known: Sequence[np.ndarray] = ()) -> Logs:
        """Return the log-densities on each grid. Those on the first grids may be ``known``."""
        found = list(known)
        for grid in self.ways.grids[len(known) :]:
            values = {self.density.name: grid.values}
            if grid.partner is not None:
                values[grid.partner] = self.ways.trials(grid.partner) - grid.values
            found.append(self.density(entries, values))
        return found

    def _total(self, way: Way, logs: list[np.ndarray]) -> np.ndarray:
        """Return the logarithm of each row's total; inf if that has not settled at its ends."""
        parts = logs[way.grid] + way.log_weights
        total = _log_sum(parts)
        at_ends = _log_sum(np.where(self.ways.is_at_an_end(way.grid), parts, -np.inf))
        return np.where(at_ends - total > np.log(_STEADY), np.inf, total)


def _log_sum(logs: np.ndarray) -> np.ndarray:
    """Return the logarithm of a sum over the last axis. What is undefined adds nothing."""
    top = np.fmax.reduce(logs, -1, keepdims=True, initial=-np.inf)
    counts = logs > top - _NEGLIGIBLE  # an exponential that underflows is slow
    shares = np.exp(logs - top, out=np.zeros(logs.shape), where=counts)
    return top[..., 0] + np.log(np.maximum(shares.sum(-1), 1))


def _as_normal_vectors(
    density: RowDensity, estimates: np.ndarray, others: Sequence[np.ndarray]
) -> Finding:
    """Examine rows of several values. Their total is known where the log-density is quadratic."""
    data, count = density.columns[density.name], len(density.rows)
    size, unclear = data[0].size, Finding(np.full(count, Row.UNCLEAR), np.full(count, np.nan))
    if size > _MOST_DIMENSIONS or not others or not density.is_real:
        return unclear
    units, axes = data.reshape(len(data), size).std(0) + 1e-300, np.eye(size)
    first, second = np.triu_indices(size)
    checks = np.random.default_rng(0).normal(0, 2, (4, size))
    moves = np.vstack([0 * axes[0], axes, axes[first] + axes[second], checks])
    values = data[density.rows, None] + (moves * units).reshape(-1, *data.shape[1:])
    totals = []
    for entries in (estimates, *others):
        logs = density(entries, {density.name: values})
        centre, single, paired, checked = np.split(logs, np.cumsum([1, size, len(first)]), 1)
        hessian = np.zeros((count, size, size))
        hessian[:, first, second] = paired - single[:, first] - single[:, second] + centre
        hessian[:, second, first] = hessian[:, first, second]
        slope = single - centre - hessian.diagonal(0, 1, 2) / 2
        expected = centre + slope @ checks.T + ((checks @ hessian) * checks).sum(-1) / 2
        if (
            not np.allclose(checked, expected, 1e-6, 1e-6)
            or (np.linalg.eigvalsh(hessian) >= 0).any()
        ):
            return unclear
        peak = (
            centre[:, 0] - (slope * np.linalg.solve(hessian, slope[..., None])[..., 0]).sum(1) / 2
        )
        totals.append(peak - np.linalg.slogdet(hessian / (2 * np.pi))[1] / 2 + np.log(units).sum())
    if (np.ptp(totals, axis=0) > _STEADY).any():
        return unclear
    return Finding(np.full(count, Row.DENSITY), -totals[0], "", False)
