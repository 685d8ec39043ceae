"""Each shortcut gives what the general route does."""

import formulaic
import numpy as np
import pandas as pd
import pytest

import akaike as ak
from akaike import shortcuts
from akaike.linear_algebra import triangle
from akaike.models import distribution, polynomial, regression, two_normals, two_proportions
from akaike.shortcuts import Shortcut

RANDOM = np.random.default_rng(0)
SAMPLES = {"x": RANDOM.normal(3, 2, 12), "y": RANDOM.normal(4, 1, 17)}
COUNTS = {"successes": [9, 2], "trials": [14, 12]}
LIVES = {
    "x": [2, 3, 5, 9, 4],
    "died": [1, 1, 0, 1, 0],
    "since": [0, 1, 2, 0, 3],
    "f": [1, 3, 2, 0, 1],
}
SEPARATE, _, SAME_SD, IDENTICAL = two_normals()
CLOSED = [
    (SEPARATE, SAMPLES),
    (SAME_SD, SAMPLES),
    (IDENTICAL, SAMPLES),
    (SAME_SD.fix(mu1=1.0), SAMPLES),
    (SEPARATE.fix(sd1=3.0, mu2=0.0), SAMPLES),
    *((model, COUNTS) for model in two_proportions()),
    (two_proportions()[0].fix(q=0.5), COUNTS),
    (distribution("exponential", event="died", entry="since", weights="f"), LIVES),
    (distribution("poisson", weights="f"), LIVES),
    (distribution("geometric"), LIVES),
]


@pytest.mark.parametrize(("model", "data"), CLOSED, ids=[model.name for model, _ in CLOSED])
def test_a_closed_form_equals_the_search(model, data):
    with shortcuts.watched() as taken:
        exact = ak.fit(model, data)
    with shortcuts.turned_off(Shortcut.CLOSED_FORM), shortcuts.watched() as otherwise:
        searched = ak.fit(model, data)
    assert taken == {Shortcut.CLOSED_FORM} and Shortcut.CLOSED_FORM not in otherwise
    assert (exact.status, exact.k) == (searched.status, searched.k)
    assert exact.loglik == pytest.approx(searched.loglik, rel=1e-10)
    assert exact.params == pytest.approx(searched.params, rel=1e-6)
    np.testing.assert_allclose(exact.cov, searched.cov, rtol=1e-4, atol=1e-6)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("length", [12, 17])
def test_two_samples_are_resampled_and_batched_as_in_the_search(length):
    data = {"x": SAMPLES["x"], "y": SAMPLES["y"][:length]}
    sets = [data, {"x": SAMPLES["y"], "y": SAMPLES["x"][:5]}, data]

    def logliks():
        return np.vstack(
            [ak.bootstrap([SAME_SD], data, 20).loglik, ak.compare_many([SAME_SD], sets).loglik]
        )

    with shortcuts.watched() as taken:
        exact = logliks()
    assert Shortcut.CLOSED_FORM in taken
    with shortcuts.turned_off(Shortcut.CLOSED_FORM):
        np.testing.assert_allclose(exact, logliks(), rtol=1e-9)


@pytest.mark.slow
@pytest.mark.ci
def test_bounds_are_left_to_the_search():
    assert ak.fit(two_proportions()[0], COUNTS | {"successes": [0, 12]}).status == "boundary"
    assert ak.fit(distribution("poisson"), {"x": [0, 0, 0]}).status == "boundary"
    with pytest.raises(ak.FitError, match="without limit"):
        ak.fit(SEPARATE, SAMPLES | {"x": [0.1] * 3})


def distance(matrix):
    others, last = matrix[:, :-1], matrix[:, -1]
    return np.linalg.norm(last - others @ np.linalg.lstsq(others, last)[0])


@pytest.mark.parametrize(("count", "rows"), [(200, 30), (1, 9000)])
@pytest.mark.parametrize("gap", [1.0, 1e-6])
def test_products_give_the_triangle_of_reflections(count, rows, gap):
    random = np.random.default_rng(1)
    matrix = random.normal(size=(1, rows, 4))
    matrix[..., 1] = np.arange(rows) == 3  # a level that many resamples lack
    matrix[..., 3] = matrix[..., 2] + gap * matrix[..., 3]
    weights = 1.0 * random.poisson(1, (count, rows))
    for square, own in zip(triangle(matrix, weights), weights, strict=True):
        weighted = matrix[0] * np.sqrt(own)[:, None]
        np.testing.assert_allclose(square.T @ square, weighted.T @ weighted, atol=1e-14 * rows)
        assert distance(square) == pytest.approx(distance(weighted), rel=1e-8, abs=1e-14)


def test_replicates_of_a_linear_model_equal_fits_to_their_rows():
    data = {"x": SAMPLES["x"], "y": SAMPLES["y"][:12], "g": list("aaaaaabbbbbc")}
    models = [regression("y ~ x + g"), polynomial(2)]
    for fits in ak.bootstrap(models, data, 30).fits.values():
        np.testing.assert_allclose(fits.pointwise.sum(1), fits.loglik, rtol=1e-9)
    assert set(ak.bootstrap(models[:1], data, 30).k.ravel()) >= {4, 5}


@pytest.mark.parametrize(
    "right", ["x * z", "g * x + h", "0 + g:h:x + z", "x:g + C(d)", "C(d):z + 2:x", "g:h", "1"]
)
def test_a_design_of_plain_terms_is_formulaics(right):
    random = np.random.default_rng(2)
    table = pd.DataFrame(random.normal(size=(90, 3)), columns=["x", "y", "z"])
    table = table.assign(g=random.choice([*"abc"], 90), h=random.choice([*"uv"], 90))
    for d in (np.arange(90) % 3, np.arange(90) % 3 * 1.0):
        table["d"] = d
        fit = ak.fit(regression(f"y ~ {right}"), table)
        design = formulaic.model_matrix(right, table)
        assert list(fit.params)[:-1] == list(design.columns)
        coef = np.linalg.lstsq(design, table.y)[0]
        np.testing.assert_allclose(list(fit.params.values())[:-1], coef, rtol=1e-8)
        np.testing.assert_allclose(fit.predict(table[:5]), design[:5] @ coef, rtol=1e-8)
