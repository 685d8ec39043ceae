"""Tables and batches to checked NumPy arrays."""

from akaike.data.batch import Batch, ColumnRequest
from akaike.data.grouping import grouped
from akaike.data.source import Source, stacked

__all__ = ["Batch", "ColumnRequest", "Source", "grouped", "stacked"]
