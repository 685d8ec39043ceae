"""How random terms are read, and what is refused before anything is integrated."""

import numpy as np
import pandas as pd
import pytest

import akaike as ak
from akaike.data import Source
from akaike.declare import bind
from akaike.errors import DataError, ModelError
from akaike.models import regression


@pytest.fixture(scope="module")
def table():
    rows = np.arange(48)
    columns = {"school": rows // 12, "class": rows // 4 % 3, "item": rows % 4, "row": rows}
    return pd.DataFrame({"y": rows % 5, "x": np.sin(rows), **columns})


def bound(model, table):
    return bind(model, Source.one(table).read([model.column_request])[0])


@pytest.mark.parametrize(
    ("terms", "labels"),
    [
        ("(x | item)", ["sd(Intercept | item)", "sd(x | item)", "corr(Intercept, x | item)"]),
        ("(x || item)", ["sd(Intercept | item)", "sd(x | item)"]),
        ("(0 + x|C(item))", ["sd(x | item)"]),
        ("(1 | school/`class`)", ["sd(Intercept | school)", "sd(Intercept | school:class)"]),
    ],
)
def test_parameters_are_named_as_the_terms_are_written(table, terms, labels):
    space = bound(regression(f"y ~ {terms} + x", "poisson"), table).buckets[0].problem.space
    assert space.labels == ["Intercept", "x", *labels]


def test_effects_on_two_parameters_are_correlated_only_if_asked(table):
    model = regression("y ~ (1 | item)", "negative_binomial")
    for correlated in (False, True):
        varied = model.vary(size="(1 | item)", correlated=correlated)
        labels = bound(varied, table).buckets[0].problem.space.labels
        assert ("corr(Intercept, size.Intercept | item)" in labels) == correlated


@pytest.mark.parametrize(
    ("terms", "tiers"),
    [
        ("(1 | school:`class`) + (x | school)", [(4, 2), (12, 1)]),
        ("(1 | school) + (1 | item) + (1 | school:`class`)", [(1, 8), (12, 1)]),
        ("(1 | school:item) + (1 | school:`class`)", [(4, 3), (16, 1)]),
    ],
)
def test_groupings_are_sorted_into_tiers(table, terms, tiers):
    mixed = bound(regression(f"y ~ {terms}", "poisson"), table).buckets[0].problem.mixed
    assert [(tier.count, tier.size) for tier in mixed.tiers] == tiers


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda: regression("y ~ x + (1 | row)"), "cannot be told from the residual"),
        (lambda: regression("y ~ (1 | item) + (x | item)"), r"write \(0 \+ x \| item\)"),
        (lambda: regression("y ~ (1 | school + item)"), "For crossed groupings"),
        (lambda: regression("y ~ x * (1 | item)"), "a term of its own"),
        (lambda: regression("y ~ (1 | y)"), "cannot also be a predictor"),
        (lambda: regression("y ~ (1 | school:item/school)"), "in two random terms"),
        (lambda: regression("y ~ (1 | row/item)", "poisson"), "divide the rows alike"),
        (lambda: regression("y ~ (1 | nurse)"), "nurse"),
        (lambda: ak.models.ar(1).vary(mean="(1 | school)"), r"\.per\('subject'\)"),
        (lambda: ak.models.ar(1).per("school").vary(mean="(1 | item)"), "whole groups"),
    ],
)
def test_refusals(table, model, words):
    with pytest.raises((DataError, ModelError), match=words):
        ak.fit(model(), table)


def test_a_large_crossed_design_is_refused_before_any_fit():
    random = np.random.default_rng(0)
    data = {name: random.integers(0, 600, 5000) for name in ("y", "a", "b")}
    with pytest.raises(ModelError, match="too many to integrate"):
        ak.fit(regression("y ~ (1 | a) + (1 | b)", "poisson"), data)
