"""Nccl ops, which move data between GPUs, as the plain arithmetic that they do."""

from __future__ import annotations

from collections import defaultdict

from ckptscope.formats.schema import Message
from ckptscope.model.graph import data_inputs
from ckptscope.writers.rewrite.editing.scope import Scope, setting, type_of

_REDUCTIONS = {"sum": "Add", "prod": "Mul", "min": "Minimum", "max": "Maximum"}


def replace_nccl(scope: Scope) -> list[str]:
    """Returns the nodes that it replaced. An all-reduce whose partners are in another graph stays."""
    groups = defaultdict(list)
    for node in scope.with_op("NcclAllReduce"):
        groups[str(setting(node, "shared_name"))].append(node)
    whole = [group for group in groups.values() if len(group) == setting(group[0], "num_devices")]
    replaced = []
    for group in [*whole, *([node] for node in scope.with_op("NcclReduce", "NcclBroadcast"))]:
        first, values = group[0], [reference for node in group for reference in data_inputs(node)]
        if values and (len(values) == 1 or setting(first, "reduction") in _REDUCTIONS):
            result = _reduced(scope, first, values)
            for node in group:
                scope.forward(node, [result], [type_of(node)])
                replaced.append(scope.label(node.name))
    return replaced


def _reduced(scope: Scope, node: Message, values: list[str]) -> str:
    result = values[0]
    for value in values[1:]:
        result = scope.compute(
            node, "reduce", _REDUCTIONS[setting(node, "reduction")], [result, value], T=type_of(node)
        )
    return result
