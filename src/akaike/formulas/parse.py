"""Read a formula: its response, its terms, and the columns that they use.

formulaic splits the text into terms, and each term into factors. A factor is a column's name, or a
Python expression such as ``log(x + 1)``, in which a `Reader` finds the columns. Slips that would
give a wrong fit without any error, such as ``x^2`` for a square, are refused here.
"""

import ast
import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from akaike.errors import ModelError
from akaike.formulas.transforms import Steps, peel

_QUOTED = re.compile(r"`([^`]*)`")
# Calls that work row by row, beside NumPy's ufuncs.
_ROWWISE = {"I", "C", "Q", "abs"}
# Calls that give a smooth function of their arguments, and operations that do not.
_SMOOTH = {"I", "Q", "poly", "power", "square", "sqrt", "cbrt", "exp"}
_SMOOTH |= {"log", "log2", "log10", "log1p"}
_ROUGH = ast.Compare | ast.Mod | ast.FloorDiv | ast.Subscript
LOOPS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_ACROSS_ROWS = ast.Subscript | ast.Attribute | LOOPS
_BACKTICKS = "Put a column name that has spaces or signs between backticks."
_FORMULAS_KEPT = 1024  # enough for the formulas of a large comparison; the cap bounds the memory


class Formula(NamedTuple):
    """A parsed formula.

    Attributes:
        left: The text before the tilde. It and ``response`` are "" where there is no response.
        response: The column, or else the expression, that the likelihood is of.
        steps: The invertible transform from the response to the left side.
        outcome: formulaic's formula for the response, or None if that is just a column.
        right: formulaic's formula for the terms.
        responses, predictors: The columns that each side reads.
        categorical, bare: The columns that occur as ``C(column)``, and in any other way.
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
    bare: frozenset[str]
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
            return not any(isinstance(test, ast.In | ast.NotIn) for test in operators)
        case ast.BinOp(op=operator):
            return not isinstance(operator, ast.MatMult)
    return not isinstance(node, _ACROSS_ROWS)


class Reader(ast.NodeVisitor):
    """Collects the columns of Python expressions.

    Attributes:
        quoted: The column that each stand-in for a name between backticks means.
        columns: Those met in the latest `read`, as an ordered set.
        categorical, bare: All those met as ``C(column)``, and in any other way.
        rowwise: Whether every operation met so far works row by row.
    """

    def __init__(self) -> None:
        self.quoted: dict[str, str] = {}
        self.columns: dict[str, None] = {}
        self.categorical: set[str] = set()
        self.bare: set[str] = set()
        self.rowwise = True

    def tree(self, text: str) -> ast.expr:
        """Parse an expression, with a stand-in for each name between backticks."""
        python = _QUOTED.sub(lambda match: self.stand_in(match[1]), text)
        return ast.parse(python.strip(), mode="eval").body

    def stand_in(self, column: str) -> str:
        """Return a new name for a column whose own is not one that Python can read."""
        name = f"_quoted{len(self.quoted)}_"
        self.quoted[name] = column
        return name

    def text(self, node: ast.expr) -> str:
        """Undo `tree`."""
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

    def _add(self, name: str, role: set[str]) -> None:
        self.columns[name] = None
        role.add(name)

    def visit(self, node: Any) -> None:
        if name := self.column(node):
            return self._add(name, self.bare)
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
                return self._add(name, self.categorical) if name else self.visit(first)
            case ast.Call(function, given, keywords):
                owner = [function.value] if isinstance(function, ast.Attribute) else []
                for operand in [*owner, *given, *keywords]:
                    self.visit(operand)
                return None
        return self.generic_visit(node)

    def _joins_a_column(self, node: ast.expr) -> bool:
        match node:
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
                return bool(self.column(left) or self.column(right))
        return False

    def read(self, terms: Any) -> tuple[str, ...]:
        """Return the columns that some of formulaic's terms read."""
        self.columns = {}
        for factor in (factor for term in terms for factor in term.factors):
            if factor.eval_method.value == "lookup":
                self._add(factor.expr, self.bare)
            elif factor.eval_method.value == "python":
                self.visit(self.tree(factor.expr))
        return tuple(self.columns)


