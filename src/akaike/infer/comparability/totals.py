"""Total a row's density over its values, and find what it lacks to come to 1.

The right way to total gives a result that does not change with the parameters. What the row's
log-density then lacks is the logarithm of that way's factor at the observed value, less that of
the total. All totals here are logarithms, so a whole density has a total of 0.
"""

from collections.abc import Sequence

import numpy as np

from akaike.infer.comparability.finding import ERROR, UNCHANGED, Finding, Kind
from akaike.infer.comparability.row_density import RowDensity, feeds_a_while_loop
from akaike.infer.comparability.vectors import examine_vectors
from akaike.infer.comparability.ways import Way, Ways, is_indicator
from akaike.infer.supports import jumps_at_zero

# The error allowed to a sum in which one value holds more than `_LARGE_SHARE`. Such a sum is
# nearly exact, and chance alone brings many within `ERROR` of 1.
_EXACT, _LARGE_SHARE = 1e-4, 0.05
# How far off a sound approximation to a density may be. Only beyond that is a row improper.
_APPROXIMATE = 0.05
# Of a curve's highest value: a smaller step against its trend is rounding error.
_ROUNDING = 1e-9
# A curve that levels off above this is a probability. Below it, it may be a density with a floor.
_LEAST_PROBABILITY = 1e-3
# A part of a sum that is exp(-40) of the largest is below the precision of float64.
_NEGLIGIBLE = 40.0

Logs = list[np.ndarray]  # for each grid, rows x values log-densities


@np.errstate(all="ignore")
def examine(
    density: RowDensity,
    estimates: np.ndarray,
    others: Sequence[np.ndarray],
    extremes: Sequence[np.ndarray],
) -> Finding:
    """Say what the rows' log-densities are, at the estimates and, if need be, other parameters.

    At one of the ``extremes``, any scale should be far smaller than its estimate.
    """
    if density.columns[density.name].ndim > 1:
        return examine_vectors(density, estimates, others)
    totals = _Totals(density, estimates)
    finding = totals.finding(others)
    may_be_either = finding.discrete is None and finding.is_whole and len(totals.logs) > 1
    if may_be_either and any(map(totals.only_integrates, extremes)):
        return finding._replace(discrete=False)
    return finding


