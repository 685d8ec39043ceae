"""Each regression form agrees with its family."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from akaike.densities import FAMILIES
from akaike.densities.links import LINKS
from differentiating import quick_jit

FORMS = {name: family.regression for name, family in FAMILIES.items() if family.regression}
TRIALS = 7.0
Y = np.array([-1, 0, 0.3, 0.8, 1, 2, 7, 9])
WEIGHTS = np.linspace(0.5, 3, len(Y))


def _run(function, name, link, eta):
    """Call function(family, form, link, eta, own), with each own parameter different by row."""
    form = FORMS[name]
    own = [np.linspace(1.1, 1.8, len(Y)) + 2 * (each in ("df", "q")) for each in form.parameters]
    with jax.enable_x64(True):
        run = quick_jit(lambda eta, own: function(FAMILIES[name], form, LINKS[link], eta, own))
        return jax.tree.map(np.array, run(jnp.array(eta), own))


def _arguments(family, form, link, eta, own):
    return *[TRIALS] * len(family.known), *form.arguments(link, eta, *own)


def _densities(family, form, link, eta, own):
    general = family.logpdf(Y, *_arguments(family, form, link, eta, own))
    return form.density(link, Y, TRIALS, eta, *own), general


@pytest.mark.parametrize(
    ("name", "link"),
    [(name, link) for name, form in FORMS.items() if form.density for link in form.links],
)
def test_a_forms_density_is_its_familys(name, link):
    eta = LINKS[link].forward(np.linspace(0.2, 0.9, len(Y)))
    own, general = _run(_densities, name, link, eta)
    assert np.isfinite(general).sum() >= 4
    assert_allclose(own, general, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "link", "eta"),
    [
        ("binomial", "log", 0.1),
        ("poisson", "identity", -1),
        ("gamma", "identity", -1),
        ("gamma", "inverse", -1),
    ],
)
def test_a_mean_out_of_range_has_no_likelihood(name, link, eta):
    own, _ = _run(_densities, name, link, np.full(len(Y), float(eta)))
    assert not (own > -np.inf).any()


@pytest.mark.parametrize("name", FORMS)
def test_what_a_form_says_of_its_mean_and_its_weights(name):
    def moments(family, form, link, eta, own):
        plain = _arguments(family, form, link, eta, own)
        heavy = form.weighted(WEIGHTS, *own) if form.weighted else own
        both = plain, _arguments(family, form, link, eta, heavy)
        return link.inverse(eta), [(family.mean(*each), family.variance(*each)) for each in both]

    form, trials = FORMS[name], TRIALS if FAMILIES[name].known else 1
    predicted, (plain, heavy) = _run(moments, name, form.links[0], np.linspace(-1, 1, len(Y)))
    assert np.allclose(plain[0], trials * predicted, rtol=1e-12, atol=0) == form.predicts_mean
    if form.weighted:
        assert_allclose(heavy, [plain[0], plain[1] / WEIGHTS], rtol=1e-12)


@pytest.mark.parametrize("name", FORMS)
def test_starts_are_in_range(name):
    form = FORMS[name]
    for sd, typical in [(1e-6, 1e-9), (0.5, 0), (30, 1e9)]:
        for each in form.parameters.values():
            assert each.low < each.start(sd, typical) < each.high
    if FAMILIES[name].discrete:
        for link in form.links:
            assert np.isfinite(form.linked(LINKS[link], np.array([0, TRIALS]), TRIALS)).all()
