"""Does a treatment change an enzyme's top rate, its affinity, or both?

The data are reaction rates in cells with and without puromycin (Treloar 1974, as in R's Puromycin).
"""

from pathlib import Path

import numpy as np

import akaike as ak

conc = [0.02, 0.02, 0.06, 0.06, 0.11, 0.11, 0.22, 0.22, 0.56, 0.56, 1.1, 1.1]
treated = [76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200]
untreated = [67, 51, 84, 86, 98, 115, 131, 124, 144, 158, 160]
data = {
    "conc": conc + conc[: len(untreated)],
    "rate": treated + untreated,
    "state": ["treated"] * len(treated) + ["untreated"] * len(untreated),
}


def michaelis_menten(conc, vmax=ak.positive(), km=ak.positive()):
    return vmax * conc / (km + conc)


full = ak.models.curve(michaelis_menten, y="rate").vary(vmax="state", km="state")
result = ak.compare(ak.subsets(full), data, criterion="aicc")
print(result)
print(result.best)

# vmax is positive, so its coefficients are on the log scale.
low, high = np.exp(result.best.confint()["vmax.state[T.untreated]"])
print(f"Without puromycin, the top rate is {low:.2f} to {high:.2f} times as high (95% interval)")

ax = result.best.plot("fit", x="conc")
Path("figures").mkdir(exist_ok=True)
ax.figure.savefig("figures/enzyme_by_treatment.png")
