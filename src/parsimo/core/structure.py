"""What a search can use of a formula's form: where it has kinks, and whether it is a sum of squares.

Both take a formula apart into an array of shape (designs, elements, parts), with any scenarios after the designs.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .arrays import Floats
from .formulas import Constant, Formula, Operation, Reduction

#: A sum of two terms with kinks has a piece for each pair of theirs, up to this many.
_MOST_PAIRS = 512


def pieces(formula: Formula, sign: float, values: Mapping[str, Any]) -> Floats:
    """Parts whose highest is `sign` times the formula, so that its outermost kinks lie between them."""
    highest = "max" if sign > 0 else "min"
    match formula:
        case Operation("negative", (a,)):
            return pieces(a, -sign, values)
        case Operation("next up", (a,)):
            return pieces(a, sign, values)
        case Operation("+" | "-" as symbol, (a, b)):
            return _pair_sums(pieces(a, sign, values), pieces(b, sign if symbol == "+" else -sign, values))
        case Operation("*", (Constant(c), a) | (a, Constant(c))) if _sign(c):
            return pieces(a, sign * _sign(c), values) * _whole(np.abs(c))
        case Operation("/", (a, Constant(c))) if _sign(c):
            return pieces(a, sign * _sign(c), values) / _whole(np.abs(c))
        case Operation("abs", (a,)) if sign > 0:
            return _side_by_side(pieces(a, 1, values), pieces(a, -1, values))
        case Operation(symbol, arguments) if symbol == highest:
            return _side_by_side(*(pieces(argument, sign, values) for argument in arguments))
        case Reduction(symbol, of) if symbol == highest:
            return _pooled(pieces(of, sign, values))
    return _whole(formula(values) if sign > 0 else -formula(values))


def _pair_sums(a: Floats, b: Floats) -> Floats:
    a, b = sorted((a, b), key=lambda parts: -parts.shape[-1])
    if b.shape[-1] > 1 and a.shape[-1] * b.shape[-1] > _MOST_PAIRS:
        b = b.max(axis=-1, keepdims=True)
    sums = a[..., None] + b[..., None, :]
    return sums.reshape(*sums.shape[:-2], a.shape[-1] * b.shape[-1])


def sum_of_squares(formula: Formula, sign: float) -> Formula:
    """What is left of `sign` times the formula without the outer steps that leave its minimum in place.

    `residuals` tells whether that is a sum of squares.
    """
    match formula:
        case Operation("negative", (a,)) | Operation("-", (Constant(), a)):
            return sum_of_squares(a, -sign)
        case Operation("+", (Constant(), a)) | Operation("+" | "-", (a, Constant())):
            return sum_of_squares(a, sign)
        case Operation("*", (Constant(c), a)) | Operation("*" | "/", (a, Constant(c))) if _sign(c):
            return sum_of_squares(a, sign * _sign(c))
        case Operation("sqrt" | "log" | "log10" | "exp", (a,)):
            return sum_of_squares(a, sign)
        case Operation("**", (a, Constant(c))) if _sign(c) > 0 and np.all(c % 2 != 0):
            return sum_of_squares(a, sign)
        case Reduction("rms") if sign > 0:
            return Operation("**", (formula, Constant(2.0)))
    return formula if sign > 0 else Operation("negative", (formula,))


def residuals(formula: Formula, values: Mapping[str, Any]) -> Floats | None:
    """Parts whose squares add up to the formula, or None if it has no such form."""
    match formula:
        case Constant(c) if np.all(c >= 0):
            return _whole(np.sqrt(c))
        case Operation("**", (a, Constant(c))) if np.all(c == 2):
            return _roots(a, values)
        case Operation("*", (a, b)) if a == b:
            return _roots(a, values)
        case Operation("+" | "*" | "/" as symbol, (a, b)):
            if (left := residuals(a, values)) is None or (right := residuals(b, values)) is None:
                return None
            if symbol == "+":
                return _side_by_side(left, right)
            if symbol == "*" and 1 in (left.shape[-1], right.shape[-1]):
                return left * right
            return left / right if right.shape[-1] == 1 else None
        case Reduction("sum" | "mean" as symbol, of) if (parts := residuals(of, values)) is not None:
            return _pooled(parts if symbol == "sum" else parts / np.sqrt(_pool_size(parts)))
    return None


def _roots(formula: Formula, values: Mapping[str, Any]) -> Floats:
    """Parts whose squares add up to the formula's square."""
    match formula:
        case Operation("abs", (a,)):
            return _roots(a, values)
        case Operation("sqrt", (a,)) if (parts := residuals(a, values)) is not None:
            return parts
        case Reduction("rms", of):
            parts = _roots(of, values)
            return _pooled(parts / np.sqrt(_pool_size(parts)))
    return _whole(formula(values))


def _sign(constant: float | Floats) -> int:
    """0 unless all its elements have the same one."""
    return int(np.all(constant > 0)) - int(np.all(constant < 0))


def _whole(value: Any) -> Floats:
    return np.atleast_2d(value)[..., None]


def _side_by_side(*groups: Floats) -> Floats:
    shape = np.broadcast_shapes(*(group.shape[:-1] for group in groups))
    return np.concatenate([np.broadcast_to(group, (*shape, group.shape[-1])) for group in groups], axis=-1)


def _pool_size(parts: Floats) -> int:
    """A reduction runs over the elements of an array, or over the scenarios of a scalar."""
    return int(parts.shape[1 if parts.shape[-2] == 1 else -2])


def _pooled(parts: Floats) -> Floats:
    """As the parts of one element."""
    leading = (len(parts), 1, 1)[: parts.ndim - 1] if parts.shape[-2] == 1 else (*parts.shape[:-2], 1)
    return parts.reshape(*leading, _pool_size(parts) * parts.shape[-1])
