"""`Model.per`: run a model's functions on each group's rows apart.

A function whose log-densities read only their own rows is left as it is. Any other is wrapped. The
wrapper takes the columns in the data's order, and arrays of indices that say how to cut them into
groups and where each result belongs. Those are data, so data sets can share a compiled program.

- `records`: the groups of a column, and the names of the arrays of indices.
- `preparing`: runs ``prepare`` on each group.
- `cutting`: sorts groups into *stacks* of one shape, and makes the indices.
- `planning`: decides what to wrap, and adds the indices to the batch.
- `functions`: the wrappers, in JAX.
- `steps`: what `bind` calls.
- `sorting`: buckets for data sets of a wrapped function.
"""

from akaike.declare.groups.records import Groups, Plan
from akaike.declare.groups.sorting import sorter_for
from akaike.declare.groups.steps import coded_as_fitted, per_group, with_group_apart

__all__ = ["Groups", "Plan", "coded_as_fitted", "per_group", "sorter_for", "with_group_apart"]
