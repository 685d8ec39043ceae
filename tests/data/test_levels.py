"""Categories become codes, in the order that their column's type declares."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import special

import akaike as ak
from akaike.data import ColumnRequest, Source
from akaike.models import regression

ORDER = ["low", "mid", "high"]
CODES = np.tile([2, 0, 1], 6)
DOSE = np.array(ORDER)[CODES].tolist()
Y = CODES**2 + np.random.default_rng(0).normal(0, 0.1, 18)
MEANS = np.array([Y[code == CODES].mean() for code in range(3)])
EFFECTS = {"dose[T.mid]": MEANS[1] - MEANS[0], "dose[T.high]": MEANS[2] - MEANS[0]}
ARROW = pa.DictionaryArray.from_arrays(CODES, ORDER, ordered=True)
DECLARED = {
    "ordered": pd.Categorical(DOSE, ORDER, ordered=True),
    "unordered": pd.Series(pd.Categorical(DOSE, ["none", *ORDER])),
    "enum": pl.Series(DOSE, dtype=pl.Enum([*ORDER, "extreme"])),
    "arrow": ARROW,
    "chunks": pa.chunked_array([ARROW[:5], ARROW[5:]]),
    "arrow in pandas": pd.Series(pd.arrays.ArrowExtensionArray(ARROW)),
}


@ak.model
def by_level(y, dose, mean=ak.real(shape="dose")):
    return ak.densities.normal.logpdf(y, mean[dose], 1.0)


def levels(datasets):
    request = ColumnRequest(("dose",), categorical=frozenset({"dose"}))
    return Source.many(datasets).read([request])[0].levels["dose"]


def read(data, **options):
    return Source.one(data).read([ColumnRequest(tuple(data), **options)])[0]


def effects(fit):
    return {name: value for name, value in fit.params.items() if name.startswith("dose")}


def test_levels_are_those_in_use_or_those_of_an_earlier_fit():
    data = {"x": ["10", "2"], "n": [7, 3], "c": pd.Categorical(["z", "b"], ["z", "unused", "b"])}
    batch = read(data, categorical=frozenset("xn"))
    assert batch.levels == {"x": ("10", "2"), "n": (3, 7), "c": ("z", "b")}
    assert batch.factors == {"x", "c"}
    assert read({"x": ["b"]}, levels={"x": ("a", "b")}).shared["x"].tolist() == [1]
    with pytest.raises(ak.DataError, match=r"'c'.*not seen"):
        read({"x": ["c"]}, levels={"x": ("a", "b")})


@pytest.mark.parametrize("dose", DECLARED.values(), ids=DECLARED)
def test_codes_and_the_reference_follow_the_declared_order(dose):
    assert Source.one({"dose": dose}).read([ColumnRequest(("dose",))])[0].shared[
        "dose"
    ].tolist() == [*CODES]
    fit = ak.fit(regression("y ~ dose"), {"y": Y, "dose": dose})
    assert effects(fit) == pytest.approx(EFFECTS)
    for new in (["high", "low"], pd.Categorical(["high", "low"], ["high", "low"], ordered=True)):
        assert fit.predict({"dose": new}) == pytest.approx(MEANS[[2, 0]])


@pytest.mark.parametrize(
    "dose", [pl.Series(DOSE[1:], dtype=pl.Categorical), pa.array(DOSE[1:]).dictionary_encode()]
)
def test_types_without_an_order_are_sorted(dose):
    assert levels([{"dose": dose}]) == ("high", "low", "mid")


def test_labels_of_a_parameter():
    fit = ak.fit(by_level, {"y": Y, "dose": DECLARED["ordered"]})
    assert list(fit.labels) == ["mean[low]", "mean[mid]", "mean[high]"]
    assert fit.params["mean"] == pytest.approx(MEANS)


def test_polynomial_contrasts():
    fit = ak.fit(regression("y ~ C(dose, contr.poly)"), {"y": Y, "dose": DECLARED["enum"]})
    assert fit.params["C(dose, contr.poly)[.L]"] == pytest.approx(
        (MEANS[2] - MEANS[0]) / np.sqrt(2)
    )


def test_numeric_categories_are_levels_in_a_formula_and_numbers_in_a_function():
    numbers = np.array([30, 10, 20])[CODES]
    data = {"y": Y, "mg": pd.Categorical(numbers, [30, 10, 20])}
    fit = ak.fit(regression("y ~ dose").using(dose="mg"), data)
    assert list(effects(fit)) == ["dose[T.10]", "dose[T.20]"]
    assert fit.predict({"mg": [20.0, 30.0]}) == pytest.approx(MEANS[[2, 0]])
    assert Source.one(data).read([ColumnRequest(("mg",))])[0].shared["mg"].tolist() == [*numbers]


def test_intervals_keep_their_order_beside_a_missing_value():
    bins = [0, 5, 10, 100]
    dose = pd.cut([*np.array([1, 7, 50])[CODES], -1], bins)
    fit = ak.fit(regression("y ~ dose"), {"y": [*Y, 0.0], "dose": dose}, missing="drop")
    assert list(effects(fit)) == ["dose[T.(5, 10]]", "dose[T.(10, 100]]"]
    new = pd.cut([60, 2], bins)
    for column in (new, list(new), pd.IntervalIndex(new), ["(10, 100]", "(0, 5]"]):
        assert fit.predict({"dose": column}) == pytest.approx(MEANS[[2, 0]])


@pytest.mark.parametrize("outcomes", [["sick", "cured"], [2, 1]])
def test_the_later_category_is_a_success(outcomes):
    y = pd.Categorical.from_codes([0, 1, 1, 1], outcomes)
    fit = ak.fit(regression("y ~ 1", "binomial"), {"y": y})
    assert fit.params["Intercept"] == pytest.approx(special.logit(0.75))


def test_batches_and_subsets():
    dose, model = DECLARED["ordered"], regression("y ~ dose")
    table = pd.DataFrame({"y": Y, "dose": dose})
    lists = pl.Series([DOSE, DOSE], dtype=pl.List(pl.Enum(ORDER)))
    for datasets in (
        [table, {"y": Y, "dose": DOSE}],
        ak.grouped(pd.concat([table.assign(lab=1), table.assign(lab=2)]), by="lab"),
        ak.stacked({"y": [Y, Y]}, shared={"dose": dose}),
        ak.stacked({"y": [Y, Y], "dose": [dose, dose]}),
        ak.stacked({"y": [Y, Y], "dose": lists}),
    ):
        assert effects(ak.fit_many(model, datasets)[1]) == pytest.approx(EFFECTS)
    assert effects(ak.compare(ak.subsets(model), table).best) == pytest.approx(EFFECTS)


def test_the_lists_of_several_data_sets_are_merged():
    def declaring(*categories):
        return {"dose": pd.Categorical(categories, categories)}

    assert levels(
        [declaring("low", "high"), declaring("mid", "high"), declaring("low", "mid")]
    ) == tuple(ORDER)
    assert levels([declaring("b", "d"), declaring("c"), {"dose": ["a"]}]) == ("a", "b", "c", "d")
    assert levels([declaring("low", "high"), {"dose": ["extra"]}]) == ("low", "high", "extra")
    with pytest.raises(ak.DataError, match=r"'dose'.*different orders"):
        levels([declaring(*ORDER), declaring("high", "low")])
    # Numbers that arrive as numbers need no order.
    assert (
        Source.many([declaring(1, 2), declaring(2, 1)]).read([ColumnRequest(("dose",))])[0].size
        == 2
    )
