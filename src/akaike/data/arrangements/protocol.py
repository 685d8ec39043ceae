"""What `reading` asks of the user's data sets, however they are arranged."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from akaike.data.missing import InteriorGaps
from akaike.data.packed_column import Faults, PackedColumn
from akaike.data.series_labels import SeriesLabels
from akaike.data.table_view import Views


class Arrangement(Protocol):
    """Data sets, which are known by their positions in ``keys``.

    Attributes:
        keys: A label for each data set.
        interior_gaps: The rows that were already left out from the middle of a data set.
    """

    keys: Sequence[Any]
    interior_gaps: InteriorGaps

    @property
    def names(self) -> tuple[Any, ...]:
        """The columns present."""

    def column(self, name: str, faults: Faults) -> PackedColumn:
        """Return a copy of a column, and note the data sets that cannot give it."""

    def series_labels(self, names: list[str]) -> SeriesLabels:
        """Return the pandas labels of these columns where they differ, or refuse such columns."""

    def captioned_views(self) -> Views:
        """Return the tables and mappings in which text, such as "Total", may stand beside a row."""

    def empty_rows(self, datasets: list[int]) -> dict[int, np.ndarray]:
        """Return a mask of wholly empty rows, for those of these data sets that are tables."""