@lru_cache(maxsize=_FORMULAS_KEPT)
def parse(text: str, transformable: bool) -> Formula:
    """Parse a formula. Only the response of a density is ``transformable``."""
    left, right = _sides(text)
    reader = Reader()
    responses, predictors = reader.read(left), reader.read(right)
    if not responses:
        raise ModelError(f"The response in {text!r} must be a column, or a function of columns.")
    response, steps, outcome = _response(left[0].factors[0], reader, transformable)
    if outcome is None and response in predictors:
        raise ModelError(f"In {text!r}, the response {response!r} cannot also be a predictor.")
    if outcome is not None:  # A response that is computed needs numbers to compute with.
        reader.categorical -= set(responses) - set(predictors)
    return Formula(
        left=text[: _tilde(text)].strip(),
        response=response,
        steps=steps,
        outcome=outcome,
        right=right,
        responses=responses,
        predictors=predictors,
        categorical=frozenset(reader.categorical),
        bare=frozenset(reader.bare),
        rowwise=reader.rowwise,
    )


@lru_cache(maxsize=_FORMULAS_KEPT)
def parse_right(text: str) -> Formula:
    """Parse a formula that has no response, such as "x + g" or "~ 0 + g"."""
    if not text.replace("~", "").strip():
        raise ModelError(f"The formula {text!r} is empty. For a constant, write '1'.")
    right = _terms(text)
    if hasattr(right, "lhs"):
        raise ModelError(
            f"The formula {text!r} has a left side, but a parameter's formula has only terms. "
            f"Write {text[_tilde(text) + 1 :].strip()!r}."
        )
    return _without_response(right)


@lru_cache(maxsize=_FORMULAS_KEPT)
def parse_expression(text: str) -> Formula:
    """Parse a Python expression of columns, such as "log(a + b)", as one numeric term."""
    reader = Reader()
    try:
        expression = reader.text(reader.tree(text))
    except SyntaxError as error:
        raise ModelError(
            f"Cannot read the expression {text!r}: {error.msg}. {_BACKTICKS}"
        ) from None
    formula = _without_response(_one_number(expression))
    if not formula.predictors:
        raise ModelError(f"The expression {text!r} must be a column, or a function of columns.")
    return formula


def _without_response(right: Any) -> Formula:
    reader = Reader()
    predictors = reader.read(right)
    return Formula(
        left="",
        response="",
        steps=(),
        outcome=None,
        right=right,
        responses=(),
        predictors=predictors,
        categorical=frozenset(reader.categorical),
        bare=frozenset(reader.bare),
        rowwise=reader.rowwise,
    )


def _terms(text: str) -> Any:
    """Return formulaic's formula, which has ``lhs`` and ``rhs`` only if the text has two sides."""
    import formulaic

    try:
        _check_operators(text)
        return formulaic.Formula(text)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise ModelError(f"Cannot read the formula {text!r}: {reason} {_BACKTICKS}") from None


def _one_number(expression: str) -> Any:
    """Return formulaic's formula for the one numeric column that a Python expression gives."""
    import formulaic

    return formulaic.Formula(f"0 + I(1.0 * ({expression}))")


def _sides(text: str) -> tuple[Any, Any]:
    """Return formulaic's terms on each side of the tilde. The left has one, of one factor."""
    sides = _terms(text)
    left: Any = getattr(sides, "lhs", ())
    if len(left) != 1 or len(left[0].factors) != 1:
        raise ModelError(f"The formula {text!r} needs one response before a ~, as in 'y ~ x'.")
    return left, sides.rhs


def _response(factor: Any, reader: Reader, transformable: bool) -> tuple[str, Steps, Any]:
    """Return a `Formula`'s ``response``, ``steps`` and ``outcome``, from its left side's factor."""
    if factor.eval_method.value != "python":
        return factor.expr, (), None
    tree = reader.tree(factor.expr)
    core, steps = peel(tree) if transformable else (tree, ())
    match core:
        case ast.Call(ast.Name("C" | "I"), [only], []) if reader.column(only):
            core = only
    if column := reader.column(core):
        return column, steps, None
    expression = reader.text(core)
    return expression, steps, _one_number(expression)


def _tilde(text: str) -> Any:
    """Return the position of the tilde, which is not one in a name or in ``I(~wet)``."""
    from formulaic.parser.algos.tokenize import tokenize

    tilde = next(token for token in tokenize(text) if _is_operator(token) and "~" in token.token)
    return tilde.source_start


def _is_operator(token: Any) -> bool:
    return token.kind is not None and token.kind.value == "operator"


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
    """Refuse the operators that formulaic would read in a way that the user hardly means."""
    from formulaic.parser.algos.tokenize import tokenize

    previous = ""
    for token in tokenize(text):
        word = token.token
        is_operator = _is_operator(token)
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
