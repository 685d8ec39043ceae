"""How often the default search reaches the highest known maximum of a hard likelihood.

    python benchmarks/hard_suite.py [--cases 6] [--held-out] [kind ...]

akaike gets no starting values. The maximum to reach is exact where that is possible, and otherwise
the one that scipy climbs to from the simulated truth. Even seeds are for developing the search, and
odd ones, with --held-out, for judging it.
"""

import argparse
import time
import warnings

import numpy as np

import akaike as ak
from hard import breaks, latent, periodic, processes  # noqa: F401
from hard.case import KINDS

CLOSE = 0.01  # in log-likelihood


def shortfall(case):
    """Return how far the fit is below the known maximum, its status, and its seconds."""
    began = time.perf_counter()
    try:
        fit = ak.fit(case.model, case.data)
    except ak.FitError as error:
        return np.inf, error.fit.status, time.perf_counter() - began
    seconds = time.perf_counter() - began
    return case.known_maximum() - fit.loglik, fit.status, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--cases", type=int, default=6)
    parser.add_argument("--held-out", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds, reached = 2 * np.arange(options.cases) + options.held_out, 0
    for name in options.kinds:
        found = {seed: shortfall(KINDS[name](np.random.default_rng(seed))) for seed in seeds}
        missed = {seed: each for seed, each in found.items() if not each[0] < CLOSE}
        reached += len(seeds) - len(missed)
        seconds = np.median([each[2] for each in found.values()])
        misses = ", ".join(
            f"seed {s}: {gap:.2f} {status}" for s, (gap, status, _) in missed.items()
        )
        print(
            f"{name:24}{len(seeds) - len(missed):3}/{len(seeds)} {seconds:7.2f} s  {misses}",
            flush=True,
        )
    total = len(seeds) * len(options.kinds)
    print(f"{reached} of {total} reached: {reached / total:.1%}")


if __name__ == "__main__":
    main()
