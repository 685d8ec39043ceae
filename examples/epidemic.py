"""Is there a latent period? Two systems of differential equations for an outbreak of influenza.

The data are the boys in bed on each day at a boarding school of 763 (British Medical Journal,
4 March 1978, p. 587).
"""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
from jax.experimental.ode import odeint
from jax.scipy.stats import poisson

import akaike as ak

BOYS = 763
data = {
    "day": np.arange(1.0, 15.0),
    "in_bed": [3, 8, 26, 76, 225, 298, 258, 233, 189, 128, 68, 29, 14, 4],
}


def solve(change, first, day):
    """The state on each day, from the state on day 0."""
    return odeint(change, jnp.array(first), jnp.append(0.0, day), rtol=1e-10, atol=1e-10)[1:]


@ak.model
def sir(day, in_bed, contact=ak.positive(), recovery=ak.positive()):
    def change(state, _):
        susceptible, ill = state
        infected = contact * susceptible * ill / BOYS
        return jnp.array([-infected, infected - recovery * ill])

    return poisson.logpmf(in_bed, solve(change, [BOYS - 1.0, 1.0], day)[:, 1])


@ak.model
def seir(day, in_bed, contact=ak.positive(), onset=ak.positive(), recovery=ak.positive()):
    def change(state, _):
        susceptible, exposed, ill = state
        infected, fallen_ill = contact * susceptible * ill / BOYS, onset * exposed
        return jnp.array([-infected, infected - fallen_ill, fallen_ill - recovery * ill])

    return poisson.logpmf(in_bed, solve(change, [BOYS - 1.0, 0.0, 1.0], day)[:, 2])


result = ak.compare([sir, seir], data, criterion="aicc")
print(result)
print(result.best)

Path("figures").mkdir(exist_ok=True)
result.plot().figure.savefig("figures/epidemic.png")
