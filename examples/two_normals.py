"""Do two normal populations, each with its own variance, share a mean?

The data are lengths of odontoblasts in guinea pigs given vitamin C as orange juice or as ascorbic
acid (Crampton 1947, as in R's ToothGrowth).
"""

from pathlib import Path

from jax.scipy.stats import norm
from matplotlib import pyplot

import akaike as ak

# fmt: off
juice = [15.2, 21.5, 17.6, 9.7, 14.5, 10.0, 8.2, 9.4, 16.5, 9.7, 19.7, 23.3, 23.6, 26.4, 20.0,
         25.2, 25.8, 21.2, 14.5, 27.3, 25.5, 26.4, 22.4, 24.5, 24.8, 30.9, 26.4, 27.3, 29.4, 23.0]
acid = [4.2, 11.5, 7.3, 5.8, 6.4, 10.0, 11.2, 11.2, 5.2, 7.0, 16.5, 16.5, 15.2, 17.3, 22.5,
        17.3, 13.6, 14.5, 18.8, 15.5, 23.6, 18.5, 33.9, 25.5, 26.4, 32.5, 26.7, 21.5, 23.3, 29.5]
# fmt: on


@ak.model
def separate(x, y, mu1=ak.real(), mu2=ak.real(), sd1=ak.positive(), sd2=ak.positive()):
    return norm.logpdf(x, mu1, sd1), norm.logpdf(y, mu2, sd2)


same_mean = separate.tie(mu=("mu1", "mu2"))
result = ak.compare([separate, same_mean], {"x": juice, "y": acid})
print(result, result.best, sep="\n\n", end="\n\n")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 2.8), layout="constrained")
result.plot(ax=left)
result.best.plot(ax=right)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/two_normals.png")
