"""Short series of unequal length whose rows are interleaved, and a model of them with its fit."""

import numpy as np
import pandas as pd
from jax.scipy.stats import norm

import akaike as ak


def panel(sizes, seed=0):
    """Return an autoregression for each subject, with the rows in order of time."""
    random, parts = np.random.default_rng(seed), []
    for number, size in enumerate(sizes):
        y = random.normal(size=size)
        for t in range(1, size):
            y[t] += 0.6 * y[t - 1]
        x = random.normal(size=size) + random.normal()
        parts.append(pd.DataFrame({"id": f"s{number}", "t": np.arange(size), "x": x, "y": y}))
    return pd.concat(parts).sort_values("t", kind="stable").reset_index(drop=True)


PANEL = panel([9, 4, 1, 14, 6, 2, 11, 7])


@ak.model(mean=lambda y, phi: phi * y[:-1])
def lagged(y, phi=ak.real(), sd=ak.positive()):
    return norm.logpdf(y[1:], phi * y[:-1], sd)


def pairs(table):
    """Return the rows that have an earlier one in their subject, with its value as ``before``."""
    return table.assign(before=table.groupby("id").y.shift()).dropna()


def least_squares(rows):
    """Return the maximum of `lagged` on `pairs`: phi, sd and the log-likelihood."""
    phi = rows.before @ rows.y / (rows.before @ rows.before)
    sd = np.sqrt(np.mean((rows.y - phi * rows.before) ** 2))
    return phi, sd, -len(rows) / 2 * (np.log(2 * np.pi * sd**2) + 1)
