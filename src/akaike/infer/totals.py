"""Total a row's density over its values, and find what it lacks to come to 1.

A *way* to total is a sum or an integral over one of the usual supports, perhaps after
multiplying by one of the factors that people leave out, such as 1 / y!. The right way gives a
total that does not change with the parameters. What the row's log-density then lacks is the
logarithm of that factor at the observed value, less that of the total.
"""

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from akaike.infer.mass import ways_to_total
from akaike.infer.row_density import RowDensity

ERROR = 0.01  # of a total, from the fixed rule below: a kink in a density costs it about 0.3%
_STEADY = 0.003  # the change in a total, between sets of parameters, that counts as none
_APPROXIMATE = 0.05  # how far off a sound approximation to a density may be
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_PANELS = 320
_VALUES = _PANELS * len(_NODES)  # always so many, so that one program serves
_LARGEST_COUNT = 1e12
# The ends of a rule: a share of the largest value that is tried, and of the largest in the data.
_FAR, _NEAR = 0.01, 1e-33
_MOST_DIMENSIONS = 40
_NEGLIGIBLE = 40.0  # on a logarithmic scale, beside the largest part of a sum


class Row(enum.IntEnum):
    """What one row's term is, as a function of its value."""

    DENSITY = 0  # or mass, up to a factor that is free of the parameters
    PROBABILITY = 1  # of a range of values, as where it is censored
    IGNORED = 2  # always 0
    UNCLEAR = 3  # it may be a density on a support that is not known, or a part of one
    IMPROPER = 4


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
        is_clear = Row.DENSITY in self.rows and not np.isin(self.rows, _DOUBTS).any()
        return is_clear or self.is_whole

    @property
    def is_whole(self) -> bool:
        is_proper = Row.DENSITY in self.rows and Row.IMPROPER not in self.rows
        return is_proper and bool(np.nanmax(np.abs(self.lack)) < 2 * ERROR)


class _Grid(NamedTuple):
    """Rows x values to try, in order, and their weights. Any ``partner`` falls as they rise."""

    values: np.ndarray
    weights: np.ndarray
    discrete: bool
    partner: str | None = None


class _Factor(NamedTuple):
    """A factor that is often left out, and its support. ``name`` has a place for the column's."""

    name: str
    logarithm: Callable[[np.ndarray], np.ndarray]
    low: Any = 0.0
    high: Any = np.inf


_JACOBIANS = (
    _Factor("the Jacobian of log({})", lambda y: -np.log(y)),
    _Factor("the Jacobian of log(1 + {})", lambda y: -np.log1p(y), -1.0),
    _Factor("the Jacobian of sqrt({})", lambda y: -np.log(y) / 2),
    _Factor("the Jacobian of 1 / {}", lambda y: -2 * np.log(y)),
    _Factor("the Jacobian of logit({})", lambda y: -np.log(y) - np.log1p(-y), 0.0, 1.0),
    _Factor("the Jacobian of exp({})", lambda y: y, -np.inf),
)


def _log_reciprocal_factorial(counts: np.ndarray) -> np.ndarray:
    from scipy.special import gammaln  # slow to import

    return -gammaln(counts + 1)


def _binomial_coefficient(trials: np.ndarray) -> _Factor:
    def logarithm(y: np.ndarray) -> np.ndarray:
        ordered, successes, failures = map(_log_reciprocal_factorial, (trials, y, trials - y))
        return successes + failures - ordered

    return _Factor("the binomial coefficient", logarithm, 0.0, trials)


class _Way(NamedTuple):
    grid: int
    log_weights: np.ndarray  # rows x values
    log_factor: np.ndarray | float = 0.0  # at each row's observed value
    factor: str = ""
    atoms: tuple[float, ...] = ()  # values that have a probability of their own, beside a density


