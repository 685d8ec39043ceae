"""The terms of a formula, and their places in its design."""

from types import SimpleNamespace
from typing import Any, NamedTuple


class Term(NamedTuple):
    """One term of a formula.

    Attributes:
        name: As in ``wt:hp``; "1" for the intercept.
        text: The same as it must be written in a formula, with any backticks.
        factors: What it is the product of; nothing for the intercept.
        columns: Its places in the design, and so among the coefficients.
    """

    name: str
    text: str
    factors: frozenset[str]
    columns: tuple[int, ...]

    def contains(self, other: "Term") -> bool:
        """Say whether this is an interaction of which the other term is a part."""
        return other.factors < self.factors


def terms_of(spec: Any) -> tuple[Term, ...]:
    """Return the terms of a ``model_spec``, in the order of its columns."""

    def written(factor: Any) -> str:
        is_plain = factor.expr.replace(".", "_").isidentifier()
        is_name = factor.eval_method.value == "lookup"
        return f"`{factor.expr}`" if is_name and not is_plain else factor.expr

    return tuple(
        Term(
            ":".join(factor.expr for factor in term.factors),
            ":".join(map(written, term.factors)),
            frozenset(f.expr for f in term.factors if f.eval_method.value != "literal"),
            tuple(columns),
        )
        for term, columns in spec.term_indices.items()
    )


def terms_before_data(right: Any) -> tuple[Term, ...]:
    """Return the terms of one of formulaic's formulas, which have no columns yet."""
    return terms_of(SimpleNamespace(term_indices=dict.fromkeys(right, ())))
