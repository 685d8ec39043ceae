"""Bootstrap replicates: weights on the rows where that is exact, and else copies of the rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from akaike.errors import ModelError
from akaike.infer.fitted import Fitted
from akaike.infer.nesting import restart_from_restrictions
from akaike.infer.observations import (
    counts_rows,
    frequencies,
    independent,
    observed_row_sets,
    weightable,
    with_columns,
)
from akaike.problem import Solution
from akaike.solve.warm import refit
from akaike.tracing.rows import Mixing

_PURPOSE = "The bootstrap"
_BLOCK = 1 << 15  # rows drawn from one stream
_KEPT_BYTES = 1 << 25
_COPIED_BYTES = 1 << 26


class Draws:
    """How often each replicate holds each row. That depends only on the seed and the length."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._kept: dict[tuple[int, int], np.ndarray] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Draws, (self.seed,)

    def counts(self, replicates: np.ndarray, length: int) -> np.ndarray:
        size = max(1, _BLOCK // length)
        blocks, within = np.divmod(replicates, size)
        blocks, places = np.unique(blocks, return_inverse=True)
        drawn = np.concatenate([self._block(block, size, length) for block in blocks.tolist()])
        return drawn[places * size + within]

    def rows(self, replicates: np.ndarray, length: int) -> np.ndarray:
        counts = self.counts(replicates, length)
        return np.tile(np.arange(length), len(counts)).repeat(counts.ravel()).reshape(counts.shape)

    def tallies(self, replicates: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Resample the observations behind a column of frequencies, and count them again."""
        n, streams = int(counts.sum()), [[self.seed, 0, each] for each in replicates.tolist()]
        drawn = [np.random.default_rng(each).multinomial(n, counts / n) for each in streams]
        return np.array(drawn, counts.dtype)

    def _block(self, block: int, size: int, length: int) -> np.ndarray:
        if (known := self._kept.get((block, length))) is not None:
            return known
        drawn = np.random.default_rng([self.seed, length, block]).integers(
            0, length, (size, length)
        )
        drawn += length * np.arange(size)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        counts = counts.astype(np.uint8)
        if (len(self._kept) + 1) * max(_BLOCK, length) < _KEPT_BYTES:
            self._kept[block, length] = counts
        return counts


def resampled_lengths(fitted: Fitted) -> list[int]:
    """Return the length of each family of rows to resample, or refuse the model."""
    found, name = independent(fitted, _PURPOSE), fitted.bound.model.name
    counts_rows(fitted, found, _PURPOSE)
    lengths, families = fitted.bucket.layouts.lengths, observed_row_sets(fitted, found)
    summed = found.mixing & Mixing.POOLED and None in found.axes
    if summed and len(lengths) > 1 and (len(families) < len(lengths) or not any(found.axes)):
        raise ModelError(
            f"{name} sums over columns of different lengths, so it is not known which of them "
            "hold observations. Return the log-densities without summing them."
        )
    return [lengths[family] for family in families]


def drawn(
    fitted: Fitted, columns: Mapping[str, np.ndarray], draws: Draws, replicates: np.ndarray
) -> dict[str, np.ndarray]:
    """Return those of the columns that resampling changes, with a leading axis over replicates."""
    lengths = resampled_lengths(fitted)
    if name := frequencies(fitted):
        key = name if name in columns else fitted.bound.model.column(name)
        return {key: draws.tallies(replicates, fitted.columns(0)[name])}
    rows = {(length,): draws.rows(replicates, length) for length in lengths}
    return {
        name: each[rows[each.shape[:1]]] for name, each in columns.items() if each.shape[:1] in rows
    }


def copied(fitted: Fitted, draws: Draws, replicates: np.ndarray, solution: Solution) -> Fitted:
    """Return replicates as data sets of their own."""
    own, first = drawn(fitted, fitted.columns(0), draws, replicates), 0 * replicates
    problem = with_columns(fitted, fitted.bucket.layouts.exact, own)
    bucket = fitted.bucket._replace(members=first, problem=problem)
    return replace(fitted, bucket=bucket, datasets=np.arange(len(first)), solution=solution)


def _weighted(fitted: Fitted, draws: Draws, replicates: np.ndarray, solution: Solution) -> Fitted:
    problem, _ = weightable(fitted, independent(fitted, _PURPOSE))
    lengths = problem.lengths[0].tolist()

    def weights(tasks: np.ndarray) -> np.ndarray:
        return np.hstack(
            [draws.counts(replicates[tasks], length) for length in lengths], dtype=float
        )

    bucket = fitted.bucket._replace(problem=problem)
    return replace(
        fitted, bucket=bucket, datasets=0 * replicates, solution=solution, weights=weights
    )


def replicate(
    family: Sequence[Fitted], draws: Draws, count: int, advance: Callable[[int], None]
) -> list[Solution]:
    """Solve restrictions of one model, each fitted to the data, on ``count`` replicates."""
    slots, size = family[0].space.size, count
    # Weights would leave a mean over rows as it was, and would not change the frequencies.
    if copies := independent(family[0], _PURPOSE).mixing or frequencies(family[0]):
        size = max(1, _COPIED_BYTES // sum(each.nbytes for each in family[0].columns(0).values()))
    solutions = [Solution.empty(count, slots) for _ in family]
    for first in range(0, count, size):
        chunk, parts = np.arange(first, min(first + size, count)), []
        for each in family:
            blank = Solution.empty(len(chunk), slots)
            part = (copied if copies else _weighted)(each, draws, chunk, blank)
            hints = each.solution.point if each.solution.ranked[0] else None
            solved = refit(part.engine, hints)
            advance(len(chunk))
            parts.append(replace(part, solution=solved))
        if len(parts) > 1:
            restart_from_restrictions(parts)
        for solution, part in zip(solutions, parts, strict=True):
            solution.put(chunk, part.solution)
    return solutions
