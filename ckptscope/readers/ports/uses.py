"""Which ops of a port's graph take each of its tensors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ckptscope.model.tensor import Tensor, Use

# They hand on their first input with the same values, to within rounding.
_PASSING_OPS = frozenset(["DEQUANTIZE", "DENSIFY", "CAST", "DequantizeLinear", "QuantizeLinear", "Cast", "Identity"])


class PortNode(NamedTuple):
    op: str
    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    attributes: Mapping[str, int | float] = {}


def in_order_of_use(tensors: Iterable[tuple[Hashable, Tensor]], nodes: Sequence[PortNode]) -> dict[str, Tensor]:
    """Sets the `uses` of tensors, which come with the keys by which nodes refer to them. Unused ones go last."""
    origins = {node.outputs[0]: node.inputs[0] for node in nodes if _passes(node)}
    uses: dict[Hashable, list[Use]] = defaultdict(list)
    for number, node in enumerate(nodes):
        attributes = tuple(node.attributes.items())
        for position, key in enumerate(node.inputs):
            if position or not _passes(node):
                for _ in range(8):  # a damaged graph can loop
                    key = origins.get(key, key)
                uses[key].append(Use(node.op, position, number, attributes))
    shared = {key: tuple(found) for key, found in uses.items()}
    listed = []
    for key, tensor in tensors:
        tensor.uses = shared.get(key, ())
        listed.append(tensor)
    listed.sort(key=lambda tensor: (tensor.uses[0].node, tensor.uses[0].position) if tensor.uses else (len(nodes), 0))
    return {tensor.name: tensor for tensor in listed}


def _passes(node: PortNode) -> bool:
    return node.op in _PASSING_OPS and bool(node.inputs and node.outputs)
