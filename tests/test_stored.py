"""What release 0.1.0 pickled opens whole. That release is run from the repository's history."""

import io
import os
import pickle
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from manual import ROOT

pytestmark = pytest.mark.slow
RELEASE = "8e67ad7"
SCRIPT = """
import pickle, sys
import jax.numpy as jnp, numpy as np, akaike as ak
from jax.scipy.stats import norm
from akaike.models import *

random = np.random.default_rng(0)
x, g = random.uniform(1, 3, 40), random.choice(["a", "b"], 40)
data = {"x": x, "g": g, "y": np.exp(x + random.normal(0, 0.2, 40)), "c": random.poisson(x)}

@ak.model(mean=lambda z, a, b: a + b * z, prepare=lambda x: {"z": x**2})
def own(y, z, a=ak.real(), b=ak.real(), sd=ak.positive()):
    return norm.logpdf(y, a + b * z, sd)

models = [
    own, own.fix(a=0), regression("log(y) ~ center(x) + g"), regression("y ~ x", "gamma"),
    polynomial(2), curve(lambda x, a=ak.positive(): a * jnp.exp(x)), arma(1, 0),
    distribution("weibull", "y"), mixture("normal", 2, "y"),
]
results = {
    "comparison": ak.compare(models, data),
    "batch": ak.compare_many(models[:3], [data, {k: v[:25] for k, v in data.items()}]),
    "subsets": ak.compare(ak.subsets(regression("c ~ x + g", "poisson")), data),
    "bootstrap": ak.bootstrap(models[:2], data, 10),
    "two": ak.compare(two_normals(), data),
}
stored = pickle.dumps(results)
exec(sys.argv[1])
extras = results["subsets"].average(), results["comparison"]["own"].derived(lambda b: jnp.exp(b))
sys.stdout.buffer.write(pickle.dumps((stored, figures(results), extras, extras[1].confint())))
"""
# Run by both releases. Errors of least squares are left out, since they now divide by n - m.
FIGURES = """
def figures(results):
    new, found = {"x": [1.5, 2.5], "g": ["b", "a"], "y": [3.0, 9.0]}, []
    for name in ("comparison", "subsets", "two"):
        found += [results[name].score, results[name].rank_by("bic").weight]
        for fit in (results[name][each] for each in results[name].names):
            found += [*fit.params.values(), fit.pointwise]
            if name != "two" and fit.name not in ("weibull", "normal mixture(2)"):
                found.append(fit.predict(new))
    found += [*results["subsets"].average().se.values(), *results["comparison"]["own"].se.values()]
    found += [results["batch"].fits["own"].predict(new), results["batch"][1].best.pointwise]
    return [*found, results["bootstrap"].frequency, results["bootstrap"][3].best.pointwise]
"""


def test_pickles_of_the_first_release(tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy of the repository has no history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path, filter="data")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "src")}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, FIGURES], env=environment)
    stored, expected, (average, estimate), interval = pickle.loads(output)
    results, names = pickle.loads(stored), {}
    exec(FIGURES, names)
    for each in (results, pickle.loads(pickle.dumps(results))):
        for found, old in zip(names["figures"](each), expected, strict=True):
            np.testing.assert_allclose(found, old, 1e-9, 1e-12)
    assert "Averaged over models" in repr(average)
    assert estimate.confint() == pytest.approx(interval)
