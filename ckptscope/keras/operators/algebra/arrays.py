"""Making, cutting and rearranging tensors, in terms of the table's operations. Arguments are checked here."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.operators.algebra import constants, shapes
from ckptscope.keras.operators.algebra.constants import dimension, integer, integers, listed
from ckptscope.keras.operators.algebra.core import apply, ensure_dtype, ones_along, operand
from ckptscope.keras.operators.algebra.expression import (
    Dimension,
    Expression,
    Size,
    axis_in,
    dimensions,
    dtype_of,
    product,
    quotient,
    rank,
    shape_of,
)

MAX_PARTS = 4096


def shape(x: Any) -> Any:
    sizes = dimensions(operand(x))
    return np.array(sizes, object if any(isinstance(size, Size) for size in sizes) else "int32")


def reshape(x: Any, target: Any) -> Any:
    x, sizes = operand(x), [dimension(size) for size in listed(target)]
    known = shape_of(x)
    if sizes.count(-1) > 1 or any(isinstance(size, int) and size < -1 for size in sizes):
        raise NoExactFormError("it reshapes to a shape that makes no sense")
    if known is not None and -1 in sizes and any(isinstance(size, Size) for size in sizes):
        rest = quotient(product(known), product(size for size in sizes if size != -1)) or Size()
        sizes = [rest if size == -1 else size for size in sizes]
    spelled = [size if isinstance(size, int) else -1 for size in sizes]
    if spelled.count(-1) <= 1:
        result = apply("reshape", x, newshape=spelled)
    elif known and known[0] == sizes[0] and spelled[1:].count(-1) == 1:
        result = apply("reshape_items", x, target_shape=spelled[1:])
    else:
        raise NoExactFormError("it reshapes to several sizes that are known only when the model runs")
    if isinstance(result, Expression):
        found = result.shape or [Size() for _ in sizes]
        final = tuple(other if size == -1 else size for size, other in zip(sizes, found, strict=True))
        return Expression(result.operation, result.operands, result.attributes, final, result.dtype)
    return result


def get_item(x: Any, key: Any) -> Any:
    x, parts = operand(x), list(key) if isinstance(key, list | tuple) else [key]
    if len(parts) == 1 and isinstance(parts[0], Expression) and parts[0].shape == () and parts[0].dtype != "bool":
        return take(x, parts[0], 0, wraps=True)
    parts = [_index(part) for part in parts]
    if any(isinstance(part, slice) and isinstance(part.stop, Size) for part in parts):
        parts, sizes = shapes.spelled_out(parts, rank(x)), iter(dimensions(x))
        parts = [part if part is None else _without_end(part, next(sizes)) for part in parts]
    return apply("get_item", x, key=parts)


def _index(part: Any) -> Any:
    if part is None or part is ...:
        return part
    if not isinstance(part, slice):
        if getattr(part, "ndim", 0):
            raise NoExactFormError("it indexes with an array")
        return integer(part)
    start, step = (None if bound is None else integer(bound) for bound in (part.start, part.step))
    if step == 0:
        raise NoExactFormError("it slices in steps of 0")
    step = None if step == 1 else step
    return slice(start if step else start or None, None if part.stop is None else dimension(part.stop), step)


def _without_end(part: Any, size: Dimension) -> Any:
    if not isinstance(part, slice) or not isinstance(part.stop, Size):
        return part
    if part.stop != size or (part.step or 1) < 0:
        raise NoExactFormError("it slices up to a place that is known only when the model runs")
    return slice(part.start, None, part.step)


def along(x: Any, axis: Any, part: Any) -> Any:
    """`part` of one axis. It needs no rank."""
    axis = axis_in(integer(axis), 32) - (32 if integer(axis) < 0 else 0)
    whole = [slice(None)]
    return get_item(x, [*whole * axis, part] if axis >= 0 else [..., part, *whole * (-axis - 1)])


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: None = None,
) -> Any:
    key: list[Any] = []
    steps = [1] * len(listed(begin)) if strides is None else listed(strides)
    for place, (start, stop, step) in enumerate(zip(listed(begin), listed(end), steps, strict=True)):
        bit = 1 << place
        if (ellipsis_mask | new_axis_mask) & bit:
            key.append(... if ellipsis_mask & bit else None)
        elif shrink_axis_mask & bit:
            key.append(start)
        else:
            key.append(slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step))
    return get_item(input_, key)


def slice_of(input_: Any, begin: Any, size: Any) -> Any:
    pairs = zip(integers(begin), map(dimension, listed(size)), strict=True)
    return get_item(
        input_, [slice(start, None if count == -1 else apply("add", count, start)) for start, count in pairs]
    )


def split(x: Any, sizes: Any, axis: Any) -> list[Any]:
    """Into that many equal parts, or parts of those sizes, of which one may be -1."""
    x = operand(x)
    if isinstance(sizes, list | tuple) or getattr(sizes, "shape", None):
        lengths = integers(sizes)
        if -1 in lengths:
            lengths[lengths.index(-1)] = integer(dimensions(x)[integer(axis)]) - sum(lengths) - 1
    else:
        length, left = divmod(integer(dimensions(x)[integer(axis)]), integer(sizes))
        if left:
            raise NoExactFormError("it splits an axis into parts that do not divide it")
        lengths = [length] * _parts(sizes)
    return split_at(x, list(itertools.accumulate(lengths))[:-1], axis)


def split_at(x: Any, places: Any, axis: Any) -> list[Any]:
    _parts(len(places))
    return [along(x, axis, slice(*ends)) for ends in itertools.pairwise([None, *integers(places), None])]


def _parts(count: Any) -> int:
    if integer(count) > MAX_PARTS:
        raise NoExactFormError(f"it cuts a tensor into more than the limit of {MAX_PARTS:,} parts")
    return integer(count)


def unstack(value: Any, num: Any = None, axis: Any = 0) -> list[Any]:
    count = dimensions(operand(value))[integer(axis)] if num is None else num
    return [along(value, axis, index) for index in range(_parts(count))]


def flip(x: Any, axis: Any) -> Any:
    for each in range(rank(x)) if axis is None else integers(axis):
        x = along(x, each, slice(None, None, -1))
    return x


def roll(input: Any, shift: Any, axis: Any) -> Any:
    for steps, each in zip(integers(shift), integers(axis), strict=True):
        if cut := -steps % integer(dimensions(input)[each]):
            input = concatenate(split_at(input, [cut], each)[::-1], each)
    return input


def concatenate(values: Any, axis: Any) -> Any:
    if not isinstance(values, list | tuple):
        return values
    return apply("concatenate", *values, axis=integer(axis)) if len(values) > 1 else values[0]


def stack(values: Any, axis: Any = 0) -> Any:
    if not isinstance(values, list | tuple):
        values = unstack(values)
    return apply("stack", *values, axis=integer(axis))


def expand_dims(input: Any, axis: Any) -> Any:
    return apply("expand_dims", input, axis=integer(axis))


def squeeze(input: Any, axis: Any = None) -> Any:
    x = operand(input)
    if axis is None or not listed(axis):
        if any(isinstance(size, Size) for size in dimensions(x)):
            # The result's rank depends on the batch: the source drops the batch axis of a single example.
            return Expression("squeeze", (x,), {"axis": None}, None, x.dtype)
        axis = [each for each, size in enumerate(dimensions(x)) if size == 1]
    axes = integers(axis)
    if len(axes) > 1:
        axes = sorted((axis_in(each, rank(x)) for each in axes), reverse=True)
    for each in axes:
        x = apply("squeeze", x, axis=each) if shape_of(x) and dimensions(x)[each] == 1 else along(x, each, 0)
    return x


def transpose(x: Any, axes: Any = None) -> Any:
    x = operand(x)
    order = list(range(rank(x)))[::-1] if axes is None else integers(axes)
    return apply("transpose", x, axes=[axis_in(axis, len(order)) for axis in order])


def swap_axes(x: Any, first: Any = -2, second: Any = -1) -> Any:
    order = list(range(rank(operand(x))))
    order[integer(first)], order[integer(second)] = order[integer(second)], order[integer(first)]
    return transpose(x, order)


def take(x: Any, indices: Any, axis: Any, wraps: bool = False) -> Any:
    """With `wraps`, negative indices count from the end. TensorFlow's gather fails on them."""
    x, indices = operand(x), operand(indices)
    if wraps:
        length = dimensions(x)[integer(axis)]
        indices = apply("where", apply("less", indices, 0), apply("add", indices, length), indices)
    return apply("take", x, ensure_dtype(indices, "int32"), axis=integer(axis))