class _Totals:
    """Some rows' totals at the estimates. Arrays that are not `Logs` are ways x rows.

    Attributes:
        logs: The log-densities on the grids that have no partner.
        simple_ways, totals: The ways that multiply by no factor, and their totals.
    """

    def __init__(self, density: RowDensity, estimates: np.ndarray) -> None:
        self.density, self.estimates = density, estimates
        column = density.columns[density.name]
        beside = {
            name: density.columns[name].astype(float)
            for name in density.traced.columns
            if name != density.name
            and density.columns[name].shape == column.shape
            and not feeds_a_while_loop(density.traced.density, {name})
        }
        self.ways = Ways(column.astype(float), density.rows, beside, density.is_real)
        self.logs = self._evaluate(estimates)
        self.simple_ways = list(self.ways.without_factors())
        self.totals = self._totals(self.simple_ways, self.logs)

    def finding(self, others: Sequence[np.ndarray]) -> Finding:
        # A survival curve with a mean of 1 totals 1 too, but not at other parameters.
        moved_logs = self._evaluate(others[0]) if others else self.logs
        moved_totals = self._totals(self.simple_ways, moved_logs)
        error = np.maximum(np.abs(self.totals), np.abs(moved_totals))
        is_one = error < self._allowed_errors(self.simple_ways, ERROR, self.logs)
        if not others or is_one.all(1).any():
            return self._best_way(self.simple_ways, is_one, np.zeros(is_one.shape))
        return self._with_factors(others, moved_logs, is_one)

    def only_integrates(self, entries: np.ndarray) -> bool:
        """Say whether some row integrates to 1 at these entries, and is too narrow to sum to 1.

        A density that is wider than 1 also sums to 1 over whole numbers, and so passes for a mass.
        """
        logs = self._evaluate(entries)
        errors = np.abs(self._totals(self.simple_ways, logs))
        is_sum = np.array([self.ways.grids[way.grid].discrete for way in self.simple_ways])
        is_integral = ~is_sum & [not way.atoms for way in self.simple_ways]
        is_narrow = np.fmax.reduce(logs[1], 1) > 0  # higher than any mass can be
        integrates, sums = (
            (errors[is_integral] < ERROR).any(0),
            (errors[is_sum] < _APPROXIMATE).any(0),
        )
        return bool((is_narrow & integrates & ~sums).any())

    def _with_factors(
        self, others: Sequence[np.ndarray], moved_logs: Logs, is_one: np.ndarray
    ) -> Finding:
        """Seek a way whose total, if not 1, is the same at all the parameters."""
        self.ways.add_partners()
        ways = [*self.simple_ways, *self.ways.with_factors()]
        logs = self._evaluate(self.estimates, known=self.logs)
        other_logs = [self._evaluate(others[0], known=moved_logs), *map(self._evaluate, others[1:])]
        totals = np.array([self._totals(ways, each) for each in (logs, *other_logs)])
        lack = np.array([way.log_factor - row for way, row in zip(ways, totals[0], strict=True)])
        fits = np.ptp(totals, axis=0) < self._allowed_errors(ways, UNCHANGED, logs)
        fits |= (np.abs(totals) < self._allowed_errors(ways, ERROR, logs)).all(0)
        # Times a factor, a curve that starts at 1 may have a total that is the same by chance.
        fits[:, [self._kind_of(i) == Kind.PROBABILITY for i in range(lack.shape[1])]] = False
        # So, for certain, has a log-density that does not change with the parameters.
        is_same = np.isclose(self.logs[-1], moved_logs[-1], rtol=0, atol=0, equal_nan=True)
        fits[:, is_same.all(1)] = False
        fits[: len(self.simple_ways)] |= is_one
        return self._best_way(ways, fits & np.isfinite(lack), lack)

    def _allowed_errors(self, ways: list[Way], usual: float, logs: Logs) -> np.ndarray:
        errors = np.full((len(ways), len(self.ways.rows)), usual)
        for number, way in enumerate(ways):
            if self.ways.grids[way.grid].discrete:
                parts = logs[way.grid] + way.log_weights
                largest_share = np.exp(np.fmax.reduce(parts, 1) - _log_sum(parts))
                errors[number, largest_share > _LARGE_SHARE] = _EXACT
                # A weight of 0 gives a mass of 1 whatever the parameters, which shows nothing.
                if number >= len(self.simple_ways):
                    errors[number, largest_share > 1 - ERROR] = 0.0
        return errors

    def _best_way(self, ways: list[Way], fits: np.ndarray, lack: np.ndarray) -> Finding:
        """Take the first way that fits the most rows, or of those one that leaves no lack."""
        lacks_nothing = (np.abs(lack) < ERROR).all(1, where=fits)
        score = 2 * fits.sum(1) + lacks_nothing  # so that the second only breaks ties
        best = int(np.argmax(score))
        kinds = np.array(
            [Kind.DENSITY if fit else self._kind_of(i) for i, fit in enumerate(fits[best])]
        )
        kinds[fits[best] & np.isin(self.ways.seen, ways[best].atoms)] = Kind.PROBABILITY
        as_good = np.flatnonzero(score == score[best])
        are_sums = {self.ways.grids[ways[number].grid].discrete for number in as_good}
        discrete = are_sums.pop() if len(are_sums) == 1 and self.density.is_real else None
        best_lack = np.where(kinds == Kind.DENSITY, lack[best], np.nan)
        has_mass = 0 in ways[best].atoms or self._jumps_at_zero(np.flatnonzero(fits[best]))
        return Finding(kinds, best_lack, ways[best].factor, discrete, has_mass)

    def _jumps_at_zero(self, rows: np.ndarray) -> bool:
        if not (self.ways.is_real and self.ways.has_zeros and self.ways.most > 0):
            return False
        values, logs = self.ways.grids[len(self.logs) - 1].values, self.logs[-1]
        return any(jumps_at_zero(values[i], logs[i]) for i in rows)

    def _kind_of(self, i: int) -> Kind:
        """Say what the i-th row is, given that no way fits it, from the shape of its curve."""
        ways = self.ways
        values, logs = ways.grids[len(self.logs) - 1].values[i], self.logs[-1][i]
        is_kept = ~np.isnan(logs) & (values > (0 if ways.least > 0 else -np.inf))
        values, logs = values[is_kept], logs[is_kept]
        steps = np.diff(np.exp(logs - logs.max(initial=-np.inf)))
        if not np.isfinite(ways.seen[i]) or not steps.any():
            is_zero = len(logs) and not logs.any() and self.density.is_by_row
            return Kind.IGNORED if is_zero else Kind.UNCLEAR
        low, high = ways.narrowest(i)
        is_monotone = min(steps.max(), -steps.min()) < _ROUNDING
        is_at_most_one = (logs[(values >= low) & (values <= high)] < _ROUNDING).all()
        if is_monotone and is_at_most_one:
            return Kind.PROBABILITY if self._is_surely_probability(logs) else Kind.MONOTONE
        return Kind.UNCLEAR if self._may_be_proper(i, logs) else Kind.IMPROPER

    def _is_surely_probability(self, logs: np.ndarray) -> bool:
        """Say whether a monotone curve reaches 1, or rises to a lower level and stays there."""
        top, near_end = logs.max(), logs[-2 if len(logs) > 2 else -1]
        level = max(top - _ROUNDING, np.log(_LEAST_PROBABILITY))
        levels_off = self.ways.is_real and near_end > level
        return abs(top) < ERROR or (levels_off and top < 0)

    def _may_be_proper(self, i: int, curve: np.ndarray) -> bool:
        """Say whether the i-th row could come to 1 on some support, or be a share of what does."""
        ways = self.ways
        # A total below 1 may be one share of a density, as that of the deaths in a cure model,
        # or of one count among several.
        has_partners = len(ways.grids) > len(self.logs)
        may_be_share = not ways.is_real or any(map(is_indicator, ways.beside.values()))
        may_be_share |= has_partners and bool((curve <= 0).all())
        low, high = ways.narrowest(i)
        for number, logs in enumerate(self.logs):
            # A support that is not known lies between the range of the data and everything.
            least = _log_sum(logs[i] + ways.grids[number].log_weights(low, high)[i])
            most = self.totals[[way.grid == number for way in self.simple_ways], i].max()
            if least < _APPROXIMATE and (most > -_APPROXIMATE or may_be_share):
                return True
        return False

    def _evaluate(self, entries: np.ndarray, known: Sequence[np.ndarray] = ()) -> Logs:
        """Return the log-densities on each grid. Those on the first grids may be ``known``."""
        logs = list(known)
        for grid in self.ways.grids[len(known) :]:
            values = {self.density.name: grid.values}
            if grid.partner is not None:
                values[grid.partner] = self.ways.trials(grid.partner) - grid.values
            logs.append(self.density(entries, values))
        return logs

    def _totals(self, ways: list[Way], logs: Logs) -> np.ndarray:
        """Return the totals, with inf for those that still grow at the ends of their grid."""
        totals = []
        for way in ways:
            parts = logs[way.grid] + way.log_weights
            total = _log_sum(parts)
            at_ends = _log_sum(np.where(self.ways.is_at_an_end(way.grid), parts, -np.inf))
            totals.append(np.where(at_ends - total > np.log(UNCHANGED), np.inf, total))
        return np.array(totals)


def _log_sum(logs: np.ndarray) -> np.ndarray:
    """Return the logarithm of a sum over the last axis. What is undefined adds nothing."""
    top = np.fmax.reduce(logs, -1, keepdims=True, initial=-np.inf)
    matters = logs > top - _NEGLIGIBLE  # an exponential that underflows is slow
    shares = np.exp(logs - top, out=np.zeros(logs.shape), where=matters)
    return top[..., 0] + np.log(np.maximum(shares.sum(-1), 1))
