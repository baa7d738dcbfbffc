"""Applies an operation to values: agrees on a dtype, computes what is constant, and finds the result's shape."""

from __future__ import annotations

from functools import cache, reduce
from typing import Any

import numpy as np

from ckptscope.formats.dtypes import is_float, item_size
from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.description import leaves
from ckptscope.keras.operators.algebra import constants
from ckptscope.keras.operators.algebra.expression import (
    Dimension,
    Expression,
    Size,
    Unknown,
    dtype_of,
    product,
    quotient,
    rank,
    shape_of,
)
from ckptscope.keras.operators.algebra.table import OPERATIONS

MAX_RANK = 16
# These move sizes around without looking at them.
_REARRANGING = frozenset({"get_item", "reshape", "expand_dims", "squeeze", "concatenate", "stack", "take"})
_ON_WHOLE_NUMBERS = frozenset({"add", "subtract", "multiply", "floor_divide", "mod", "maximum", "minimum"})


def operand(value: Any) -> Any:
    """A value as an expression, an array or a number."""
    if isinstance(value, Expression | bool | int | float):
        return value
    if isinstance(value, Size):
        return np.array(value, object)
    if isinstance(value, list | tuple) and any(map(_is_open, leaves(value))):
        return apply("stack", *value, axis=0)
    return value if _holds_sizes(value) else constants.array(value)


