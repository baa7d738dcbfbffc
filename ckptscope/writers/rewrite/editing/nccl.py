"""Nccl ops, which move data between GPUs, as the plain arithmetic that they do."""

from __future__ import annotations

from collections import defaultdict

from ckptscope.formats.protos import NodeDef
from ckptscope.graphs.ops import attribute_value
from ckptscope.model.graph import data_inputs
from ckptscope.writers.rewrite.editing.body_editor import BodyEditor, type_of

_REDUCTIONS = {"sum": "Add", "prod": "Mul", "min": "Minimum", "max": "Maximum"}


def replace_nccl(body: BodyEditor) -> list[str]:
    """Returns the nodes that it replaced. An all-reduce whose partners are in another graph stays."""
    groups = defaultdict(list)
    for node in body.with_op("NcclAllReduce"):
        groups[str(attribute_value(node, "shared_name"))].append(node)
    whole = [group for group in groups.values() if len(group) == attribute_value(group[0], "num_devices")]
    replaced = []
    for group in [*whole, *([node] for node in body.with_op("NcclReduce", "NcclBroadcast"))]:
        first, values = group[0], [reference for node in group for reference in data_inputs(node)]
        if values and (len(values) == 1 or attribute_value(first, "reduction") in _REDUCTIONS):
            result = _reduced(body, first, values)
            for node in group:
                body.forward(node, [result], [type_of(node)])
                replaced.append(body.label(node.name))
    return replaced


def _reduced(body: BodyEditor, node: NodeDef, values: list[str]) -> str:
    result = values[0]
    for value in values[1:]:
        result = body.compute(
            node, "reduce", _REDUCTIONS[attribute_value(node, "reduction")], [result, value], T=type_of(node)
        )
    return result
