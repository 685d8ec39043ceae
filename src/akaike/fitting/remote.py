"""Send chunks of a batch to an executor's workers."""

import math
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, as_completed

import numpy as np

from akaike.data import Batch
from akaike.declare import bind
from akaike.declare.snapshot import Snapshot
from akaike.declare.tracer import ModelChanged
from akaike.errors import FitWarning
from akaike.fitting.run import Advance, Run
from akaike.fitting.settings import Init
from akaike.problem import Solution

# Chunks to aim for in each bucket. With few, workers stand idle and the progress bar jumps.
_CHUNKS = 32
# Data sets in a chunk. Below the least, the trip costs more than the fits. The most limits the
# size of one message, and what a worker must hold at once.
_LEAST_IN_CHUNK = 64
_MOST_IN_CHUNK = 20_000


def solve_remotely(runs: Sequence[Run], init: Init, executor: Executor, advance: Advance) -> None:
    """Fill in the runs' solutions. A model that computes something else there is solved here."""
    sent: dict[Future, tuple[Run, np.ndarray]] = {}
    try:
        for run in runs:
            advance(len(run.unusable))
            for future, chunk in _submit(run, init, executor):
                sent[future] = run, chunk
        changed = []
        for future in as_completed(sent):
            run, chunk = sent[future]
            try:
                for members, solution in future.result():
                    run.store(chunk[members], solution)
            except ModelChanged:
                changed.append(run)
            advance(len(chunk))
        for run in dict.fromkeys(changed):
            warnings.warn(
                f"{run.model.name} was fitted in this process, since it computes something else "
                "in the workers. Have them import the same settings, or pass those as data.",
                FitWarning,
                stacklevel=4,
            )
            run.solve(init)
    finally:
        for future in sent:
            future.cancel()


def _submit(run: Run, init: Init, executor: Executor) -> Iterator[tuple[Future, np.ndarray]]:
    """Yield the future of each chunk, and its data sets."""
    import cloudpickle

    job, snapshot = cloudpickle.dumps((run.model, run.options, init)), run.bound.snapshot
    # Chunks keep to one bucket, so that a worker sees few shapes.
    for members in run.members:
        for chunk in _chunks(np.setdiff1d(members, list(run.unusable))):
            batch = run.batch.take(chunk)
            yield executor.submit(_solve, job, batch, snapshot and snapshot.take(chunk)), chunk


def _chunks(datasets: np.ndarray) -> list[np.ndarray]:
    size = np.clip(len(datasets) / _CHUNKS, _LEAST_IN_CHUNK, _MOST_IN_CHUNK)
    return np.array_split(datasets, math.ceil(len(datasets) / size)) if len(datasets) else []


def _solve(
    job: bytes, batch: Batch, snapshot: Snapshot | None
) -> list[tuple[np.ndarray, Solution]]:
    import cloudpickle

    model, options, init = cloudpickle.loads(job)
    bound = bind(model.unrestricted, batch, snapshot)
    run = Run.unsolved(model, batch, options, bound, progress=False)
    run.solve(init)
    return list(zip(run.members, run.solutions, strict=True))
