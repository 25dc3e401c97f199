"""Expressions over branches, in Python's or ROOT's notation.

Python's parser reads them, and only the operations listed here are carried out.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any

import awkward as ak
import numpy as np

from unsmear.errors import UnsmearError, suggestion
from unsmear.physics.kinematics import wrap

Branches = Mapping[str, ak.Array]


def _near(
    eta: Any, phi: Any, other_eta: Any, other_phi: Any, radius: float, which: Any = ...
) -> ak.Array:
    """For each object, whether any of the others, or of `which` of them, lies within the radius."""
    a, b = ak.unzip(
        ak.cartesian([ak.zip([eta, phi]), ak.zip([other_eta, other_phi])[which]], nested=True)
    )
    return ak.any((a["0"] - b["0"]) ** 2 + wrap(a["1"] - b["1"]) ** 2 < radius**2, axis=2)


_ELEMENTWISE = "abs sqrt exp log sin cos tan sinh cosh tanh arcsinh arctan2 hypot minimum maximum"
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _ELEMENTWISE.split()},
    **{
        name: lambda values, name=name: getattr(ak, name)(values, axis=1)
        for name in ("count", "sum", "prod", "any", "all", "min", "max")
    },
    "where": ak.where,
    "near": _near,
    "join": lambda *lists: ak.concatenate(lists, axis=1),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: np.true_divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: np.logical_not,
    ast.Invert: np.logical_not,  # `!` becomes `~`, which binds as tightly
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


@dataclass(frozen=True)
class Expression:
    """`text` is one branch's name, whatever characters it has, or a formula."""

    text: str
    is_branch: bool = False

    @cached_property
    def _tree(self) -> ast.expr:
        python = re.sub("!(?!=)", "~", self.text).replace("&&", " and ").replace("||", " or ")
        try:
            return ast.parse(" ".join(python.split()), mode="eval").body
        except (SyntaxError, ValueError) as error:
            raise UnsmearError(f"{self.text!r} is no branch and no valid expression.") from error

    @cached_property
    def branches(self) -> set[str]:
        return {self.text} if self.is_branch else _names(self._tree)

    def __call__(self, branches: Branches) -> ak.Array:
        if self.is_branch:
            return branches[self.text]
        try:
            with np.errstate(all="ignore"):
                return _evaluate(self._tree, branches)
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            cause = str(error).splitlines()[0]
            raise UnsmearError(f"Cannot work out {self.text!r}: {cause}.") from error


@lru_cache(maxsize=1024)
def expression(text: str, is_branch: bool) -> Expression:
    """Shared between files, so that each text is parsed once."""
    return Expression(text, is_branch)


def _names(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name | ast.Attribute):
        return {ast.unparse(node)}
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return {name for child in children for name in _names(child)}


def _evaluate(node: ast.expr, branches: Branches) -> Any:
    def value(child: ast.expr) -> Any:
        return _evaluate(child, branches)

    match node:
        case ast.Constant(value=int() | float() as number):
            return number
        case ast.Name() | ast.Attribute():
            array = branches[ast.unparse(node)]
            # Masses from energies need double precision, and unsigned counts must not wrap around.
            leaf = ak.ravel(array[:0]).type.content.primitive
            wide = {"f": np.float64, "u": np.int64, "i": np.int64}.get(leaf[0])
            return ak.values_astype(array, wide) if wide else array
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](value(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](value(left), value(right))
        case ast.BoolOp(op, operands):
            return reduce(_OPERATORS[type(op)], (ak.fill_none(value(x), False) for x in operands))
        case ast.Compare(left, ops, others) if all(type(op) in _OPERATORS for op in ops):
            terms = [left, *others]
            if len(ops) > 1 and any(
                isinstance(getattr(t, "op", 0), ast.BitAnd | ast.BitOr) for t in terms
            ):
                raise ValueError("& and | bind before < and >, so write && and ||")
            steps = zip(ops, terms, others, strict=False)
            return reduce(
                np.logical_and, (_OPERATORS[type(op)](value(a), value(b)) for op, a, b in steps)
            )
        case ast.Subscript(array, ast.Constant(value=int() as index)):
            return ak.firsts(value(array)[:, index : index + 1])
        case ast.Subscript(array, index):
            return _pick(value(array), value(index))
        case ast.Call(ast.Name(name), arguments, []):
            if name not in FUNCTIONS:
                raise ValueError(
                    f"there is no function {name!r}. {suggestion(name, FUNCTIONS)[:-1]}"
                )
            return FUNCTIONS[name](*map(value, arguments))
    raise ValueError(f"{ast.unparse(node)!r} is not allowed in an expression")


def _pick(array: ak.Array, index: ak.Array) -> ak.Array:
    """By a mask, or by indices, where one that points at nothing gives a missing value."""
    if "bool" in str(index.type):
        return array[ak.fill_none(index, False)]
    return array[ak.mask(index, (index >= 0) & (index < ak.num(array)))]