def pad(tensor: Any, paddings: Any, mode: str = "constant", constant_values: Any = 0) -> Any:
    widths = [integers(pair) for pair in paddings]
    if mode.lower() not in ("constant", "reflect", "symmetric") or any(len(p) != 2 or min(p) < 0 for p in widths):
        raise NoExactFormError("it pads in a way that makes no sense")
    filling = {}
    if mode.lower() == "constant":
        filling["constant_values"] = constants.in_dtype(constants.number(constant_values), dtype_of(tensor))
    return apply("pad", tensor, pad_width=widths, mode=mode.lower(), **filling)


def full(sizes: Any, value: Any, dtype: str | None = None) -> Any:
    value = operand(value)
    return broadcast_to(ensure_dtype(value, dtype) if dtype or dtype_of(value) else constants.array(value), sizes)


def broadcast_to(input: Any, shape: Any) -> Any:
    x, sizes = operand(input), [dimension(size) for size in listed(shape)]
    present = (1,) * (len(sizes) - rank(x)) + dimensions(x)
    fixed = [size if isinstance(size, int) and had != size else 1 for size, had in zip(sizes, present, strict=True)]
    constants.check_elements(math.prod(fixed))
    factors = [np.ones(fixed, "int32")] if math.prod(fixed) != 1 or rank(x) < len(sizes) else []
    for axis, (size, had) in enumerate(zip(sizes, present, strict=True)):
        if isinstance(size, Size) and size != had:
            factors.append(get_item(_ones(size), [slice(None) if each == axis else None for each in range(len(sizes))]))
    for ones in factors:
        x = apply("logical_and" if dtype_of(x) == "bool" else "multiply", x, ensure_dtype(ones, dtype_of(x)))
    return x


