"""Regression on a formula, for any family of responses.

A regression is a model of one row, with a scalar parameter ``eta``, to which `declare.predictors`
gives a linear predictor, as it does for `Model.vary`. It has two stages, since only the data say
how many coefficients a formula has. `constructor` records what the user asked for, and returns a
model that knows its columns. When that model meets data, `meeting_data` checks them (with
`responses`) and returns the model that is fitted. Its functions come from `density`, or for a
response of categories from `categories`. `info` describes it, and `hints` has its starts and its
closed form. `chosen_starts` has more for zero parts and dispersions. `records` holds what passes
between these, and `calling` serves a user who calls the model as a function.
"""

from akaike.models.regressions.constructor import regression

__all__ = ["regression"]
