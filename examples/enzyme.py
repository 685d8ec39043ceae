"""Michaelis-Menten against polynomials: two parameters that mean something beat four that do not.

The data are reaction rates in cells treated with puromycin (Treloar 1974, as in R's Puromycin).
"""

from pathlib import Path

import akaike as ak

data = {
    "conc": [0.02, 0.02, 0.06, 0.06, 0.11, 0.11, 0.22, 0.22, 0.56, 0.56, 1.10, 1.10],
    "rate": [76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200],
}


def michaelis_menten(conc, vmax=ak.positive(), km=ak.positive()):
    return vmax * conc / (km + conc)


models = [ak.models.curve(michaelis_menten, y="rate")]
models += [ak.models.polynomial(degree, x="conc", y="rate") for degree in (1, 2, 3)]
result = ak.compare(models, data, criterion="aicc")
print(result)
print(result.best)

Path("figures").mkdir(exist_ok=True)
result.plot("fit").figure.savefig("figures/enzyme.png")
