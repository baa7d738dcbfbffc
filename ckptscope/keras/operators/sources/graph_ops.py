"""The ops of a graph: one in a TensorFlowOpLayer, or those that a Lambda in a SavedModel was traced to."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError

from ckptscope.formats.dtypes import dtype_name
from ckptscope.formats.protos import NodeDef
from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.description import Constant, Layer
from ckptscope.keras.operators.algebra import arithmetic, arrays, constants, images
from ckptscope.keras.operators.algebra.constants import integer
from ckptscope.keras.operators.algebra.core import apply, cast, ensure_dtype
from ckptscope.keras.operators.algebra.table import BINARY, REDUCTIONS, UNARY
from ckptscope.keras.operators.sources import tensorflow
from ckptscope.keras.operators.sources.names import sensible_arguments

Attributes = dict[str, Any]
MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def _plain(function: Callable[..., Any], *names: str) -> Callable[..., Any]:
    """An op that is `function` of its inputs, and of these attributes where the node has them."""
    return lambda given, *inputs: function(*inputs, **{name: given[name] for name in names if name in given})


def _reduction(name: str, given: Attributes, x: Any, axis: Any) -> Any:
    return arithmetic.reduce(name, x, axis, given.get("keep_dims"))


def _extreme(name: str, given: Attributes, x: Any, axis: Any) -> Any:
    return ensure_dtype(apply(name, x, axis=integer(axis)), given.get("output_type"))


def _matmul(given: Attributes, a: Any, b: Any) -> Any:
    a = arrays.swap_axes(a) if given.get("transpose_a") or given.get("adj_x") else a
    return arithmetic.matmul(a, arrays.swap_axes(b) if given.get("transpose_b") or given.get("adj_y") else b)


def _divide(x: Any, y: Any) -> Any:
    if arithmetic.is_whole(x, y):
        raise NoExactFormError("it divides integers and rounds towards zero")
    return arithmetic.divide(x, y)


_RESIZING = ("align_corners", "half_pixel_centers")
_POOLING = ("ksize", "strides", "padding", "data_format")

OPS: dict[str, Callable[..., Any]] = {
    **{str(entry.op): _plain(partial(apply, name)) for name, entry in (UNARY | BINARY).items()},
    **{str(entry.op): partial(_reduction, name) for name, entry in REDUCTIONS.items()},
    **dict.fromkeys(("MatMul", "BatchMatMul", "BatchMatMulV2"), _matmul),
    **dict.fromkeys(("Identity", "Snapshot", "EnsureShape"), _plain(tensorflow.identity)),
    "IdentityN": lambda given, *inputs: list(inputs),
    "AddV2": _plain(arithmetic.add),
    "AddN": lambda given, *inputs: reduce(arithmetic.add, inputs),
    "Div": _plain(_divide),
    "DivNoNan": _plain(arithmetic.divide_no_nan),
    "FloorDiv": _plain(arithmetic.floor_divide),
    "SquaredDifference": _plain(arithmetic.squared_difference),
    "Erfc": _plain(lambda x: arithmetic.subtract(1, apply("erf", x))),
    "ClipByValue": _plain(arithmetic.clip),
    "Select": _plain(arithmetic.where_by_rows),
    "SelectV2": _plain(partial(apply, "where")),
    "Softmax": _plain(partial(apply, "softmax")),
    "LogSoftmax": _plain(partial(apply, "log_softmax")),
    "LeakyRelu": lambda given, x: arithmetic.leaky_relu(x, given.get("alpha", 0.2)),
    "BiasAdd": lambda given, x, bias: arithmetic.bias_add(x, bias, given.get("data_format") == "NCHW"),
    "ArgMax": partial(_extreme, "argmax"),
    "ArgMin": partial(_extreme, "argmin"),
    "Cumsum": _plain(partial(arithmetic.cumulate, "cumsum"), "exclusive", "reverse"),
    "Cumprod": _plain(partial(arithmetic.cumulate, "cumprod"), "exclusive", "reverse"),
    "Einsum": lambda given, *inputs: arithmetic.einsum(given["equation"], *inputs),
    "OneHot": lambda given, *inputs: tensorflow.FUNCTIONS["one_hot"](*inputs, given.get("axis"), given["T"]),
    "Cast": lambda given, x: cast(x, given["DstT"]),
    "Shape": _plain(arrays.shape),
    "Size": _plain(tensorflow.FUNCTIONS["size"]),
    "Rank": _plain(tensorflow.FUNCTIONS["rank"]),
    "Fill": lambda given, sizes, value: arrays.full(sizes, value, given["T"]),
    "Range": lambda given, start, stop, step: arrays.arange(start, stop, step, given.get("Tidx", "int32")),
    "BroadcastTo": _plain(arrays.broadcast_to),
    "Reshape": _plain(arrays.reshape),
    "ExpandDims": _plain(arrays.expand_dims),
    "Squeeze": lambda given, x: arrays.squeeze(x, given.get("squeeze_dims")),
    "Transpose": _plain(arrays.transpose),
    "ConcatV2": lambda given, *inputs: arrays.concatenate(inputs[:-1], inputs[-1]),
    "Pack": lambda given, *inputs: arrays.stack(inputs, given.get("axis", 0)),
    "Unpack": _plain(arrays.unstack, "num", "axis"),
    "Split": lambda given, axis, x: arrays.split(x, given["num_split"], axis),
    "SplitV": _plain(arrays.split),
    "Slice": _plain(arrays.slice_of),
    "StridedSlice": _plain(arrays.strided_slice, *MASKS),
    "ReverseV2": _plain(arrays.flip),
    "Roll": _plain(arrays.roll),
    "Tile": _plain(arrays.tile),
    "Pad": _plain(arrays.pad),
    "PadV2": lambda given, x, paddings, value: arrays.pad(x, paddings, "constant", value),
    "MirrorPad": _plain(arrays.pad, "mode"),
    "GatherV2": lambda given, x, indices, axis: tensorflow.gather(x, indices, None, axis, given.get("batch_dims", 0)),
    "ResizeBilinear": _plain(partial(tensorflow.resize_by, "bilinear"), *_RESIZING),
    "ResizeNearestNeighbor": _plain(partial(tensorflow.resize_by, "nearest"), *_RESIZING),
    "DepthToSpace": _plain(partial(images.move_blocks, "depth_to_space"), "block_size", "data_format"),
    "SpaceToDepth": _plain(partial(images.move_blocks, "space_to_depth"), "block_size", "data_format"),
    "MaxPool": _plain(partial(images.pool, "max_pool"), *_POOLING),
    "AvgPool": _plain(partial(images.pool, "average_pool"), *_POOLING),
    "LRN": _plain(images.local_response_normalization, "depth_radius", "bias", "alpha", "beta"),
}


def apply_op(node: NodeDef, inputs: list[Any]) -> Any:
    if node.op not in OPS:
        what = "draws random numbers" if "Random" in node.op else "has no counterpart among Keras's operations"
        raise NoExactFormError(f"it runs the op {node.op}, which {what}")
    with sensible_arguments(node.op):
        return OPS[node.op](_attributes(node), *inputs)


def _attributes(node: NodeDef) -> Attributes:
    given: Attributes = {}
    for name, value in node.attr.items():
        match value.WhichOneof("value"):
            case "i" | "f" | "b" as field:
                given[name] = getattr(value, field)
            case "s":
                given[name] = value.s.decode("utf-8", "replace")
            case "type":
                given[name] = dtype_name(value.type)
            case "list":
                given[name] = list(value.list.i)
    return given


def apply_op_layer(layer: Layer, tensors: list[Any]) -> Any:
    """A TensorFlowOpLayer: its constants go between its tensors, by position."""
    stored, node = layer.arguments.get("node_def"), NodeDef()
    with sensible_arguments("its op"):
        try:
            if isinstance(stored, dict):
                json_format.ParseDict(stored, node, ignore_unknown_fields=True)
            else:  # TensorFlow 1.14 stores the message's bytes as text
                node.ParseFromString(str(stored).encode())
        except (json_format.ParseError, DecodeError):
            raise NoExactFormError("its node_def is damaged") from None
        inputs = list(tensors)
        for position, value in sorted((int(key), value) for key, value in (layer.get("constants") or {}).items()):
            inputs.insert(position, constants.array(value.value if isinstance(value, Constant) else value))
    return apply_op(node, inputs)
