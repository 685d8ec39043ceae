"""How many hidden states? Poisson hidden Markov models of the yearly number of major earthquakes.

The counts, for 1900 to 2006, are those of Zucchini, MacDonald and Langrock (2016), "Hidden Markov
Models for Time Series", table 1.1.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import poisson

import akaike as ak

COUNTS = """
13 14  8 10 16 26 32 27 18 32 36 24 22 23 22 18 25 21 21 14  8 11 14 23 18 17 19 20 22 19 13 26
13 14 22 24 21 22 26 21 23 24 27 41 31 27 35 26 28 36 39 21 17 22 17 19 15 34 10 15 22 18 15 20
15 22 19 16 30 27 29 23 20 16 21 21 25 16 18 15 18 14 10 15  8 15  6 11  8  7 18 16 13 12 13 20
15 16 12 18 15 16 13 15 16 11 11
"""


@ak.model(name="1 state")
def constant(count, rate=ak.positive()):
    return poisson.logpmf(count, rate)


def hidden_markov(states):
    @ak.model(name=f"{states} states")
    def chain(count, rate=ak.positive(shape=states), moves=ak.simplex(states, shape=states)):
        # Row i of moves holds the chances of each state, in the year after one in state i.
        stationary = jnp.linalg.solve((jnp.eye(states) - moves + 1).T, jnp.ones(states))

        def year(belief, chances):
            joint = belief * chances
            return joint / joint.sum() @ moves, jnp.log(joint.sum())

        # The forward algorithm: the log-density of each year, given those before it.
        return jax.lax.scan(year, stationary, poisson.pmf(count[:, None], rate))[1]

    return chain


data = {"count": np.array(COUNTS.split(), dtype=int)}
result = ak.compare([constant, hidden_markov(2), hidden_markov(3)], data)
print(result)
print(result.best)

Path("figures").mkdir(exist_ok=True)
result.plot().figure.savefig("figures/hidden_markov.png")
