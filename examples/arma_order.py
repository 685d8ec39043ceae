"""Which ARMA order? The series is simulated from an ARMA(1,1)."""

from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import akaike as ak

y = 10 + lfilter([1, 0.5], [1, -0.7], np.random.default_rng(0).normal(size=220))[100:]

orders = [(0, 0), (1, 0), (2, 0), (3, 0), (0, 1), (0, 2), (1, 1)]
result = ak.compare([ak.models.arma(p, q) for p, q in orders], {"y": y}, criterion="aicc")
print(result)
print(result.best)

Path("figures").mkdir(exist_ok=True)
result.plot().figure.savefig("figures/arma_order.png")
