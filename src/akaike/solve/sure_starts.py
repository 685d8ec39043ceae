"""Skip the search where a model has already made it, on a cheap approximation of its own."""

import numpy as np

from akaike import shortcuts
from akaike.engine.engine import WARM, Engine
from akaike.problem import Solution, SolverHints
from akaike.shortcuts import Shortcut
from akaike.solve.finish import EXPLORING_STEPS
from akaike.solve.regular import store_if_regular


def climb_from_sure_starts(engine: Engine, tasks: np.ndarray, solution: Solution) -> np.ndarray:
    """Store the regular maxima that the hints lead to, and return the tasks that are left."""
    hints, given = engine.hints, engine.tasks
    is_plain = given.init is None and given.weights is None
    has_any = type(hints).sure_start is not SolverHints.sure_start
    if not (has_any and is_plain and shortcuts.allows(Shortcut.SURE_START)):
        return tasks
    starts = {
        task: start
        for task, free in zip(tasks.tolist(), engine.free(tasks).sum(1).tolist(), strict=True)
        if (start := hints.sure_start(engine.problem, given.dataset[task], free)) is not None
    }
    if not starts:
        return tasks
    shortcuts.note(Shortcut.SURE_START)
    sure, limit = np.array([*starts]), min(EXPLORING_STEPS, engine.options.max_steps)
    results = engine.run(sure, np.array([*starts.values()]), limit, damping=WARM)
    return np.setdiff1d(tasks, sure[store_if_regular(engine, sure, results, solution)])
