"""Restoring as `tf.train.Checkpoint` does: by walking both object graphs at once. Keys play no part in it."""

from __future__ import annotations

from collections import defaultdict, deque

from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.keras.description import Layer
from ckptscope.keras.groups import holder_of, listed_children, named_children
from ckptscope.keras.ordering import places
from ckptscope.model.object_graph import ATTRIBUTES, ObjectGraph, ObjectNode
from ckptscope.model.tensor import Tensor

# A SavedModel of Keras lists its variables under these too. The model in memory has no such edges.
_EXPORT_EDGES = frozenset({"variables", "trainable_variables", "non_trainable_variables", "keras_api"})


def restore_by_object(saved: VariableSet, model: VariableSet) -> RestorePlan:
    assert saved.graph and model.graph
    plan = RestorePlan(saved, model, "object_graph")
    is_export = model.keras is not None and model.keras.layout == "saved_model"
    plan.bound = _bind(saved.graph, model.graph, _EXPORT_EDGES if is_export else frozenset())
    refused = _bind_slots(saved.graph, model.graph, plan.bound)
    sources, targets = _by_node(saved), _by_node(model)
    # Where two saved objects lead to one in the model, the first to arrive is restored.
    for receiver, giver in {receiver: giver for giver, receiver in reversed(plan.bound.items())}.items():
        given = sources.get(giver, {})
        if receiver in model.opaque:
            plan.consumed |= {source.name for source in given.values()}
        for attribute, target in targets.get(receiver, {}).items():
            if attribute in given:
                plan.assign(target, given[attribute])
    if refused:
        plan.refuse("legacy_optimizer", "an optimizer of Keras 2.11 or later refuses the slots of a legacy optimizer")
    elif len(plan.bound) == 1 and is_keras_model(model.graph) and not plan.consumed:
        plan.refuse("nothing_matched", "load_weights finds that nothing except the root object matches")
    return plan


def is_keras_model(graph: ObjectGraph) -> bool:
    """Whether `save_weights` wrote the graph, so that `load_weights` would do the restore."""
    root = graph.nodes[0].children
    return "save_counter" not in root and (root.get("root") == 0 or "layer-0" in root)


def _reachable(graph: ObjectGraph, hidden: frozenset[str]) -> set[int]:
    detours = {child for node in graph.nodes for name, child in node.children.items() if name in hidden}
    return {number for number, _, _ in graph.walk(avoid=frozenset(detours))} - detours


def _bind(saved: ObjectGraph, model: ObjectGraph, hidden: frozenset[str]) -> dict[int, int]:
    """Breadth first, in the order of the saved edges. Each saved node is bound once.

    A `hidden` edge leads only to what the model has no other way to.
    """
    proper = _reachable(model, hidden) if hidden else set()
    bound, pending = {0: 0}, deque([(0, False)])
    while pending:
        giver, is_detour = pending.popleft()
        edges = model.nodes[bound[giver]].children
        for name, child in saved.nodes[giver].children.items():
            if child not in bound and name in edges and not (is_detour and edges[name] in proper):
                bound[child] = edges[name]
                pending.append((child, is_detour or name in hidden))
    return bound


def _refuses_slots(optimizer: ObjectNode) -> bool:
    """The optimizers of Keras 2.11 to 2.x do. Those of Keras 3 pass over them."""
    return (
        optimizer.children.keys() >= {"_variables", "_iterations"} and "_trainable_variables" not in optimizer.children
    )


def _bind_slots(saved: ObjectGraph, model: ObjectGraph, bound: dict[int, int]) -> bool:
    """A slot is found by its optimizer, its variable and its name. Returns whether an optimizer refuses one."""
    refused = False
    for giver, receiver in list(bound.items()):
        if offered := [slot for slot in saved.nodes[giver].slots if slot.variable in bound]:
            optimizer = model.nodes[receiver]
            refused |= _refuses_slots(optimizer)
            slots = {(slot.variable, slot.name): slot.node for slot in optimizer.slots}
            for variable, name, node in offered:
                if (bound[variable], name) in slots:
                    bound.setdefault(node, slots[bound[variable], name])
    return refused


def _by_node(holder: VariableSet) -> dict[int, dict[str, Tensor]]:
    """Each node's tensors, by the end of their keys. One attribute can stand for several, as a table's does."""
    assert holder.graph
    by_path: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in holder.variables.items():
        path, _, attribute = key.rpartition(ATTRIBUTES)
        by_path[path][attribute] = tensor
    return {
        number: {node.variable.name: holder.variables[node.variable.key]}
        if node.variable and node.variable.key in holder.variables
        else by_path[node.attributes[0].key.rpartition(ATTRIBUTES)[0]]
        for number, node in enumerate(holder.graph.nodes)
        if node.attributes
    }


def restore_into_layers(saved: VariableSet, model: VariableSet) -> RestorePlan:
    """Where a Keras file stands for the model, its config tells the edges that Keras 2 would give it."""
    assert saved.graph and model.description
    plan, nodes = RestorePlan(saved, model, "layer_order"), saved.graph.nodes
    pending: list[tuple[Layer, ObjectNode]] = [(model.description, nodes[0])]
    done = set()
    for layer, node in pending:
        for name, weight in layer.weights.items() if layer not in done else ():
            holder, own = holder_of(layer, name, 2), name.rpartition("/")[2]
            edges = (nodes[node.children[holder]] if holder in node.children else node).children
            child = edges.get(f"adapt_{own}", edges.get(own)) if not holder or holder in node.children else None
            if child is not None and (found := nodes[child].variable) and found.key in saved.variables:
                plan.assign(weight.sources[0], saved.variables[found.key])
        weighted = [inner for inner in listed_children(layer)[1] if any(places(inner))]
        inside = named_children(layer) | {f"layer_with_weights-{n}": inner for n, inner in enumerate(weighted)}
        if layer not in done:
            pending += [(inner, nodes[node.children[edge]]) for edge, inner in inside.items() if edge in node.children]
        done.add(layer)
    return plan
