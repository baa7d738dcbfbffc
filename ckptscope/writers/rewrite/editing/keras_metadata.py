"""What Keras notes about the objects of a SavedModel: in keras_metadata.pb or, before 2.5, in the graph file."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from ckptscope.formats.json_file import parse_object
from ckptscope.formats.schema import Message
from ckptscope.model.keras import Config, KerasModel, SavedObject
from ckptscope.writers.rewrite.draft import Draft
from ckptscope.writers.rewrite.editing.scope import keep_only


def _holders(draft: Draft) -> Iterator[Message]:
    """The messages that have Keras's JSON in their field `metadata`."""
    yield from draft.keras_metadata.nodes if draft.keras_metadata else ()
    for graph in draft.graphs:
        nodes = graph.meta.object_graph_def.nodes if graph.meta else ()
        yield from (node.user_object for node in nodes if node.user_object.metadata)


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
