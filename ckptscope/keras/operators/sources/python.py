"""Python's operators and built-in functions, and what a Lambda computes with `math` and numpy."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.description import leaves
from ckptscope.keras.operators.algebra import arithmetic, arrays, constants
from ckptscope.keras.operators.algebra.core import apply, operand
from ckptscope.keras.operators.algebra.expression import Size, dimensions, dtype_of
from ckptscope.keras.operators.sources.tensorflow import Functions

MAX_ITEMS = 4096


class StoredList(list[Any]):
    """A list from the config, which was a list, a tuple or an array when the model was trained."""


def _logical(name: str, x: Any, y: Any) -> Any:
    if any(dtype_of(operand(each)) != "bool" and not isinstance(each, bool) for each in (x, y)):
        raise NoExactFormError("it computes with the bits of integers")
    return arithmetic.logical_xor(x, y) if name == "logical_xor" else apply(name, x, y)


def _power(base: float, exponent: float) -> Any:
    size = math.pow(base, exponent)  # it overflows at once where integers would grow without end
    return base**exponent if abs(size) > 1 else type(base * exponent)(size) if exponent >= 0 else size


# What each does to two Python numbers, and to anything else.
_OPERATORS: dict[type[ast.AST], tuple[Callable[..., Any], Callable[..., Any]]] = {
    ast.Add: (operator.add, arithmetic.add),
    ast.Sub: (operator.sub, arithmetic.subtract),
    ast.Mult: (operator.mul, arithmetic.multiply),
    ast.Div: (operator.truediv, arithmetic.divide),
    ast.FloorDiv: (operator.floordiv, arithmetic.floor_divide),
    ast.Mod: (operator.mod, partial(apply, "mod")),
    ast.Pow: (_power, partial(apply, "power")),
    ast.MatMult: (operator.matmul, arithmetic.matmul),
    ast.BitAnd: (operator.and_, partial(_logical, "logical_and")),
    ast.BitOr: (operator.or_, partial(_logical, "logical_or")),
    ast.BitXor: (operator.xor, partial(_logical, "logical_xor")),
    ast.Lt: (operator.lt, partial(apply, "less")),
    ast.LtE: (operator.le, partial(apply, "less_equal")),
    ast.Gt: (operator.gt, partial(apply, "greater")),
    ast.GtE: (operator.ge, partial(apply, "greater_equal")),
    ast.Eq: (operator.eq, partial(apply, "equal")),
    ast.NotEq: (operator.ne, partial(apply, "not_equal")),
}


def is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple)


def checked(items: Any) -> Any:
    """A list can hold another twice, so a few steps could make one without end."""
    for count, _ in enumerate(leaves([*items] if len(items) <= MAX_ITEMS else [0] * (MAX_ITEMS + 1))):
        if count >= MAX_ITEMS:
            raise NoExactFormError(f"it makes a list of more than the limit of {MAX_ITEMS:,} items")
    return items


def operate(kind: type[ast.AST], left: Any, right: Any) -> Any:
    on_numbers, on_tensors = _OPERATORS[kind]
    if is_number(left) and is_number(right):
        result = on_numbers(left, right)
        float(result)  # overflows where an integer has grown too far
        return result
    if all(is_sequence(each) or is_number(each) for each in (left, right)):
        return _on_sequences(kind, left, right)
    return on_tensors(left, right)


def _on_sequences(kind: type[ast.AST], left: Any, right: Any) -> Any:
    if any(isinstance(each, StoredList) for each in (left, right)) and tuple not in (type(left), type(right)):
        raise NoExactFormError("it computes with a stored list, which may have been a list or an array")
    if kind is ast.Add:
        return checked((*left, *right) if isinstance(left, tuple) else [*left, *right])
    if kind is ast.Mult:
        items, count = (left, right) if is_sequence(left) else (right, left)
        return checked(checked(items) * min(count, MAX_ITEMS + 1))
    raise NoExactFormError("it compares or divides lists")


def items_of(value: Any) -> list[Any]:
    return list(value) if is_sequence(value) else arrays.unstack(value)


def _whole(value: Any) -> Any:
    return value if isinstance(value, Size) else int(value if isinstance(value, int) else constants.number(value))


def _numpy_array(value: Any, dtype: Any = None) -> Any:
    made = operand(value)
    return constants.array(value, dtype or ("float64" if dtype_of(made) == "float32" else None))


def _on_constants(name: str, value: Any) -> Any:
    with np.errstate(all="ignore"):
        result = getattr(np, name)(_numpy_array(value) if is_sequence(value) else value)
    return result.item() if isinstance(result, np.generic) else result


def _range(*bounds: Any) -> list[int]:
    return list(checked(range(*map(constants.integer, bounds))))


FUNCTIONS: Functions = {
    "int": _whole,
    "float": constants.number,
    "len": lambda value: len(value) if is_sequence(value) else dimensions(value)[0],
    "list": items_of,
    "tuple": lambda value: tuple(items_of(value)),
    "range": _range,
    "slice": lambda *bounds: slice(*bounds),
    "abs": lambda value: abs(value) if is_number(value) else apply("abs", value),
    "pow": partial(operate, ast.Pow),
    "sum": lambda values: reduce(partial(operate, ast.Add), items_of(values)),
    "max": lambda *values: max(*values, key=constants.number),
    "min": lambda *values: min(*values, key=constants.number),
    **{f"math.{name}": partial(lambda function, x: function(constants.number(x)), getattr(math, name))
       for name in ("sqrt", "log", "exp", "floor", "ceil")},
    **{f"np.{name}": partial(_on_constants, name) for name in ("sqrt", "log", "exp", "floor", "ceil")},
    "np.prod": lambda values: reduce(partial(operate, ast.Mult), items_of(values)),
    "np.array": _numpy_array,
    "np.asarray": _numpy_array,
    "np.float32": lambda value: constants.array(value, "float32"),
    "np.arange": arrays.arange,
    "np.zeros": lambda shape, dtype="float64": arrays.full(constants.integers(shape), 0, dtype),
    "np.ones": lambda shape, dtype="float64": arrays.full(constants.integers(shape), 1, dtype),
}  # fmt: skip
