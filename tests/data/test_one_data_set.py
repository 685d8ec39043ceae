"""One data set, in every form that users hold it."""

import datetime
import io
import pickle
import subprocess
import sys
from decimal import Decimal

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from akaike.data import Need, Source
from akaike.errors import DataError

TABLES = [pd.DataFrame, pl.DataFrame, pa.table]
READERS = [pd.read_csv, pl.read_csv]


def read(data, names="x", missing="raise", **options):
    return Source.one(data).read([Need(tuple(names), **options)], missing)[0]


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
    _, batch = Source.one(data).read([Need(("x",)), Need(("y", "z", "s"))], "drop")
    assert {k: v.tolist() for k, v in batch.shared.items()} == {"y": [1, 3], "z": [1, 2], "s": 4}
    assert batch.original_rows(0, "y", [1]).tolist() == [2]
    assert "row 1" in batch.spliced[0]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([], "no rows"),
        (["5,25", "6,5"], "'5,25'.*decimal commas"),
        (["1.5", "n.d.", "2"], "'n.d.' in row 1"),
        (["n.d."] * 9 + ["1.5", "2"], "'n.d.'"),
        ([1.5, "<0.5", 2], "censored"),
        (["5%", "$6"], "units and signs"),
        ([f"{i} kg" for i in range(20)], "units and signs"),
        ([" 1.5", " 2"], "Strip"),
        (["a", "a ", "b"], "whitespace"),
        (["caf\u00e9", "cafe\u0301"], "Unicode"),
        (["male", "Male", "male"], "'Male' in row 1.*letter case"),
        (["f", "m", "NA"], "missing value"),
        (["2024-01-02", "2024-01-03"], "date"),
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


def test_levels():
    data = {"x": ["10", "2"], "n": [7, 3], "c": pd.Categorical(["z", "b"], ["z", "unused", "b"])}
    batch = read(data, "xnc", categorical=frozenset("xn"))
    assert batch.levels == {"x": ("10", "2"), "n": (3, 7), "c": ("z", "b")}
    assert batch.factors == {"x", "c"}
    assert read({"x": ["b"]}, levels={"x": ("a", "b")}).shared["x"].tolist() == [1]
    with pytest.raises(DataError, match=r"'c'.*not seen"):
        read({"x": ["c"]}, levels={"x": ("a", "b")})


@pytest.mark.parametrize("table", TABLES)
def test_wholly_empty_rows_are_ignored(table):
    batch = read(table({"x": [1, 2, None], "g": ["a", "b", ""]}))
    np.testing.assert_array_equal(batch.shared["x"], np.array([1, 2]), strict=True)
    assert not batch.spliced
    assert read(table({"x": [1, None, 2], "g": ["a", None, "b"]})).spliced
    for columns in ({"x": [1, None]}, {"x": [1, None], "g": ["a", "b"]}):
        with pytest.raises(DataError, match="missing"):
            read(table(columns))


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"x;y\n1;2\n", "semicolons"),
        (b"x\ty\n1\t2\n", "tabs"),
        (b"Results,\nx,y\n1,2\n", "title"),
        (b"X ,y\n1,2\n", "Did you mean 'X '"),
        (b"x,y\n", "no rows"),
    ],
)
def test_misread_files(reader, file, message):
    with pytest.raises(DataError, match=message):
        read(reader(io.BytesIO(file)))


def test_duplicate_names_matter_only_if_read():
    for table in (pd.DataFrame([[1, 2, 3]], columns=list("xxy")), pa.table([[1]] * 3, list("xxy"))):
        assert read(table, "y").shared["y"].size == 1
        with pytest.raises(DataError, match="More than one"):
            read(table)


def test_what_counts_as_data():
    assert read(np.array([(1, 2.0)], dtype="i4,f4"), ["f1"]).shared["f1"].dtype == np.float64
    assert read(None, "", optional=("x",)).shared == {}
    for data, message in [([{"x": 1}], "fit_many"), (np.ones(3), "name"), ("a.csv", "read_csv")]:
        with pytest.raises(DataError, match=message):
            read(data)


def test_a_batch_owns_its_arrays_and_pickles():
    x = np.arange(3.0)
    batch = read({"x": x})
    assert not np.shares_memory(batch.shared["x"], x)
    assert pickle.loads(pickle.dumps(batch)).dataset(0)["x"].tolist() == [0, 1, 2]


def test_a_dict_imports_no_table_library():
    code = (
        "import sys; from akaike.data import *;"
        "Source.one({'x': [1.0], 'g': ['a']}).read([Need(('x', 'g'))]);"
        "assert not {'pandas', 'narwhals'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
