"""Compile a function of lanes for a schedule, and feed it chunks of them."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

from akaike import runtime
from akaike.engine import hardware

_CHUNK_SECONDS = 0.2  # short enough that Ctrl-C is prompt
_THREAD_SECONDS = 1e-3  # work below this is not worth another thread

Feed = Callable[[slice, int], Any]  # some lanes' rows and own arrays, with room for so many


class Runner:
    """A compiled function of (shared arrays, rows, own arrays, count). Make it in a `scope`."""

    def __init__(
        self, function: Callable[..., Any], plan: hardware.Schedule, shared: Any, lane: Any
    ) -> None:
        self.schedule, self.room = plan, plan.capacity * len(plan.devices)
        self.seconds_per_step: float | None = None
        self.everywhere: Any = plan.devices[0]
        self.on_cpu = on_cpu = not hardware.is_accelerator(plan.devices[0])
        self.threads = hardware.THREADS if on_cpu and len(plan.devices) == 1 else 1
        function = _as_one_kernel(function) if plan.one_kernel else function

        def run(shared: Any, rows: Any, own: Any, counts: Any) -> Any:
            return function(shared, rows, own, counts[0])

        if len(plan.devices) > 1:
            mesh = jax.sharding.Mesh(np.array(plan.devices), "lanes")
            split, whole = jax.P("lanes"), jax.P()
            specs = (whole, split, split, split)
            run = jax.shard_map(run, mesh=mesh, in_specs=specs, out_specs=split, check_vma=False)
            self.everywhere = jax.NamedSharding(mesh, whole)
        rows, own = jax.tree.map(
            lambda each: jax.ShapeDtypeStruct((self.room, *each.shape[1:]), each.dtype), lane
        )
        lowered = jax.jit(run).lower(shared, rows, own, np.zeros(len(plan.devices), np.int64))
        self.compiled = lowered.compile(_cpu_options(plan) if on_cpu else {})

    def __call__(self, shared: Any, feed: Feed, count: int, steps: float) -> np.ndarray:
        """Run ``count`` lanes of about ``steps`` steps each."""
        first, chunks = 0, []
        # On a CPU, the first few lanes show how long the others will take. On an accelerator a
        # call takes about as long with few lanes as with many, so each call is filled.
        if self.on_cpu and self.seconds_per_step is None:
            first = min(count, self.room, 16)
            chunks.append(self._run(shared, feed, slice(0, first), steps))
        left = count - first
        seconds = (self.seconds_per_step or 0.0) * steps * left * self.on_cpu
        threads = self.threads if seconds > _THREAD_SECONDS else 1
        calls = max(math.ceil(left / self.room), math.ceil(seconds / _CHUNK_SECONDS))
        calls = min(math.ceil(calls / threads) * threads, left)
        parts = [
            slice(first + left * i // calls, first + left * (i + 1) // calls) for i in range(calls)
        ]
        each = _pool().map if threads > 1 and calls > 1 else map
        chunks += each(lambda part: self._run(shared, feed, part, steps), parts)
        return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)

    def _run(self, shared: Any, feed: Feed, part: slice, steps: float) -> np.ndarray:
        count, devices = part.stop - part.start, len(self.schedule.devices)
        lanes = feed(part, self.room)
        counts = np.array([len(range(device, count, devices)) for device in range(devices)])
        if devices > 1:  # lanes are dealt in turn, and the places that stay empty are never run
            lanes = jax.tree.map(lambda array: _dealt(array, devices), lanes)
        began = time.perf_counter()
        with runtime.scope():
            results = np.asarray(self.compiled(shared, *lanes, counts))
        self.seconds_per_step = (time.perf_counter() - began) / (steps * max(count, 8))
        return _dealt(results, self.schedule.capacity)[:count].copy()


def _dealt(array: np.ndarray, hands: int) -> np.ndarray:
    return array.reshape(-1, hands, *array.shape[1:]).swapaxes(0, 1).reshape(array.shape)


def _as_one_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    @jax.jit
    def reading_all(*inputs: Any) -> Any:
        """XLA aborts if one kernel has an input that it never reads, so each is read here."""
        results, never = function(*inputs), inputs[-1] < 0
        read = sum(each.ravel()[:1].sum(dtype=float) for each in jax.tree.leaves(inputs))
        corner = (slice(1),) * results.ndim
        first = jax.lax.select(never, results[corner] + read, results[corner])
        return jax.lax.dynamic_update_slice(results, first, (0,) * results.ndim)

    return lambda *inputs: set_xla_metadata(
        reading_all(*inputs), xla_cpu_small_call="true", inlineable="false"
    )


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(hardware.THREADS, "akaike")


def quick_jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that runs only a few times, so that compiling is most of its cost."""
    return jax.jit(function, compiler_options=_quick_options())


def _quick_options() -> dict[str, Any]:
    """Options that halve the time to compile for a CPU, and cost these programs no speed."""
    options: dict[str, Any] = {"xla_backend_optimization_level": 1}
    options["xla_cpu_parallel_codegen_split_count"] = 2 * hardware.THREADS
    if hardware.OLD_XLA:
        options["xla_cpu_use_fusion_emitters"] = False
    return options


def _cpu_options(plan: hardware.Schedule) -> dict[str, Any]:
    options = _quick_options()
    if plan.one_kernel or plan.shares:  # the library is slow on small sums
        kinds = "" if plan.one_kernel else "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
        options["xla_cpu_experimental_ynn_fusion_type"] = kinds
    return options
