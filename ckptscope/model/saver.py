"""What a TF1 graph's saver writes. That, not the graph's list of variables, is what its checkpoint holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ckptscope.formats import protos
from ckptscope.formats.dtypes import dtype_name
from ckptscope.model.graph import VARIABLE_OPS, Graph, attribute, data_inputs, node_name
from ckptscope.model.traversal import reachable

# The inputs before the tensors: the prefix, the names and, in two of them, the slice specs.
SAVE_OPS = {"SaveV2": 3, "SaveSlices": 3, "Save": 2}


class SavedEntry(NamedTuple):
    key: str
    slice_spec: str  # as "200 3 0,67:0,3"; empty for a whole tensor
    dtype: str
    variable: protos.NodeDef | None  # its node; None for a table or an iterator
    save_op: str  # each writes one shard, in the order of its entries


def save_ops(graph: Graph) -> list[protos.NodeDef]:
    """The save ops that the graph's `saver_def` runs; all of them where there is none."""
    start = node_name(graph.meta.saver_def.save_tensor_name) if graph.meta else ""
    if start not in graph.nodes:
        return [node for node in graph.graph_def.node if node.op in SAVE_OPS]

    def sources(name: str) -> Iterable[str]:
        node = graph.nodes.get(name)
        return () if node is None or node.op in SAVE_OPS else map(node_name, node.input)

    found = [node for name in reachable([start], sources) if (node := graph.nodes.get(name)) and node.op in SAVE_OPS]
    return sorted(found, key=lambda node: (len(node.name), node.name))


def constant_strings(graph: Graph, reference: str, count: int) -> list[str]:
    """The first `count` strings of the constant behind an input; empty ones where it stores none."""
    value = attribute(graph.origin(reference), "value")
    stored = [s.decode("utf-8", "surrogateescape") for s in value.tensor.string_val[:count]] if value else []
    return stored + (stored[-1:] or [""]) * (count - len(stored))


def saved_entries(graph: Graph) -> Iterator[SavedEntry]:
    for save in save_ops(graph):
        inputs, first = data_inputs(save), SAVE_OPS[save.op]
        values = inputs[first:]
        types = attribute(save, "dtypes") or attribute(save, "T")
        if not values or types is None:
            continue
        keys = constant_strings(graph, inputs[1], len(values))
        specs = constant_strings(graph, inputs[2], len(values)) if first == 3 else [""] * len(values)
        for key, spec, dtype, value in zip(keys, specs, types.list.type, values, strict=False):
            origin = graph.origin(value)
            variable = origin if origin is not None and origin.op in VARIABLE_OPS else None
            yield SavedEntry(key, spec, dtype_name(dtype), variable, save.name)
