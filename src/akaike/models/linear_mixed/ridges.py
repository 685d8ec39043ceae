"""Find the changes of sigma, the sds and the correlations that no response could show.

With one row for each level of f in each group, ``(f | g)`` cannot be told from the residual. The
Hessian at the maximum may miss that, since a climb can end where such a ridge meets a boundary. The
expected information at an ordinary point does not.
"""

from typing import NamedTuple

import numpy as np

from akaike.models.linear_mixed.coordinates import COMPLEX_STEP, Coordinates
from akaike.models.linear_mixed.deviance import Deviance

_SPACING = 1e-5  # of differences, as a share of the variances
# An eigenvalue of the information, scaled to a diagonal of 1, that is only the error of those.
_NO_INFORMATION = 1e-8
_LEAST_DIAGONAL = 1e-4  # a direction that changes nothing has only rounding error to be scaled by


class Ridges(NamedTuple):
    """An ordinary position, and for each ridge how that and ln sigma change along it."""

    position: np.ndarray
    moves: np.ndarray
    sigma_moves: np.ndarray


def find_ridges(deviance: Deviance, coordinates: Coordinates, log_sigma: float) -> Ridges:
    reduced, same_block = deviance.reduced, deviance.reduced.same_block
    noise = np.sqrt(reduced.noise[:, 0])
    ordinary = np.diag(noise) + noise[:, None] * same_block * _ordinary_entries(len(noise))
    chart = coordinates.chart(coordinates.locate(ordinary[None], np.array([log_sigma])))
    position, directions = chart.positions[0], chart.directions[0]
    beside = position + 1j * COMPLEX_STEP * directions
    factors, own_sigma = coordinates.factors(beside), coordinates.log_sigma(beside)
    changes = (factors @ factors.mT).imag / COMPLEX_STEP
    if own_sigma is None:  # it moves by itself
        directions = np.vstack([directions, 0 * position])
        changes, sigma_moves = np.vstack([changes, [0 * ordinary]]), np.eye(len(directions))[-1]
    else:
        sigma_moves = own_sigma.imag / COMPLEX_STEP

    # Each direction changes V by a multiple of the V of a diagonal `base`, and by Z changes Z'.
    factor, base, multiples = coordinates.factors(position), np.diag(noise**2), 2 * sigma_moves
    changes = changes + multiples[:, None, None] * (factor @ factor.T - base)
    sizes = np.abs(changes / noise / noise[:, None]).max((1, 2)) + np.abs(multiples)
    sizes[sizes == 0] = 1.0
    changes, multiples = changes / sizes[:, None, None], multiples / sizes
    roots = np.linalg.cholesky(base + _SPACING * np.vstack([[0 * base], changes]))
    slopes = np.einsum(
        "pij,dij->pd", deviance(roots, None).expected @ np.linalg.inv(roots), changes
    )
    half = (slopes[0] - slopes[1:]) / (2 * _SPACING)
    half += np.outer(multiples, slopes[0] + reduced.n * multiples / 2)
    scales = np.sqrt(np.maximum(2 * half.diagonal(), _LEAST_DIAGONAL))
    values, axes = np.linalg.eigh((half + half.T) / scales / scales[:, None])
    ridges = axes.T[values < _NO_INFORMATION] / (scales * sizes)
    ridges /= np.linalg.norm(ridges, axis=1, keepdims=True)
    return Ridges(position, ridges @ directions, ridges @ sigma_moves)


def _ordinary_entries(size: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(0.2, 0.6, (size, size)) * np.tri(size)
