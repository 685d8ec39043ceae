"""How many of NIST's 54 nonlinear starts each solver takes to the certified maximum.

All get the same normal likelihood with a free sigma, and their default options. The peers start
sigma at the residuals' root mean square. It needs NIST's files in ../shared/reference/nist.
"""

import sys
import warnings
from collections import Counter
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from iminuit import Minuit
from scipy import optimize
from statsmodels.base.model import GenericLikelihoodModel

import akaike as ak
import peers
from akaike import show

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
import nist


def peer_results(loss, start, y):
    """Yield each peer's name, its maximum, and whether it said that it had converged."""
    value, both = jax.jit(loss), jax.jit(jax.value_and_grad(loss))
    for method in ("L-BFGS-B", "BFGS"):
        found = optimize.minimize(lambda u: jax.device_get(both(u)), start, jac=True, method=method)
        yield f"scipy {method}, exact gradient", -found.fun, found.success
    minuit = Minuit(lambda u: float(value(u)), start)
    minuit.errordef = Minuit.LIKELIHOOD
    yield "iminuit", -minuit.migrad().fval, minuit.valid
    generic = GenericLikelihoodModel(y, loglike=lambda u: -float(value(u)))
    found = generic.fit(start, disp=False, skip_hessian=True)
    yield "statsmodels GenericLikelihoodModel", -value(found.params), found.mle_retvals["converged"]
    last, gradient = both(jax.jit(lambda u: peers.optax_lbfgs(loss, u, 5000))(start))
    yield "optax.lbfgs", -last, jnp.linalg.norm(gradient) <= 1e-6


def results(name, case, start):
    model = nist.model(name, len(start))
    try:
        yield "akaike", ak.fit(model, case.data, init={"b": start}).loglik, True
    except ak.FitError:
        yield "akaike", np.nan, False
    with jax.enable_x64(True):
        x, y = (jnp.array(case.data[column]) for column in "xy")
        spread = np.sqrt(np.mean((y - nist.MEANS[name](start, x)) ** 2))
        yield from peer_results(
            lambda u: -model(x, y, u[:-1], jnp.exp(u[-1])).sum(),
            np.append(start, np.log(spread)),
            np.array(y),
        )


def main():
    reached, misled = Counter(), Counter()
    for name in nist.MEANS:
        case = nist.read(name)
        for start in case.starts:
            for solver, loglik, converged in results(name, case, start):
                right = bool(abs(loglik - case.loglik) < case.slack)
                reached[solver] += right
                misled[solver] += bool(converged) and not right
    solvers = [solver for solver, _ in reached.most_common()]
    columns = [
        show.Column("solver", solvers),
        show.Column("reached, of 54", [reached[each] for each in solvers], "d"),
        show.Column("wrong, but reported as converged", [misled[each] for each in solvers], "d"),
    ]
    print(show.markdown(show.Table("", columns)))


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
