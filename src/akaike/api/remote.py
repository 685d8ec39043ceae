"""Send chunks of a batch to an executor's workers."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from typing import Any

import numpy as np

from akaike.api.run import Run
from akaike.data import Batch
from akaike.problem import Solution

_CHUNKS = 32
_LEAST = 64  # data sets in a chunk, below which the trip costs more than the fits
_MOST = 20_000


def solve_remotely(
    runs: Sequence[Run],
    init: Mapping[str, Any] | None,
    executor: Executor,
    advance: Callable[[int], None],
) -> None:
    import cloudpickle

    sent = {}
    try:
        for run in runs:
            job = cloudpickle.dumps((run.model, run.options, init))
            advance(len(run.unusable))
            # Chunks keep to one group, so that a worker sees few shapes.
            for members in run.members:
                usable = np.setdiff1d(members, list(run.unusable))
                for chunk in _chunks(usable):
                    sent[executor.submit(_solve, job, run.batch.take(chunk))] = run, chunk
        for future in as_completed(sent):
            run, chunk = sent[future]
            for members, solution in future.result():
                run.store(chunk[members], solution)
            advance(len(chunk))
    finally:
        for future in sent:
            future.cancel()


def _chunks(datasets: np.ndarray) -> list[np.ndarray]:
    size = np.clip(len(datasets) / _CHUNKS, _LEAST, _MOST)
    return np.array_split(datasets, math.ceil(len(datasets) / size)) if len(datasets) else []


def _solve(job: bytes, batch: Batch) -> list[tuple[np.ndarray, Solution]]:
    import cloudpickle

    model, options, init = cloudpickle.loads(job)
    run = Run(model, batch, options)
    run.solve(init, lambda count: None)
    return list(zip(run.members, run.solutions, strict=True))
