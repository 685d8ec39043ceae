"""What a regression is made of: what the user asked for, and what the data add to that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from akaike.densities import binomial, normal
from akaike.densities.links import Link
from akaike.formulas.parse import Formula
from akaike.formulas.terms import Term
from akaike.models.conditioning.formulas import FormulaPowers
from akaike.models.families import RegressionFamily


class PredictorArguments(NamedTuple):
    """The arguments by which the model's functions take the parts of one linear predictor."""

    coefficients: str
    design: str
    offset: str | None


@dataclass(frozen=True, eq=False)
class Specification:
    """What the user asked for.

    Attributes:
        link: None if a user's family takes the linear predictor as it is.
        extras: The column behind each of "offset", "weights" and "trials" that is in use.
    """

    formula: Formula
    family: RegressionFamily
    link: Link | None
    extras: Mapping[str, str]

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the data that are read."""
        named = [*self.formula.responses, *self.formula.predictors, *self.extras.values()]
        return tuple(dict.fromkeys(named))

    @property
    def inputs(self) -> dict[str, str]:
        """The column behind each argument from which designs are made. Columns have any names."""
        return {f"column{i}": name for i, name in enumerate(self.formula.predictors)}

    @property
    def mean(self) -> PredictorArguments:
        return PredictorArguments("coef", "design", "offset" if "offset" in self.extras else None)

    @property
    def is_binary(self) -> bool:
        """Whether the response is the outcome of one trial."""
        return self.family.ours is binomial and "trials" not in self.extras

    @property
    def is_normal_linear(self) -> bool:
        """Whether the maximum is that of linear least squares."""
        return self.family.ours is normal and self.link is not None and self.link.name == "identity"


class Design(NamedTuple):
    """What the data make of one formula.

    Attributes:
        names: The name of each column, and so of each coefficient.
        powers: Set if rounding has erased some powers, which must be recovered.
    """

    arguments: PredictorArguments
    terms: tuple[Term, ...]
    names: tuple[str, ...]
    powers: FormulaPowers | None


class Layout(NamedTuple):
    """The parameters of a regression that has met data: coefficients, and then the family's.

    Attributes:
        designs: By the quantity that each predicts, as in `LinearPredictor`.
        family_parameters: Their names, with underscores added where a name was taken.
    """

    designs: Mapping[str, Design]
    family_parameters: tuple[str, ...]
