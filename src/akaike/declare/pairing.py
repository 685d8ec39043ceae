"""Refuse Series whose labels differ, unless the model takes them as separate samples.

A model that pairs two columns row by row cannot accept them at different lengths, and a model of
separate samples can. So the question is settled by trying it with other lengths.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice, product

import numpy as np

from akaike.data import Batch
from akaike.errors import DataError

# Each plain array is tried with each sample. This covers four arrays beside two samples.
_MOST_TRIALS = 16

Samples = tuple[tuple[str, ...], ...]


def without_mispaired(batch: Batch, bind: Callable[[Batch], object]) -> Batch:
    """Set aside the data sets in which the model that ``bind`` tries would pair unlike labels."""

    def accepts(columns: dict[str, np.ndarray]) -> bool:
        try:
            bind(Batch(1, [0], columns, {}, batch.levels, batch.factors, orders=batch.orders))
        except Exception:  # the model is the user's code
            return False
        return True

    is_paired: dict[Samples, bool] = {}
    unusable = dict(batch.unusable)
    for i, (samples, message) in batch.mismatches.items():
        columns = batch.dataset(i)
        # A data set that fails as it stands proves nothing, and will report its own cause.
        if samples not in is_paired and accepts(columns):
            trials = islice(_with_unequal_lengths(columns, samples), _MOST_TRIALS)
            is_paired[samples] = not any(map(accepts, trials))
        if is_paired.get(samples):
            unusable[i] = message
            if len(unusable) == batch.size:
                raise DataError(message)
    return replace(batch, unusable=unusable)


def _with_unequal_lengths(
    columns: Mapping[str, np.ndarray], samples: Samples
) -> Iterator[dict[str, np.ndarray]]:
    """Yield the columns with one more row in the second sample, two in the third, and so on."""
    extra = {name: count for count, sample in enumerate(samples) for name in sample}
    choices = {
        name: {count for other, count in extra.items() if len(columns[other]) == len(values)}
        for name, values in columns.items()
        if name not in extra and values.ndim
    }
    for counts in product(*(each or {0} for each in choices.values())):
        longer = {
            name: np.concatenate([columns[name], columns[name][-1:].repeat(count, 0)])
            for name, count in (extra | dict(zip(choices, counts, strict=True))).items()
        }
        yield {**columns, **longer}
