"""How much longer does remission last under a drug? Regressions on censored times.

The data are weeks of remission from leukaemia under 6-mercaptopurine or a placebo (Freireich and
others 1963, as in the gehan data of R's MASS). The trial's pairing of patients is ignored here.
"""

from pathlib import Path

import numpy as np
from matplotlib import pyplot

import akaike as ak

placebo = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]
relapsed = [6, 6, 6, 7, 10, 13, 16, 22, 23]
still_well = [6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35]
data = {
    "weeks": placebo + relapsed + still_well,
    "relapse": [1] * len(placebo + relapsed) + [0] * len(still_well),
    "drug": [0] * len(placebo) + [1] * len(relapsed + still_well),
}

weibull = ak.models.regression("weeks ~ drug", "weibull", event="relapse")
models = [
    weibull,
    weibull.fix(drug=0),
    weibull.fix(shape=1).named("weeks ~ drug (exponential)"),
    weibull.vary(shape="drug"),
    ak.models.regression("weeks ~ drug", "lognormal", event="relapse"),
]
result = ak.compare(models, data, criterion="aicc")
print(result)

fit = result[weibull.name]
print(fit)
low, high = np.exp(fit.confint()["drug"])
print(f"Under the drug, remission lasts {low:.1f} to {high:.1f} times as long (95% interval)")
print("Mean weeks without it and with it:", fit.predict({"drug": [0, 1]}).round(1))

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
result.plot(ax=left)
fit.plot("qq", right)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/survival.png")
