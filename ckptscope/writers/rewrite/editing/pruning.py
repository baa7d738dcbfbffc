"""Removing top-level nodes while the signatures, the saver, the init op and the collections stay valid."""

from __future__ import annotations

from collections.abc import Iterable, MutableSequence, Sequence
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from ckptscope.formats.protos import CondContextDef, VariableDef, WhileContextDef
from ckptscope.graphs import entry_points
from ckptscope.graphs.ops import ASSIGN_OPS
from ckptscope.graphs.wiring import Node
from ckptscope.model.graph import VARIABLE_OPS, Graph, node_name
from ckptscope.model.traversal import reachable
from ckptscope.writers.rewrite.editing.body_editor import BodyEditor, keep_only

_CONTEXTS: dict[str, type[Message]] = {"cond_context": CondContextDef, "while_context": WhileContextDef}
_Parsed = TypeVar("_Parsed", bound=Message)


def _parsed(message: type[_Parsed], stored: bytes) -> _Parsed | None:
    try:
        return message.FromString(stored)
    except DecodeError:
        return None


def served_nodes(graph: Graph) -> dict[str, str]:
    """The nodes that a SavedModel's users reach, each with the words for its part."""
    served = dict.fromkeys(entry_points.init_nodes(graph), "the init op")
    for key, signature in graph.signatures.items():
        served.update(dict.fromkeys(entry_points.nodes_of(signature.inputs, signature.outputs), f"the signature {key}"))
    return served


def initializers(body: BodyEditor) -> dict[str, str]:
    """Each node that gives a variable its first value, with that variable."""
    variables = (known for key in ("variables", "local_variables") for known in body.graph.collected_variables(key))
    found = {node_name(known.initializer_name): node_name(known.variable_name) for known in variables}
    for node in body.with_op(*ASSIGN_OPS):
        if node.input and node.name == f"{(variable := node_name(node.input[0]))}/Assign":
            found[node.name] = variable
    return found


class Pruner:
    """Answers from the graph as it was when this was made, so `remove` comes last."""

    def __init__(self, graph: Graph) -> None:
        self.body = BodyEditor(graph, None)
        self.consumers = self.body.wiring.consumers(controls=True)
        self.served = served_nodes(graph)
        self.initializers = initializers(self.body)

    def dependents(self, names: Iterable[str]) -> set[str]:
        """`names` and all that needs them. A training op that did less than before would be worse than none."""
        seeds = set(names)

        def needing(node: Node) -> list[Node]:
            only_grouped = self.initializers.get(node.name) in seeds
            return [user for user in self.consumers[node] if not (only_grouped and user.op == "NoOp")]

        return seeds | {node.name for node in reachable(self.body.wiring.named(seeds), needing)}

    def serving_loss(self, doomed: set[str]) -> str | None:
        """What users would lose with these nodes."""
        return min((part for name, part in self.served.items() if name in doomed), default=None)

    def breaks_restoring(self, doomed: set[str]) -> bool:
        lost = (variable for name, variable in self.initializers.items() if name in doomed)
        return not doomed.issuperset(lost) or not doomed.isdisjoint(entry_points.saver_nodes(self.body.graph))

    def _initial_values(self, doomed: set[str]) -> set[str]:
        """The nodes that only served to initialize doomed variables."""
        nodes, found = self.body.wiring.by_name, set(doomed)
        pending = [
            (nodes[n], variable + "/") for n, variable in self.initializers.items() if n in doomed and n in nodes
        ]
        while pending:
            node, home = pending.pop()
            for source in node.inputs:
                is_own = source.name.startswith(home) and source.name not in found and source.name not in self.served
                if is_own and source.op not in VARIABLE_OPS and all(n.name in found for n in self.consumers[source]):
                    found.add(source.name)
                    pending.append((source, home))
        return found

    def remove(self, doomed: set[str]) -> set[str]:
        """Returns all that went."""
        doomed = self._initial_values(doomed)
        remove_nodes(self.body, doomed)
        return doomed


def remove_nodes(body: BodyEditor, doomed: set[str]) -> None:
    """Also takes them out of the collections, where the importer would look them up."""
    body.remove(doomed)
    if body.function is not None or not (meta := body.graph.meta):
        return
    for key in list(meta.collection_def):
        collection = meta.collection_def[key]
        names, records = collection.node_list.value, collection.bytes_list.value
        if names or records:
            _prune_names(names, doomed)
            if records:
                _prune_records(key, records, doomed)
            if not names and not records:
                del meta.collection_def[key]
    training = meta.signature_def.get(entry_points.TRAINING_SIGNATURE)
    if training is not None and any(node_name(info.name) in doomed for info in training.outputs.values()):
        del meta.signature_def[entry_points.TRAINING_SIGNATURE]


def _prune_names(names: Sequence[str], doomed: set[str]) -> None:
    keep_only(names, lambda name: node_name(name) not in doomed)


def _prune_records(key: str, records: MutableSequence[bytes], doomed: set[str]) -> None:
    def pruned(stored: bytes) -> bytes | None:
        if key in _CONTEXTS and (context := _parsed(_CONTEXTS[key], stored)):
            return context.SerializeToString(deterministic=True) if _prune_context(context, doomed) else None
        # Any collection can hold variables, and the first field of a queue runner names its queue likewise.
        variable = _parsed(VariableDef, stored)
        return None if variable is not None and node_name(variable.variable_name) in doomed else stored

    records[:] = [kept for kept in map(pruned, records) if kept is not None]


def _prune_context(context: Any, doomed: set[str]) -> bool:
    """Returns whether the `cond` or the loop still exists."""
    values = context.values_def
    _prune_names(values.values, doomed)
    for outer, inner in list(values.external_values.items()):
        if node_name(outer) in doomed or node_name(inner) in doomed:
            del values.external_values[outer]
    keep_only(context.nested_contexts, lambda nested: _prune_context(nested.ListFields()[0][1], doomed))
    anchors = []
    for field, value in context.ListFields():
        if field.name.endswith("_names"):
            _prune_names(value, doomed)
        elif field.name.endswith("_name") and field.name != "context_name":
            anchors.append(node_name(value))
    return doomed.isdisjoint(anchors)
