"""Choose how lanes are scheduled on the devices at hand.

`schedule` turns the `Load` of a program into a `Schedule`. Every number here trades the time to
compile against the time to run, or against memory.
"""

import math
import os
from typing import Any, NamedTuple

from akaike import shortcuts
from akaike.runtime import devices
from akaike.shortcuts import Shortcut
from akaike.tracing.jax_compat import OLD_XLA

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

# Each call fills and copies its whole capacity, used or not. So a larger capacity slows a call
# with few lanes, and a smaller one makes a batch take more calls.
_CPU_CALL_BYTES = 1 << 21
_CPU_BATCH_CAPACITY = 512  # lanes
_CPU_SINGLE_FIT_CAPACITY = 128  # lanes, all of them starts for one data set
# Lanes side by side on a CPU: enough to share the cost of dispatch, and few enough that the last
# long climbs leave little idle.
_CPU_WIDTH = 32
_ONE_KERNEL_SLOTS = 14  # larger matrix products call XLA's runtime, which one kernel cannot
# Below this many multiplications a step, dispatch costs more than the arithmetic.
_SMALL_WORK = 16_000
# A single fit below both of these is over too soon to earn back a longer compilation.
_BRIEF_WORK, _BRIEF_SLOTS = 4000, 2
# From this size of matrix on, LAPACK itself makes good use of the cores, and one lane at a time
# saves memory. Below it, its threads cost more than they do.
_THREADED_MATRIX = 512

_ASSUMED_BYTES = 1 << 31  # of an accelerator that does not say how much memory it has
# The lanes' arrays get one such part of the memory, and the values within a step another. Both
# are estimates, and the user's own arrays need room too.
_MEMORY_PARTS = 4
_BYTES_PER_MULTIPLICATION = 64  # a guess at the values that a step holds: eight floats for each
_CAPACITY_BASE = 8  # capacities are its powers, so that few batches need a program of their own
_LOG_ROUNDING = 1e-9  # keeps an exact power from being rounded up to the next
_FEWEST_LANES = 64  # an accelerator takes about as long for fewer
_MOST_LANES = 1 << 18  # in one call, which is packed on the host and cannot be interrupted
_LANES_PER_PLACE = 4  # so that a place whose lane ends early has another to take up


class Load(NamedTuple):
    """What the lanes of a program ask of the hardware."""

    lane_bytes: int
    work: int  # the multiplications in one step
    lanes: int  # how many to expect, or 1 for the starts of a single fit
    slots: int
    is_fusable: bool  # whether a step is only loops and arithmetic
    is_one_loop: bool  # whether a step is one loop over the rows
    has_scan: bool
    has_small_loop: bool  # whether a loop of the model's could be a kernel by itself
    shares_design: bool  # whether lanes side by side make one large matrix product
    largest_factorisation: int  # the size of the matrix, or 0


class Schedule(NamedTuple):
    """A call holds ``capacity`` lanes on each device, and steps ``width`` of them at once."""

    devices: tuple[Any, ...]
    capacity: int
    width: int
    one_kernel: bool = False
    loop_kernels: bool = False  # whether at least each of the model's loops is one kernel
    shares_design: bool = False  # as in `Load`
    fast_log: bool = False  # whether to vectorise logarithms, which takes longer to compile
    shares_cores: bool = False  # whether several calls may run at once, each from its own thread
    limits_blas: bool = False  # whether BLAS is kept to one thread meanwhile


def is_accelerator(device: Any) -> bool:
    return device.platform != "cpu"


def memory_of(device: Any) -> int:
    """Return the bytes that JAX may use on an accelerator."""
    limit = (device.memory_stats() or {}).get("bytes_limit", -1)
    return limit if limit > 0 else _ASSUMED_BYTES


def schedule(load: Load) -> Schedule:
    chosen = devices()
    return _for_accelerators(load, chosen) if is_accelerator(chosen[0]) else _for_cpu(load, chosen)


def _for_accelerators(load: Load, chosen: tuple[Any, ...]) -> Schedule:
    memory = memory_of(chosen[0]) // _MEMORY_PARTS
    lanes = max(load.lanes / len(chosen), _FEWEST_LANES)
    rounded_up = _CAPACITY_BASE ** math.ceil(math.log(lanes, _CAPACITY_BASE) - _LOG_ROUNDING)
    capacity = max(1, min(rounded_up, _MOST_LANES, memory // load.lane_bytes))
    wanted_width = max(capacity // _LANES_PER_PLACE, _FEWEST_LANES)
    affordable_width = memory // (_BYTES_PER_MULTIPLICATION * load.work)
    width = max(1, min(wanted_width, capacity, affordable_width))
    return Schedule(chosen, capacity, width, shares_design=load.shares_design)


def _for_cpu(load: Load, chosen: tuple[Any, ...]) -> Schedule:
    is_batch = load.lanes > 1
    most_lanes = _CPU_BATCH_CAPACITY if is_batch else _CPU_SINGLE_FIT_CAPACITY
    capacity = max(1, min(_CPU_CALL_BYTES // load.lane_bytes, most_lanes))
    is_brief = not is_batch and load.work < _BRIEF_WORK and load.slots <= _BRIEF_SLOTS
    one_kernel = _wants_one_kernel(load, is_brief) and shortcuts.allows(Shortcut.ONE_KERNEL)
    fast_log = (one_kernel or not is_brief) and shortcuts.allows(Shortcut.FAST_LOG)
    loop_kernels = (
        load.has_small_loop and not one_kernel and shortcuts.allows(Shortcut.LOOP_KERNELS)
    )
    gains_by_width = (load.has_scan or load.shares_design) and not (one_kernel or loop_kernels)
    is_wide = is_batch and gains_by_width
    lapack_has_cores = load.largest_factorisation >= _THREADED_MATRIX
    return Schedule(
        chosen,
        capacity,
        width=min(_CPU_WIDTH, capacity) if is_wide else 1,
        one_kernel=one_kernel,
        loop_kernels=loop_kernels,
        shares_design=is_wide and load.shares_design,
        fast_log=fast_log,
        shares_cores=len(chosen) == 1 and not lapack_has_cores,
        limits_blas=load.largest_factorisation > 0 and not lapack_has_cores,
    )


def _wants_one_kernel(load: Load, is_brief: bool) -> bool:
    """Small operations are mostly dispatch. One kernel ends that, but compiles on one core only.

    Newer XLA makes one by itself, except around scans.
    """
    if not load.is_fusable or load.slots > _ONE_KERNEL_SLOTS:
        return False
    is_small = load.work < _SMALL_WORK or load.is_one_loop
    return load.has_scan or (OLD_XLA and is_small and not is_brief)
