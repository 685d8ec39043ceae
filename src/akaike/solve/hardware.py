"""Compile programs for the devices at hand, and feed them lanes in chunks."""

import math
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

from akaike.tracing.rows import ELEMENTWISE

_CHUNK_SECONDS = 0.2  # short enough that Ctrl-C is prompt
_THREAD_SECONDS = 1e-3  # work below this is not worth another thread
_CPU_CHUNK_BYTES = 1 << 21
_SCAN_WIDTH = 16
_SMALL_WORK = 16_000
_OLD_XLA = jax.__version_info__ < (0, 11)
# Operations that XLA compiles without a call to its runtime, forwards and in reverse.
_INLINE = ELEMENTWISE | {"broadcast_in_dim", "custom_jvp_call", "reshape", "slice", "squeeze"}
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Schedule(NamedTuple):
    """A call holds ``capacity`` lanes on each device, and steps ``width`` of them at once."""

    devices: tuple[Any, ...]
    capacity: int
    width: int
    one_kernel: bool = False


def devices() -> tuple[Any, ...]:
    """Return the device that the user chose for JAX, or else all of the default kind."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    if chosen is None or isinstance(chosen, str):
        return tuple(jax.local_devices(backend=chosen))
    return (chosen,)


def is_accelerator(device: Any) -> bool:
    return device.platform != "cpu"


def schedule(stored: int, work: int, slots: int, datasets: int, operations: set[str]) -> Schedule:
    """Choose a schedule for lanes that hold ``stored`` bytes and do ``work`` in a step."""
    chosen = devices()
    if is_accelerator(chosen[0]):
        memory = (chosen[0].memory_stats() or {}).get("bytes_limit", 1 << 31) // 4
        # Sizes go by powers of 8, so that few batches need a program of their own.
        wanted = 8 ** math.ceil(math.log(max(datasets / len(chosen), 64), 8) - 1e-9)
        capacity = max(1, min(wanted, 1 << 18, memory // stored))
        width = max(1, min(max(capacity // 4, 64), capacity, memory // (64 * work)))
        return Schedule(chosen, capacity, width)
    capacity = int(np.clip(_CPU_CHUNK_BYTES // stored, 1, 512 if datasets > 1 else 128))
    # A scan's steps are scalar, so only lanes side by side fill the vector units.
    if "scan" in operations and datasets > 1:
        return Schedule(chosen, capacity, min(_SCAN_WIDTH, capacity))
    # Small steps are mostly dispatch. One kernel ends that, but compiles on one core only, which
    # a single small fit does not earn back. Newer XLA does this by itself.
    small = work < _SMALL_WORK and operations <= _INLINE and (datasets > 1 or slots > 2)
    return Schedule(chosen, capacity, 1, small and _OLD_XLA)


class Program:
    """A compiled function of (shared arrays, rows, own arrays, count). Make it in float64."""

    def __init__(
        self, function: Callable[..., Any], plan: Schedule, shared: Any, lane: Any
    ) -> None:
        self.plan = plan
        self.seconds_per_step: float | None = None
        mesh = jax.sharding.Mesh(np.array(plan.devices), "lanes")
        split, whole = jax.P("lanes"), jax.P()

        def run(shared: Any, rows: Any, own: Any, counts: Any) -> Any:
            if not plan.one_kernel:
                return function(shared, rows, own, counts[0])
            results = jax.jit(function)(shared, rows, own, counts[0])
            return set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")

        if len(plan.devices) > 1:
            specs = (whole, split, split, split)
            run = jax.shard_map(run, mesh=mesh, in_specs=specs, out_specs=split, check_vma=False)
            self.everywhere: Any = jax.NamedSharding(mesh, whole)
        else:
            self.everywhere = plan.devices[0]
        self.room = plan.capacity * len(plan.devices)
        rows, own = jax.tree.map(
            lambda each: jax.ShapeDtypeStruct((self.room, *each.shape[1:]), each.dtype), lane
        )
        counts = np.zeros(len(plan.devices), np.int64)
        lowered = jax.jit(run).lower(shared, rows, own, counts)
        self.compiled = lowered.compile({} if is_accelerator(plan.devices[0]) else _cpu_options())

    def __call__(
        self, shared: Any, lanes: Callable[[np.ndarray], Any], count: int, steps: float
    ) -> np.ndarray:
        """Run ``count`` lanes of about ``steps`` steps. ``lanes`` gives the inputs of any of them."""
        if self.seconds_per_step is None:
            # The first few lanes show how long the others will take.
            first = min(count, self.room, 16)
            chunks = [self._run(shared, lanes, np.arange(first), steps)]
        else:
            first, chunks = 0, []
        seconds = (self.seconds_per_step or 0.0) * steps * (count - first)
        threads = THREADS if seconds > _THREAD_SECONDS and len(self.plan.devices) == 1 else 1
        threads = 1 if is_accelerator(self.plan.devices[0]) else threads
        calls = max(math.ceil((count - first) / self.room), math.ceil(seconds / _CHUNK_SECONDS))
        calls = min(math.ceil(calls / threads) * threads, count - first)
        if calls:
            parts = (
                np.array_split(np.arange(first, count), calls)
                if calls > 1
                else [np.arange(first, count)]
            )
            each = _pool().map if threads > 1 and calls > 1 else map
            chunks += each(lambda part: self._run(shared, lanes, part, steps), parts)
        return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)

    def _run(
        self, shared: Any, lanes: Callable[[np.ndarray], Any], part: np.ndarray, steps: float
    ) -> np.ndarray:
        # Lanes are dealt to the devices in turn. The places that stay empty are never run.
        turn, device = np.divmod(np.arange(len(part)), len(self.plan.devices))
        places = device * self.plan.capacity + turn
        counts = np.bincount(device, minlength=len(self.plan.devices))

        def seat(array: np.ndarray) -> np.ndarray:
            seated = np.zeros((self.room, *array.shape[1:]), array.dtype)
            seated[places] = array
            return seated

        rows, own = lanes(part)
        began = time.perf_counter()
        with jax.enable_x64(True):
            own = {name: seat(array) for name, array in own.items()}
            results = np.asarray(self.compiled(shared, seat(rows), own, counts))
        self.seconds_per_step = (time.perf_counter() - began) / (steps * max(len(part), 8))
        return results[places]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, "akaike")


@cache
def _cpu_options() -> dict[str, Any]:
    """Options that halve the time to compile, and cost these programs no speed."""
    options: dict[str, Any] = {"xla_backend_optimization_level": 1}
    options["xla_cpu_parallel_codegen_split_count"] = 2 * THREADS
    if _OLD_XLA:
        options["xla_cpu_experimental_ynn_fusion_type"] = ""
        options["xla_cpu_use_fusion_emitters"] = False
    return options
