"""How many components? The sample is simulated from three normals."""

from pathlib import Path

import numpy as np

import akaike as ak

random = np.random.default_rng(0)
x = np.concatenate([random.normal(0, 1, 90), random.normal(5, 1.5, 70), random.normal(11, 1, 40)])

models = [ak.models.mixture("normal", components) for components in (1, 2, 3, 4)]
result = ak.compare(models, {"x": x}, criterion="bic")
print(result)
print(result.best)

Path("figures").mkdir(exist_ok=True)
result.plot("fit").figure.savefig("figures/mixture_components.png")
