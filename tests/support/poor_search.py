"""Make the search miss maxima, for tests of what happens then."""

from unittest import mock

from akaike.problem import SolverHints


def one_start():
    """Within this block every model claims to have one maximum, so one start is climbed."""
    return mock.patch.multiple(SolverHints, concave=True, stages=1)
