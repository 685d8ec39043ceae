"""Compile the accelerator schedule's programs for an H100, on a machine that has no GPU.

Each job is run on the CPU under that schedule. The programs that it needed are then compiled for
CUDA. This shows that they compile, and what they hold; it says nothing of speed.
"""

import re
import sys

import jax
import numpy as np
from jax.experimental import topologies

import akaike as ak
import jobs
from accelerator import false_reductions, recorded
from akaike import runtime

MEMORY = 85_049_802_752
# An H100 SXM with 80 GB, in the terms of XLA's GpuDeviceInfoProto.
H100 = {
    "device_memory_size": MEMORY,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "clock_rate_ghz": 1.98,
    "core_count": 132,
    "fpus_per_core": 128,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "cuda_compute_capability": "{ major: 9 }",
}
TARGET = f"""
gpu_device_info {{ {" ".join(f"{key}: {value}" for key, value in H100.items())} }}
platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info {{ major: 9 minor: 22 }} runtime_version {{ major: 13 }}
"""


def work():
    """Yield each job's name once it has run. Together they use every method and derivative."""
    x, (dose, y) = jobs.weibull_samples(10_000), jobs.dose_curves(5000, points=25)
    assert np.isfinite(ak.fit(jobs.weibull, {"x": x[0]}).tic)
    yield "one Weibull sample"
    ak.fit_many(jobs.weibull, ak.stacked({"x": x}))
    yield "10,000 Weibull samples"
    ak.fit_many(jobs.dose_response, ak.stacked({"y": y}, shared={"dose": dose}))
    yield "5,000 curves"
    ak.fit_many(jobs.learner, jobs.learners(100))
    yield "100 learners"
    ak.fit(jobs.mixture, {"x": jobs.mixed_sample(20_000)})
    yield "a mixture on 20,000 points"
    table = {"y": x[0] > x[1], "a": x[1], "b": x[2], "c": x[3]}
    ak.bootstrap([ak.models.regression("y ~ a + b + c", "binomial")], table, 200)
    yield "a logistic bootstrap"
    ak.fit(ak.models.distribution("laplace"), {"x": x[0]})
    yield "a maximum at a kink"
    ak.fit(ak.models.arma(1, 1, "x"), {"x": x[0]})
    yield "arma(1,1)"
    groups = {"x": x[0], "a": np.arange(len(x[0])) // 20, "b": np.arange(len(x[0])) // 5}
    ak.fit(ak.models.regression("x ~ (1 | a/b)", "weibull"), groups)
    yield "nested random effects"


def for_h100(program, device):
    def placed(array):
        where = jax.NamedSharding(jax.sharding.Mesh([device], "device"), jax.P())
        return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=where)

    with runtime.scope():
        lowered = jax.jit(program.function).lower(*jax.tree.map(placed, program.arguments))
        return lowered.compile({"xla_gpu_autotune_level": 0})  # tuning would need the device


def main():
    (device,) = topologies.get_topology_desc(
        "h100", "cuda", target_config=TARGET, topology="1x1x1"
    ).devices
    faults = []
    print(f"jax {jax.__version__}\n{'job':28}{'lanes':>8}{'at once':>9}{'kernels':>9}{'MB':>9}")
    with recorded(MEMORY * 3 // 4) as programs:  # JAX claims three quarters
        for job in work():
            while programs:
                program = programs.pop(0)
                compiled, schedule = for_h100(program, device), program.schedule
                kernels = len(re.findall(r" (?:fusion|custom-call)\(", compiled.as_text()))
                sizes = compiled.memory_analysis()
                used = sizes.argument_size_in_bytes + sizes.output_size_in_bytes
                used += sizes.temp_size_in_bytes
                lanes = f"{schedule.capacity:8}{schedule.width:9}"
                print(f"{job:28}{lanes}{kernels:9}{used / 1e6:9.1f}")
                wrong = false_reductions(program.function, *program.arguments)
                if used > MEMORY:
                    wrong.append("it needs more memory than the device has")
                faults += [f"{job}: {fault}" for fault in wrong]
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
