"""Do two binomial populations share a proportion?

The data are men and women admitted to six graduate departments at Berkeley in 1973 (Bickel, Hammel
and O'Connell 1975, as in R's UCBAdmissions). The totals differ because the two groups applied to
different departments: a comparison says which model fits, not why.
"""

from pathlib import Path

import jax.numpy as jnp
from jax.scipy.stats import binom
from matplotlib import pyplot

import akaike as ak


@ak.model(n=lambda applied: applied.sum())
def separate(admitted, applied, p=ak.unit(), q=ak.unit()):
    return binom.logpmf(admitted, applied, jnp.array([p, q]))


shared = separate.tie(p=("p", "q"))
result = ak.compare([separate, shared], {"admitted": [1198, 557], "applied": [2691, 1835]})
print(result, result.best, sep="\n\n", end="\n\n")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 2.8), layout="constrained")
result.plot(ax=left)
result.best.plot(ax=right)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/two_proportions.png")
