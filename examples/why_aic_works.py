"""Why AIC works, by simulation from a quadratic with unit noise.

On average, a difference in AIC is twice the difference in Kullback-Leibler divergence from the
truth. At small n it is too kind to large models, which AICc corrects. BIC aims at something else:
as n grows, it picks the true model every time.
"""

import numpy as np
import pandas as pd

import akaike as ak

TRUTH, REPLICATES = [1.0, 1.0, 3.0], 2000
random = np.random.default_rng(0)
models = [ak.models.polynomial(degree) for degree in range(2, 6)]


def divergence(fits, x, mean):
    """The divergence of each fitted model from the truth, summed over the rows."""
    fitted = np.polynomial.polynomial.polyval(x, fits.params["coef"].T)
    sigma = fits.params["sigma"][:, None]
    return (np.log(sigma) + (1 + (fitted - mean) ** 2) / (2 * sigma**2) - 0.5).sum(1)


for n in (15, 100, 1000):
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
