"""Assignments that the outputs wait for, and that only training needs."""

from __future__ import annotations

import re

from ckptscope.graphs.batch_norm import FUSED_NORM_OPS
from ckptscope.graphs.ops import attribute_value
from ckptscope.graphs.scalars import COPYING_OPS
from ckptscope.graphs.wiring import Node, ancestors
from ckptscope.model.graph import FORWARDING_OPS, data_inputs
from ckptscope.model.traversal import reachable
from ckptscope.writers.convert.graph.draft import OUTPUTS, GraphDraft, become
from ckptscope.writers.rewrite.editing.body_editor import body_editors, control_inputs

_UPDATE_OP = re.compile(r"Assign(Sub|Add)?(VariableOp)?")
_AVERAGE = re.compile(r"AssignMovingAvg|AssignNewValue|MovingAverage|moving_(mean|var)")
_BLENDING_OPS = COPYING_OPS | {"Add", "AddV2", "Sub", "Mul", "Merge"}


def _is_average_update(node: Node) -> bool:
    """By TensorFlow's names, or because it blends a statistic of the batch with the old value."""
    target, value = node.inputs[0].origin(FORWARDING_OPS), node.inputs[1]
    if _AVERAGE.search(node.name) or _AVERAGE.search(target.name):
        return True
    blended = reachable([value], lambda other: other.inputs if other.op in _BLENDING_OPS else ())
    return target in blended and any(other.op == "Mean" or other.op in FUSED_NORM_OPS for other in blended)


def drop_updates(draft: GraphDraft) -> None:
    """Those of moving averages, and those of variables that an earlier freezing made constants of."""
    dropped = []
    for body in body_editors(draft.graph):
        if not (ops := set(filter(_UPDATE_OP.fullmatch, body.wiring.ops))):
            continue
        used, unread = body.wiring.consumers(), set()
        predicting = ancestors(body.wiring.nodes if body.function else body.wiring.named([OUTPUTS]))
        with body.editing():
            for node in body.wiring.with_op(ops):
                if len(node.inputs) != 2 or node not in predicting:
                    continue
                if node.inputs[0].origin(FORWARDING_OPS).op == "Const" or _is_average_update(node):
                    dropped.append(body.label(node.name))
                    if used[node] and body.function is None:
                        _give_new_value(node)
                    else:
                        unread.add(node.name)
        body.remove(unread)
    draft.record("left out, so that predicting updates no moving average", dropped)


def _give_new_value(node: Node) -> None:
    op, inputs = node.op.removeprefix("Assign") or "Identity", data_inputs(node.proto)
    inputs = inputs[1:] if op == "Identity" else inputs
    become(node.proto, op, [*inputs, *control_inputs(node.proto)], T=attribute_value(node.proto, "T"))
