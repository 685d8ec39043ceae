"""The formulas that `Model.vary` records, and the mistakes in them that show without data."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from akaike.declare.parameters import Declaration
from akaike.declare.restrict import Fix, Tie
from akaike.errors import ModelError, listing, suggestion
from akaike.formulas.parse import Formula, parse_right

SEPARATOR = "; "  # between a model's own name and each of its formulas


class ParameterFormula(NamedTuple):
    """The formula of one parameter.

    Attributes:
        name: The parameter, or the name of a tie.
        text: The right-hand side, as it is shown.
        tied: For a tie, the parameters that it joins.
    """

    name: str
    text: str
    formula: Formula
    tied: tuple[str, ...] = ()

    def with_fewer_terms(self, text: str) -> "ParameterFormula":
        return self._replace(text=text, formula=parse_right(text).read_like(self.formula))


def describe_formulas(formulas: Sequence[ParameterFormula], correlated: bool = False) -> str:
    """Return the part of a model's name that shows its formulas."""
    parts = [f"{each.name} ~ {each.text}" for each in formulas] + ["correlated"] * correlated
    return "".join(SEPARATOR + part for part in parts)


def read_formula(name: str, text: Any, restrictions: Sequence[Fix | Tie]) -> ParameterFormula:
    """Parse a parameter's formula, and check it against the model's restrictions."""
    if not isinstance(text, str):
        raise ModelError(
            f"The formula of {name!r} must be text, such as 'group + dose', not {text!r}. To hold "
            "a parameter at a value, use fix."
        )
    tied: tuple[str, ...] = ()
    for each in restrictions:
        if isinstance(each, Tie) and each.name == name:
            tied = each.tied
    for each in restrictions:
        if isinstance(each, Fix) and each.name in (name, *tied):
            raise ModelError(f"{name!r} is fixed, so it cannot follow a formula too.")
        if isinstance(each, Tie) and name in each.tied and name != each.name:
            raise ModelError(f"{name!r} is tied. Give the formula to {each.name!r}.")
    return ParameterFormula(name, text.strip().removeprefix("~").strip(), parse_right(text), tied)


def scalar_named(model: str, name: str, declarations: Mapping[str, Declaration]) -> str:
    """Return the declared name of a scalar parameter.

    A ready-made model adds underscores to a name that a column or a coefficient has taken.
    """
    found = name if name in declarations else None
    found = found or next((each for each in declarations if each.rstrip("_") == name), None)
    if found is None:
        raise ModelError(
            f"{model} has no parameter {name!r} to give a formula to. It has "
            f"{listing(declarations)}.{suggestion(name, declarations)}"
        )
    if not declarations[found].is_scalar:
        raise ModelError(
            f"Only a scalar parameter can follow a formula, and {name!r} of {model} has several "
            "entries. Declare the one that varies as a parameter of its own."
        )
    return found
