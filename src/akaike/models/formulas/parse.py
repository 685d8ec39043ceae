"""Read a formula: its response, its terms, and the columns that they use."""

import ast
import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from akaike.errors import ModelError
from akaike.models.formulas.transforms import Steps, peel

_QUOTED = re.compile(r"`([^`]*)`")
_ROWWISE = {"I", "C", "Q", "abs"}
_SMOOTH = {"I", "Q", "poly", "power", "square", "sqrt", "cbrt", "exp"}
_SMOOTH |= {"log", "log2", "log10", "log1p"}
_ROUGH = ast.Compare | ast.Mod | ast.FloorDiv | ast.Subscript
LOOPS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_ACROSS_ROWS = ast.Subscript | ast.Attribute | LOOPS


class Formula(NamedTuple):
    """A parsed formula.

    Attributes:
        left: The text before the tilde.
        response: The column, or else the expression, that the likelihood is of.
        steps: The invertible transform from the response to the left side.
        outcome: formulaic's formula for the response, or None if that is a plain column.
        right: formulaic's formula for the terms.
        responses, predictors: The columns that each side reads.
        categorical, plain: The columns that occur as ``C(column)``, and in any other way.
        rowwise: Whether each row of the design depends on that row of the data alone.
    """

    left: str
    response: str
    steps: Steps
    outcome: Any
    right: Any
    responses: tuple[str, ...]
    predictors: tuple[str, ...]
    categorical: frozenset[str]
    plain: frozenset[str]
    rowwise: bool


def is_rowwise(node: ast.AST) -> bool:
    """Say whether an operation is known to make each row from that row of its operands alone."""
    match node:
        case ast.Call(function):
            called = ast.unparse(function).removeprefix("np.")
            ufunc = vars(np).get(called)
            # A ufunc with a signature, such as matmul, works along an axis.
            return called in _ROWWISE or (isinstance(ufunc, np.ufunc) and not ufunc.signature)
        case ast.Compare(ops=operators):
            return not any(isinstance(each, ast.In | ast.NotIn) for each in operators)
        case ast.BinOp(op=operator):
            return not isinstance(operator, ast.MatMult)
    return not isinstance(node, _ACROSS_ROWS)


class Reader(ast.NodeVisitor):
    """Collects the columns of Python expressions."""

    def __init__(self) -> None:
        self.quoted: dict[str, str] = {}
        self.columns: dict[str, None] = {}
        self.categorical: set[str] = set()
        self.plain: set[str] = set()
        self.rowwise = True

    def tree(self, text: str) -> ast.expr:
        plain = _QUOTED.sub(lambda match: self.stand_in(match[1]), text)
        return ast.parse(plain.strip(), mode="eval").body

    def stand_in(self, column: str) -> str:
        """Return a new name for a column whose own is not one that Python can read."""
        self.quoted[name := f"_quoted{len(self.quoted)}_"] = column
        return name

    def text(self, node: ast.expr) -> str:
        return re.sub(r"_quoted\d+_", lambda match: f"`{self.quoted[match[0]]}`", ast.unparse(node))

    def column(self, node: ast.AST) -> str | None:
        """Return the column that a node is. Dots are part of a name, as they are in R."""
        match node:
            case ast.Name(name) if name != "np":
                return self.quoted.get(name, name)
            case ast.Attribute(owner, name) if stem := self.column(owner):
                return f"{stem}.{name}"
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                return name
        return None

    def add(self, name: str, role: set[str]) -> None:
        self.columns[name] = None
        role.add(name)

    def visit(self, node: Any) -> None:
        if name := self.column(node):
            return self.add(name, self.plain)
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "np":
            return None
        self.rowwise &= is_rowwise(node)
        match node:
            case ast.Compare(left, _, others) if any(map(self._joins_a_column, [left, *others])):
                raise ModelError(
                    f"In {self.text(node)}, & and | act before the comparison does. Put each "
                    "comparison in parentheses, as in wet & (x > 9)."
                )
            case ast.BinOp(op=ast.BitXor()):
                raise ModelError("In Python ^ is not a power. Write I(x**2) in place of I(x^2).")
            case ast.Call(ast.Name("offset")):
                raise ModelError("A formula takes no offset(...). Name a column with offset=.")
            case ast.Call(ast.Name("C"), [first, *_]):
                name = self.column(first)
                return self.add(name, self.categorical) if name else self.visit(first)
            case ast.Call(function, given, keywords):
                owner = [function.value] if isinstance(function, ast.Attribute) else []
                for each in [*owner, *given, *keywords]:
                    self.visit(each)
                return None
        return self.generic_visit(node)

    def _joins_a_column(self, node: ast.expr) -> bool:
        match node:
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
                return bool(self.column(left) or self.column(right))
        return False

    def read(self, terms: Any) -> tuple[str, ...]:
        self.columns = {}
        for factor in (factor for term in terms for factor in term.factors):
            if factor.eval_method.value == "lookup":
                self.add(factor.expr, self.plain)
            elif factor.eval_method.value == "python":
                self.visit(self.tree(factor.expr))
        return tuple(self.columns)


