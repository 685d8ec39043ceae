"""Neither the user's settings of JAX nor a device without float64 change a result."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm

import akaike as ak
from akaike import runtime

SAMPLES = np.random.default_rng(0).normal(5, np.linspace(1, 3, 300)[:, None], (300, 20))
MAXIMA = -10 * (np.log(2 * np.pi * SAMPLES.var(1)) + 1)


def normal():
    """A model with no importable name, as in a script or a notebook."""
    return ak.model(lambda x, mean=ak.real(), sd=ak.positive(): norm.logpdf(x, mean, sd))


def test_a_device_without_float64_gives_way_to_the_cpu(monkeypatch):
    class Metal:
        platform = "METAL"

    def device_put(array, device=None):
        return jnp.asarray(array, np.float32) if device is metal else put(array, device)

    metal, put = Metal(), jax.device_put
    monkeypatch.setattr(runtime, "_chosen_devices", lambda: (metal,))
    monkeypatch.setattr(jax, "device_put", device_put)
    with pytest.warns(ak.FitWarning, match="no float64.*CPU"):
        fit = ak.fit(normal(), {"x": SAMPLES[0]})
    assert fit.loglik == pytest.approx(MAXIMA[0], abs=1e-9)


@pytest.mark.parametrize(
    ("setting", "value"),
    [(jax.disable_jit, True), (jax.debug_nans, True), (jax.numpy_rank_promotion, "raise")],
)
def test_the_users_settings_of_jax_change_nothing(setting, value):
    x = SAMPLES[0, : 11 + len(str(value))]
    model = ak.model(normal().function, mean=lambda x, mean: mean + 0 * x)
    with setting(value):
        fit = ak.fit(model, {"x": x})
        assert fit.params == pytest.approx({"mean": x.mean(), "sd": x.std()})
        assert fit.pointwise.sum() == pytest.approx(fit.loglik)
        assert fit.predict({"x": [0.0]}, 0.9).estimate == pytest.approx([x.mean()])
        assert fit.check_density("x") == pytest.approx(1)
