"""Removing objects from a checkpoint's object graph, and from the one that a SavedModel keeps beside it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, MutableMapping, Set

from ckptscope.formats.protos import SavedConcreteFunction, SavedObject, SavedObjectGraph, TrackableObjectGraph
from ckptscope.model import traversal
from ckptscope.model.object_graph import OBJECT_CONFIG, ObjectGraph
from ckptscope.readers.roles.objects import is_optimizer
from ckptscope.writers.rewrite.editing.body_editor import keep_only

# A table or an iterator stores its tensors under its attribute's key with one of these endings.
KEY_ENDINGS = ("", "-keys", "-values", "_STATE")
Objects = TrackableObjectGraph | SavedObjectGraph


def concrete_functions(node: SavedObject) -> list[str]:
    name = node.bare_concrete_function.concrete_function_name
    return [*node.function.concrete_functions, *([name] if name else [])]


def _references(graph: Objects, number: int, avoid: Set[int]) -> Iterator[int]:
    node = graph.nodes[number]
    yield from (child.node_id for child in node.children)
    yield from (s.slot_variable_node_id for s in node.slot_variables if s.original_variable_node_id not in avoid)
    if isinstance(node, SavedObject) and isinstance(graph, SavedObjectGraph):
        yield from (other.node_id for other in node.dependencies)
        for saveable in node.saveable_objects.values():
            yield from (saveable.save_function, saveable.restore_function)
        for name in filter(graph.concrete_functions.__contains__, concrete_functions(node)):
            yield from graph.concrete_functions[name].bound_inputs


def reachable(graph: Objects, start: int = 0, avoid: Set[int] = frozenset()) -> set[int]:
    known = range(len(graph.nodes))
    if start not in known:
        return {start}
    return traversal.reachable(
        [start], lambda n: (m for m in _references(graph, n, avoid) if m in known and m not in avoid)
    )


def stored_keys(attribute: TrackableObjectGraph.TrackableObject.SerializedTensor) -> list[str]:
    return [attribute.checkpoint_key + ending for ending in KEY_ENDINGS]


def forget_keys(graph: TrackableObjectGraph, keys: Set[str]) -> set[int]:
    """Takes out the attributes that `keys` belong to. Returns the nodes that are left with nothing."""
    emptied = set()
    for number, node in enumerate(graph.nodes):
        if any(not keys.isdisjoint(stored_keys(attribute)) for attribute in node.attributes):
            keep_only(node.attributes, lambda attribute: keys.isdisjoint(stored_keys(attribute)))
            if number and not (node.attributes or node.children or node.slot_variables):
                emptied.add(number)
    return emptied


def idle_optimizers(graph: TrackableObjectGraph, gone: Set[int]) -> set[int]:
    """The optimizers that can go too. One stays if it is the only way to a value, such as a weight or an average."""
    nodes = ObjectGraph(graph).nodes
    optimizers = {number for number, node in enumerate(nodes) if number and is_optimizer(node)}
    outside = reachable(graph, avoid=optimizers | gone)
    valued = {n for n, node in enumerate(nodes) if any(a.name != OBJECT_CONFIG for a in node.attributes)} - outside
    return {number for number in optimizers if valued.isdisjoint(reachable(graph, number, outside | gone))}


def twins(checkpoint: TrackableObjectGraph, saved: SavedObjectGraph) -> dict[int, int]:
    """For each node of the checkpoint's graph, the SavedModel's node that a restore pairs it with."""
    paired, pending = {0: 0}, [0] if checkpoint.nodes and saved.nodes else []
    holders, in_checkpoint, in_saved = [], range(len(checkpoint.nodes)), range(len(saved.nodes))
    while pending:
        number = pending.pop()
        theirs = {c.local_name: c.node_id for c in saved.nodes[paired[number]].children if c.node_id in in_saved}
        if checkpoint.nodes[number].slot_variables:
            holders.append(number)
        for child in checkpoint.nodes[number].children:
            if child.local_name in theirs and child.node_id not in paired and child.node_id in in_checkpoint:
                paired[child.node_id] = theirs[child.local_name]
                pending.append(child.node_id)
    for number in holders:
        slots = {(s.original_variable_node_id, s.slot_name): s for s in saved.nodes[paired[number]].slot_variables}
        for slot in checkpoint.nodes[number].slot_variables:
            twin = slots.get((paired.get(slot.original_variable_node_id, -1), slot.slot_name))
            if twin and twin.slot_variable_node_id in in_saved:
                paired.setdefault(slot.slot_variable_node_id, twin.slot_variable_node_id)
    return paired


def with_orphans(graph: Objects, gone: Set[int]) -> set[int]:
    """`gone`, and the nodes that only they led to."""
    return (reachable(graph) - reachable(graph, avoid=gone)) | gone


def functions_using(saved: SavedObjectGraph, gone: Set[int]) -> list[str]:
    """The functions of a SavedModel that stay, and have captured one of these nodes."""
    names = {child.node_id: child.local_name for node in saved.nodes for child in node.children}
    return [
        names.get(number, name)
        for number, node in enumerate(saved.nodes)
        for name in concrete_functions(node)
        if number not in gone and name in saved.concrete_functions
        if not gone.isdisjoint(saved.concrete_functions[name].bound_inputs)
    ]


def remove_objects(graph: Objects, gone: Set[int]) -> dict[int, int]:
    """Returns the new number of each node that stays."""
    places = {old: new for new, old in enumerate(n for n in range(len(graph.nodes)) if n not in gone)}

    def renumber(records: Iterable[object], *fields: str) -> None:
        for record in records:
            for field in fields:
                setattr(record, field, places.get(getattr(record, field), 0))

    for number in sorted(gone, reverse=True):
        del graph.nodes[number : number + 1]
    slot_fields = ("original_variable_node_id", "slot_variable_node_id")
    for node in graph.nodes:
        for edges in [node.children, node.dependencies] if isinstance(node, SavedObject) else [node.children]:
            keep_only(edges, lambda edge: edge.node_id in places)
            renumber(edges, "node_id")
        keep_only(node.slot_variables, lambda slot: all(getattr(slot, field) in places for field in slot_fields))
        renumber(node.slot_variables, *slot_fields)
        if isinstance(node, SavedObject):
            renumber(node.saveable_objects.values(), "save_function", "restore_function")
    functions: MutableMapping[str, SavedConcreteFunction] = getattr(graph, "concrete_functions", {})
    for name in list(functions):
        captured = functions[name].bound_inputs
        if all(number in places for number in captured):
            captured[:] = [places[number] for number in captured]
        else:
            del functions[name]
    return places