@lru_cache(maxsize=1024)
def parse(text: str, transformable: bool) -> Formula:
    """Parse a formula. Only the response of a density is ``transformable``."""
    import formulaic

    try:
        _check_operators(text)
        sides: Any = formulaic.Formula(text)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ModelError(
            f"Cannot read the formula {text!r}: {str(error).splitlines()[0]} Put a column name "
            "that has spaces or signs between backticks."
        ) from None
    left: Any = getattr(sides, "lhs", ())
    if len(left) != 1 or len(left[0].factors) != 1:
        raise ModelError(f"The formula {text!r} needs one response before a ~, as in 'y ~ x'.")
    reader, factor = Reader(), left[0].factors[0]
    responses, predictors = reader.read(left), reader.read(sides.rhs)
    if not responses:
        raise ModelError(f"The response in {text!r} must be a column, or a function of columns.")
    steps: Steps = ()
    response, outcome = factor.expr, None
    if factor.eval_method.value == "python":
        core = reader.tree(factor.expr)
        if transformable:
            core, steps = peel(core)
        match core:
            case ast.Call(ast.Name("C" | "I"), [only], []) if reader.column(only):
                core = only
        response = reader.column(core) or reader.text(core)
        if not reader.column(core):
            reader.categorical -= set(responses) - set(predictors)
            outcome = formulaic.Formula(f"0 + I(1.0 * ({response}))")
    if response in predictors and outcome is None:
        raise ModelError(f"In {text!r}, the response {response!r} cannot also be a predictor.")
    uses = frozenset(reader.categorical), frozenset(reader.plain), reader.rowwise
    before = _left_side(text)
    return Formula(before, response, steps, outcome, sides.rhs, responses, predictors, *uses)


def _left_side(text: str) -> str:
    """Return the text before the tilde, which is not one in a name or in ``I(~wet)``."""
    from formulaic.parser.algos.tokenize import tokenize

    operators = (t for t in tokenize(text) if t.kind is not None and t.kind.value == "operator")
    return text[: next(each.source_start for each in operators if "~" in each.token)].strip()


def smooth_columns(term: Any) -> set[str] | None:
    """Return the columns that one of formulaic's terms reads, or None if it has steps or kinks."""
    reader = Reader()
    for factor in term.factors:
        if factor.eval_method.value == "python" and not factor.expr.startswith("C("):
            for node in ast.walk(reader.tree(factor.expr)):
                called = ast.unparse(node.func) if isinstance(node, ast.Call) else "I"
                if isinstance(node, _ROUGH) or called.removeprefix("np.") not in _SMOOTH:
                    return None
    return set(reader.read([term]))


def _check_operators(text: str) -> None:
    from formulaic.parser.algos.tokenize import tokenize

    previous = ""
    for token in tokenize(text):
        word = token.token
        is_operator = token.kind is not None and token.kind.value == "operator"
        if is_operator and word.startswith(("^", "**")) and previous != ")":
            raise ModelError(
                f"In a formula, {word} crosses terms, so it would leave {previous} as it is. For a "
                f"power, write I({previous}**2), as in I(x**2)."
            )
        if is_operator and "|" in word:
            raise ModelError(f"The formula {text!r} has a |, but only fixed effects are possible.")
        if word == "." or (is_operator and "." in word):
            raise ModelError("A formula cannot use '.' for the other columns. Join them with +.")
        previous = word