def _ones(size: Size) -> Any:
    if len(size.unknowns) > 1 or size.factor < 0:
        raise NoExactFormError("it makes a tensor of a size that it computes when the model runs")
    ones = ones_along(size.unknowns[0])
    return ones if size.factor == 1 else apply("tile", ones, repeats=[size.factor])


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: str | None = None) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    first, stride = constants.number(start), constants.number(step)
    if dtype_of(stop) == "int32" or isinstance(stop, Size):
        stop = dimension(stop)
    if isinstance(stop, Size) and (first, stride) == (0, 1):
        return ensure_dtype(apply("subtract", apply("cumsum", _ones(stop), axis=0), 1), dtype)
    constants.check_elements((constants.number(stop) - first) / stride)
    is_whole = all(np.asarray(bound).dtype.kind == "i" for bound in (start, stop, step))
    return constants.array(
        np.arange(first, constants.number(stop), stride), dtype or ("int32" if is_whole else "float32")
    )


def tile(input: Any, multiples: Any) -> Any:
    x, counts = operand(input), [dimension(count) for count in listed(multiples)]
    if shape_of(x) is not None:
        counts = [1] * (rank(x) - len(counts)) + counts
    if any(count != 1 for count in counts if isinstance(count, int)):
        x = apply("tile", x, repeats=[count if isinstance(count, int) else 1 for count in counts])
    if all(isinstance(count, int) for count in counts):
        return x
    pairs = list(zip(counts, dimensions(x), strict=True))
    if any(isinstance(count, Size) and size != 1 for count, size in pairs):
        raise NoExactFormError("it tiles a number of times that is known only when the model runs")
    return broadcast_to(x, [count if isinstance(count, Size) else size for count, size in pairs])


def repeat(input: Any, repeats: Any, axis: Any = None) -> Any:
    x, axis = (reshape(input, [-1]), 0) if axis is None else (operand(input), integer(axis))
    if isinstance(count := dimension(repeats), int):
        return apply("repeat", x, repeats=count, axis=axis)
    return tile(x, [count if each == axis_in(axis, rank(x)) else 1 for each in range(rank(x))])
