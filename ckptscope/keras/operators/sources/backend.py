"""The functions of `keras.backend` and `keras.activations` in Keras 1 and 2. Several differ from TensorFlow's."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.operators.algebra import arithmetic, arrays, images
from ckptscope.keras.operators.algebra.constants import integer, integers
from ckptscope.keras.operators.algebra.core import apply, cast, operand
from ckptscope.keras.operators.algebra.expression import dimensions, dtype_of, product, rank
from ckptscope.keras.operators.algebra.table import REDUCTIONS
from ckptscope.keras.operators.sources import tensorflow
from ckptscope.keras.operators.sources.dialect import Dialect
from ckptscope.keras.operators.sources.tensorflow import Functions

_PLAIN_ACTIVATIONS = ("tanh", "sigmoid", "softplus", "softsign")
_UNARY = ("abs", "square", "exp", "log", "sign", "sin", "cos", *_PLAIN_ACTIVATIONS)
_BINARY = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "maximum", "minimum")


def _statistic(function: Callable[..., Any], x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return function(cast(x, "float32") if dtype_of(x) == "bool" else x, axis, keepdims)


def _round(x: Any, *, dialect: Dialect) -> Any:
    if dialect.backend != "tensorflow":
        raise NoExactFormError(f"it rounds, and how {dialect.backend} rounds halves depends on its release")
    return apply("round", x)


def _batch_dot(x: Any, y: Any, axes: Any = None, *, dialect: Dialect) -> Any:
    if max(rank(x), rank(y)) > 3 and not dialect.is_tensorflow_2:
        raise NoExactFormError("K.batch_dot of more than three axes changed in Keras 2.2.5")
    first, second = [-1, -1 if rank(y) == 2 else -2] if axes is None else (integers(axes) * 2)[:2]
    result = arithmetic.contract(x, y, [first], [second], shares_batch=True)
    return arrays.expand_dims(result, 1) if rank(result) == 1 else result


def _is_channels_first(data_format: Any) -> bool:
    if data_format not in ("channels_first", "th", "channels_last", "tf"):
        raise NoExactFormError("it follows the data format of the machine, which the file does not tell")
    return data_format in ("channels_first", "th")


def _resize_images(
    x: Any, height_factor: Any, width_factor: Any, data_format: Any, interpolation: Any = "nearest", *, dialect: Dialect
) -> Any:
    if _is_channels_first(data_format):
        x = arrays.transpose(x, [0, 2, 3, 1])
        resized = _resize_images(x, height_factor, width_factor, "channels_last", interpolation, dialect=dialect)
        return arrays.transpose(resized, [0, 3, 1, 2])
    size = [product([dimensions(x)[axis], integer(factor)]) for axis, factor in ((1, height_factor), (2, width_factor))]
    is_old = interpolation == "nearest" or dialect.is_standalone or not dialect.needs_release("K.resize_images")
    return images.resize(x, size, interpolation, half_pixel=not is_old)


def _spatial_2d_padding(x: Any, padding: Any = ((1, 1), (1, 1)), data_format: Any = None) -> Any:
    rows, columns = padding
    none = [0, 0]
    return arrays.pad(
        x, [none, none, rows, columns] if _is_channels_first(data_format) else [none, rows, columns, none]
    )


def _bias_add(x: Any, bias: Any, data_format: Any = None) -> Any:
    if data_format is None and rank(x) > 2 and dimensions(x)[1] != dimensions(operand(bias))[0]:
        data_format = "channels_last"
    return arithmetic.bias_add(x, bias, rank(x) > 2 and _is_channels_first(data_format))


def _hard_sigmoid(x: Any, *, dialect: Dialect) -> Any:
    return arithmetic.hard_sigmoid(x, 1 / 6 if dialect.generation == 3 else 0.2)


def _relu(x: Any, alpha: Any = 0.0, max_value: Any = None, threshold: Any = 0.0, negative_slope: Any = 0.0) -> Any:
    return arithmetic.relu(x, alpha or negative_slope, max_value, threshold)


BACKEND: Functions = {
    **{name: partial(tensorflow.unary, name) for name in _UNARY},
    **{name: partial(tensorflow.binary, name) for name in _BINARY},
    **{name: partial(arithmetic.reduce, name) for name in REDUCTIONS},
    **{name: partial(tensorflow.like, name) for name in ("ones_like", "zeros_like")},
    "mean": partial(_statistic, partial(arithmetic.reduce, "mean")),
    "var": partial(_statistic, arithmetic.variance),
    "std": partial(_statistic, arithmetic.deviation),
    "logsumexp": arithmetic.logsumexp,
    "cumsum": lambda x, axis=0: arithmetic.cumulate("cumsum", x, axis),
    "cumprod": lambda x, axis=0: arithmetic.cumulate("cumprod", x, axis),
    "argmax": lambda x, axis=-1: apply("argmax", x, axis=integer(axis)),
    "argmin": lambda x, axis=-1: apply("argmin", x, axis=integer(axis)),
    "sqrt": lambda x: apply("sqrt", apply("maximum", x, 0)),
    "pow": lambda x, a: apply("power", x, a),
    "round": _round,
    "clip": lambda x, min_value, max_value: arithmetic.clip(x, min_value, max_value),
    "relu": arithmetic.relu,
    "elu": arithmetic.elu,
    "softmax": lambda x, axis=-1: arithmetic.softmax(x, axis),
    "hard_sigmoid": lambda x: arithmetic.hard_sigmoid(x, 0.2),
    "l2_normalize": lambda x, axis=None: arithmetic.l2_normalize(x, axis),
    "dot": arithmetic.dot,
    "batch_dot": _batch_dot,
    "bias_add": _bias_add,
    "switch": lambda condition, then_expression, else_expression: arithmetic.where_by_rows(
        condition, then_expression, else_expression
    ),
    "one_hot": lambda indices, num_classes: arithmetic.one_hot(indices, num_classes),
    "cast": lambda x, dtype: cast(x, dtype),
    "cast_to_floatx": lambda x: cast(x, "float32"),
    "identity": tensorflow.identity,
    "stop_gradient": lambda variables: apply("stop_gradient", variables),
    "epsilon": lambda: 1e-7,
    "floatx": lambda: "float32",
    "dtype": lambda x: dtype_of(x) or "unknown",
    "ndim": lambda x: rank(x),
    "shape": lambda x: arrays.shape(x),
    "int_shape": lambda x: dimensions(x),
    "constant": lambda value, dtype=None, shape=None: tensorflow.constant(value, dtype or "float32", shape),
    "zeros": lambda shape, dtype=None: arrays.full(shape, 0, dtype or "float32"),
    "ones": lambda shape, dtype=None: arrays.full(shape, 1, dtype or "float32"),
    "arange": lambda start, stop=None, step=1, dtype="int32": arrays.arange(start, stop, step, dtype),
    "reshape": lambda x, shape: arrays.reshape(x, shape),
    "flatten": lambda x: arrays.reshape(x, [-1]),
    "batch_flatten": lambda x: arrays.reshape(x, [dimensions(x)[0], product(dimensions(x)[1:])]),
    "expand_dims": lambda x, axis=-1: arrays.expand_dims(x, axis),
    "squeeze": lambda x, axis: arrays.squeeze(x, axis),
    "transpose": lambda x: arrays.transpose(x),
    "permute_dimensions": lambda x, pattern: arrays.transpose(x, pattern),
    "concatenate": lambda tensors, axis=-1: arrays.concatenate(tensors, axis),
    "stack": lambda x, axis=0: arrays.stack(x, axis),
    "slice": lambda x, start, size: arrays.slice_of(x, start, size),
    "reverse": lambda x, axes: arrays.flip(x, integers(axes)),
    "gather": lambda reference, indices: arrays.take(reference, indices, 0),
    "tile": lambda x, n: arrays.tile(x, n),
    "repeat": lambda x, n: arrays.tile(arrays.expand_dims(x, 1), [1, n, 1]),
    "repeat_elements": lambda x, rep, axis: arrays.repeat(x, rep, integer(axis)),
    "temporal_padding": lambda x, padding=(1, 1): arrays.pad(x, [[0, 0], (integers(padding) * 2)[:2], [0, 0]]),
    "spatial_2d_padding": _spatial_2d_padding,
    "resize_images": _resize_images,
}

ACTIVATIONS: Functions = {
    **{name: partial(tensorflow.unary, name) for name in (*_PLAIN_ACTIVATIONS, "selu", "relu6")},
    **dict.fromkeys(("swish", "silu"), lambda x: arithmetic.silu(x)),
    "linear": lambda x: x,
    "exponential": partial(tensorflow.unary, "exp"),
    "relu": _relu,
    "elu": arithmetic.elu,
    "gelu": lambda x, approximate=False: arithmetic.gelu(x, approximate),
    "softmax": BACKEND["softmax"],
    "hard_sigmoid": _hard_sigmoid,
    "mish": lambda x: arithmetic.multiply(x, apply("tanh", apply("softplus", x))),
}

_IMAGENET_MODES = {
    "caffe": ("vgg16", "vgg19", "resnet", "resnet50"),
    "tf": ("inception_v3", "inception_resnet_v2", "xception", "mobilenet", "mobilenet_v2", "nasnet", "resnet_v2"),
    "torch": ("densenet",),
}


def _preprocess(mode: str, x: Any, data_format: Any = None) -> Any:
    return images.imagenet_input(x, data_format, mode)


def _preprocess_in_mode(x: Any, data_format: Any = None, mode: Any = "caffe") -> Any:
    if mode not in _IMAGENET_MODES:
        raise NoExactFormError("it preprocesses in a mode that Keras does not have")
    return images.imagenet_input(x, data_format, mode)


APPLICATIONS: Functions = {
    "imagenet_utils.preprocess_input": _preprocess_in_mode,
    **{
        f"{module}.preprocess_input": partial(_preprocess, mode)
        for mode, modules in _IMAGENET_MODES.items()
        for module in modules
    },
    # These models preprocess inside.
    **{
        f"{module}.preprocess_input": lambda x, data_format=None: x
        for module in ("efficientnet", "efficientnet_v2", "mobilenet_v3", "convnext", "regnet", "resnet_rs")
    },
}
