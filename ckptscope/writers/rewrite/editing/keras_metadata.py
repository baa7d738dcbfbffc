"""What Keras notes about the objects of a SavedModel: in keras_metadata.pb or, before 2.5, in the graph file."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from ckptscope.formats.json_file import parse_object
from ckptscope.formats.protos import SavedObjectGraph
from ckptscope.formats.schema import Message
from ckptscope.model.keras import Config, KerasModel, SavedObject
from ckptscope.model.traversal import reachable
from ckptscope.writers.rewrite.draft import Draft
from ckptscope.writers.rewrite.editing.body_editor import keep_only

_TRACED_CALL = "call_and_return_all_conditional_losses"
# What each kind of layer is called for Keras to take its functions. It has no such way for a recurrent one.
_LAYERS = {
    "_tf_keras_layer": "_tf_keras_layer",
    "_tf_keras_rnn_layer": "_tf_keras_layer",
    "_tf_keras_model": "_tf_keras_model",
}


def _numbered(draft: Draft) -> Iterator[tuple[int, Message]]:
    """The messages that have Keras's JSON in their field `metadata`, each with its object's number."""
    if draft.keras_metadata:
        yield from ((node.node_id, node) for node in draft.keras_metadata.nodes)
    for graph in draft.graphs:
        nodes = graph.meta.object_graph_def.nodes if graph.meta else ()
        yield from ((number, node.user_object) for number, node in enumerate(nodes) if node.user_object.metadata)


def _holders(draft: Draft) -> Iterator[Message]:
    return (holder for _, holder in _numbered(draft))


def edit(draft: Draft, change: Callable[[Config], object]) -> bool:
    """Lets `change` edit each object's metadata in place. Returns whether it did."""
    edited = False
    for holder in _holders(draft):
        metadata = parse_object(holder.metadata or "{}", draft.artifact.path, "Keras metadata")
        before = json.dumps(metadata)
        change(metadata)
        if (after := json.dumps(metadata)) != before:
            holder.metadata = after
            draft.graph_edited |= holder.DESCRIPTOR.name == "SavedUserObject"
            edited = True
    return edited


def forget_training(draft: Draft) -> bool:
    return edit(draft, lambda metadata: metadata.pop("training_config", None))


def revive_from_functions(draft: Draft, saved: SavedObjectGraph, variables: Iterable[int]) -> tuple[bool, list[str]]:
    """Makes Keras load the layers that own these objects from their stored functions, and not from their configs.

    Returns whether any layer changed, and the names of those that Keras can build from nothing but the config.
    """
    parents = defaultdict(list)
    for number, node in enumerate(saved.nodes):
        for child in node.children:
            parents[child.node_id].append(number)
    owners, edited, stuck = reachable(variables, parents.__getitem__), False, []
    for number, holder in _numbered(draft):
        metadata = parse_object(holder.metadata or "{}", draft.artifact.path, "Keras metadata")
        is_network = metadata.get("is_graph_network") or metadata.get("class_name") in ("Sequential", "Functional")
        if number not in owners or is_network or holder.identifier not in _LAYERS or "config" not in metadata:
            continue
        if not any(child.local_name == _TRACED_CALL for child in saved.nodes[number].children):
            stuck.append(str(metadata.get("name")))
        del metadata["config"]
        holder.metadata, holder.identifier, edited = json.dumps(metadata), _LAYERS[holder.identifier], True
    return edited, stuck


def renumber(draft: Draft, places: Mapping[int, int]) -> None:
    if draft.keras_metadata:
        keep_only(draft.keras_metadata.nodes, lambda node: node.node_id in places)
        for node in draft.keras_metadata.nodes:
            node.node_id = places[node.node_id]


def described(draft: Draft, model: KerasModel) -> KerasModel:
    """`model` as the edited metadata has it."""
    objects = tuple(
        SavedObject(
            getattr(holder, "node_path", "" if number else "root"),
            holder.identifier,
            parse_object(holder.metadata or "{}", draft.artifact.path, "Keras metadata"),
        )
        for number, holder in enumerate(_holders(draft))
    )
    training = next((saved.metadata.get("training_config") for saved in objects if saved.path == "root"), None)
    return replace(model, objects=objects, training_config=training if isinstance(training, dict) else None)
