"""What a user's model was when it met its data, kept for pickles and for workers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from akaike.data import Batch
from akaike.declare.resolve import ResolvedParameters
from akaike.declare.tracer import Past


class Snapshot(NamedTuple):
    """The results of the user's NumPy functions, and the past of those in JAX.

    Attributes:
        batch: The arrays by argument, with those that ``prepare`` made, which are in ``made``.
        resolved: Each data set's shapes and bounds.
        prepare: A pickle of that function.
        plan: The `groups.Plan` of a model with groups.
    """

    batch: Batch
    resolved: Sequence[ResolvedParameters] | None
    made: frozenset[str]
    function: Past | None
    mean: Past | None
    prepare: bytes | None
    plan: Any = None

    def take(self, datasets: np.ndarray) -> "Snapshot":
        resolved = self.resolved and [self.resolved[i] for i in datasets.tolist()]
        return self._replace(batch=self.batch.take(datasets), resolved=resolved)
