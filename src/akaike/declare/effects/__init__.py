"""Random effects meet data.

`declaring` evaluates the random terms of a model's formulas, and gives it the sds and correlations
as parameters. What is traced is still the conditional function. `tiers` then sorts the groups of
a bucket's data sets, which turns its problem into an integral (see `akaike.problem.mixed`).
"""
