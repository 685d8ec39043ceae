"""The records that every layer shares."""

from akaike.problem.density import Density
from akaike.problem.records import Problem, Restrictions, Rows, Solution, Status, Structure, Tasks
from akaike.problem.space import Block, Space
from akaike.problem.supports import Covariance, Elementwise, Ordered, Simplex, Support

__all__ = [
    "Block",
    "Covariance",
    "Density",
    "Elementwise",
    "Ordered",
    "Problem",
    "Restrictions",
    "Rows",
    "Simplex",
    "Solution",
    "Space",
    "Status",
    "Structure",
    "Support",
    "Tasks",
]
