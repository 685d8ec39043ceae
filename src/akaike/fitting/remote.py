"""Send chunks of a batch to an executor's workers."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from typing import Any

import numpy as np

from akaike.data import Batch
from akaike.declare import bind
from akaike.declare.snapshot import Snapshot
from akaike.declare.tracer import ModelChanged
from akaike.errors import FitWarning
from akaike.fitting.run import Run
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
            job, snapshot = cloudpickle.dumps((run.model, run.options, init)), run.bound.snapshot
            advance(len(run.unusable))
            # Chunks keep to one group, so that a worker sees few shapes.
            for members in run.members:
                usable = np.setdiff1d(members, list(run.unusable))
                for chunk in _chunks(usable):
                    data = run.batch.take(chunk), snapshot and snapshot.take(chunk)
                    sent[executor.submit(_solve, job, *data)] = run, chunk
        unsent = []
        for future in as_completed(sent):
            run, chunk = sent[future]
            try:
                for members, solution in future.result():
                    run.store(chunk[members], solution)
            except ModelChanged:
                unsent.append(run)
            advance(len(chunk))
        for run in dict.fromkeys(unsent):
            warnings.warn(
                f"{run.model.name} was fitted in this process, since it computes something else "
                "in the workers. Have them import the same settings, or pass those as data.",
                FitWarning,
                stacklevel=4,
            )
            run.solve(init, lambda count: None)
    finally:
        for future in sent:
            future.cancel()


def _chunks(datasets: np.ndarray) -> list[np.ndarray]:
    size = np.clip(len(datasets) / _CHUNKS, _LEAST, _MOST)
    return np.array_split(datasets, math.ceil(len(datasets) / size)) if len(datasets) else []


def _solve(
    job: bytes, batch: Batch, snapshot: Snapshot | None
) -> list[tuple[np.ndarray, Solution]]:
    import cloudpickle

    model, options, init = cloudpickle.loads(job)
    run = Run(model, batch, options, bind(model.unrestricted, batch, snapshot))
    run.solve(init, lambda count: None)
    return list(zip(run.members, run.solutions, strict=True))
