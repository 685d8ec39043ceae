"""What counts as one data set, the advice where it does not, and the Batch that it becomes."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from akaike.data import ColumnRequest, Source
from akaike.errors import DataError

READERS = [pd.read_csv, pl.read_csv]


def read(data, names="x", **options):
    return Source.one(data).read([ColumnRequest(tuple(names), **options)])[0]


def test_what_counts_as_data():
    assert read(np.array([(1, 2.0)], dtype="i4,f4"), ["f1"]).shared["f1"].dtype == np.float64
    assert read(None, "", optional=("x",)).shared == {}
    for data, message in [([{"x": 1}], "fit_many"), (np.ones(3), "name"), ("a.csv", "read_csv")]:
        with pytest.raises(DataError, match=message):
            read(data)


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


def test_a_batch_owns_its_arrays_and_pickles():
    x = np.arange(3.0)
    batch = read({"x": x})
    assert not np.shares_memory(batch.shared["x"], x)
    assert pickle.loads(pickle.dumps(batch)).dataset(0)["x"].tolist() == [0, 1, 2]


def test_a_dict_imports_no_table_library():
    code = (
        "import sys; from akaike.data import *;"
        "Source.one({'x': [1.0], 'g': ['a']}).read([ColumnRequest(('x', 'g'))]);"
        "assert not {'pandas', 'narwhals'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
