"""What sets a node apart from others of its op, and shows in its inputs or hints. The op registry knows none of it."""

from collections.abc import Callable, Iterator
from typing import Literal

from ckptscope.formats.dtypes import Shape, shape_of
from ckptscope.formats.protos import NodeDef
from ckptscope.graphs.body import Body
from ckptscope.graphs.ops import attribute_value
from ckptscope.model.graph import attribute, node_name

Quirk = Literal["squares", "grouped", "picks_algorithm", "lowered", "sized_reserve", "empty_reserve"]

_MOST_STEPS = 32  # back from a node, since a damaged graph can loop
_FORWARDS = frozenset({"Identity", "ReadVariableOp", "Cast"})
_KEEPS_CHANNELS = _FORWARDS | {
    "BiasAdd", "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "MaxPool", "AvgPool", "SpaceToBatchND",
    "BatchToSpaceND", "Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Tanh", "Sigmoid",
}  # fmt: skip
_AUTO_SELECT = 3


def _sources(body: Body, node: NodeDef, position: int, through: frozenset[str] = _FORWARDS) -> Iterator[NodeDef]:
    """The node behind an input, then those behind it for as long as their ops are in `through`."""
    for _ in range(_MOST_STEPS):
        if position >= len(node.input) or (source := body.nodes.get(node_name(node.input[position]))) is None:
            return
        yield source
        if source.op not in through:
            return
        node, position = source, 0


def _shape(body: Body, node: NodeDef, position: int) -> Shape:
    return next(filter(None, map(_stored_shape, _sources(body, node, position))), ())


def _integers(body: Body, node: NodeDef, position: int) -> list[int]:
    """The values of a small int32 constant."""
    for source in _sources(body, node, position):
        if source.op == "Const" and (value := attribute(source, "value")) is not None:
            packed = value.tensor.tensor_content[:32]
            words = (packed[start : start + 4] for start in range(0, len(packed), 4))
            return [*value.tensor.int_val[:8], *(int.from_bytes(word, "little", signed=True) for word in words)]
    return []


def _stored_shape(node: NodeDef) -> Shape:
    if node.op == "Const" and (value := attribute(node, "value")) is not None:
        return shape_of(value.tensor.tensor_shape)
    if node.op in ("Placeholder", "VarHandleOp", "VariableV2") and (value := attribute(node, "shape")) is not None:
        return shape_of(value.shape)
    value = attribute(node, "_output_shapes")
    return shape_of(value.list.shape[0]) if value is not None and value.list.shape else ()


def _channels(convolution: NodeDef, body: Body) -> int | None:
    layout = attribute(convolution, "data_format")
    axis = 1 if layout is not None and layout.s == b"NCHW" else 3
    for source in _sources(body, convolution, 0, _KEEPS_CHANNELS):
        sizes = _integers(body, source, 1) if source.op == "Reshape" else _stored_shape(source)
        if len(sizes) == 4 and (sizes[axis] or 0) > 0:
            return sizes[axis]
        if source.op == "Conv2D" and len(kernel := _shape(body, source, 1)) == 4:
            return kernel[3]
    return None


def _grouped(node: NodeDef, body: Body) -> Quirk | None:
    kernel, channels = _shape(body, node, 1), _channels(node, body)
    return "grouped" if len(kernel) == 4 and kernel[2] and channels and channels > kernel[2] else None


def _squares(node: NodeDef, _: Body) -> Quirk | None:
    inputs = node.input
    return "squares" if len(inputs) > 1 and inputs[0] == inputs[1] else None


def _picks_algorithm(node: NodeDef, body: Body) -> Quirk | None:
    return "picks_algorithm" if _integers(body, node, 3) == [_AUTO_SELECT] else None


def _lowered(node: NodeDef, _: Body) -> Quirk | None:
    flag = attribute(node, "_lower_using_switch_merge")
    return "lowered" if flag is not None and flag.b else None


def _reserve_shapes(node: NodeDef, _: Body) -> Quirk | None:
    """What the writer stored for two unused outputs of a batch norm's gradient. Releases disagree outside training."""
    stored = attribute(node, "_output_shapes")
    if stored is None or len(stored.list.shape) < 4 or attribute_value(node, "is_training"):
        return None
    sizes = [dim.size for dim in stored.list.shape[3].dim]
    return "empty_reserve" if sizes == [0] else "sized_reserve" if sizes and sizes[0] > 0 else None


DETECTORS: dict[str, Callable[[NodeDef, Body], Quirk | None]] = {
    "Case": _lowered,
    "Conv2D": _grouped,
    "FusedBatchNormGrad": _reserve_shapes,
    "FusedBatchNormGradV2": _reserve_shapes,
    "FusedBatchNormGradV3": _reserve_shapes,
    "Mul": _squares,
    "StatelessRandomNormalV2": _picks_algorithm,
    "StatelessRandomUniformV2": _picks_algorithm,
    "StatelessRandomUniformIntV2": _picks_algorithm,
    "StatelessRandomUniformFullIntV2": _picks_algorithm,
    "StatelessTruncatedNormalV2": _picks_algorithm,
}
