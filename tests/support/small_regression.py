"""Thirteen rows on a line, two new rows, and the answers of statsmodels."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import stats

import akaike as ak

R, P = ak.real(), ak.positive()
RANDOM, Z = np.random.default_rng(4), stats.norm.isf(0.025)
TABLE = pd.DataFrame({"x": np.linspace(1, 5, 13), "u": RANDOM.normal(size=13)})
TABLE["y"] = 2 + TABLE.x + RANDOM.normal(0, 0.7, 13)
NEW = {"x": np.array([2.5, 7.0]), "u": np.array([0.0, 1.0])}
OLS = smf.ols("y ~ x", TABLE).fit()
