"""Formulas and comparisons written as text. They are parsed into array operations, never run as code."""

import ast
import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from . import limits
from .errors import InputError, suggest

EQUALITY_TOLERANCE = 1e-4

Formula = Callable[[Mapping[str, Any]], Any]

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_UNARY = {name: getattr(np, name) for name in ("abs", "sqrt", "exp", "log", "log10", "sin", "cos", "tan")}
_FOLDS: dict[str, Callable[..., Any]] = {"min": np.minimum, "max": np.maximum}
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d][\w.]*)")
_NAME_ONE = "name an output or a variable. An output called pi goes in backquotes."
_TYPESET = str.maketrans({"\u2264": "<=", "\u2265": ">=", "\u2212": "-", "\u00b1": "+-", "^": "**"})


class _Parser:
    """Python's grammar with every name masked, so that `yield` or `wing.mass` can be an output.

    pi is the constant, unless it stands in backquotes or is among the `declared` names.
    """

    def __init__(self, text: str, declared: Container[str]) -> None:
        if not isinstance(text, str):
            raise InputError(
                f'Write {text!r} as text, such as "mass" or "stress <= 250", or a list of texts.'
            )
        if len(text) > limits.EXPRESSION_LENGTH:
            raise InputError(
                f'"{text[:40]}..." is over {limits.EXPRESSION_LENGTH:,} characters. Compute it in the simulator.'
            )
        self.text, self._declared = text, declared
        self.names: dict[str, None] = {}
        self._masked: list[str] = []
        #: No arithmetic so far, only names and numbers.
        self.plain = True

    def error(self, remedy: str) -> InputError:
        return InputError(f'Cannot read "{self.text[:200]}". {remedy}')

    def parse(self, text: str) -> ast.expr:
        def mask(match: re.Match[str]) -> str:
            if match[2] == "pi" and "pi" not in self._declared:
                return f"({np.pi!r})"
            self._masked.append(match[1] or match[2])
            return f"_{len(self._masked) - 1}"

        try:
            return ast.parse(_NAME.sub(mask, text).translate(_TYPESET).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self.error(
                "Use names, plain numbers such as 1.5e3 without units, + - * / ** and, in a limit, <=, >= or ==. "
                "Put a name with spaces or signs in backquotes."
            ) from None

    def formula(self, node: ast.expr, depth: int = 0) -> Formula:
        if depth > limits.EXPRESSION_DEPTH:
            raise self.error(
                f"It is over {limits.EXPRESSION_DEPTH} operations deep. Compute it in the simulator."
            )

        def apply(function: Callable[..., Any], *nodes: ast.expr) -> Formula:
            self.plain &= function in (np.negative, np.positive)
            parts = [self.formula(part, depth + 1) for part in nodes]
            return lambda values: function(*[part(values) for part in parts])

        match node:
            case ast.Constant(int() | float() as number) if abs(number) < 1e308:
                return lambda values: float(number)
            case ast.Name(masked):
                name = self._masked[int(masked[1:])]
                self.names[name] = None
                return lambda values: values[name]
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return apply(_OPERATORS[type(operator)], left, right)
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return apply(_OPERATORS[type(sign)], operand)
            case ast.Call(ast.Name(masked), arguments, []):
                called = self._masked[int(masked[1:])]
                if called in _UNARY and len(arguments) == 1:
                    return apply(_UNARY[called], *arguments)
                if called in _FOLDS and arguments:
                    return apply(lambda *parts: reduce(_FOLDS[called], parts), *arguments)
                if called in _UNARY or called in _FOLDS:
                    raise self.error(f"{called}() has the wrong number of arguments.")
                raise self.error(
                    f'"{called}" is not a function. {suggest(called, [*_UNARY, *_FOLDS])} '
                    "If it is part of a name, put the name in backquotes."
                )
            case ast.Tuple():
                raise self.error(
                    "Write numbers with a decimal point and no commas, and one limit to a string."
                )
        raise self.error("Only names, numbers, + - * / ** % and functions such as sqrt() are allowed.")


@dataclass(frozen=True)
class Objective:
    """An output, a variable or a formula of them, to minimize or maximize."""

    text: str
    maximize: bool
    names: tuple[str, ...]
    value: Formula
    plain: bool


@dataclass(frozen=True)
class Constraint:
    """`left` compared with `right`. A limit written as `1 <= x <= 2` gives two."""

    text: str
    names: tuple[str, ...]
    left: Formula
    relation: str
    right: Formula
    plain: bool
    tolerance: float = 0.0

    def excess(self, values: Mapping[str, Any]) -> Any:
        """g, which holds at or below 0; for an equality h, which holds within the tolerance of 0."""
        left, right = self.left(values), self.right(values)
        excess = right - left if self.relation[0] == ">" else left - right
        return np.nextafter(excess, np.inf) if self.relation in ("<", ">") else excess

    def overrun(self, values: Mapping[str, Any]) -> Any:
        """At or below 0 where the limit holds, for an equality too."""
        excess = self.excess(values)
        return abs(excess) - self.tolerance if self.relation == "==" else excess

    def measured(self, values: Mapping[str, Any]) -> Any:
        """The side that is not a constant."""
        left = self.left(values)
        return left if np.ndim(left) else self.right(values)


def parse_objective(text: str, maximize: bool, declared: Container[str] = ()) -> Objective:
    parser = _Parser(text, declared)
    node = parser.parse(text)
    if isinstance(node, ast.Compare):
        raise parser.error("An objective has no comparison. Move it to the constraints.")
    value = parser.formula(node)
    if not parser.names:
        raise parser.error(f"An objective must {_NAME_ONE}")
    return Objective(text.strip(), maximize, tuple(parser.names), value, parser.plain)


_RELATIONS = {ast.LtE: "<=", ast.GtE: ">=", ast.Lt: "<", ast.Gt: ">", ast.Eq: "=="}
_PLUS_MINUS = r"(?:\+(?:\s*/\s*)?-|\u00b1)"
_TOLERANCE = re.compile(_PLUS_MINUS + r"\s*(\d*\.?\d+\.?(?:[eE][-+]?\d+)?)\s*$")


def parse_constraints(text: str, declared: Container[str] = ()) -> list[Constraint]:
    parser = _Parser(text, declared)
    stated = _TOLERANCE.search(text)
    node = parser.parse(text[: stated.start()] if stated else text)
    if isinstance(node, ast.Tuple):
        parser.formula(node)
    if not isinstance(node, ast.Compare) or any(type(op) not in _RELATIONS for op in node.ops):
        raise parser.error('A limit compares two sides with <=, >= or ==, such as "stress <= 250".')
    relations = [_RELATIONS[type(op)] for op in node.ops]
    sides = [parser.formula(side) for side in (node.left, *node.comparators)]
    if not parser.names:
        raise parser.error(f"A limit must {_NAME_ONE}")
    names, text = tuple(parser.names), text.strip()
    if relations == ["=="]:
        if not stated and re.search(_PLUS_MINUS, text):
            raise parser.error('A tolerance is one plain number at the end, such as "balance == 0 +- 1e-3".')
        tolerance = float(stated[1]) if stated else EQUALITY_TOLERANCE
        shown = text if stated else f"{text} +- {tolerance:g}"
        return [Constraint(shown, names, sides[0], "==", sides[1], parser.plain, tolerance)]
    if stated or "==" in relations:
        raise parser.error('Only a single equality takes a tolerance, such as "balance == 0 +- 1e-3".')
    if len(relations) == 1:
        return [Constraint(text, names, sides[0], relations[0], sides[1], parser.plain)]
    if len(relations) > 2 or relations[0][0] != relations[1][0]:
        raise parser.error('Write a range as "1 <= x <= 2", and any other limit on its own.')
    left, middle, right = (part.strip() for part in re.split(r"[<>]=?|[\u2264\u2265]", text))
    mirrored = relations[0].translate(str.maketrans("<>", "><"))
    return [
        *parse_constraints(f"{middle} {mirrored} {left}", declared),
        *parse_constraints(f"{middle} {relations[1]} {right}", declared),
    ]
