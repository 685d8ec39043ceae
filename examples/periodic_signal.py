"""How many tones? A signal of two, simulated at uneven times. No starting values are given."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np

import akaike as ak

random = np.random.default_rng(0)
t = np.sort(random.uniform(0, 300, 200))
y = 12 + np.sin(2 * np.pi * t / 7.3 + 1) + 0.5 * np.sin(2 * np.pi * t / 41)
data = {"t": t, "y": y + random.normal(0, 0.4, len(t))}


def tones(count):
    def signal(
        t,
        level=ak.real(),
        period=ak.positive(shape=count),
        sine=ak.real(shape=count),
        cosine=ak.real(shape=count),
    ):
        angle = 2 * jnp.pi * t[:, None] / period
        return level + jnp.sin(angle) @ sine + jnp.cos(angle) @ cosine

    return ak.models.curve(signal, y="y")


models = {"constant": ak.models.polynomial(0, x="t"), "1 tone": tones(1), "2 tones": tones(2)}
result = ak.compare(models, data, criterion="bic")
print(result)
print(result.best)

Path("figures").mkdir(exist_ok=True)
result.plot().figure.savefig("figures/periodic_signal.png")
