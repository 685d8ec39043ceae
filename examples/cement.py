"""All subsets of four ingredients: a ranked table, each term's importance, and model averages.

The data are the heat that 13 cements gave off in setting, in calories a gram, and the percentages
of four compounds in each (Woods, Steinour and Starke 1932, as in R's MASS).
"""

from pathlib import Path

from matplotlib import pyplot

import akaike as ak

data = {
    "x1": [7, 1, 11, 11, 7, 11, 3, 1, 2, 21, 1, 11, 10],
    "x2": [26, 29, 56, 31, 52, 55, 71, 31, 54, 47, 40, 66, 68],
    "x3": [6, 15, 8, 8, 6, 9, 17, 22, 18, 4, 23, 9, 8],
    "x4": [60, 52, 20, 47, 33, 22, 6, 44, 22, 26, 34, 12, 12],
    "y": [78.5, 74.3, 104.3, 87.6, 95.9, 109.2, 102.7, 72.5, 93.1, 115.9, 83.8, 113.3, 109.4],
}

full = ak.models.regression("y ~ x1 + x2 + x3 + x4")
result = ak.compare(ak.subsets(full), data, criterion="aicc")
print(result)
print("Importance:", {term: round(share, 2) for term, share in result.importance().items()})
print(result.average())

new = {"x1": [5, 15], "x2": [45, 50], "x3": [12, 6], "x4": [36, 27]}
for heat, low, high in zip(*result.predict(new, interval=0.95), strict=True):
    print(f"Predicted heat {heat:.1f}, 95% interval {low:.1f} to {high:.1f}")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
result.plot(ax=left, top=8)
result.plot("importance", right)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/cement.png")
