"""Search Whittle's approximation to the likelihood of a long seasonal series.

It needs only the periodogram, summed into cells, so its cost does not grow with the rows. Where it
has one maximum that stands clear of all others, the exact likelihood has its highest beside it.
"""

import numpy as np

from akaike.models.series_starts import (
    Orders,
    Process,
    SeasonalProcess,
    periodogram,
    proposals,
    whitening,
)
from akaike.models.stationary import Stationary, step_up

# Cells of the periodogram for each lag of a period. They resolve the peaks of a `sar` up to 0.98.
_CELLS_PER_LAG = 256
_RANDOM_STARTS = 6  # beside the proposals, as many as a search begins with
# In log-likelihood: results this near are one maximum, and the approximation cannot be so wrong as
# to put the highest this far behind.
_SAME, _FAR_BEHIND = 0.01, 30.0
_TOLERANCE = 1e-4  # as a share of the first: a climb ends with a step that gains less
# Nearer to a unit root than this partial autocorrelation, the ends of a series matter after all.
_LARGEST_PARTIAL = 0.99
# Zeros in the gaps bias the first process that fills them, and the second much less. Conjugate
# gradients need about as many steps as the longest gap has rows, and may stop short.
_FILLING_ROUNDS, _FILLING_STEPS = 2, 50


def filled(y: np.ndarray, is_gap: np.ndarray, orders: Orders) -> np.ndarray:
    """Put in each gap about what the rest of the series would lead one to expect there."""
    from scipy.sparse.linalg import LinearOperator, cg

    size, count = 2 * len(y), int(is_gap.sum())  # room to keep the two ends apart

    def slope_at_gaps(values: np.ndarray) -> np.ndarray:
        return np.fft.irfft(np.fft.rfft(values, size) * precision, size)[: len(y)][is_gap]

    def in_gaps(values: np.ndarray) -> np.ndarray:
        series = np.zeros(len(y))
        series[is_gap] = values
        return series

    curvature = LinearOperator((count, count), lambda x: slope_at_gaps(in_gaps(x)), dtype=float)
    for _ in range(_FILLING_ROUNDS):
        regular, seasonal, _ = proposals(y, orders)[0]
        gain = whitening(regular, 1, size) * whitening(seasonal, orders.period, size)
        precision = np.abs(gain) ** 2
        y = y - in_gaps(cg(curvature, slope_at_gaps(y), maxiter=_FILLING_STEPS)[0])
    return y


def clear_maximum(y: np.ndarray, orders: Orders) -> SeasonalProcess | None:
    """Return the best process for a standardised series, or None if another may be better."""
    values, partials, best = _maxima(y, orders)
    behind = values.max() - values
    has_rival = not ((behind < _SAME) | (behind > _FAR_BEHIND)).all()
    if has_rival or np.abs(partials).max() >= _LARGEST_PARTIAL:
        return None
    # Spare roots that cancel make many narrow maxima, which a few starts may all miss.
    lower = [
        orders._replace(p=orders.p - 1, q=orders.q - 1),
        orders._replace(seasonal_p=orders.seasonal_p - 1, seasonal_q=orders.seasonal_q - 1),
    ]
    rivals = (_maxima(y, each)[0].max() for each in lower if min(each) >= 0)
    return best if all(values.max() - rival > _FAR_BEHIND for rival in rivals) else None


@np.errstate(all="ignore")
def _maxima(y: np.ndarray, orders: Orders) -> tuple[np.ndarray, np.ndarray, SeasonalProcess]:
    """Return the value that each start climbs to, and the best one's partials and process."""
    from scipy.optimize import minimize

    *sizes, period = orders
    cells = _CELLS_PER_LAG * period
    power = periodogram(y, cells)
    power = power[: cells + 1] * np.r_[1, np.full(cells - 1, 2), 1] / len(power)
    angles = np.arange(cells + 1) * (np.pi / cells)
    waves = [
        np.cos(np.outer(np.arange(-size, size + 1) * lag, angles))
        for size, lag in zip(sizes, (1, 1, period, period), strict=True)
    ]

    def polynomials(partials: np.ndarray) -> list[np.ndarray]:
        parts = np.split(partials, np.cumsum(sizes[:-1]))
        return [np.append(1, -step_up(part, np) if len(part) else []) for part in parts]

    def log_variance(partials: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the logarithm of the errors' variance, and its slopes."""
        ends, sums, spectra = np.cumsum(sizes), [], []
        for size, end, wave in zip(sizes, ends, waves, strict=True):
            sums.append(_lagged_sums(partials[end - size : end]))
            spectra.append(np.abs(np.einsum("l,lw->w", sums[-1][0], wave)))
        ar, ma, sar, sma = spectra
        errors = power * ar * sar / (ma * sma)
        slopes = [
            sign * own[1:] @ np.einsum("lw,w->l", wave, errors / spectrum)
            for sign, own, wave, spectrum in zip((1, -1, 1, -1), sums, waves, spectra, strict=True)
        ]
        return np.log(errors.sum()), np.concatenate(slopes) / errors.sum()

    def partials_of(process: SeasonalProcess) -> np.ndarray:
        parts = (each[1:] for each in (*process.regular, *process.seasonal) if len(each) > 1)
        return np.concatenate([Stationary().separate(-part) for part in parts])

    found = np.zeros((1, 0))
    if orders.total:
        ends = -_LARGEST_PARTIAL, _LARGEST_PARTIAL
        random = np.random.default_rng(0).uniform(*ends, (_RANDOM_STARTS, orders.total))
        starts = np.clip([*map(partials_of, proposals(y, orders)), *random], *ends)
        settings = {"bounds": [ends] * orders.total, "tol": _SAME * _TOLERANCE / len(y)}
        found = np.array(
            [minimize(log_variance, start, jac=True, **settings).x for start in starts]
        )
    logs = np.array([log_variance(partials)[0] for partials in found])
    best = found[logs.argmin()]
    ar, ma, sar, sma = polynomials(best)
    process = SeasonalProcess(Process(ar, ma), Process(sar, sma), np.exp(logs.min() / 2))
    return -0.5 * len(y) * logs, best, process


def _lagged_sums(partials: np.ndarray) -> np.ndarray:
    """Return a polynomial's correlation with itself, and then its slope in each partial."""
    size = len(partials)
    if size == 0:
        return np.ones((1, 1))
    if size == 1:  # the commonest, at a tenth of the cost
        return np.array(
            [[-partials[0], 1 + partials[0] ** 2, -partials[0]], [-1, 2 * partials[0], -1]]
        )
    # It is quadratic in each, so central differences are exact.
    points = partials + np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    polynomials = np.insert(-step_up(points, np), 0, 1.0, 1)
    sums = np.array([np.correlate(each, each, "full") for each in polynomials])
    return np.vstack([sums[0], (sums[1 : size + 1] - sums[size + 1 :]) / 2])
