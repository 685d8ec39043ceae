"""A column in every form that users hold it, and the forms that are refused."""

import datetime
from decimal import Decimal

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from akaike.data import ColumnRequest, Source
from akaike.errors import DataError


def read(data):
    return Source.one(data).read([ColumnRequest(("x",))])[0]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.float32([1, 2]), [1.0, 2.0]),
        (np.uint8([1, 2]), [1, 2]),
        ([True, False], [True, False]),
        (3, 3),
        ([1.0, np.inf], [1.0, np.inf]),
        ([Decimal("1.5"), 2], [1.5, 2.0]),
        (np.ma.array([1, 2]), [1, 2]),
        (jnp.array([1, 2], dtype="bfloat16"), [1.0, 2.0]),
        (pd.Series([1, 2], dtype="Int32", index=[9, 3]), [1, 2]),
        (pd.Series([1, 2], dtype="Float32"), [1.0, 2.0]),
        (pd.Series([True, False], dtype="boolean"), [True, False]),
        (pd.Series([1.5, 2], dtype=object), [1.5, 2.0]),
        (pd.Categorical([10, 5]), [10, 5]),
        (pd.DataFrame({"a": [1, 2], "b": [3, 4]}), [[1, 3], [2, 4]]),
        (pl.Series([Decimal("1.5")]), [1.5]),
        (pl.Series([[1, 2], [3, 4]]), [[1, 2], [3, 4]]),
        (pa.chunked_array([[1], [2]]), [1, 2]),
        (pa.array(["b", "a"]).dictionary_encode(), [1, 0]),
        (np.array([b"b", b"a"]), [1, 0]),
        (["aa", "Aa", "AA"], [2, 1, 0]),
        (pd.Categorical(["male", "Male"]), [1, 0]),
        (["1st", "3rd", "2nd"], [0, 2, 1]),
    ],
)
def test_values_and_types(value, expected):
    np.testing.assert_array_equal(read({"x": value}).shared["x"], np.array(expected), strict=True)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([], "no rows"),
        (np.array(["2024-01-02"], dtype="M8[ns]"), "dates"),
        ([datetime.date(2024, 1, 2)], "dates"),
        (pl.Series([datetime.timedelta(1)]), "durations"),
        ([1j], "complex"),
        ([[1], [1, 2]], "unequal length"),
    ],
)
def test_mistakes_name_the_column_and_cause(value, message):
    with pytest.raises(DataError, match=f"'x'.*{message}"):
        read({"x": value})
