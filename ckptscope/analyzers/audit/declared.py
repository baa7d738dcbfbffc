"""The variables that a graph asks its checkpoint for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ckptscope.analyzers.audit.variable_set import ANY_SHAPE, VariableSet, declared
from ckptscope.formats.dtypes import Shape, dtype_name, shape_of
from ckptscope.formats.protos import NodeDef, SavedObject, TensorShapeProto
from ckptscope.model.graph import VARIABLE_OPS, Graph, attribute
from ckptscope.model.object_graph import Slot, assemble
from ckptscope.model.saver import SavedEntry, saved_entries
from ckptscope.model.tensor import Tensor
from ckptscope.readers.roles import named, objects


def declared_side(graph: Graph, path: str) -> VariableSet:
    if graph.meta and graph.meta.object_graph_def.nodes:
        return _of_objects(graph.meta.object_graph_def.nodes, path)
    entries = list(saved_entries(graph))
    found = [declared(path, entry.key, entry.dtype, _entry_shape(entry)) for entry in entries]
    variables = {tensor.name: tensor for tensor in found or _without_saver(graph, path) if tensor.name}
    named.classify(variables, graph)
    nodes = {entry.key: entry.variable for entry in entries if not entry.slice_spec} if entries else graph.nodes
    resources = frozenset(key for key, node in nodes.items() if node is not None and node.op == "VarHandleOp")
    return VariableSet(path, variables, resources=resources)


def _shape(proto: TensorShapeProto) -> Shape:
    return ANY_SHAPE if proto.unknown_rank else shape_of(proto)


def _node_shape(node: NodeDef | None) -> Shape:
    stored = attribute(node, "shape")
    # The oldest variable op spells an unknown shape like that of a scalar.
    if stored is None or (node is not None and node.op == "Variable" and not stored.shape.dim):
        return ANY_SHAPE
    return _shape(stored.shape)


def _entry_shape(entry: SavedEntry) -> Shape:
    sizes = entry.slice_spec.split()[:-1]
    if sizes and all(size.isdecimal() and len(size) < 20 for size in sizes):
        return tuple(map(int, sizes))
    return _node_shape(entry.variable)


def _without_saver(graph: Graph, path: str) -> Iterator[Tensor]:
    """What a default `Saver` would ask for."""
    known = {variable.variable_name.partition(":")[0]: variable for variable in graph.collected_variables("variables")}
    for name, node in graph.nodes.items():
        if node.op in VARIABLE_OPS and (name in known or not known) and (dtype := attribute(node, "dtype")):
            whole = known[name].save_slice_info_def if name in known else None
            if whole and whole.full_name:
                yield declared(path, whole.full_name, dtype_name(dtype.type), tuple(whole.full_shape))
            else:
                yield declared(path, name, dtype_name(dtype.type), _node_shape(node))


def _of_objects(nodes: Sequence[SavedObject], path: str) -> VariableSet:
    graph = assemble(
        [{child.local_name: child.node_id for child in node.children} for node in nodes],
        {
            number: [
                Slot(s.original_variable_node_id, s.slot_name, s.slot_variable_node_id) for s in node.slot_variables
            ]
            for number, node in enumerate(nodes)
        },
        {number: node.variable.name for number, node in enumerate(nodes) if node.HasField("variable")},
    )
    variables = {
        own.key: declared(path, own.key, dtype_name(saved.variable.dtype), _shape(saved.variable.shape))
        for node, saved in zip(graph.nodes, nodes, strict=True)
        if (own := node.variable)
    }
    objects.classify(variables, graph)
    return VariableSet(path, variables, graph)
