"""What a TF1 graph says about the keys of its checkpoint."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ckptscope.model.graph import FORWARDING_OPS, VARIABLE_OPS, Graph, data_inputs, origin_name
from ckptscope.model.saver import saved_entries

_APPLY = re.compile(r"(Resource)?(Sparse)?Apply")
_GATHER_OPS = ("Gather", "GatherV2", "ResourceGather")
_PARTITION = re.compile(r"/(?:par)?t_\d+(?=/|$)")


@dataclass
class Evidence:
    """All by checkpoint key."""

    trained: set[str] = field(default_factory=set)  # updated by an Apply op
    trainable: set[str] = field(default_factory=set)
    slots: dict[str, tuple[str, str]] = field(default_factory=dict)  # the weight and the op
    settings: dict[str, str] = field(default_factory=dict)  # variables that an Apply op only reads, and the op
    averaged: set[str] = field(default_factory=set)
    steps: set[str] = field(default_factory=set)
    looked_up: set[str] = field(default_factory=set)
    other_saveables: set[str] = field(default_factory=set)  # saved, but no variable: tables and iterators


def without_partition(name: str) -> str:
    return _PARTITION.sub("", name)


def looked_up_nodes(graph: Graph) -> Iterator[str]:
    for node in graph.graph_def.node:
        if node.op in _GATHER_OPS and node.input and (table := graph.origin(node.input[0])) is not None:
            yield table.name


def gather_evidence(graph: Graph) -> Evidence:
    evidence, keys = Evidence(), {}
    for entry in saved_entries(graph):
        if entry.variable is not None:
            keys[entry.variable.name] = entry.key
        elif entry.key.endswith(("-keys", "-values", "-state")):
            evidence.other_saveables.add(entry.key)

    def key(node: str) -> str:
        return keys.get(node) or without_partition(node)

    evidence.trainable.update(map(key, graph.collected_nodes("trainable_variables")))
    evidence.averaged.update(map(key, graph.collected_nodes("moving_average_variables")))
    evidence.steps.update(map(key, graph.collected_nodes("global_step")))
    evidence.looked_up.update(map(key, looked_up_nodes(graph)))
    for node in graph.graph_def.node:
        if not _APPLY.match(node.op) or not (inputs := data_inputs(node)):
            continue
        weight = graph.origin(inputs[0], FORWARDING_OPS)
        if weight is None or weight.op not in VARIABLE_OPS:
            continue
        evidence.trained.add(key(weight.name))
        for reference in inputs[1:]:
            if (source := graph.origin(reference)) is not None and source.op in VARIABLE_OPS:
                if origin_name(graph.nodes, reference, FORWARDING_OPS) == source.name:
                    evidence.slots[key(source.name)] = key(weight.name), node.op
                else:
                    evidence.settings[key(source.name)] = node.op
    return evidence
