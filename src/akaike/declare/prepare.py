"""From the columns that were read to the arrays that a model's function takes."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from akaike import runtime
from akaike.data import Batch, ColumnRequest, Source
from akaike.data.batch import stack_if_alike
from akaike.declare.arguments import arguments, call
from akaike.declare.codes import guarded
from akaike.declare.mistakes import splicing
from akaike.declare.model import Model
from akaike.errors import DataError, ModelError


def by_argument(model: Model, batch: Batch, wanted: Iterable[str]) -> Batch:
    """Key the columns by the arguments that read them."""
    if not model.renames:
        return batch
    return batch.only({argument: model.column(argument) for argument in wanted})


@runtime.scope()
def each_dataset(batch: Batch, work: Callable[[dict[str, np.ndarray]], Any]) -> tuple[list, Batch]:
    """Do the work on every data set. One on which it raises becomes unusable, unless all do."""
    results, unusable, first_error = {}, dict(batch.unusable), None
    for i in range(batch.size):
        try:
            if i not in unusable:
                results[i] = work(batch.dataset(i))
        except Exception as error:  # the work is the user's code
            unusable[i], first_error = str(error), first_error or error
    if not results:
        raise first_error or DataError(next(iter(unusable.values())))
    stand_in = next(iter(results.values()))
    return [results.get(i, stand_in) for i in range(batch.size)], replace(batch, unusable=unusable)


def made_by(
    model: Model, coded: Container[str], columns: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return the checked arrays that the model's ``prepare`` makes of these columns."""
    wanted = {name: columns[name] for name in arguments(model.prepare) if name in columns}
    return checked_arrays(run_prepare(model, coded, wanted), wanted)


def run_prepare(
    model: Model, coded: Container[str], columns: Mapping[str, np.ndarray]
) -> Mapping[str, Any]:
    """Return what ``prepare`` returns, given the columns that it takes."""
    # Copies, since other models read the same arrays.
    made = call(model.prepare, guarded({k: np.array(v) for k, v in columns.items()}, coded))
    if not isinstance(made, Mapping):
        raise ModelError(f"prepare= of {model.name} must return a dict of names to arrays.")
    return made


def checked_arrays(
    made: Mapping[str, Any], given: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Read what ``prepare`` made of the ``given`` columns as any other data are read."""
    # NaN may come out only if missing values were kept, and went in.
    has_nan = any(each.dtype.kind == "f" and np.isnan(each).any() for each in given.values())
    request = ColumnRequest(tuple(made), may_lack=frozenset(made if has_nan else ()))
    missing = "keep" if has_nan else "raise"
    return Source.one(made).read([request], missing)[0].shared if made else {}


def prepared(model: Model, batch: Batch) -> Batch:
    """Add the arrays that the model's ``prepare`` makes."""
    if model.prepare is None:
        return batch
    prepare = partial(made_by, model, batch.levels)

    def without(columns: Mapping[str, Any], made: Mapping[str, Any]) -> dict[str, Any]:
        return {name: each for name, each in columns.items() if name not in made}

    if batch.interior_gaps and model.info.unit.rows != "independent":
        batch = without_spliced(model, batch)
    if batch.columns.keys().isdisjoint(arguments(model.prepare)):
        shared = prepare(batch.shared)
        return replace(batch, shared=batch.shared | shared, columns=without(batch.columns, shared))
    results, batch = each_dataset(batch, prepare)
    made = {name: stack_if_alike([result[name] for result in results]) for name in results[0]}
    columns = batch.columns | made
    return replace(batch, shared=without(batch.shared, columns), columns=columns)


def without_spliced(model: Model, batch: Batch) -> Batch:
    """Set aside the data sets that lost rows from their middle, if ``prepare`` mixes rows."""
    name, prepare = model.name, partial(made_by, model, batch.levels)
    member, rows = next(iter(batch.interior_gaps.items()))
    if _treats_rows_alike(prepare, batch.dataset(member)):
        return batch
    if batch.size == len(batch.interior_gaps):
        raise splicing(name, rows)
    faults = {i: str(splicing(name, rows)) for i, rows in batch.interior_gaps.items()}
    return replace(batch, unusable=faults | batch.unusable)


def _treats_rows_alike(prepare: Callable[..., Any], columns: Mapping[str, np.ndarray]) -> bool:
    """Say whether shuffling the rows only shuffles what is made of them, as it does not a lag."""

    def shuffled(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        rows = {name: each for name, each in arrays.items() if each.shape[:1] in lengths}
        return {**arrays, **{k: np.random.default_rng(0).permutation(v) for k, v in rows.items()}}

    lengths = {each.shape[:1] for each in columns.values() if each.shape}
    made, again = shuffled(prepare(columns)), prepare(shuffled(columns))
    return all(np.allclose(made[name], again[name]) for name in made)
