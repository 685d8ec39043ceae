"""Find the columns that the Python expressions in a formula read, such as x in ``log(x + 1)``."""

import ast
import re
from typing import Any

import numpy as np

from akaike.errors import ModelError

_QUOTED = re.compile(r"`([^`]*)`")
# Calls that work row by row, beside NumPy's ufuncs.
_ROWWISE = {"I", "C", "Q", "abs"}
LOOPS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_ACROSS_ROWS = ast.Subscript | ast.Attribute | LOOPS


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
