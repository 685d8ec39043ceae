"""NIST's nonlinear regressions, as normal likelihoods with a free sigma."""

import re
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.numpy import arctan, cos, exp, pi, sin
from jax.scipy.stats import norm

import akaike as ak
from reference import FOLDER


def _saturation(b, x):
    return b[0] * (1 - exp(-b[1] * x))


def _chwirut(b, x):
    return exp(-b[0] * x) / (b[1] + b[2] * x)


def _lanczos(b, x):
    return sum(b[i] * exp(-b[i + 1] * x) for i in (0, 2, 4))


def _gauss(b, x):
    peaks = sum(b[i] * exp(-((x - b[i + 1]) ** 2) / b[i + 2] ** 2) for i in (2, 5))
    return b[0] * exp(-b[1] * x) + peaks


def _rational(b, x):
    degree = len(b) // 2
    above = sum(b[i] * x**i for i in range(degree + 1))
    return above / (1 + sum(b[degree + i] * x**i for i in range(1, degree + 1)))


def _enso(b, x):
    cycles = [(12, b[1], b[2]), (b[3], b[4], b[5]), (b[6], b[7], b[8])]
    return b[0] + sum(c * cos(2 * pi * x / t) + s * sin(2 * pi * x / t) for t, c, s in cycles)


MEANS = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": _saturation,
    "Chwirut1": _chwirut,
    "Chwirut2": _chwirut,
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": _enso,
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss1": _gauss,
    "Gauss2": _gauss,
    "Gauss3": _gauss,
    "Hahn1": _rational,
    "Kirby2": _rational,
    "Lanczos1": _lanczos,
    "Lanczos2": _lanczos,
    "Lanczos3": _lanczos,
    "MGH09": lambda b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1a": _saturation,
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x: b[0] - b[1] * x[:, 0] * exp(-b[2] * x[:, 1]),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - arctan(b[2] / (x - b[3])) / pi,
    "Thurber": _rational,
}


class Case(NamedTuple):
    data: dict
    starts: np.ndarray
    loglik: float
    slack: float


def read(name):
    lines = (FOLDER / "nist" / f"{name}.dat").read_text().splitlines()
    starts = [line.split()[2:4] for line in lines[:60] if re.match(r"\s*b\d+ *=", line)]
    ss = next(float(line.split()[-1]) for line in lines if "Residual Sum of Squares" in line)
    values = np.loadtxt(lines[60:])
    y, x = values[:, 0], values[:, 1:].squeeze()
    return Case(
        {"x": x, "y": np.log(y) if name == "Nelson" else y},
        np.array(starts, float).T,
        -len(y) / 2 * (np.log(2 * np.pi * ss / len(y)) + 1),
        0.1 if name == "Lanczos1" else 1e-3,  # its residuals are rounding noise
    )


def model(name, size):
    mean = MEANS[name]

    @ak.model(name=name)
    def normal_errors(x, y, b=ak.real(shape=size), sigma=ak.positive()):
        return norm.logpdf(y, mean(jnp.asarray(b), x), sigma)

    return normal_errors
