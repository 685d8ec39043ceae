"""Which dropped rows leave a gap in a group. A row at either end of its group leaves none."""

import numpy as np

from akaike.data.missing import InteriorGaps, name_rows
from akaike.data.packed_column import PackedColumn


def gaps_in_groups(before: PackedColumn, after: PackedColumn, gaps: InteriorGaps) -> InteriorGaps:
    """Narrow the gaps of whole data sets, given their column of groups with and without them."""
    if len(before.values) != len(before.positions):  # a matrix, which is refused later
        return gaps
    found, is_known = {}, ~before.rows_with(before.missing)
    for i in gaps:
        old = _rows_of(before, i)
        positions = before.positions[old]
        is_kept = np.isin(positions, after.positions[_rows_of(after, i)])
        is_gap = _splits_a_group(before.values[old], is_known[old], is_kept)
        if is_gap.any():
            found[i] = f"{name_rows(positions[is_gap].tolist())} (in the middle of a group)"
    return found


def _rows_of(column: PackedColumn, dataset: int) -> slice:
    part = 0 if column.shared else dataset
    return slice(column.first_rows[part], column.first_rows[part] + column.rows[part])


def _splits_a_group(labels: np.ndarray, is_known: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Mark the dropped rows between kept ones of their group, or if that is unknown, of any."""
    rows, group = np.arange(len(labels)), np.unique(labels, return_inverse=True)[1]
    first, last = np.full(len(rows), len(rows)), np.full(len(rows), -1)
    np.minimum.at(first, group[is_kept], rows[is_kept])
    np.maximum.at(last, group[is_kept], rows[is_kept])
    within_own = (first[group] < rows) & (rows < last[group])
    within_any = np.maximum.accumulate(np.where(is_kept, last[group], -1)) > rows
    return ~is_kept & np.where(is_known, within_own, within_any)
