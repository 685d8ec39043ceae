"""The records that every layer shares."""

from akaike.problem.bounded_order import BoundedOrdered
from akaike.problem.constraints import Constraint, Covariance, Elementwise, Ordered, Simplex
from akaike.problem.parameters import Parameter, ParameterSpace, Part
from akaike.problem.records import ChosenStarts, Padding, Problem, Restrictions, SolverHints, Tasks
from akaike.problem.scalar_form import ScalarForm, Side, VariedParameter
from akaike.problem.solution import Solution, Status
from akaike.problem.traced_function import TracedFunction

__all__ = [
    "BoundedOrdered",
    "ChosenStarts",
    "Constraint",
    "Covariance",
    "Elementwise",
    "Ordered",
    "Padding",
    "Parameter",
    "ParameterSpace",
    "Part",
    "Problem",
    "Restrictions",
    "ScalarForm",
    "Side",
    "Simplex",
    "Solution",
    "SolverHints",
    "Status",
    "Tasks",
    "TracedFunction",
    "VariedParameter",
]
