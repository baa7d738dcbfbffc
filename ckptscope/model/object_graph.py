"""The tree of Python objects that an object-based checkpoint records. It has aliases and cycles."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ckptscope.formats import protos

OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
VARIABLE_VALUE = "VARIABLE_VALUE"
OBJECT_CONFIG = "OBJECT_CONFIG_JSON"
ATTRIBUTES = "/.ATTRIBUTES/"
OPTIMIZER_SLOT = "/.OPTIMIZER_SLOT/"
_LONGEST_PATH = 4096  # a chain of a million nodes must not cost the square of that


class Attribute(NamedTuple):
    name: str
    full_name: str  # the variable's own name, which may repeat
    key: str  # the tensor's key, or the start of several: `table` stores `table-keys` and `table-values`


class Slot(NamedTuple):
    variable: int
    name: str
    node: int


class ObjectNode(NamedTuple):
    children: dict[str, int]
    attributes: tuple[Attribute, ...]
    slots: tuple[Slot, ...]  # an optimizer's

    @property
    def variable(self) -> Attribute | None:
        return next((attribute for attribute in self.attributes if attribute.name == VARIABLE_VALUE), None)


@dataclass(frozen=True)
class ObjectGraph:
    """Node 0 is the root. References to nodes that do not exist are left out of `nodes`."""

    proto: protos.TrackableObjectGraph

    @cached_property
    def nodes(self) -> list[ObjectNode]:
        valid = range(len(self.proto.nodes))
        return [
            ObjectNode(
                {child.local_name: child.node_id for child in node.children if child.node_id in valid},
                tuple([Attribute(a.name, a.full_name, a.checkpoint_key) for a in node.attributes]),
                tuple(
                    [
                        Slot(slot.original_variable_node_id, slot.slot_name, slot.slot_variable_node_id)
                        for slot in node.slot_variables
                        if slot.original_variable_node_id in valid and slot.slot_variable_node_id in valid
                    ]
                ),
            )
            for node in self.proto.nodes
        ]

    def walk(self, avoid: frozenset[int] = frozenset()) -> Iterator[tuple[int, int, str]]:
        """Each node once, nearest the root first, with its parent and its name there. It does not enter `avoid`."""
        seen, pending = {0}, deque([(0, 0, "")] if self.nodes else [])
        while pending:
            step = pending.popleft()
            yield step
            if step[0] not in avoid:
                for name, child in self.nodes[step[0]].children.items():
                    if child not in seen:
                        seen.add(child)
                        pending.append((child, step[0], name))


def assemble(
    children: Sequence[Mapping[str, int]], slots: Mapping[int, Sequence[Slot]], variables: Mapping[int, str]
) -> ObjectGraph:
    """The graph that TensorFlow would save for these nodes, keys included. `variables` holds their own names."""
    proto = protos.TrackableObjectGraph()
    for number, edges in enumerate(children):
        node = proto.nodes.add()
        for name, child in edges.items():
            node.children.add(local_name=name, node_id=child)
        for variable, name, slot in slots.get(number, ()):
            node.slot_variables.add(original_variable_node_id=variable, slot_name=name, slot_variable_node_id=slot)
    paths: dict[int, str] = {}
    for number, parent, name in ObjectGraph(proto).walk():
        paths[number] = (f"{paths[parent]}/{escape(name)}" if parent else escape(name))[-_LONGEST_PATH:]
    for optimizer in slots.keys() & paths.keys():
        for variable, name, slot in slots[optimizer]:
            if variable in paths:
                paths[slot] = f"{paths[variable]}{OPTIMIZER_SLOT}{paths[optimizer]}/{escape(name)}"
    for number in variables.keys() & paths.keys():
        key = paths[number] + ATTRIBUTES + VARIABLE_VALUE
        proto.nodes[number].attributes.add(name=VARIABLE_VALUE, full_name=variables[number], checkpoint_key=key)
    return ObjectGraph(proto)


def escape(name: str) -> str:
    """An attribute's name as a component of a key."""
    return name.replace(".", "..").replace("/", ".S")


def readable_key(key: str) -> str:
    """A key without its markers and escapes."""
    path, marker, attribute = key.rpartition(ATTRIBUTES)
    if not marker:
        return key
    path = path.replace(OPTIMIZER_SLOT, "/")
    if "." in path:
        path = ".".join(part.replace(".S", "/") for part in path.split(".."))
    return path if attribute == VARIABLE_VALUE else f"{path}/{attribute}".lstrip("/")
