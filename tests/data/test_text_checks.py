"""Numbers and dates that are held as text, and misspelt levels."""

import pytest

from akaike.data import ColumnRequest, Source
from akaike.errors import DataError


@pytest.mark.parametrize(
    ("value", "message"),
    [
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
    ],
)
def test_text_that_is_no_set_of_levels_is_refused(value, message):
    with pytest.raises(DataError, match=f"'x'.*{message}"):
        Source.one({"x": value}).read([ColumnRequest(("x",))])
