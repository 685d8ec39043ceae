"""Regular maxima: the gradient vanishes, and the curvature is negative and no longer changes.

The compiled loop recognises them (`Stop.REGULAR`). They need no diagnosis: the status is ok, every
free slot counts in k, and the covariance is the inverse of the curvature.
"""

import numpy as np

from akaike.engine.engine import WARM, Engine
from akaike.engine.records import LaneResults, Stop
from akaike.problem import Solution, Status
from akaike.solve.ranking import supremum

# Newton steps from a regular maximum, to see that they home in on it.
_CONFIRMING_STEPS = 2
# At a true maximum they cut the decrement to far below this share, or else to the floor, in
# log-likelihood, at which rounding takes over.
_DECREMENT_SHARE = 0.1
_DECREMENT_FLOOR = 1e-11
# As a share of the curvature: the most that it may change over those steps.
_CURVATURE_CHANGE = 0.3

# A slot's inflation is its variance times its squared scores. Beside a ridge that bends, the slope
# that is left passes for curvature: inflation times the root of the decrement is then about the
# ridge's radius in standard errors, and so above the first. Within the tolerance of a regular
# maximum, inflation itself is above the second.
_LEAST_RADIUS = 0.3
_RIDGE_INFLATION = 1e4


def regular_solution(engine: Engine, tasks: np.ndarray, results: LaneResults) -> Solution:
    """Return the solution at these results, were they all regular maxima."""
    free = engine.free(tasks)
    with np.errstate(all="ignore"):
        cov_factor = results.cov_factor * free[:, :, None]
    starts, agreed = np.ones((2, len(tasks)), np.int64)
    return Solution(
        point=results.point.copy(),
        loglik=supremum(results),
        cov_factor=cov_factor,
        no_se=np.zeros(free.shape, bool),
        status=np.full(len(tasks), Status.OK, np.int8),
        k=free.sum(-1),
        starts=starts,
        agreed=agreed,
    )


def store_if_regular(
    engine: Engine, tasks: np.ndarray, results: LaneResults, solution: Solution
) -> np.ndarray:
    """Write the results of climbs from warm starts into ``solution``, and say which are final.

    Those are the regular maxima that the model does not veto. The caller must search the other
    tasks, whose rows hold only a point to start from.
    """
    demote_ridges(engine, tasks, results)
    solution.put(tasks, regular_solution(engine, tasks, results))
    return (results.stop == Stop.REGULAR) & ~engine.is_degenerate(tasks, results.point)


@np.errstate(all="ignore")
def demote_ridges(engine: Engine, tasks: np.ndarray, results: LaneResults) -> np.ndarray:
    """Demote to stationary, in place, regular results that lie beside a ridge. Return their rows.

    Their least curvature held still for a step by chance, and vanishes as they near the ridge.
    """
    variance = (np.square(results.elimination) / results.pivots[..., None]).sum(-2)
    inflation = (variance * results.score_squares).max(-1, initial=0.0)
    if not len(rows := np.flatnonzero(inflation > _RIDGE_INFLATION)):
        return rows
    is_doubtful = inflation[rows] * np.sqrt(results.decrement[rows]) > _LEAST_RADIUS
    if not len(rows := rows[is_doubtful & (results.stop[rows] == Stop.REGULAR)]):
        return rows
    onward = engine.run(tasks[rows], results.point[rows], _CONFIRMING_STEPS, damping=WARM)
    change = np.einsum("tij,tij->ti", *[onward.cov_factor] * 2) / variance[rows] - 1
    rows = rows[(np.abs(change) > _CURVATURE_CHANGE).any(-1, where=engine.free(tasks[rows]))]
    results.stop[rows] = Stop.STATIONARY
    return rows


def confirm_regular(
    engine: Engine, tasks: np.ndarray, results: LaneResults, blocks: int | None = None
) -> None:
    """Demote to stationary, in place, the regular results that a few more steps do not confirm.

    On the wall of a bent valley, the slope across it passes for curvature along it.
    """
    if not len(rows := np.flatnonzero(results.stop == Stop.REGULAR)):
        return
    basis = np.nan_to_num(results[rows].cov_factor)  # in which the curvature is 1
    onward = engine.run(
        tasks[rows],
        results.point[rows],
        _CONFIRMING_STEPS,
        basis=basis,
        damping=WARM,
        blocks=blocks,
    )
    creeps = onward.decrement > _DECREMENT_FLOOR + _DECREMENT_SHARE * results.decrement[rows]
    bends = (np.abs(onward.pivots - 1) > _CURVATURE_CHANGE).any(-1)
    results.stop[rows[creeps | bends]] = Stop.STATIONARY
