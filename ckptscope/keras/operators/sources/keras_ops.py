"""`keras.ops`: as functions in a Lambda, and as the operations of a Keras 3 model, which have the same arguments."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.operators.algebra import arithmetic, arrays, images
from ckptscope.keras.operators.algebra.arithmetic import as_float
from ckptscope.keras.operators.algebra.constants import integer, integers, listed
from ckptscope.keras.operators.algebra.core import apply, cast, ensure_dtype, operand
from ckptscope.keras.operators.algebra.expression import axis_in, dimensions, dtype_of, rank
from ckptscope.keras.operators.algebra.table import BINARY, UNARY
from ckptscope.keras.operators.sources import tensorflow
from ckptscope.keras.operators.sources.tensorflow import Functions


def _binary(name: str, x1: Any, x2: Any) -> Any:
    if name in ("add", "multiply") and dtype_of(x1) == dtype_of(x2) == "bool":
        name = "logical_or" if name == "add" else "logical_and"
    return apply(name, x1, x2)


def _widened(x: Any) -> Any:
    return cast(x, "int32") if dtype_of(x) in ("bool", "int8", "uint8", "int16", "uint16") else x


def _total(name: str, x: Any, axis: Any = None, keepdims: Any = False, dtype: Any = None) -> Any:
    return arithmetic.reduce(name, ensure_dtype(_widened(x), dtype), axis, keepdims)


def _extreme(name: str, x: Any, axis: Any = None, keepdims: Any = False, initial: Any = None) -> Any:
    if dtype_of(x) == "bool":
        return arithmetic.reduce("any" if name == "max" else "all", x, axis, keepdims)
    result = arithmetic.reduce(name, x, axis, keepdims)
    return result if initial is None else apply(f"{name}imum", result, initial)


def _statistic(function: Callable[..., Any], x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return function(as_float(x), axis, keepdims)


def _flat_without(axis: Any, x: Any) -> tuple[Any, int]:
    return (arrays.reshape(x, [-1]), 0) if axis is None else (x, integer(axis))


def _place(name: str, x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    flat, along = _flat_without(axis, x)
    result = cast(apply(name, flat, axis=along), "int32")
    if not keepdims:
        return result
    return arrays.reshape(result, [1] * rank(x)) if axis is None else arrays.expand_dims(result, along)


def _cumulate(name: str, x: Any, axis: Any = None, dtype: Any = None) -> Any:
    return arithmetic.cumulate(name, *_flat_without(axis, ensure_dtype(_widened(x), dtype)))


def _round(x: Any, decimals: int = 0) -> Any:
    if not decimals:
        return apply("round", x)
    return arithmetic.divide(apply("round", arithmetic.multiply(x, 10.0**decimals)), 10.0**decimals)


def _expand_dims(x: Any, axis: Any) -> Any:
    axes = integers(axis)
    for each in sorted(axis_in(each, rank(x) + len(axes)) for each in axes) if len(axes) > 1 else axes:
        x = arrays.expand_dims(x, each)
    return x


def _move_axis(x: Any, source: Any, destination: Any) -> Any:
    count = rank(x)
    moves = {
        axis_in(to, count): axis_in(at, count) for at, to in zip(integers(source), integers(destination), strict=True)
    }
    rest = (axis for axis in range(count) if axis not in moves.values())
    return arrays.transpose(x, [moves[place] if place in moves else next(rest) for place in range(count)])


def _split(x: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    return (arrays.split if isinstance(indices_or_sections, int) else arrays.split_at)(x, indices_or_sections, axis)


def _pad(x: Any, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> Any:
    pairs = [pad_width] if isinstance(listed(pad_width)[0], int) else pad_width
    pairs = [(integers(pair) * 2)[:2] for pair in pairs]
    return arrays.pad(x, pairs * rank(x) if len(pairs) == 1 else pairs, mode, constant_values or 0)


def _broadcast_to(x: Any, shape: Any) -> Any:
    # A mask is broadcast to a shape that has None where its own has.
    present = (1,) * (len(shape) - rank(x)) + dimensions(x)
    if any(size is None and had == 1 for size, had in zip(shape, present, strict=True)):
        raise NoExactFormError("it broadcasts to a size that is not stored")
    return arrays.broadcast_to(x, [had if size is None else size for size, had in zip(shape, present, strict=True)])


def _take(x: Any, indices: Any, axis: Any = None) -> Any:
    flat, along = _flat_without(axis, x)
    return arrays.take(flat, indices, along, wraps=True)


def _normalize(x: Any, axis: Any = -1, order: Any = 2, epsilon: Any = None) -> Any:
    return arithmetic.divide(x, apply("maximum", _norm(x, order, axis, True), 1e-7 if epsilon is None else epsilon))


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    return arithmetic.norm(
        as_float(x), "euclidean" if ord is None else ord, list(range(rank(x))) if axis is None else axis, keepdims
    )


def _resize(
    images_: Any,
    size: Any,
    interpolation: Any = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: Any = None,
    fill_value: Any = None,
    data_format: Any = None,
) -> Any:
    images.channels_last(data_format)
    if crop_to_aspect_ratio or pad_to_aspect_ratio:
        raise NoExactFormError("it resizes and keeps the aspect ratio")
    return images.resize(
        images_, size, interpolation, half_pixel=True, antialias=antialias and interpolation != "nearest"
    )


def _pool(
    name: str, inputs: Any, pool_size: Any, strides: Any = None, padding: str = "valid", data_format: Any = None
) -> Any:
    return images.pool(name, inputs, pool_size, strides, padding, data_format)


FUNCTIONS: Functions = {
    **{name: partial(tensorflow.unary, name) for name in UNARY},
    **{name: partial(_binary, name) for name in BINARY},
    **{name: partial(tensorflow.like, name) for name in ("ones_like", "zeros_like")},
    **{name: partial(_total, name) for name in ("sum", "prod")},
    **{name: partial(_extreme, name.removeprefix("a")) for name in ("max", "min", "amax", "amin")},
    **{name: partial(arithmetic.reduce, name) for name in ("any", "all")},
    **{name: partial(_place, name) for name in ("argmax", "argmin")},
    **{name: partial(_cumulate, name) for name in ("cumsum", "cumprod")},
    **{name: partial(images.move_blocks, name) for name in ("depth_to_space", "space_to_depth")},
    **{name: partial(_pool, name) for name in ("max_pool", "average_pool")},
    **dict.fromkeys(("silu", "swish"), lambda x: arithmetic.silu(x)),
    **dict.fromkeys(("hard_silu", "hard_swish"), lambda x: arithmetic.multiply(x, arithmetic.hard_sigmoid(x, 1 / 6))),
    "absolute": partial(tensorflow.unary, "abs"),
    "true_divide": partial(_binary, "divide"),
    "floor_divide": lambda x1, x2: arithmetic.floor_divide(x1, x2),
    "divide_no_nan": lambda x1, x2: arithmetic.divide_no_nan(x1, x2),
    "logical_xor": lambda x1, x2: arithmetic.logical_xor(x1, x2),
    "log2": lambda x: arithmetic.divide(apply("log", x), math.log(2)),
    "log10": lambda x: arithmetic.divide(apply("log", x), math.log(10)),
    "round": _round,
    "clip": lambda x, x_min, x_max: arithmetic.clip(x, x_min, x_max),
    "where": lambda condition, x1, x2: apply("where", condition, x1, x2),
    "mean": partial(_statistic, partial(arithmetic.reduce, "mean")),
    "var": partial(_statistic, arithmetic.variance),
    "std": partial(_statistic, arithmetic.deviation),
    "logsumexp": partial(_statistic, arithmetic.logsumexp),
    "moments": lambda x, axes, keepdims=False, synchronized=False: arithmetic.moments(x, axes, None, keepdims),
    "norm": _norm,
    "normalize": _normalize,
    "softmax": lambda x, axis=-1: arithmetic.softmax(x, list(range(rank(x))) if axis is None else axis),
    "log_softmax": lambda x, axis=-1: arithmetic.softmax(
        x, list(range(rank(x))) if axis is None else axis, "log_softmax"
    ),
    "log_sigmoid": arithmetic.log_sigmoid,
    "hard_sigmoid": lambda x: arithmetic.hard_sigmoid(x, 1 / 6),
    "leaky_relu": lambda x, negative_slope=0.2: arithmetic.leaky_relu(x, negative_slope),
    "elu": arithmetic.elu,
    "gelu": lambda x, approximate=True: arithmetic.gelu(x, approximate),
    "matmul": lambda x1, x2: arithmetic.matmul(x1, x2),
    "dot": lambda x1, x2: arithmetic.dot(x1, x2),
    "tensordot": lambda x1, x2, axes=2: arithmetic.tensordot(x1, x2, axes),
    "einsum": arithmetic.einsum,
    "one_hot": lambda x, num_classes, axis=-1, dtype=None, sparse=False: arithmetic.one_hot(
        x, num_classes, axis, dtype
    ),
    "cast": lambda x, dtype: cast(x, dtype),
    "convert_to_tensor": lambda x, dtype=None, sparse=None, ragged=None: tensorflow.constant(x, dtype),
    "array": lambda x, dtype=None: tensorflow.constant(x, dtype),
    "copy": tensorflow.identity,
    "shape": lambda x: dimensions(operand(x)),
    "ndim": lambda x: rank(operand(x)),
    "zeros": lambda shape, dtype=None: arrays.full(shape, 0, dtype or "float32"),
    "ones": lambda shape, dtype=None: arrays.full(shape, 1, dtype or "float32"),
    "arange": lambda start, stop=None, step=None, dtype=None: arrays.arange(start, stop, step or 1, dtype),
    "broadcast_to": _broadcast_to,
    "reshape": lambda x, newshape: arrays.reshape(x, newshape),
    "ravel": lambda x: arrays.reshape(x, [-1]),
    "expand_dims": _expand_dims,
    "squeeze": lambda x, axis=None: arrays.squeeze(x, axis),
    "transpose": arrays.transpose,
    "swapaxes": lambda x, axis1, axis2: arrays.swap_axes(x, axis1, axis2),
    "moveaxis": _move_axis,
    "concatenate": lambda xs, axis=0: arrays.concatenate(xs, axis),
    "stack": lambda x, axis=0: arrays.stack(x, axis),
    "unstack": lambda x, num=None, axis=0: arrays.unstack(x, num, axis),
    "split": _split,
    "get_item": arrays.get_item,
    "slice": lambda inputs, start_indices, shape: arrays.slice_of(inputs, start_indices, shape),
    "flip": lambda x, axis=None: arrays.flip(x, axis),
    "roll": lambda x, shift, axis: arrays.roll(x, shift, axis),
    "tile": lambda x, repeats: arrays.tile(x, repeats),
    "repeat": lambda x, repeats, axis=None: arrays.repeat(x, repeats, axis),
    "pad": _pad,
    "take": _take,
    "resize": _resize,
}

_BY_CLASS = {name.replace("_", ""): name for name in FUNCTIONS}


def function_of_class(kind: str) -> str:
    """`true_divide` for `TrueDivide`."""
    return _BY_CLASS.get(kind.lower(), kind)
