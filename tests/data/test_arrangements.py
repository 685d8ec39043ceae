"""Lists, stacks and groups of data sets."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from akaike.data import ColumnRequest, Source, grouped, stacked
from akaike.errors import DataError


def read(datasets, names="x", missing="raise"):
    return Source.many(datasets).read([ColumnRequest(tuple(names))], missing)[0]


def lists(column):
    return [part.tolist() for part in column]


def test_equal_shapes_stack_and_others_do_not():
    batch = read({"a": {"x": [1, 2], "s": 1}, "b": {"x": [3], "s": 2.5}}, "xs")
    assert batch.keys == ["a", "b"]
    assert lists(batch.columns["x"]) == [[1, 2], [3]]
    assert batch.columns["s"].tolist() == [1, 2.5]
    assert batch.take([1, 1]).columns["x"].shape == (2, 1)


def test_levels_span_the_batch():
    batch = read(iter([{"x": ["c", "b"]}, pl.DataFrame({"x": ["a", "c"]})]))
    assert batch.levels == {"x": ("a", "b", "c")}
    assert batch.columns["x"].tolist() == [[2, 1], [0, 2]]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"x": [1.0, np.nan]}, "missing"),
        ({"x": []}, "no rows"),
        ({"y": [1.0]}, "no column 'x'"),
        ({"x": ["1.5", "n.d."]}, "'n.d.'"),
        ({"x": np.array([1], dtype="M8[ns]")}, "dates"),
        (5, "mapping"),
    ],
)
def test_one_bad_data_set_leaves_the_rest(bad, message):
    batch = read([bad, {"x": np.array([1.0, 2.0])}, {"x": np.array([3.0, 4.0])}])
    assert list(batch.unusable) == [0]
    assert message in batch.unusable[0]
    assert batch.columns["x"].tolist() == [[1, 2], [1, 2], [3, 4]]
    assert list(batch.take([2, 0]).unusable) == [1]


@pytest.mark.parametrize("datasets", [[], [{"x": []}, {}], {"x": [1]}, pd.DataFrame({"x": [1]})])
def test_nothing_usable_raises(datasets):
    with pytest.raises(DataError):
        read(datasets)


def test_shared_columns_follow_dropped_rows():
    y = np.array([[1, np.nan, 3], [4, 5, 6]])
    batch = read(stacked({"y": y}, shared={"x": [7, 8, 9], "s": [1, 2]}), "xys", "drop")
    assert lists(batch.columns["x"]) == [[7, 9], [7, 8, 9]]
    assert list(batch.shared) == ["s"]
    assert list(batch.interior_gaps) == [0]
    batch = read(stacked({"y": y}, shared={"x": [7, None, 9]}), "xy", "drop")
    assert batch.columns["y"].tolist() == [[1, 3], [4, 6]]
    batch = read(stacked({"y": y[1:]}, shared={"x": [None, 8, 9]}), "xy", "drop")
    assert (batch.shared["x"].tolist(), batch.columns["y"].tolist()) == ([8, 9], [[5, 6]])


def test_stacked_axes_must_agree():
    with pytest.raises(DataError, match="shared="):
        stacked({"y": np.ones((2, 3)), "x": np.ones(3)})


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame])
def test_groups_keep_their_order(table):
    data = table({"g": list("babab"), "h": [2, 1, 2, 1, 1], "x": [1, 2, None, 4, 5]})
    assert grouped(data, ["g", "h"]).keys == [("b", 2), ("a", 1), ("b", 1)]
    assert "row 2" in read(grouped(data, "g")).unusable[0]
    batch = read(grouped(data, "g"), missing="drop")
    assert batch.keys == ["b", "a"]
    assert batch.columns["x"].tolist() == [[1, 5], [2, 4]]
    assert batch.take([1, 0]).original_rows(1, "x", [0, 1]).tolist() == [0, 4]


def test_a_stray_word_spoils_only_its_group():
    batch = read(grouped({"g": [1, 1, 2, 2], "x": ["1.5", "n.d.", "2.5", "3"]}, "g"))
    assert list(batch.unusable) == [0]
    assert batch.columns["x"][1].tolist() == [2.5, 3]
    with pytest.raises(DataError):
        read(grouped({"g": [1, 2], "x": ["1.234,5", "1.234"]}, "g"))


def test_a_missing_key_raises_unless_the_row_is_empty():
    with pytest.raises(DataError, match=r"'g'.*row 1"):
        grouped(pd.DataFrame({"g": ["a", None], "x": [1, 2]}), "g")
    table = pd.DataFrame({"g": [1, None, 1, None, 2], "x": [1, None, 2, None, 3]})
    batch = read(grouped(table, "g"))
    assert (batch.keys, list(batch.interior_gaps)) == ([1, 2], [0])


def test_a_nan_in_one_data_set_leaves_the_others_integers():
    batch = read([{"x": [0, 1]}, {"x": [1, np.nan]}])
    assert batch.columns["x"].dtype == np.int64
    assert list(batch.unusable) == [1]
