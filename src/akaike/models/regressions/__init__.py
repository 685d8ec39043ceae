"""Regression on a formula, for any family of responses.

A regression has two stages, since only the data say how many coefficients a formula has.
`constructor` records what the user asked for, and returns a model that knows its columns. When that
model meets data, `meeting_data` checks them (with `responses`), builds the design, and returns the
model that is fitted. That one takes its functions from `density`, its `ModelInfo` from `info`, and
its starts and closed form from `hints`. `records` holds what passes between these, and `calling`
serves a user who calls the model as a function.
"""

from akaike.models.regressions.constructor import regression

__all__ = ["regression"]
