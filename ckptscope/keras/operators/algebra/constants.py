"""Constants: checked as arguments, and computed with, within limits, since they come from a file."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ckptscope.formats.dtypes import is_float, is_integer, numpy_dtype
from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.description import leaves
from ckptscope.keras.operators.algebra.expression import Dimension, Expression, Size, Unknown

MAX_ELEMENTS = 1 << 20
DTYPES = frozenset({
    "bool", "float16", "bfloat16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32",
})  # fmt: skip
_IRREGULAR: dict[str, Any] = {
    "cast": lambda x, dtype: np.asarray(x).astype(numpy_dtype(dtype)),
    "get_item": lambda x, key: np.asarray(x)[tuple(key)],
    "reshape": lambda x, newshape: np.reshape(x, newshape),
    "tile": lambda x, repeats: np.tile(x, repeats),
    "concatenate": lambda *parts, axis: np.concatenate(parts, axis),
    "stack": lambda *parts, axis: np.stack(parts, axis),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "stop_gradient": lambda x: x,
}


def check_elements(count: float) -> None:
    if count > MAX_ELEMENTS:
        raise NoExactFormError(f"it makes a constant of more than the limit of {MAX_ELEMENTS:,} elements")


def dtype_named(dtype: Any) -> str:
    if not isinstance(dtype, str) or dtype not in DTYPES:
        raise NoExactFormError(
            f"it computes in {dtype if isinstance(dtype, str) else 'a dtype'}, which has no form here"
        )
    return dtype


def array(value: Any, dtype: str | None = None) -> Any:
    """As `tf.constant` makes it: Python's numbers get 32 bits."""
    if isinstance(value, list | tuple):
        check_elements(sum(np.size(leaf) for leaf in leaves(value)))
    made = np.asarray(value)
    if made.dtype.kind not in "biufV":
        raise NoExactFormError("it uses a constant that is no array of numbers")
    if dtype is None and not isinstance(value, np.ndarray | np.generic):
        is_narrow = made.dtype.kind == "i" and np.abs(made).max(initial=0) < 2**31
        dtype = "float32" if made.dtype.kind == "f" else "int32" if is_narrow else None
    return made.astype(numpy_dtype(dtype_named(dtype))) if dtype else made


def in_dtype(value: Any, dtype: str | None) -> Any:
    """A constant beside a tensor of `dtype`. A scalar becomes a Python number, which Keras 3 does not promote."""
    if np.ndim(value):
        return array(value, dtype)
    number = np.asarray(value).item()
    if dtype is None:
        return number
    return float(number) if is_float(dtype) else int(number) if is_integer(dtype) else bool(number)


def fold(operation: str, operands: list[Any], attributes: dict[str, Any], shape: tuple[Any, ...]) -> Any:
    """The operation's result for constants; None if numpy does not have it."""
    check_elements(math.prod(shape))
    function = _IRREGULAR.get(operation) or (
        None if operation in ("einsum", "resize") else getattr(np, operation, None)
    )
    if isinstance(attributes.get("axis"), list):
        attributes = {**attributes, "axis": tuple(attributes["axis"])}
    with np.errstate(all="ignore"):
        return function(*operands, **attributes) if function else None


def dimension(value: Any) -> Dimension:
    """An argument that is one whole number, perhaps known only at run time."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if isinstance(value, Expression) and value.shape == ():
        return Size(1, (Unknown(compute=lambda: value),))
    if isinstance(value, Size):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        return int(value)
    raise NoExactFormError("an argument that should be a whole number is something else")


def integer(value: Any) -> int:
    if not isinstance(size := dimension(value), int):
        raise NoExactFormError("an argument that Keras must know in advance is known only when the model runs")
    return size


def listed(value: Any) -> list[Any]:
    """An argument that is a list, or one item in place of it."""
    if isinstance(value, Expression) and value.shape != ():
        raise NoExactFormError("an argument that Keras must know in advance is known only when the model runs")
    return list(value) if isinstance(value, list | tuple) or getattr(value, "shape", None) else [value]


def integers(value: Any) -> list[int]:
    return [integer(item) for item in listed(value)]


def number(value: Any) -> float:
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if not isinstance(value, int | float):
        raise NoExactFormError("an argument that should be a fixed number is something else")
    return float(value)
