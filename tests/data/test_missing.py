"""Missing values and wholly empty rows in one data set."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from akaike.data import ColumnRequest, Source
from akaike.errors import DataError

TABLES = [pd.DataFrame, pl.DataFrame, pa.table]


def read(data):
    return Source.one(data).read([ColumnRequest(("x",))])[0]


@pytest.mark.parametrize(
    "value",
    [
        [1.0, np.nan, 2.0],
        [1, None, 2],
        ["a", " ", "b"],
        ["a", np.nan, "b"],
        np.ma.array([1, 5, 2], mask=[0, 1, 0]),
        pd.Series([1, None, 2], dtype="Int64"),
        pd.Series([1, None, 2], dtype="Float64"),
        pd.Series(["a", None, "b"], dtype="string"),
        pd.Categorical(["a", None, "b"]),
        pl.Series([1.0, float("nan"), 2.0]),
        pa.array(["a", None, "b"]).dictionary_encode(),
        [[1.0, 2.0], [3.0, np.nan], [5.0, 6.0]],
    ],
)
def test_missing_values_raise_or_drop(value):
    data = {"x": value, "y": [1, 2, 3], "z": [1, 2], "s": 4.0}
    with pytest.raises(DataError, match=r"1 in column 'x' \(row 1\)"):
        read(data)
    _, batch = Source.one(data).read(
        [ColumnRequest(("x",)), ColumnRequest(("y", "z", "s"))], "drop"
    )
    assert {k: v.tolist() for k, v in batch.shared.items()} == {"y": [1, 3], "z": [1, 2], "s": 4}
    assert batch.original_rows(0, "y", [1]).tolist() == [2]
    assert "row 1" in batch.interior_gaps[0]


@pytest.mark.parametrize("table", TABLES)
def test_wholly_empty_rows_are_ignored(table):
    batch = read(table({"x": [1, 2, None], "g": ["a", "b", ""]}))
    np.testing.assert_array_equal(batch.shared["x"], np.array([1, 2]), strict=True)
    assert not batch.interior_gaps
    assert read(table({"x": [1, None, 2], "g": ["a", None, "b"]})).interior_gaps
    for columns in ({"x": [1, None]}, {"x": [1, None], "g": ["a", "b"]}):
        with pytest.raises(DataError, match="missing"):
            read(table(columns))
