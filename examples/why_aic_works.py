"""Why AIC works, by simulation from a quadratic with unit noise.

On average, a difference in AIC is twice the difference in Kullback-Leibler divergence from the
truth. At small n it is too kind to large models, which AICc corrects. BIC aims at something else:
as n grows, it picks the true model every time.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot

import akaike as ak

TRUTH, REPLICATES = [1.0, 1.0, 3.0], 2000
random = np.random.default_rng(0)
degrees = range(2, 6)
models = [ak.models.polynomial(degree) for degree in degrees]


def divergence(fits, x, mean):
    """The divergence of each fitted model from the truth, summed over the rows."""
    fitted = np.polynomial.polynomial.polyval(x, fits.params["coef"].T)
    sigma = fits.params["sigma"][:, None]
    return (np.log(sigma) + (1 + (fitted - mean) ** 2) / (2 * sigma**2) - 0.5).sum(1)


figure, axes = pyplot.subplots(1, 3, figsize=(9, 3.2), layout="constrained")
for n, ax in zip((15, 100, 1000), axes, strict=True):
    x = np.linspace(-1, 1, n)
    mean = np.polynomial.polynomial.polyval(x, TRUTH)
    samples = ak.stacked({"y": random.normal(mean, 1, (REPLICATES, n))}, shared={"x": x})
    results = {name: ak.compare_many(models, samples, name) for name in ("aic", "aicc", "bic")}

    table = pd.DataFrame(index=results["aic"].names)
    table["2 KL"] = [2 * divergence(fits, x, mean).mean() for fits in results["aic"].fits.values()]
    table["AIC"], table["AICc"] = results["aic"].score.mean(0), results["aicc"].score.mean(0)
    table -= table.iloc[0]
    table["AIC picks"], table["BIC picks"] = results["aic"].frequency, results["bic"].frequency
    print(f"\nn = {n}: mean differences from the true degree, and how often each model wins")
    print(table.round(2))

    for column, style in {"2 KL": "k-", "AIC": "s--", "AICc": "o:"}.items():
        ax.plot(degrees, table[column], style, label=column)
    ax.set(title=f"n = {n}", xlabel="degree", xticks=degrees)

axes[0].set_ylabel("mean difference from degree 2")
axes[0].legend(frameon=False)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/why_aic_works.png")
