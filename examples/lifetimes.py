"""Which distribution fits these censored lifetimes?

The data are weeks of remission from leukaemia under 6-mercaptopurine (Gehan 1965, as in the
gehan data of R's MASS).
"""

from pathlib import Path

import akaike as ak

relapsed = [6, 6, 6, 7, 10, 13, 16, 22, 23]
still_well = [6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35]
data = {"weeks": relapsed + still_well, "relapse": [1] * len(relapsed) + [0] * len(still_well)}

families = ["exponential", "weibull", "lognormal", "loglogistic"]
models = [ak.models.distribution(family, x="weeks", event="relapse") for family in families]
result = ak.compare(models, data, criterion="aicc")
print(result)
print(result.best)

Path("figures").mkdir(exist_ok=True)
result.plot("fit").figure.savefig("figures/lifetimes.png")
