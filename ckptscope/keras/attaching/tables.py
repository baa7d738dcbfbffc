"""The vocabulary of a lookup layer in a SavedModel: in the checkpoint, among the graph's constants, or in an asset."""

from __future__ import annotations

from typing import Any

from ckptscope.keras.weight import Weight
from ckptscope.model.artifact import Artifact


def stored_vocabulary(artifact: Artifact, layer_node: int, is_inverted: bool) -> Weight | None:
    """The words in the order of their numbers, without the special ones. An inverted table maps numbers to words."""
    assert artifact.object_graph
    nodes = artifact.object_graph.nodes
    table = next(
        (nodes[layer_node].children[n] for n in ("lookup_table", "_table") if n in nodes[layer_node].children), None
    )
    if table is None:
        return None
    for attribute in nodes[table].attributes:
        keys, values = (artifact.tensors.get(f"{attribute.key}-{part}") for part in ("keys", "values"))
        if keys and values:
            return _in_order(keys.read().tolist(), values.read().tolist(), is_inverted)
    return _from_initializer(artifact, table, is_inverted)


def _from_initializer(artifact: Artifact, table: int, is_inverted: bool) -> Weight | None:
    graph = artifact.graph
    if not graph or not graph.meta or not artifact.keras or table >= len(graph.meta.object_graph_def.nodes):
        return None
    saved = graph.meta.object_graph_def
    functions = [
        saved.nodes[child.node_id].function
        for child in saved.nodes[table].children
        if child.local_name == "_initialize"
    ]
    names = [name for function in functions for name in function.concrete_functions]
    captured = [saved.nodes[n] for name in names[:1] for n in saved.concrete_functions[name].bound_inputs]
    for node in captured:
        if node.HasField("asset"):
            name = graph.meta.asset_file_def[node.asset.asset_file_def_index].filename
            read = artifact.keras.assets.get(name)
            return Weight.of(read().splitlines(), "string") if read else None
    held = (graph.constant(graph.nodes[name]) for node in captured if (name := node.constant.operation) in graph.nodes)
    columns = [tensor.read().ravel().tolist() for tensor in held if tensor]
    return _in_order(columns[0], columns[1], is_inverted) if len(columns) == 2 else None


def _in_order(keys: list[Any], values: list[Any], is_inverted: bool) -> Weight | None:
    words, numbers = (values, keys) if is_inverted else (keys, values)
    ordered = [word for _, word in sorted(zip(numbers, words, strict=False))]
    return (
        Weight.of(ordered, "string" if any(isinstance(word, bytes) for word in ordered) else "int64")
        if ordered
        else None
    )
