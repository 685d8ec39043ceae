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

_CHUNK_SECONDS = 0.2  # short enough that Ctrl-C is prompt
_THREAD_SECONDS = 1e-3  # work below this is not worth another thread
_CPU_CHUNK_BYTES = 1 << 21
_WIDTH = 16
_KERNEL_SLOTS = 14  # larger matrix products call XLA's runtime, which one kernel cannot
_SMALL_WORK = 16_000
_OLD_XLA = jax.__version_info__ < (0, 11)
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


class Load(NamedTuple):
    """What the lanes of a program ask of the hardware."""

    stored: int  # the bytes that a lane holds
    work: int  # the multiplications in one step
    lanes: int  # how many to expect, or 1 for the starts of a single fit
    slots: int
    plain: bool  # whether a step is only loops and arithmetic
    scans: bool
    shares: bool  # whether lanes side by side make one large matrix product


def schedule(load: Load) -> Schedule:
    stored, work, datasets = load.stored, load.work, load.lanes
    chosen = devices()
    if is_accelerator(chosen[0]):
        memory = (chosen[0].memory_stats() or {}).get("bytes_limit", 1 << 31) // 4
        # Sizes go by powers of 8, so that few batches need a program of their own.
        wanted = 8 ** math.ceil(math.log(max(datasets / len(chosen), 64), 8) - 1e-9)
        capacity = max(1, min(wanted, 1 << 18, memory // stored))
        width = max(1, min(max(capacity // 4, 64), capacity, memory // (64 * work)))
        return Schedule(chosen, capacity, width)
    capacity = int(np.clip(_CPU_CHUNK_BYTES // stored, 1, 512 if datasets > 1 else 128))
    # Small operations are mostly dispatch. One kernel ends that, but compiles on one core only,
    # which the smallest fits do not earn back. Newer XLA does it by itself, except around scans.
    small = work < _SMALL_WORK and (datasets > 1 or load.slots > 2) and _OLD_XLA
    if load.plain and load.slots <= _KERNEL_SLOTS and (load.scans or small):
        return Schedule(chosen, capacity, 1, one_kernel=True)
    wide = datasets > 1 and (load.scans or load.shares)
    return Schedule(chosen, capacity, min(_WIDTH, capacity) if wide else 1)


class Program:
    """A compiled function of (shared arrays, rows, own arrays, count). Make it in float64."""

    def __init__(
        self, function: Callable[..., Any], plan: Schedule, shared: Any, lane: Any
    ) -> None:
        self.plan = plan
        self.seconds_per_step: float | None = None
        mesh = jax.sharding.Mesh(np.array(plan.devices), "lanes")
        split, whole = jax.P("lanes"), jax.P()

        def reading_all(*inputs: Any) -> Any:
            """XLA aborts if one kernel has an input that it never reads, so each is read here."""
            results, never = function(*inputs), inputs[-1] < 0
            read = sum(each.ravel()[:1].sum(dtype=float) for each in jax.tree.leaves(inputs))
            corner = (slice(1),) * results.ndim
            first = jax.lax.select(never, results[corner] + read, results[corner])
            return jax.lax.dynamic_update_slice(results, first, (0,) * results.ndim)

        def run(shared: Any, rows: Any, own: Any, counts: Any) -> Any:
            if not plan.one_kernel:
                return function(shared, rows, own, counts[0])
            results = jax.jit(reading_all)(shared, rows, own, counts[0])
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
        self.compiled = lowered.compile(
            {} if is_accelerator(plan.devices[0]) else _cpu_options(plan.one_kernel)
        )

    def __call__(
        self, shared: Any, lanes: Callable[[np.ndarray], Any], count: int, steps: float
    ) -> np.ndarray:
        """Run ``count`` lanes of about ``steps`` steps. ``lanes`` gives their inputs."""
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
def _cpu_options(one_kernel: bool) -> dict[str, Any]:
    """Options that halve the time to compile, and cost these programs no speed."""
    options: dict[str, Any] = {"xla_backend_optimization_level": 1}
    options["xla_cpu_parallel_codegen_split_count"] = 2 * THREADS
    if one_kernel:
        options["xla_cpu_experimental_ynn_fusion_type"] = ""
    if _OLD_XLA:
        options["xla_cpu_use_fusion_emitters"] = False
    return options
