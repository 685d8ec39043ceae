"""Are there extra zeros in these counts, or do they only vary more than a Poisson's?

The data are the articles of 915 doctoral students of biochemistry (Long 1990, as in the
bioChemists data of R's pscl), tabulated by sex and by whether the student's mentor published.
"""

from pathlib import Path

import akaike as ak

articles = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 16, 19]
students = {
    ("men", 0): [21, 15, 6, 5, 1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0],
    ("men", 1): [115, 120, 81, 49, 37, 15, 9, 10, 1, 2, 0, 1, 2, 1, 1],
    ("women", 0): [25, 5, 7, 2, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    ("women", 1): [114, 106, 84, 28, 29, 10, 8, 1, 0, 0, 1, 0, 0, 0, 0],
}
rows = [
    (sex, mentor, count, frequency)
    for (sex, mentor), frequencies in students.items()
    for count, frequency in zip(articles, frequencies, strict=True)
    if frequency
]
data = dict(zip(["sex", "mentor", "articles", "students"], zip(*rows, strict=True), strict=True))


def counts(family, zero=None):
    model = ak.models.regression("articles ~ sex + mentor", family, weights="students", zero=zero)
    return model.vary(zero="mentor") if zero else model


models = [
    counts("poisson"),
    counts("poisson", zero="inflated"),
    counts("negative_binomial"),
    counts("negative_binomial", zero="hurdle"),
]
result = ak.compare(models, data)
print(result)
print(result.best)
print("Mean articles:", result.predict({"sex": ["women"] * 2, "mentor": [0, 1]}).round(2))

Path("figures").mkdir(exist_ok=True)
result.plot().figure.savefig("figures/extra_zeros.png")
