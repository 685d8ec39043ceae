"""Fit models to a source: read, bind, solve, and mend what can be mended."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from akaike import show
from akaike.data import Source
from akaike.declare import BoundModel, Model, bind
from akaike.engine import Options
from akaike.engine.hardware import THREADS
from akaike.errors import FitWarning, ModelError, checked_count, counted, listing, suggestion
from akaike.fitting.confirmation import is_confirmed
from akaike.fitting.impossible import explain_impossible
from akaike.fitting.remote import solve_remotely
from akaike.fitting.run import Run
from akaike.infer.nesting import restart_from_restrictions
from akaike.problem import Status


@dataclass(frozen=True)
class Settings:
    """The keyword options of the fitting calls. `akaike.fit` describes them."""

    init: Mapping[str, Any] | None = None
    starts: int | None = None
    seed: int = 0
    missing: str = "raise"
    optimizer: Any = None
    max_steps: int | None = None
    progress: bool | None = None
    executor: Executor | None = None

    @staticmethod
    def of(options: Mapping[str, Any], allow_init: bool = False) -> "Settings":
        known = list(Settings.__annotations__)[not allow_init :]
        for name, value in options.items():
            if name not in known:
                raise TypeError(f"There is no option {name}= here.{suggestion(name, known)}")
            if name == "seed" or (name in ("starts", "max_steps") and value is not None):
                checked_count(f"{name}=", value, 0 if name == "seed" else 1)
        settings = Settings(**options)
        if settings.optimizer is not None and not hasattr(settings.optimizer, "update"):
            raise ValueError("optimizer= must be an optax optimiser, such as optax.adam(0.01).")
        if settings.executor is not None and not hasattr(settings.executor, "submit"):
            raise ValueError("executor= must be a concurrent.futures.Executor.")
        if not isinstance(settings.init, Mapping | None):
            raise ModelError("init= must be a dict from parameter names to starting values.")
        return settings

    @property
    def solver(self) -> Options:
        return Options(self.starts, self.seed, self.optimizer, self.max_steps or Options.max_steps)


def fit_all(
    models: Sequence[Model],
    source: Source,
    settings: Settings,
    check: Callable[[list[Run]], None] = lambda runs: None,
) -> list[Run]:
    """Return one solved run for each model. ``check`` sees the runs before they are solved."""
    batches = source.read([model.column_request for model in models], settings.missing)
    bounds: dict[Any, BoundModel] = {}
    families: dict[Any, list[Run]] = {}
    runs = []
    for model, batch in zip(models, batches, strict=True):
        parent = model.lineage
        if parent not in bounds:
            bounds[parent] = bind(model.unrestricted, batch)
        runs.append(Run(model, batch, settings.solver, bounds[parent], settings.progress))
        families.setdefault(parent, []).append(runs[-1])
    check(runs)

    with show.progress("Fitting", len(models) * len(source), settings.progress) as advance:

        def solve(family: list[Run]) -> None:
            for run in family:
                run.solve(settings.init, advance)

        if settings.executor is not None:
            solve_remotely(runs, settings.init, settings.executor, advance)
        else:
            _side_by_side(solve, list(families.values()), len(source) == 1)
    for family in families.values():
        confirm_or_refit(family, settings.init)
        if len(family) > 1:
            for parts in zip(*(run.parts for run in family), strict=True):
                restart_from_restrictions(parts)
    for run in runs:
        for part in run.parts:
            explain_impossible(part, raising=len(source) == 1)
    return runs


def confirm_or_refit(family: Sequence[Run], init: Mapping[str, Any] | None) -> None:
    """Solve restrictions of one model again, just as it is written, if it denies their maxima."""
    if all(is_confirmed(part) for run in family for part in run.parts):
        return
    first = family[0]
    bound = bind(first.model.unrestricted, first.batch, first.bound.snapshot, verbatim=True)
    for run in family:
        run.start_over(bound)
        run.solve(init, lambda count: None)


def _side_by_side(
    solve: Callable[[list[Run]], None], families: list[list[Run]], small: bool
) -> None:
    """Give models that have yet to compile a thread each, since compiling is most of their time."""
    new = sum(not family[0].bound.buckets[0].problem.density.is_compiled for family in families)
    if new < 2 or not small:
        for family in families:
            solve(family)
        return
    device = jax.config.jax_default_device  # type: ignore[attr-defined]

    def on_the_same_device(family: list[Run]) -> None:
        with jax.default_device(device):
            solve(family)

    pool = ThreadPoolExecutor(THREADS)
    try:
        list(pool.map(on_the_same_device, families))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def warn_of_failures(runs: Sequence[Run]) -> None:
    """Give one warning for everything that is not ranked."""
    lines = []
    for run in runs:
        lost = np.flatnonzero(run.status >= Status.FAILED)
        if len(lost) and run.batch.size == 1:
            lines.append(f"{run.model.name}: {run.message(0)}")
        elif len(lost):
            keys = listing([run.batch.keys[i] for i in lost.tolist()], 5)
            count = f"{len(lost)} of {run.batch.size} data sets ({keys})"
            lines.append(f"{run.model.name}, on {count}. For the first: {run.message(lost[0])}")
    if lines:
        more = [f"... and {counted(len(lines) - 5, 'more model')}"] * (len(lines) > 5)
        heading = f"No maximum for {len(lines)} of {counted(len(runs), 'model')}:"
        text = "\n".join([heading, *lines[:5], *more])
        warnings.warn(text, FitWarning, stacklevel=3)
