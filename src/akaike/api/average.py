"""The result of averaging parameters over models."""

from itertools import compress
from typing import Any

import numpy as np

from akaike import show
from akaike.api.display import Displayed, data_frame
from akaike.errors import listing
from akaike.ranking.averages import Averages


class Average(Displayed):
    """``params`` averaged over models, with ``se``. ``left_out`` names those that could not be."""

    def __init__(self, record: Averages) -> None:
        self._record: Averages = record
        self.params, self.se, self.left_out = record.params, record.se, list(record.left_out)

    def to_frame(self) -> Any:
        """Return the averages and their standard errors as a pandas table."""
        labels, estimate, se = self._record.by_label()
        return data_frame({"estimate": estimate, "se": se}, labels, "parameter")

    def table(self, rows: int | None = None) -> show.Table:
        labels, estimate, se = self._record.by_label()
        columns = [
            show.Column("parameter", labels[:rows]),
            show.Column("estimate", estimate[:rows], ".6g"),
            show.Column("se", se[:rows], ".3g"),
        ]
        names_by_reason: dict[str, list[str]] = {}
        for name, reason in self._record.left_out.items():
            names_by_reason.setdefault(reason, []).append(name)
        notes = [f"Left out, as {why}: {listing(names)}." for why, names in names_by_reason.items()]
        if arbitrary := list(compress(labels, np.isnan(estimate))):
            notes.append(f"No average for {listing(arbitrary)}, which some model cannot determine.")
        omitted = len(labels) - len(labels[:rows])
        return show.Table("Averaged over models", columns, notes, omitted=omitted)
