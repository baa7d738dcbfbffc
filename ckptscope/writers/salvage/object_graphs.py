"""The object graph of a salvaged checkpoint. TensorFlow restores nothing without one that fits its tensors."""

from __future__ import annotations

import re
from collections.abc import Iterable

from google.protobuf.message import DecodeError

from ckptscope.formats.schema import message_class
from ckptscope.model.object_graph import ATTRIBUTES, OPTIMIZER_SLOT
from ckptscope.writers.rewrite.editing.object_pruning import forget_keys, remove_objects, stored_keys

_ESCAPE = re.compile(r"\.([.S])")
_OF_SEVERAL_TENSORS = re.compile(r"(-keys|-values|(?<=ITERATOR)_STATE)$")


def restricted(stored: bytes, kept: set[str]) -> bytes:
    """The objects whose tensors are lost go too, so that the rest restores and TensorFlow's assertions name them."""
    try:
        graph = message_class("TrackableObjectGraph").FromString(stored)
    except DecodeError:
        return stored
    named = [stored_keys(attribute) for node in graph.nodes for attribute in node.attributes]
    # A table is lost with either of its two tensors. Keys of other forms are unknown here, and are left alone.
    stems = {key[:end] for key in kept for end in range(key.rfind(ATTRIBUTES) + len(ATTRIBUTES), len(key) + 1)}
    lost = {key for key, keys, values, _ in named if key not in stems or (keys in kept) != (values in kept)}
    remove_objects(graph, forget_keys(graph, lost))
    return bytes(graph.SerializeToString())


def _unescaped(name: str) -> str:
    return _ESCAPE.sub(lambda match: "." if match[1] == "." else "/", name)


def from_keys(keys: Iterable[str]) -> bytes:
    """Each key is a path from the root, which is all that a restore needs. Second names of an object are not known."""
    graph = message_class("TrackableObjectGraph")()
    graph.nodes.add()
    numbers: dict[tuple[int, str], int] = {}

    def node_at(path: str) -> int:
        number = 0
        for name in filter(None, path.split("/")):
            if (number, name) not in numbers:
                numbers[number, name] = len(graph.nodes)
                graph.nodes[number].children.add(node_id=len(graph.nodes), local_name=_unescaped(name))
                graph.nodes.add()
            number = numbers[number, name]
        return number

    for key in dict.fromkeys(_OF_SEVERAL_TENSORS.sub("", key) for key in keys):
        path, is_object, attribute = key.rpartition(ATTRIBUTES)
        if not is_object or not key.isprintable():
            continue
        variable, is_slot, slot = path.partition(OPTIMIZER_SLOT)
        number = node_at(variable)
        if is_slot:
            optimizer, _, name = slot.rpartition("/")
            holder = graph.nodes[node_at(optimizer)]
            holder.slot_variables.add(
                original_variable_node_id=number, slot_name=_unescaped(name), slot_variable_node_id=len(graph.nodes)
            )
            number = len(graph.nodes)
            graph.nodes.add()
        graph.nodes[number].attributes.add(name=_unescaped(attribute), checkpoint_key=key)
    return bytes(graph.SerializeToString())
