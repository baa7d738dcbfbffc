"""The batch norms of a graph, fused or spelled out, and which statistics each uses."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ckptscope.graphs.body import Body
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.ops import ARGUMENT, BRANCH_OPS, MERGE_OPS, STORED_OPS, attribute_value
from ckptscope.graphs.wiring import Node, ancestors
from ckptscope.model.graph import READING_OPS

Mode = Literal["training", "inference", "switched"]
FUSED_NORM_OPS = frozenset({"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"})
_RESHAPING_OPS = frozenset({"Identity", "ReadVariableOp", "Squeeze", "Reshape", "ExpandDims", "Cast", "StopGradient"})
_INNER_SCOPES = re.compile(r"(/(batchnorm|cond)(_\d+)?)+$")
_CALL_NUMBER = re.compile(r"_\d+(?=/|$)")


class BatchNorm(NamedTuple):
    scope: str
    node: Node
    mode: Mode


def is_batch_statistic(node: Node) -> bool:
    return node.origin(_RESHAPING_OPS).op == "Mean"


def _mode(node: Node) -> Mode | None:
    if node.op in FUSED_NORM_OPS:
        return "training" if attribute_value(node.proto, "is_training") else "inference"
    if not node.inputs or (total := node.inputs[0]).op not in ("Add", "AddV2") or not total.inputs:
        return None
    variance = total.inputs[0].origin(_RESHAPING_OPS)
    if variance.op in MERGE_OPS or variance.op.endswith("If"):
        return "switched"
    return "training" if variance.op == "Mean" else "inference" if variance.op in {*STORED_OPS, ARGUMENT} else None


def batch_norms(body: Body) -> dict[str, BatchNorm]:
    """By scope. Layer and instance norms are built alike, and are among those in training mode."""
    found: dict[str, BatchNorm] = {}
    for node in body.wiring.with_op(FUSED_NORM_OPS | {"Rsqrt"}):
        if mode := _mode(node):
            scope = _INNER_SCOPES.sub("", node.name.rpartition("/")[0]) or node.name
            found[scope] = BatchNorm(scope, node, "switched" if scope in found and found[scope].mode != mode else mode)
    return found


def left_in_training(index: GraphIndex, outputs: Sequence[str]) -> list[str]:
    """The scopes of the batch norms that the top-level `outputs` need, and that ignore their moving statistics."""
    bodies = [index.top, *(index.body(name) for name in _plain_callees(index, outputs))]
    norms = [(body, norm) for body in bodies for norm in batch_norms(body).values() if norm.mode == "training"]
    if not norms:
        return []
    names = (node.name.rpartition("/") for node in index.top.wiring.with_op(STORED_OPS))
    layers = {_CALL_NUMBER.sub("", scope.rpartition("/")[2]) for scope, _, own in names if own == "moving_mean"}
    needed = index.run_by(outputs)

    def has_moving_statistics(norm: BatchNorm) -> bool:
        # Freezing drops them. The scale remains, and a layer norm does not hand its own to the fused op.
        scales = (node.origin(READING_OPS).name for node in norm.node.inputs[1:2])
        return _CALL_NUMBER.sub("", norm.scope.rpartition("/")[2]) in layers or any(
            n.endswith("/gamma") for n in scales
        )

    return [
        norm.scope for body, norm in norms if (body.function, norm.node.name) in needed and has_moving_statistics(norm)
    ]


def _plain_callees(index: GraphIndex, outputs: Sequence[str]) -> list[str]:
    """A branch in training mode has another beside it."""
    top = (node.proto for node in ancestors(index.top.wiring.named(outputs))) if index.graph.functions else ()
    return sorted(index.callees(top, only=lambda node: node.op not in BRANCH_OPS))
