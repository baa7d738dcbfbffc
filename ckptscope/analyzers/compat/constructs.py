"""What a model is made of, in the terms of the converters' tables: an op with its dtype, or a layer with its traits.

The script that harvests those tables describes its probes with these same functions.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ckptscope.formats.dtypes import dtype_name
from ckptscope.formats.protos import NodeDef
from ckptscope.graphs.body import Body
from ckptscope.graphs.index import called_functions
from ckptscope.graphs.interface import Interface
from ckptscope.graphs.ops import ARGUMENT, RESULT
from ckptscope.graphs.wiring import Node, ancestors
from ckptscope.keras.classes import RECURRENT_LAYERS, present_kind
from ckptscope.keras.description import Component, Layer, Model
from ckptscope.keras.variables import is_channels_first, per_axis
from ckptscope.model.graph import attribute, node_name
from ckptscope.model.traversal import reachable

CHANNELS_FIRST, DYNAMIC = "channels_first", "dynamic"
# Freezing and inlining remove these before a converter looks at the ops.
_PLUMBING = frozenset(
    [ARGUMENT, RESULT, "Const", "Identity", "IdentityN", "NoOp", "Placeholder", "PlaceholderWithDefault",
     "VarHandleOp", "ReadVariableOp", "VariableV2", "PartitionedCall", "StatefulPartitionedCall"]
)  # fmt: skip
_TYPE_ATTRIBUTES = ("T", "dtype", "Tparams", "SrcT", "DstT", "element_dtype")


class Construct(NamedTuple):
    name: str  # an op, a layer's class, or a kind of setting such as `activation` or `policy`
    traits: tuple[str, ...]
    place: str
    is_constant: bool = False  # it does not depend on the inputs, so a converter may compute it in advance

    @property
    def key(self) -> str:
        return " ".join((self.name, *self.traits))


def op_traits(node: NodeDef, is_dynamic: bool) -> tuple[str, ...]:
    types = (attribute(node, name) for name in _TYPE_ATTRIBUTES)
    traits = [dtype_name(value.type) for value in types if value and value.type]
    if (layout := attribute(node, "data_format")) and layout.s.startswith(b"NC"):
        traits.append(CHANNELS_FIRST)
    return (*traits, DYNAMIC) if is_dynamic and node.op == "TensorListReserve" else tuple(traits)


def _varying(nodes: set[Node]) -> set[Node]:
    consumers: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in nodes:
        for source in node.inputs:
            consumers[source].append(node)
    inputs = (n for n in nodes if n.op in (ARGUMENT, "Placeholder") and "resource" not in op_traits(n.proto, False))
    return reachable(inputs, consumers.__getitem__)


def graph_constructs(interface: Interface) -> Iterator[Construct]:
    """Of the nodes that the outputs need."""
    index = interface.index
    declared = [
        interface.declared.get(tensor) or index.top.stored_shape(tensor) for tensor in interface.inputs.values()
    ]
    is_dynamic = any(shape is None or None in shape for shape in declared)
    pending: list[tuple[Body, Iterable[str]]] = [(index.top, map(node_name, interface.outputs.values()))]
    seen = set()
    while pending:
        body, targets = pending.pop()
        needed = ancestors(body.wiring.named(targets))
        varying = _varying(needed)
        for node in sorted(needed, key=lambda node: node.number):
            place, called = body.label(node.name), [name for _, name in called_functions(index.graph, node.proto)]
            for name in (name for name in called if name in index.graph.functions and name not in seen):
                seen.add(name)
                pending.append((inner := index.body(name), [*inner.results, "side effects"]))
            if _is_compiled(node):
                yield Construct("XLA function", (), place)
            elif node.op not in _PLUMBING and node.op not in index.graph.functions:
                traits = op_traits(node.proto, is_dynamic and not _is_fused_lstm(body))
                yield Construct(node.op, traits, place, node not in varying)


def _is_compiled(node: Node) -> bool:
    return bool((flag := attribute(node.proto, "_XlaMustCompile")) and flag.b)


def _is_fused_lstm(body: Body) -> bool:
    """Keras 2 marks its LSTM, and TFLite replaces that whole function."""
    implements = attribute(body.function_def, "api_implements")
    return bool(implements and implements.s.startswith(b"lstm"))


def _layer_traits(layer: Layer, is_dynamic: bool) -> Iterator[str]:
    arguments = layer.arguments
    if is_channels_first(layer) and "Dropout" not in layer.kind:
        yield CHANNELS_FIRST
    if arguments.get("groups") not in (None, 1) and "Conv" in layer.kind:
        yield "grouped"
    if any(rate not in (None, 1) for rate in per_axis(arguments.get("dilation_rate"), 1)):
        yield "dilated"
    if layer.kind == "GRU" and layer.get("reset_after"):
        yield "reset_after"
    if arguments.get("stateful"):
        yield "stateful"
    if arguments.get("mask_zero"):
        yield "masking"
    if layer.kind in RECURRENT_LAYERS and is_dynamic:
        yield DYNAMIC


def keras_constructs(model: Layer) -> Iterator[Construct]:
    is_dynamic = any(None in layer.input_shape for layer in model.walk() if layer.input_shape)
    for layer in (layer for layer in model.walk() if not isinstance(layer, Model)):
        yield Construct(
            present_kind(layer), ("custom",) if layer.is_custom else tuple(_layer_traits(layer, is_dynamic)), layer.name
        )
        if "float16" in (policy := layer.dtype_policy or "") or policy == "float64":
            yield Construct("policy", (policy,), layer.name)
        for key in ("activation", "recurrent_activation"):
            if (activation := layer.arguments.get(key)) not in (None, "linear"):
                yield Construct("activation", (activation if isinstance(activation, str) else "custom",), layer.name)
        for key, value in layer.arguments.items():
            if key.endswith(("_regularizer", "_constraint", "_initializer")) and isinstance(value, Component):
                yield Construct(key.rpartition("_")[2], (value.kind,), layer.name)
