"""What sets a node apart from others of its op, and shows in its inputs or hints. The op registry knows none of it."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Literal

from ckptscope.formats.dtypes import Shape, shape_of
from ckptscope.formats.schema import Message
from ckptscope.model.graph import attribute, node_name

Quirk = Literal["squares", "grouped", "picks_algorithm", "lowered"]

_MOST_STEPS = 32  # back from a node, since a damaged graph can loop
_FORWARDS = frozenset({"Identity", "ReadVariableOp", "Cast"})
_KEEPS_CHANNELS = _FORWARDS | {
    "BiasAdd", "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "MaxPool", "AvgPool", "SpaceToBatchND",
    "BatchToSpaceND", "Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Tanh", "Sigmoid",
}  # fmt: skip
_AUTO_SELECT = 3


class Body:
    """The nodes of a graph or of a function, by name once that is needed."""

    def __init__(self, nodes: Iterable[Message]) -> None:
        self._nodes = nodes

    @cached_property
    def _by_name(self) -> dict[str, Message]:
        return {node.name: node for node in self._nodes}

    def sources(self, node: Message, position: int, through: frozenset[str] = _FORWARDS) -> Iterable[Message]:
        """The node behind an input, then those behind it for as long as their ops are in `through`."""
        for _ in range(_MOST_STEPS):
            source = self._by_name.get(node_name(node.input[position])) if position < len(node.input) else None
            if source is None:
                return
            yield source
            if source.op not in through:
                return
            node, position = source, 0

    def shape(self, node: Message, position: int) -> Shape:
        return next(filter(None, map(_stored_shape, self.sources(node, position))), ())

    def integers(self, node: Message, position: int) -> list[int]:
        """The values of a small int32 constant."""
        for source in self.sources(node, position):
            if source.op == "Const" and (value := attribute(source, "value")) is not None:
                packed = value.tensor.tensor_content[:32]
                words = (packed[start : start + 4] for start in range(0, len(packed), 4))
                return [*value.tensor.int_val[:8], *(int.from_bytes(word, "little", signed=True) for word in words)]
        return []


def _stored_shape(node: Message) -> Shape:
    if node.op == "Const" and (value := attribute(node, "value")) is not None:
        return shape_of(value.tensor.tensor_shape)
    if node.op in ("Placeholder", "VarHandleOp", "VariableV2") and (value := attribute(node, "shape")) is not None:
        return shape_of(value.shape)
    value = attribute(node, "_output_shapes")
    return shape_of(value.list.shape[0]) if value is not None and value.list.shape else ()


def _channels(convolution: Message, body: Body) -> int | None:
    layout = attribute(convolution, "data_format")
    axis = 1 if layout is not None and layout.s == b"NCHW" else 3
    for source in body.sources(convolution, 0, _KEEPS_CHANNELS):
        sizes = body.integers(source, 1) if source.op == "Reshape" else _stored_shape(source)
        if len(sizes) == 4 and (sizes[axis] or 0) > 0:
            return sizes[axis]
        if source.op == "Conv2D" and len(kernel := body.shape(source, 1)) == 4:
            return kernel[3]
    return None


def _grouped(node: Message, body: Body) -> Quirk | None:
    kernel, channels = body.shape(node, 1), _channels(node, body)
    return "grouped" if len(kernel) == 4 and kernel[2] and channels and channels > kernel[2] else None


def _squares(node: Message, _: Body) -> Quirk | None:
    inputs = node.input
    return "squares" if len(inputs) > 1 and inputs[0] == inputs[1] else None


def _picks_algorithm(node: Message, body: Body) -> Quirk | None:
    return "picks_algorithm" if body.integers(node, 3) == [_AUTO_SELECT] else None


def _lowered(node: Message, _: Body) -> Quirk | None:
    flag = attribute(node, "_lower_using_switch_merge")
    return "lowered" if flag is not None and flag.b else None


DETECTORS: dict[str, Callable[[Message, Body], Quirk | None]] = {
    "Case": _lowered,
    "Conv2D": _grouped,
    "Mul": _squares,
    "StatelessRandomNormalV2": _picks_algorithm,
    "StatelessRandomUniformV2": _picks_algorithm,
    "StatelessRandomUniformIntV2": _picks_algorithm,
    "StatelessRandomUniformFullIntV2": _picks_algorithm,
    "StatelessTruncatedNormalV2": _picks_algorithm,
}
