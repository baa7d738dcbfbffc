"""TensorFlow's functions. The parameters have TensorFlow's names and defaults, so an unknown argument is refused."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.operators.algebra import arithmetic, arrays, constants, images
from ckptscope.keras.operators.algebra.constants import integer, listed
from ckptscope.keras.operators.algebra.core import apply, cast, ensure_dtype, operand
from ckptscope.keras.operators.algebra.expression import Expression, dimensions, dtype_of, product, rank
from ckptscope.keras.operators.algebra.table import BINARY, REDUCTIONS, UNARY
from ckptscope.keras.operators.sources.dialect import Dialect

Functions = dict[str, Callable[..., Any]]


def unary(name: str, x: Any) -> Any:
    return apply(name, x)


def binary(name: str, x: Any, y: Any) -> Any:
    return apply(name, x, y)


def like(name: str, input: Any, dtype: Any = None, optimize: bool = True) -> Any:
    return ensure_dtype(apply(name, input), dtype)


def constant(value: Any, dtype: Any = None, shape: Any = None, dtype_hint: None = None) -> Any:
    made = operand(value)
    made = (
        ensure_dtype(made, dtype)
        if isinstance(made, Expression) or dtype_of(made) == "int32"
        else constants.array(value, dtype)
    )
    return made if shape is None else arrays.reshape(made, shape) if rank(made) else arrays.full(shape, made)


def identity(input: Any) -> Any:
    """A new tensor, and so one without the mask of the old."""
    return arrays.get_item(input, ...) if isinstance(input, Expression) else input


def _reduce(function: Callable[..., Any], input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return function(input_tensor, axis, keepdims)


def _extreme(name: str, input: Any, axis: Any = None, output_type: Any = "int64") -> Any:
    return ensure_dtype(apply(name, input, axis=integer(axis or 0)), output_type)


def _concat(values: Any, axis: Any) -> Any:
    # Before 1.0 the axis came first.
    return arrays.concatenate(axis, values) if isinstance(values, int) else arrays.concatenate(values, axis)


def _where(condition: Any, x: Any, y: Any, *, dialect: Dialect) -> Any:
    is_vector = rank(operand(condition)) == 1 and rank(operand(x)) > 1
    if is_vector and not dialect.needs_release("tf.where"):
        return arithmetic.where_by_rows(condition, x, y)
    return apply("where", condition, x, y)


def _matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: None = None,
    grad_a: bool = False,
    grad_b: bool = False,
) -> Any:
    a = arrays.swap_axes(a) if transpose_a or adjoint_a else a
    return ensure_dtype(arithmetic.matmul(a, arrays.swap_axes(b) if transpose_b or adjoint_b else b), output_type)


def gather(params: Any, indices: Any, validate_indices: Any = None, axis: Any = None, batch_dims: int = 0) -> Any:
    if batch_dims:
        raise NoExactFormError("it gathers with batch_dims")
    return arrays.take(params, indices, axis or 0)


def one_hot(
    indices: Any, depth: Any, on_value: Any = None, off_value: Any = None, axis: Any = None, dtype: Any = None
) -> Any:
    if on_value is None and off_value is None:
        return arithmetic.one_hot(indices, depth, axis, dtype)
    on, off = 1 if on_value is None else on_value, 0 if off_value is None else off_value
    dtype = dtype or dtype_of(constants.array(off if on_value is None else on))
    return ensure_dtype(apply("where", arithmetic.one_hot(indices, depth, axis, "bool"), on, off), dtype)


def _get_item(tensor: Any, slice_spec: Any, var: None = None) -> Any:
    """A SlicingOpLambda stores each slice as a dict."""
    parts = slice_spec if isinstance(slice_spec, list | tuple) else [slice_spec]
    key = [slice(part["start"], part["stop"], part["step"]) if isinstance(part, dict) else part for part in parts]
    return arrays.get_item(tensor, key)


def _resize_2(
    images_: Any, size: Any, method: Any = "bilinear", preserve_aspect_ratio: bool = False, antialias: bool = False
) -> Any:
    _keeps_no_ratio(preserve_aspect_ratio)
    return images.resize(images_, size, method, half_pixel=True, antialias=antialias and method != "nearest")


def _resize_1(
    images_: Any, size: Any, method: Any = 0, align_corners: bool = False, preserve_aspect_ratio: bool = False
) -> Any:
    _keeps_no_ratio(preserve_aspect_ratio)
    method = ("bilinear", "nearest", "bicubic", "area")[method] if isinstance(method, int) else method
    return images.resize(images_, size, method, half_pixel=False, align_corners=align_corners)


def _keeps_no_ratio(preserve_aspect_ratio: bool) -> None:
    if preserve_aspect_ratio:
        raise NoExactFormError("it resizes with preserve_aspect_ratio")


def _resize(*args: Any, dialect: Dialect, **kwargs: Any) -> Any:
    is_old = "align_corners" in kwargs or ("antialias" not in kwargs and not dialect.needs_release("tf.image.resize"))
    return (_resize_1 if is_old else _resize_2)(*args, **kwargs)


def resize_by(
    method: str, images_: Any, size: Any, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    return images.resize(images_, size, method, half_pixel=half_pixel_centers, align_corners=align_corners)


def _convert_image_dtype(image: Any, dtype: Any, saturate: bool = False) -> Any:
    if dtype_of(image) is None or "float" not in dtype:
        raise NoExactFormError("it converts an image to integers, or from a dtype that the file does not tell")
    if not arithmetic.is_whole(image):
        return cast(image, dtype)
    return arithmetic.multiply(cast(image, dtype), 1 / np.iinfo(image.dtype).max)


def _normalize(tensor: Any, ord: Any = "euclidean", axis: Any = None) -> tuple[Any, Any]:
    norm = arithmetic.norm(tensor, ord, axis, True)
    return arithmetic.divide(tensor, norm), norm


def _last_name(function: str | None) -> str:
    return str(function).rpartition(".")[2]


# By the last part of the name, which means the same under tf, tf.math, tf.nn and tf.linalg.
FUNCTIONS: Functions = {
    **{_last_name(entry.function): partial(unary, name) for name, entry in UNARY.items()},
    **{_last_name(entry.function): partial(binary, name) for name, entry in BINARY.items()},
    **{f"reduce_{name}": partial(_reduce, partial(arithmetic.reduce, name)) for name in REDUCTIONS},
    **{name: partial(like, name) for name in ("ones_like", "zeros_like")},
    **{name: partial(_extreme, name) for name in ("argmax", "argmin")},
    **{name: partial(arithmetic.cumulate, name) for name in ("cumsum", "cumprod")},
    **{name: partial(images.move_blocks, name) for name in ("depth_to_space", "space_to_depth")},
    **dict.fromkeys(("divide", "realdiv"), arithmetic.divide),
    **dict.fromkeys(("divide_no_nan", "div_no_nan"), arithmetic.divide_no_nan),
    **dict.fromkeys(("floordiv", "floor_div"), arithmetic.floor_divide),
    **dict.fromkeys(("constant", "convert_to_tensor"), constant),
    **dict.fromkeys(("silu", "swish"), arithmetic.silu),
    **dict.fromkeys(("max_pool", "max_pool1d", "max_pool2d"), partial(images.pool, "max_pool")),
    **dict.fromkeys(("avg_pool", "avg_pool1d", "avg_pool2d"), partial(images.pool, "average_pool")),
    **dict.fromkeys(("local_response_normalization", "lrn"), images.local_response_normalization),
    "reduce_variance": partial(_reduce, arithmetic.variance),
    "reduce_std": partial(_reduce, arithmetic.deviation),
    "reduce_logsumexp": partial(_reduce, arithmetic.logsumexp),
    "atan2": lambda y, x: apply("arctan2", y, x),
    "mod": partial(binary, "mod"),
    "mul": arithmetic.multiply,
    "sub": arithmetic.subtract,
    "div": arithmetic.classic_divide,
    "scalar_mul": lambda scalar, x: arithmetic.multiply(scalar, x),
    "eq": lambda self, other: apply("equal", self, other),
    "ne": lambda self, other: apply("not_equal", self, other),
    "add_n": lambda inputs: reduce(arithmetic.add, listed(inputs)),
    "squared_difference": arithmetic.squared_difference,
    "logical_xor": arithmetic.logical_xor,
    "clip_by_value": lambda t, clip_value_min, clip_value_max: arithmetic.clip(t, clip_value_min, clip_value_max),
    "where": _where,
    "where_v2": lambda condition, x, y: apply("where", condition, x, y),
    "moments": arithmetic.moments,
    "norm": arithmetic.norm,
    "normalize": _normalize,
    "l2_normalize": arithmetic.l2_normalize,
    "softmax": lambda logits, axis=None: arithmetic.softmax(logits, axis),
    "log_softmax": lambda logits, axis=None: arithmetic.softmax(logits, axis, "log_softmax"),
    "log_sigmoid": arithmetic.log_sigmoid,
    "leaky_relu": lambda features, alpha=0.2: arithmetic.leaky_relu(features, alpha),
    "gelu": arithmetic.gelu,
    "bias_add": lambda value, bias, data_format=None: arithmetic.bias_add(value, bias, (data_format or "")[:2] == "NC"),
    "matmul": _matmul,
    "einsum": arithmetic.einsum,
    "tensordot": arithmetic.tensordot,
    "one_hot": one_hot,
    "cast": lambda x, dtype: cast(x, dtype),
    "to_float": lambda x: cast(x, "float32"),
    "to_int32": lambda x: cast(x, "int32"),
    "identity": identity,
    "ensure_shape": lambda x, shape: identity(x),
    "shape": lambda input, out_type=None: arrays.shape(input),
    "size": lambda input, out_type=None: operand(product(dimensions(input))),
    "rank": lambda input: rank(input),
    "zeros": lambda shape, dtype="float32", layout=None: arrays.full(shape, 0, dtype),
    "ones": lambda shape, dtype="float32", layout=None: arrays.full(shape, 1, dtype),
    "fill": lambda dims, value, layout=None: arrays.full(dims, value),
    "range": lambda start, limit=None, delta=1, dtype=None: arrays.arange(start, limit, delta, dtype),
    "broadcast_to": arrays.broadcast_to,
    "reshape": lambda tensor, shape: arrays.reshape(tensor, shape),
    "expand_dims": arrays.expand_dims,
    "squeeze": arrays.squeeze,
    "transpose": lambda a, perm=None, conjugate=False: arrays.transpose(a, perm),
    "matrix_transpose": lambda a, conjugate=False: arrays.swap_axes(a),
    "concat": _concat,
    "stack": arrays.stack,
    "unstack": arrays.unstack,
    "split": lambda value, num_or_size_splits, axis=0, num=None: arrays.split(value, num_or_size_splits, axis),
    "getitem": _get_item,
    "slice": arrays.slice_of,
    "strided_slice": arrays.strided_slice,
    "reverse": lambda tensor, axis: arrays.flip(tensor, constants.integers(axis)),
    "roll": arrays.roll,
    "tile": arrays.tile,
    "repeat": arrays.repeat,
    "pad": arrays.pad,
    "gather": gather,
    # The names that mean something else under their module.
    "linalg.transpose": lambda a: arrays.swap_axes(a),
    "image.resize": _resize,
    "image.resize_images": _resize_1,
    "image.resize_bilinear": partial(resize_by, "bilinear"),
    "image.resize_nearest_neighbor": partial(resize_by, "nearest"),
    "image.rgb_to_grayscale": lambda images_: images.to_grayscale(images_),
    "image.grayscale_to_rgb": lambda images_: arrays.repeat(images_, 3, -1),
    "image.per_image_standardization": images.standardize,
    "image.convert_image_dtype": _convert_image_dtype,
    "image.flip_left_right": lambda image: arrays.flip(image, -2),
    "image.flip_up_down": lambda image: arrays.flip(image, -3),
    "image.transpose": lambda image: arrays.swap_axes(image, -3, -2),
    "image.crop_to_bounding_box": lambda image, offset_height, offset_width, target_height, target_width: arrays.along(
        arrays.along(image, -3, slice(offset_height, offset_height + target_height)),
        -2,
        slice(offset_width, offset_width + target_width),
    ),
}
