"""Random regressions, each kind with one difficulty for a search among subsets."""

import numpy as np

from akaike.models import regression

KINDS = ["plain", "collinear", "nearly", "factors", "few_rows", "exact", "precise", "years", "ties"]
KINDS += ["one_level"]


def problem(kind, seed, size=8, family="normal"):
    rng = np.random.default_rng(seed)
    n = 7 if kind == "few_rows" else 64
    x = rng.normal(size=(size, n)) + rng.uniform(0, 2) * rng.normal(size=n)
    coef, noise = rng.normal(size=size) * rng.choice([0, 0.15, 0.6], size), rng.normal(size=n)
    if kind == "collinear":
        x[1], x[4], x[6] = 2 * x[0], x[2] - x[3], 3.0
    if kind == "nearly":
        x[1], x[4] = x[0] + 1e-6 * x[1], x[2] - x[3] + 1e-3 * x[4]
    if kind == "ties":  # orthogonal columns with equal effects
        signs = 1.0 - 2 * (np.bitwise_count(np.arange(n)[:, None] & np.arange(n)) % 2)
        x, coef, noise = signs[1 : size + 1], np.full(size, 0.2), signs[-1]
    mean = coef @ x
    if kind == "years":
        x[:3] = rng.uniform(1990, 2020, n) ** np.arange(1, 4)[:, None]
    data = {f"x{i}": each for i, each in enumerate(x)}
    right = " + ".join(data)
    if kind == "factors":
        data |= {"f": rng.choice(list("pqr"), n), "g": rng.choice(list("uv"), n)}
        right, mean = "x0 * f * g + x1 * x2 + x3", mean + (data["f"] == "q") * x[0]
    if kind == "one_level":  # such a factor has no column
        data["x2"] = data["x3"] = data["x7"] = ["u"] * n
    data["y"] = {
        "normal": mean + noise * {"exact": 0, "precise": 1e-6}.get(kind, 1),
        "binomial": 1 * (mean > rng.logistic(size=n)),
        "negative_binomial": rng.negative_binomial(2, 2 / (2 + np.exp(mean / 2))),
    }[family]
    return regression(f"y ~ {right}", family), data
