"""Choose how lanes are scheduled on the devices at hand."""

import math
import os
from typing import Any, NamedTuple

import jax

from akaike.runtime import devices

_CPU_CHUNK_BYTES = 1 << 21
_WIDTH = 32
_KERNEL_SLOTS = 14  # larger matrix products call XLA's runtime, which one kernel cannot
_BRIEF_WORK = 4000
_SMALL_WORK = 16_000
_ASSUMED_BYTES = 1 << 31  # of an accelerator that does not say how much memory it has
OLD_XLA = jax.__version_info__ < (0, 11)
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Schedule(NamedTuple):
    """A call holds ``capacity`` lanes on each device, and steps ``width`` of them at once."""

    devices: tuple[Any, ...]
    capacity: int
    width: int
    one_kernel: bool = False
    shares: bool = False  # whether the lanes make one matrix product
    own_logs: bool = False  # whether to vectorise logarithms, which takes longer to compile


def is_accelerator(device: Any) -> bool:
    return device.platform != "cpu"


def memory_of(device: Any) -> int:
    """Return the bytes that JAX may use on an accelerator."""
    limit = (device.memory_stats() or {}).get("bytes_limit", -1)
    return limit if limit > 0 else _ASSUMED_BYTES


class Load(NamedTuple):
    """What the lanes of a program ask of the hardware."""

    stored: int  # the bytes that a lane holds
    work: int  # the multiplications in one step
    lanes: int  # how many to expect, or 1 for the starts of a single fit
    slots: int
    plain: bool  # whether a step is only loops and arithmetic
    sparse: bool  # whether a step is one loop over the rows
    scans: bool
    shares: bool  # whether lanes side by side make one large matrix product


def schedule(load: Load) -> Schedule:
    stored, work, datasets = load.stored, load.work, load.lanes
    chosen = devices()
    if is_accelerator(chosen[0]):
        memory = memory_of(chosen[0]) // 4
        # Sizes go by powers of 8, so that few batches need a program of their own.
        wanted = 8 ** math.ceil(math.log(max(datasets / len(chosen), 64), 8) - 1e-9)
        capacity = max(1, min(wanted, 1 << 18, memory // stored))
        width = max(1, min(max(capacity // 4, 64), capacity, memory // (64 * work)))
        return Schedule(chosen, capacity, width, shares=load.shares)
    capacity = max(1, min(_CPU_CHUNK_BYTES // stored, 512 if datasets > 1 else 128))
    # Small operations are mostly dispatch. One kernel ends that, but compiles on one core only,
    # which the smallest fits do not earn back. Newer XLA does it by itself, except around scans.
    is_brief = datasets == 1 and work < _BRIEF_WORK and load.slots <= 2
    small = (work < _SMALL_WORK or load.sparse) and not is_brief and OLD_XLA
    if load.plain and load.slots <= _KERNEL_SLOTS and (load.scans or small):
        return Schedule(chosen, capacity, 1, one_kernel=True, own_logs=True)
    if datasets > 1 and (load.scans or load.shares):
        return Schedule(chosen, capacity, min(_WIDTH, capacity), shares=load.shares, own_logs=True)
    return Schedule(chosen, capacity, 1, own_logs=not is_brief)
