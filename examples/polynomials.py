"""Polynomials of degree 0 to 12 on 20 noisy points: R^2 always rises, and the criteria do not."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot

import akaike as ak

random = np.random.default_rng(0)
x = 0.4 * np.arange(20) + random.normal(0, 0.1, 20)
y = np.exp(0.05 * x) * (5.2 + 0.5 * x - 0.45 * x**2 + 0.05 * x**3) + random.normal(0, 0.5, 20)

models = [ak.models.polynomial(degree) for degree in range(13)]
result = ak.compare(models, {"x": x, "y": y}, criterion="aicc")
print(result)

by_degree = result.to_frame(quality=True).loc[[model.name for model in models]]
for criterion in ("aic", "aicc", "bic"):
    by_degree[criterion] = [getattr(result[model.name], criterion) for model in models]
print(by_degree[["ss", "rms", "ss_rel", "rms_rel", "r2", "r2_adj"]].round(4))
print(by_degree[["aic", "aicc", "bic", "aic_rss", "aicc_rss", "bic_rss"]].round(1))

Path("figures").mkdir(exist_ok=True)
panels = {"polynomials": ["fit", "criteria"], "polynomial_quality": ["r2", "rms", "ss", "relative"]}
for name, kinds in panels.items():
    figure, axes = pyplot.subplots(
        len(kinds) // 2, 2, figsize=(9, 1.7 * len(kinds)), layout="constrained"
    )
    for kind, ax in zip(kinds, axes.flat, strict=True):
        result.plot(kind, ax)
    figure.savefig(f"figures/{name}.png")
