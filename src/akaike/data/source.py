"""The user's data sets, before any model has read them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from akaike.data.batch import Batch, ColumnRequest
from akaike.data.layouts import Listed, Single, Stacked
from akaike.data.reading import Layout, read
from akaike.data.tables import is_data, is_table
from akaike.errors import DataError

_ACCEPTED = (
    "Give a list of data sets, a dict of them, ak.stacked({'x': array}) for arrays with a leading "
    "axis over data sets, or ak.grouped(table, by=...) for one long table. For a single data set, "
    "use ak.fit or ak.compare."
)


class Source:
    """One data set or many, from which models read the columns that they need."""

    def __init__(self, layout: Layout) -> None:
        if not layout.keys:
            raise DataError(f"There are no data sets. {_ACCEPTED}")
        self._layout = layout

    @staticmethod
    def one(data: Any) -> "Source":
        """Wrap a mapping, a pandas, Polars or Arrow table, or a structured array."""
        if isinstance(data, Source):
            raise DataError(
                "ak.stacked and ak.grouped make many data sets: use ak.fit_many or ak.compare_many."
            )
        return Source(Single(data))

    @staticmethod
    def many(datasets: Any) -> "Source":
        """Wrap an iterable or a dict of data sets, or what ``stacked`` or ``grouped`` returns."""
        if isinstance(datasets, Source):
            return datasets
        kind = type(datasets).__name__
        if is_table(datasets) or isinstance(datasets, str) or not isinstance(datasets, Iterable):
            raise DataError(f"Many data sets are needed, not one {kind}. {_ACCEPTED}")
        keyed = isinstance(datasets, Mapping)
        items = list(datasets.values() if isinstance(datasets, Mapping) else datasets)
        if items and not any(map(is_data, items)):
            raise DataError(
                f"This {kind} holds {type(items[0]).__name__} values, but a data set is a mapping "
                f"or a table. {_ACCEPTED}"
            )
        return Source(Listed(items, list(datasets) if keyed else range(len(items))))

    @property
    def names(self) -> tuple[Any, ...]:
        """The columns present, in any data set."""
        return self._layout.names

    @property
    def keys(self) -> Sequence[Any]:
        """A label for each data set."""
        return self._layout.keys

    def __len__(self) -> int:
        return len(self.keys)

    def __repr__(self) -> str:
        return f"<{len(self)} data set{'s' * (len(self) > 1)} with columns {list(self.names)}>"

    def read(self, needs: Sequence[ColumnRequest], missing: str = "raise") -> list[Batch]:
        """Return one Batch per Need, all with the same rows and the same unusable data sets.

        With ``missing="drop"``, a row goes if any column that any Need reads lacks it.
        """
        return read(self._layout, needs, missing)


def stacked(columns: Any, shared: Any = None) -> Source:
    """Make many data sets from arrays whose leading axis runs over them.

    ``shared`` holds the columns that are the same for all, without that axis.

    >>> stacked({"y": [[1.0, 2.0], [3.0, 5.0], [2.0, 2.5]]}, shared={"x": [0.0, 1.0]})
    <3 data sets with columns ['y', 'x']>
    """
    return Source(Stacked(columns, shared))