def _holds_sizes(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _is_open(value: Any) -> bool:
    return isinstance(value, Expression | Size) or _holds_sizes(value)


def apply(name: str, *values: Any, **attributes: Any) -> Any:
    operation, operands = OPERATIONS[name], [operand(value) for value in values]
    if any(map(_holds_sizes, operands)):
        if (result := _with_sizes(name, operands, attributes)) is not None:
            return result
        operands = [_measured(each) if _holds_sizes(each) else each for each in operands]
    conditions, data = (operands[:1], operands[1:]) if name == "where" else ([], operands)
    if conditions and not any(map(dtype_of, data)) and not any(isinstance(each, Expression) for each in data):
        data = [constants.array(each) for each in data]
    dtype = dtype_of(data[0]) if operation.takes == "any" else _common_dtype(data, operation.takes)
    if dtype is not None and dtype not in constants.DTYPES and (operation.takes != "any" or name == "cast"):
        constants.dtype_named(dtype)
    if operation.takes != "any":
        operands = [_as(each, "bool") for each in conditions] + [_as(each, dtype) for each in data]
    shapes = [shape_of(each) for each in operands]
    shape = None if None in shapes else operation.shape(*shapes, **attributes)
    if len(shape or ()) > MAX_RANK:
        raise NoExactFormError(f"it makes a tensor of more than {MAX_RANK} axes")
    dtype = attributes["dtype"] if name == "cast" else operation.gives or dtype
    tensors = [each for each in operands if isinstance(each, Expression)]
    if not tensors:
        if (folded := constants.fold(name, operands, attributes, shape or ())) is None:
            raise NoExactFormError(f"it applies {name} to constants alone")
        return constants.array(np.asarray(folded).tolist() if dtype is None else folded, dtype)
    if name == "stack":
        operands = [as_tensor(each, tensors[0], dtype) for each in operands]
    return Expression(name, tuple(operands), attributes, shape, dtype)


def _common_dtype(operands: list[Any], takes: str) -> str | None:
    """TensorFlow has only equal dtypes here, and Keras 3 takes the wider. A constant follows the tensors."""
    if takes == "bool":
        return "bool"
    tensors = [each for each in operands if isinstance(each, Expression)]
    typed = tensors or [each for each in operands if dtype_of(each)]
    dtypes = [dtype for dtype in map(dtype_of, typed) if dtype]
    if not dtypes:
        return None
    dtype = max(dtypes, key=lambda each: (is_float(each), each != "bool", item_size(each)))
    kinds = {np.asarray(each).dtype.kind for each in operands if not isinstance(each, Expression)}
    if not is_float(dtype) and dtype in constants.DTYPES and (takes == "float" or "f" in kinds):
        return "float32"
    return "int32" if dtype == "bool" and "i" in kinds else dtype


def _as(value: Any, dtype: str | None) -> Any:
    if not isinstance(value, Expression):
        return constants.in_dtype(value, dtype)
    return value if dtype is None or value.dtype in (dtype, None) else cast(value, dtype)


def cast(value: Any, dtype: Any) -> Any:
    return apply("cast", value, dtype=constants.dtype_named(dtype))


def ensure_dtype(value: Any, dtype: Any) -> Any:
    value = operand(value)
    return value if dtype is None or dtype_of(value) == dtype else cast(value, dtype)


def _with_sizes(name: str, operands: list[Any], attributes: dict[str, Any]) -> Any:
    """The result as sizes again, where it is one; else None."""
    if any(isinstance(each, Expression) or np.asarray(each).dtype.kind not in "iO" for each in operands):
        return None
    shape = OPERATIONS[name].shape(*map(shape_of, operands), **attributes)
    if name in _REARRANGING and not (name == "take" and _holds_sizes(operands[1])):
        result = constants.fold(name, operands, attributes, shape)
    elif name == "cast" and attributes["dtype"] in ("int32", "int64"):
        result = operands[0]
    elif name == "prod" and shape == ():
        result = product(operands[0].flat)
    elif name in _ON_WHOLE_NUMBERS and len(shape) <= 1:
        result = np.frompyfunc(lambda left, right: _arithmetic(name, left, right), 2, 1)(*operands)
    else:
        return None
    sizes = np.array(result, object)
    if sizes.size > MAX_RANK:
        raise NoExactFormError(f"it computes with more than {MAX_RANK} sizes at once")
    return sizes if any(isinstance(size, Size) for size in sizes.flat) else sizes.astype("int32")


def _arithmetic(name: str, left: Dimension, right: Dimension) -> Dimension:
    if not isinstance(left, Size) and not isinstance(right, Size):
        return int(apply(name, left, right))
    if name == "multiply":
        return product([left, right])
    if name == "floor_divide" and (exact := quotient(left, right)) is not None:
        return exact
    if name in ("add", "subtract") and right == 0:
        return left
    return Size(1, (Unknown(compute=cache(lambda: apply(name, _measure(left), _measure(right)))),))


def ones_along(unknown: Unknown) -> Any:
    """A vector of that many ones. Keras 3 has no operation that gives a shape, but one that copies it."""
    if unknown.axis_of is None:
        raise NoExactFormError("it makes a tensor of a size that it computes when the model runs")
    tensor, axis = unknown.axis_of
    line = apply("get_item", tensor, key=[slice(None) if each == axis else 0 for each in range(rank(tensor))])
    return cast(apply("ones_like", line), "int32")


def _measure(size: Dimension) -> Any:
    if not isinstance(size, Size):
        return size
    counts = [
        cast(unknown.compute(), "int32")
        if unknown.compute
        else apply("sum", ones_along(unknown), axis=None, keepdims=False)
        for unknown in size.unknowns
    ]
    return reduce(
        lambda left, right: apply("multiply", left, right), counts if size.factor == 1 else [*counts, size.factor]
    )


def _measured(sizes: Any) -> Any:
    if not sizes.ndim:
        return _measure(sizes.item())
    return apply("stack", *(_measured(np.array(row, object)) for row in sizes), axis=0)


def as_tensor(value: Any, anchor: Expression, dtype: str | None = None) -> Expression:
    """A value as an expression. A model has no node without an input, so a constant hangs on `anchor`."""
    value = operand(value)
    value = _measured(value) if _holds_sizes(value) else value
    if isinstance(value, Expression):
        return value
    value = constants.array(value, dtype)
    zero = apply("sum", ensure_dtype(apply("zeros_like", anchor), "float32"), axis=None, keepdims=False)
    zero.shape = ()
    tensor: Expression = apply(
        "logical_or" if dtype_of(value) == "bool" else "add", ensure_dtype(zero, dtype_of(value)), value
    )
    return tensor
