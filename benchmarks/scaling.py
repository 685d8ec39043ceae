"""Time and peak memory at each job's usual size and at ten times that. It needs Linux's /proc."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import akaike as ak
import jobs
from akaike import show
from harness import timed


def weibull(times):
    x = jobs.weibull_samples(10_000 * times)
    return x.nbytes, lambda: ak.fit_many(jobs.weibull, ak.stacked({"x": x}))


def dose_response(times):
    dose, y = jobs.dose_curves(20_000 * times)
    return y.nbytes, lambda: ak.fit_many(jobs.dose_response, ak.stacked({"y": y}, {"dose": dose}))


def learners(times):
    data = jobs.learners(1000 * times)
    return sum(2 * each["reward"].nbytes for each in data), lambda: ak.fit_many(jobs.learner, data)


def mixture(times):
    x = jobs.mixed_sample(2_000_000 * times)
    return x.nbytes, lambda: ak.fit(jobs.mixture, {"x": x})


def arma(times):
    y = jobs.arma_series(200 * times)
    models = [ak.models.arma(p, q) for p, q in jobs.ARMA_ORDERS]
    return y.nbytes, lambda: ak.compare_many(models, ak.stacked({"y": y}))


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(job, times):
    """Return the data's size, the seconds once compiled, and the first call's rise in memory."""
    size, work = job(times)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS")
    work()
    rise = megabytes("VmHWM") - before
    return size / 2**20, timed(work, 2, warm=False)[0], rise


def main():
    every = (weibull, dose_response, learners, mixture, arma)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        usual, large = ([pool.submit(measure, job, n).result() for job in every] for n in (1, 10))
    columns = [
        show.Column("job", [job.__name__ for job in every]),
        show.Column(
            "time, x 10 over x 1", [b[1] / a[1] for a, b in zip(usual, large, strict=True)], ".1f"
        ),
        show.Column("data x 10 (MB)", [each[0] for each in large], ".0f"),
        show.Column("rise x 1 (MB)", [each[2] for each in usual], ".0f"),
        show.Column("rise x 10 (MB)", [each[2] for each in large], ".0f"),
    ]
    print(show.markdown(show.Table("", columns)))


if __name__ == "__main__":
    main()