@np.errstate(all="ignore")
def examine(density: RowDensity, estimates: np.ndarray, others: Sequence[np.ndarray]) -> Finding:
    """Say what the rows' terms are, at the estimates and, if need be, at other parameters."""
    if density.columns[density.name].ndim > 1:
        return _as_normal_vectors(density, estimates, others)
    return _Totals(density, estimates).finding(others)


class _Totals:
    def __init__(self, density: RowDensity, estimates: np.ndarray) -> None:
        self.density, self.estimates = density, estimates
        self.data = density.columns[density.name].astype(float)
        self.seen = self.data[density.rows]
        finite = self.data[np.isfinite(self.data)]
        self.sample = np.sort(finite[:: len(finite) // 1000 + 1])
        self.least, self.most = float(finite.min()), float(finite.max())
        self.is_whole = bool((finite % 1 == 0).all())
        self.beside = {
            name: each.astype(float)
            for name, each in density.columns.items()
            if name != density.name
            and name in density.traced.columns
            and each.shape == self.data.shape
        }
        self.grids = [self._counts()] if self.is_whole else []
        self.grids += [self._panels()] if density.is_real else []
        self.at_estimates = self._evaluate(estimates)

    def finding(self, others: Sequence[np.ndarray]) -> Finding:
        ways = list(self._plain_ways())
        totals = np.array([self._total(way, self.at_estimates) for way in ways])
        fits = np.abs(totals) < ERROR
        if not others or fits.all(1).any():
            return self._classified(ways, fits, np.zeros(totals.shape), totals)
        self.grids += [self._counts(name) for name in self._counts_beside()]
        evaluated = [self._evaluate(entries) for entries in (self.estimates, *others)]
        self.at_estimates = evaluated[0]
        ways += self._ways_with_factors()
        found = np.array([[self._total(way, each) for way in ways] for each in evaluated])
        lack = np.array([way.log_factor - total for way, total in zip(ways, found[0], strict=True)])
        is_steady = (np.ptp(found, axis=0) < _STEADY) | (np.abs(found) < ERROR).all(0)
        return self._classified(ways, is_steady & np.isfinite(lack), lack, totals)

    def _classified(
        self, ways: list[_Way], fits: np.ndarray, lack: np.ndarray, plain: np.ndarray
    ) -> Finding:
        """Take the first way that fits the most rows, or of those one that leaves no lack."""
        is_whole = (np.abs(lack) < ERROR).all(1, where=fits)
        merit = 2 * fits.sum(1) + is_whole
        best = int(np.argmax(merit))
        kinds = {self.grids[ways[at].grid].discrete for at in np.flatnonzero(merit == merit[best])}
        rows = (
            np.array([self._other(at, plain[:, at]) for at in range(len(self.seen))])
            if not fits[best].all()
            else Row.DENSITY
        )
        rows = np.where(fits[best], Row.DENSITY, rows)
        rows[fits[best] & np.isin(self.seen, ways[best].atoms)] = Row.PROBABILITY
        is_known = len(kinds) == 1 and self.density.is_real
        found = np.where(rows == Row.DENSITY, lack[best], np.nan)
        return Finding(rows, found, ways[best].factor, kinds.pop() if is_known else None)

    def _other(self, at: int, totals: np.ndarray) -> Row:
        """Say what a row is that no way fits, given the logarithms of its plain totals."""
        plain = [i for i, grid in enumerate(self.grids) if grid.partner is None]
        values, logs = self.grids[plain[-1]].values[at], self.at_estimates[plain[-1]][at]
        kept = ~np.isnan(logs) & (values > (0 if self.least > 0 else -np.inf))
        steps = np.diff(np.exp(logs[kept] - logs[kept].max(initial=-np.inf)))
        if not np.isfinite(self.seen[at]) or not steps.any():
            return Row.IGNORED if kept.any() and not logs[kept].any() else Row.UNCLEAR
        low, high = self._narrowest(at)
        inside = logs[kept & (values >= low) & (values <= high)]
        if min(steps.max(), -steps.min()) < 1e-9 and not (inside > 1e-9).any():
            return Row.PROBABILITY
        # A support that is not known lies between the range of the data and everything.
        within = min(
            _log_sum(self.at_estimates[i][at] + _masked(self.grids[i], low, high)[at])
            for i in plain
        )
        # A total below 1 may be one share of a density, as that of the deaths in a cure model.
        may_be_share = not self.density.is_real or any(map(is_indicator, self.beside.values()))
        may_be_share |= (
            len(self.grids) > len(plain) and self.is_whole and bool((logs[kept] <= 0).all())
        )
        if within < _APPROXIMATE and (totals.max() > -_APPROXIMATE or may_be_share):
            return Row.UNCLEAR
        return Row.IMPROPER

    def _narrowest(self, at: int) -> tuple[float, float]:
        """Return the least range that a row's support can have: other columns may be its limits."""
        row = self.density.rows[at]
        lows = [each[row] for each in self.beside.values() if (each <= self.data).all()]
        highs = [each[row] for each in self.beside.values() if (each >= self.data).all()]
        return max([self.least, *lows]), min([self.most, *highs])

    def _evaluate(self, entries: np.ndarray) -> list[np.ndarray]:
        found = []
        for grid in self.grids:
            values = {self.density.name: grid.values}
            if grid.partner is not None:
                values[grid.partner] = self._trials(grid.partner) - grid.values
            found.append(self.density(entries, values))
        return found

    def _total(self, way: _Way, logs: list[np.ndarray]) -> np.ndarray:
        """Return the logarithm of each row's total; inf if that has not settled at its ends."""
        parts, size = logs[way.grid] + way.log_weights, np.abs(self.grids[way.grid].values)
        is_far = size > _FAR * size.max(1, keepdims=True)
        is_far |= (size > 0) & (size < _NEAR * max(-self.least, self.most))
        total = _log_sum(parts)
        far = np.exp(
            parts - total[:, None], out=np.zeros(parts.shape), where=is_far & (parts > -np.inf)
        )
        return np.where((far.sum(1) > _STEADY) & self.density.is_real, np.inf, total)

    def _counts_beside(self) -> list[str]:
        """Return the other columns that could be numbers of trials, or of failures."""
        counts = [k for k, each in self.beside.items() if ((each >= 0) & (each % 1 == 0)).all()]
        is_count = self.is_whole and self.least >= 0 and self.most > 1
        return [name for name in counts if is_count and not is_indicator(self.beside[name], 2)][:3]

    def _trials(self, partner: str) -> np.ndarray:
        return (self.seen + self.beside[partner][self.density.rows])[:, None]

    def _supports(self, discrete: bool) -> Iterator[tuple[float, float]]:
        for _, support in ways_to_total(np.array([self.least, self.most]), discrete, None):
            yield support

    def _plain_ways(self) -> Iterator[_Way]:
        for at, grid in enumerate(self.grids):
            for low, high in self._supports(grid.discrete):
                yield _Way(at, _masked(grid, low, high))
        if not self.density.is_real:
            return
        # A density may end in a value with a probability of its own, as a censored one does.
        at, grid = len(self.grids) - 1, self.grids[-1]
        ends = [x for x in (self.least, self.most) if x in (0, 1) or (self.data == x).sum() > 1]
        for atoms in [*zip(ends), *[tuple(ends)][: len(ends) // 2]]:
            low = self.least if self.least in atoms else 0 if self.least > 0 else -np.inf
            weights = _masked(grid, low, self.most if self.most in atoms else np.inf)
            for atom in atoms:
                weights[np.arange(len(weights)), np.argmax(grid.values == atom, 1)] = 0.0
            yield _Way(at, weights, atoms=atoms)

    def _ways_with_factors(self) -> Iterator[_Way]:
        seen = self.seen[:, None]
        for at, grid in enumerate(self.grids):
            for name, logarithm, low, high in self._factors(grid):
                if np.all((low <= seen) & (seen <= high)):
                    weights = _masked(grid, low, high) + logarithm(grid.values)
                    yield _Way(at, weights, logarithm(seen)[:, 0], name)

    def _factors(self, grid: _Grid) -> Sequence[_Factor]:
        if grid.partner is not None:
            trials = self._trials(grid.partner)
            return [_Factor("", np.zeros_like, 0, trials), _binomial_coefficient(trials)]
        if not grid.discrete:
            return _JACOBIANS
        counts = [self.beside[name][self.density.rows, None] for name in self._counts_beside()]
        factorials = [
            _Factor("the term -log({}!)", _log_reciprocal_factorial, low) for low in (0, 1)
        ]
        return [*factorials, *map(_binomial_coefficient, counts)]

    def _counts(self, partner: str | None = None) -> _Grid:
        """Return every whole number near 0 and the observed ones, and ever fewer further out."""
        steps = np.r_[
            np.arange(60.0), np.geomspace(60, 6e4, 420)[1:], np.geomspace(1e5, _LARGEST_COUNT, 60)
        ]
        seen = np.nan_to_num(self.seen, posinf=0.0, neginf=0.0)[:, None]
        values = np.sort(np.round(np.hstack([seen - steps, seen + steps, 0 * seen + steps])), 1)
        if not self.density.is_real:  # codes and Booleans have no values but their own
            values = np.clip(values, min(self.least, 0), max(self.most, 1))
        values = np.pad(values, [(0, 0), (0, _VALUES - values.shape[1])], "edge")
        gaps = np.diff(values, axis=1, prepend=values[:, :1] - 1, append=values[:, -1:] + 1)
        return _Grid(values, (gaps[:, 1:] + gaps[:, :-1]) / 2, True, partner)

    def _panels(self) -> _Grid:
        """Return Gauss-Legendre panels that shrink towards each observed value, 0 and 1."""
        spread = (self.most - self.least) or max(abs(self.most), 1.0)
        size = max(abs(self.least), abs(self.most), spread)
        ladder = spread * 2.0 ** np.r_[-26:-12:2, -12:5:0.5, 5:95:5]
        usual_ends = np.array([-1, 1, np.pi, -np.pi, 2 * np.pi])
        poles = [size * 8.0 ** -np.arange(40), 1 - 8.0 ** -np.arange(18), usual_ends]
        bulk = [
            self.sample[np.linspace(0, len(self.sample) - 1, 60).astype(int)],
            np.linspace(self.least, self.most, 60),
        ]
        common = np.concatenate([*poles, *bulk])
        cuts = [
            np.sort(np.hstack([common, seen - ladder, seen + ladder, self._narrowest(at)]))
            for at, seen in enumerate(np.nan_to_num(self.seen, posinf=0.0, neginf=0.0))
        ]
        left, half = np.array(cuts)[:, :-1, None], np.diff(cuts)[..., None] / 2
        values, weights = (
            each.reshape(len(cuts), -1) for each in (left + half * (1 + _NODES), half * _WEIGHTS)
        )
        # The ends of the data come along with no weight, since they may have a probability.
        spare = np.resize([self.least, self.most], _VALUES - values.shape[1])
        values = np.hstack([values, np.tile(spare, (len(cuts), 1))])
        weights = np.pad(weights, [(0, 0), (0, len(spare))])
        order = np.argsort(values, 1, kind="stable")
        values, weights = (np.take_along_axis(each, order, 1) for each in (values, weights))
        return _Grid(values, weights, False)


def is_indicator(column: np.ndarray, most: int = 6) -> bool:
    """Say whether a column has so few values that it could tell kinds of outcome apart."""
    return len(np.unique(column[:: len(column) // 2000 + 1])) <= most


def _masked(grid: _Grid, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    is_inside = (grid.values >= low) & (grid.values <= high) & (grid.weights > 0)
    return np.log(grid.weights, out=np.full(is_inside.shape, -np.inf), where=is_inside)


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
