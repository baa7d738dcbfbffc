"""The object graph that `tf.train.Checkpoint` would save for a live object, without saving it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.live.variables import describe, is_variable, own_name, tensor_of
from ckptscope.model.object_graph import Slot, assemble
from ckptscope.readers.roles import objects


def _slots(optimizer: Any, variables: list[Any]) -> Iterator[tuple[Any, str, Any]]:
    for name in optimizer.get_slot_names():
        for variable in variables:
            try:
                slot = optimizer.get_slot(variable, name)
            except (AttributeError, KeyError):  # it does not train that variable
                continue
            if slot is not None:
                yield variable, name, slot


def _has_other_state(node: Any) -> bool:
    """Whether it saves something that is no variable, as a table or an iterator does."""
    hooks = ("_serialize_to_tensors", "_gather_saveables_for_checkpoint")
    own_classes = [kind for kind in type(node).__mro__ if kind.__name__ != "Trackable"]
    return any(hook in vars(kind) for kind in own_classes for hook in hooks)


def trackable_side(model: Any) -> VariableSet:
    import tensorflow as tf

    # The saver's view knows the edges that a Checkpoint adds to its root. No public call lists those.
    view = (model if isinstance(model, tf.train.Checkpoint) else tf.train.Checkpoint(root=model))._saver._graph_view
    nodes, numbers = [view.root], {id(view.root): 0}

    def number_of(node: Any) -> int:
        if id(node) not in numbers:
            numbers[id(node)] = len(nodes)
            nodes.append(node)
        return numbers[id(node)]

    # `nodes` grows while it is read, which makes the walk breadth first.
    children = [{name: number_of(child) for name, child in view.list_children(node)} for node in nodes]
    if not hasattr(model, "load_weights") and children[0].get("root") == 0:
        del children[0]["root"]  # it would mark the graph as one that `load_weights` restores
    reached = [node for node in nodes if is_variable(node)]
    slots = {
        number: [Slot(number_of(variable), name, number_of(slot)) for variable, name, slot in _slots(node, reached)]
        for number, node in enumerate(nodes[:])
        if hasattr(type(node), "get_slot_names")
    }
    children += [{} for _ in nodes[len(children) :]]
    graph = assemble(
        children, slots, {number: own_name(node) for number, node in enumerate(nodes) if is_variable(node)}
    )
    variables = {
        own.key: tensor_of(own.key, [node])
        for node, stored in zip(nodes, graph.nodes, strict=True)
        if (own := stored.variable)
    }
    objects.classify(variables, graph)
    return VariableSet(
        describe(model),
        variables,
        graph,
        unbuilt=tuple(node.name for node in nodes if hasattr(type(node), "compute_mask") and not node.built),
        opaque=frozenset(
            number for number, node in enumerate(nodes) if not is_variable(node) and _has_other_state(node)
        ),
    )
