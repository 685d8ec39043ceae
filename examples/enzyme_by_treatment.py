"""Does a treatment change an enzyme's top rate, its affinity, or both?

The data are reaction rates in cells with and without puromycin (Treloar 1974, as in R's Puromycin).
"""

from pathlib import Path

import numpy as np
from matplotlib import pyplot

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

figure, ax = pyplot.subplots(layout="constrained")
grid = np.linspace(0.01, max(conc), 100)
for state, rates in {"treated": treated, "untreated": untreated}.items():
    mean, low, high = result.best.predict({"conc": grid, "state": [state] * 100}, interval=0.95)
    ax.scatter(conc[: len(rates)], rates, label=state)
    ax.plot(grid, mean)
    ax.fill_between(grid, low, high, color="grey", alpha=0.2)
ax.set(xlabel="concentration", ylabel="rate")
ax.legend()
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/enzyme_by_treatment.png")
