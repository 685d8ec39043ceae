"""A row of totals is named, and rows that only look like one are left alone."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import akaike as ak
from akaike.data import ColumnRequest, Source
from akaike.models import regression

RANDOM = np.random.default_rng(0)
EXACT = RANDOM.uniform(2, 9, 12)
PLOTS = pd.DataFrame(
    {
        "site": np.repeat(["north", "south", "west"], 4),
        "plot": [f"p{i}" for i in range(12)],
        "x": RANDOM.integers(1, 9, 12),
        "y": EXACT.round(1),
    }
)


def read(data, names="xy", missing="raise"):
    return Source.one(data).read([ColumnRequest(tuple(names), to_fit=True)], missing)[0]


def unusable(datasets, names="xy"):
    return Source.many(datasets).read([ColumnRequest(tuple(names), to_fit=True)])[0].unusable


def total(table, **cells):
    return pd.DataFrame([{"x": table.x.sum(), "y": table.y.sum(), **cells}])


def joined(*parts):
    return pd.concat(parts, ignore_index=True)


def with_subtotals(label):
    parts = [(part, total(part, site=site, plot=label)) for site, part in PLOTS.groupby("site")]
    return joined(*(each for pair in parts for each in pair))


@pytest.mark.parametrize("label", ["Total", "GRAND TOTAL:", "Sum", "All", "All plots", "", None])
@pytest.mark.parametrize("row", [0, 5, 12])
def test_a_total_is_named_wherever_it_stands(label, row):
    table = joined(PLOTS[:row], total(PLOTS, plot=label), PLOTS[row:]).drop(columns="site")
    for names in ("xy", "y"):
        with pytest.raises(ak.DataError, match=f"Row {row} .*'plot'.*totals.*Remove"):
            read(table, names)


@pytest.mark.parametrize(
    "kind",
    [pl.from_pandas, pa.table, dict, lambda t: t.to_dict("list"), lambda t: t.to_records(False)],
)
def test_every_kind_of_table(kind):
    with pytest.raises(ak.DataError, match=r"Row 2 \('Total' in column 'plot'\)"):
        table = joined(PLOTS[:2], total(PLOTS[:2], site="", plot="Total"))
        ak.fit(regression("y ~ x"), kind(table))


def test_a_label_in_the_index():
    table = PLOTS.copy()
    table.loc["Total"] = table.sum()
    for data in (table, {"x": table.x, "y": table.y}):
        with pytest.raises(ak.DataError, match="'Total' in the index"):
            read(data)


@pytest.mark.parametrize("function", ["sum", "mean"])
@pytest.mark.parametrize("index", ["site", ["site", "plot"]])
def test_the_margin_of_a_pivot_table(function, index):
    table = PLOTS[1:].pivot_table(["x", "y"], index, aggfunc=function, margins=True)
    for data in (table, table.reset_index()):
        with pytest.raises(ak.DataError, match="'All'"):
            read(data)


@pytest.mark.parametrize("y", [EXACT.sum().round(1), EXACT.sum().round()])
def test_a_total_as_a_spreadsheet_rounds_it(y):
    with pytest.raises(ak.DataError, match="Row 12"):
        read(joined(PLOTS, total(PLOTS, site="all", y=y))[["site", "y"]], "y")


def test_other_summaries_in_the_end_rows():
    summed, means = total(PLOTS, plot="Total"), PLOTS[["x", "y"]].mean().round(2).to_frame().T
    for table in (
        joined(PLOTS, total(PLOTS, plot="Total", y=5.0)),  # a rate, beside a sum that is not read
        joined(total(PLOTS, plot="Total", y=5.0), PLOTS),
        joined(PLOTS, means.assign(plot="Average")),
        joined(PLOTS, summed, means.assign(plot="Mean")),
        joined(PLOTS[3:], summed),  # some rows were filtered out
        joined(PLOTS, summed, pd.DataFrame({"plot": [None, "Source: a survey"]})),
    ):
        with pytest.raises(ak.DataError, match="row of totals"):
            read(table, "y", "drop")


def test_a_total_without_a_label():
    for y in (np.append(EXACT, EXACT.sum()), np.append(EXACT.sum(), EXACT)):
        with pytest.raises(ak.DataError, match=r"Row (0|12) .*column 'y'"):
            read({"y": y}, "y")
    with pytest.raises(ak.DataError, match="Row 12"):
        read(joined(PLOTS, total(PLOTS))[["x", "y"]], "x")


def test_a_total_is_harmless_if_it_is_dropped_or_only_predicted():
    table = joined(PLOTS, total(PLOTS, plot="Total", x=None))
    with pytest.raises(ak.DataError, match="row of totals"):
        read(table)
    fit = ak.fit(regression("y ~ x"), table, missing="drop")
    assert fit.n == 12
    assert len(fit.predict(joined(PLOTS, total(PLOTS, plot="Total")))) == 13


@pytest.mark.parametrize("label", ["Subtotal", None])
def test_subtotals(label):
    table = with_subtotals(label)
    with pytest.raises(ak.DataError, match=r"None of the 3 .* Row 4 "):
        unusable(ak.grouped(table, by="site"))
    with pytest.raises(ak.DataError, match="Row 4 "):
        read(joined(table, total(PLOTS, plot=label and "Grand total")))


def test_in_a_batch_only_the_data_sets_with_a_total_fail():
    table = joined(PLOTS, total(PLOTS, site="Total", plot="p"))
    assert list(unusable(ak.grouped(table, by="site"))) == [3]
    assert list(unusable([PLOTS, table, pl.from_pandas(table)])) == [1, 2]
    y = RANDOM.uniform(size=(50, 10))
    y[7, -1] = y[7, :-1].sum()
    assert list(unusable(ak.stacked({"y": y}), "y")) == [7]


def test_in_a_long_table_subtotals_are_told_from_a_level():
    with pytest.raises(ak.DataError, match="'Subtotal'"):
        read(joined(*[with_subtotals("Subtotal")] * 100))
    assert read(joined(*[PLOTS] * 100).assign(plot=["Some", "All"] * 600)).size == 1


def test_a_series_of_totals_is_a_data_set():
    table = with_subtotals("Total")
    assert read(table[table["plot"] == "Total"]).size == 1
    assert not unusable(ak.grouped(table.assign(kind=table["plot"] == "Total"), by="kind"))


@pytest.mark.parametrize(
    "y",
    [
        [1, 2, 3],
        [0, 1, 1],
        [3, 4, 5, 6, 18],
        [0] * 12,
        [*(EXACT - EXACT.mean()), 0.0],
        [0.5, 0.1, 0.12, 0.08, 0.2],
        [1, *(2 ** np.arange(30))],
        0.5 ** np.arange(60),
        [1] * 200 + [200],
        [1.0, np.inf, -np.inf, 1e308, 1e308],
    ],
)
def test_numbers_that_add_up_by_their_nature(y):
    labels = [f"p{i}" for i in range(len(y))]
    assert read({"plot": labels, "x": 3 * np.array(y).clip(-1e9, 1e9), "y": y}).size == 1


def test_labels_that_only_sound_like_totals():
    for labels in (
        [*PLOTS["plot"][:-1], "Total"],
        ["Subtotal", "Total"] * 6,
        ["Some", "None", "All"] * 4,
        [*PLOTS["plot"][:-1], None],
    ):
        assert read(PLOTS.assign(plot=labels)).size == 1
    assert read({"dose": ["None", "Some", "All"], "x": [1, 2, 3], "y": [0.5, 0.7, 0.8]}).size == 1


def test_unread_columns_may_be_of_any_kind():
    labels = [*PLOTS["plot"][:-1], "Total"]
    others = {
        "levels": pd.MultiIndex.from_arrays([labels, labels]),
        "dates": pd.date_range("2020", periods=12),
        "ragged": [[1]] * 11 + [[1, 2]],
        "table": PLOTS,
        "function": len,
        "labels": pa.array(labels),
    }
    assert read({"x": PLOTS.x, "y": PLOTS.y, **others}).size == 1


def test_simulated_data_sets_raise_no_alarm():
    for y in (RANDOM.poisson(2, (5000, 5)), RANDOM.lognormal(0, 2, (5000, 8)).round(1)):
        assert not unusable(ak.stacked({"y": y}), "y")
