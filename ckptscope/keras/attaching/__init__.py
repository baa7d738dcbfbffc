"""Gives each layer of a description its stored weights, as the loader of that container would."""

from __future__ import annotations

from ckptscope.keras.attaching import by_group, by_layer, by_object
from ckptscope.keras.description import Layer
from ckptscope.model.artifact import Artifact


def attach_weights(model: Layer, artifact: Artifact) -> list[str]:
    """Fills `weights` throughout `model`. Returns where the config and the stored weights contradict each other."""
    if artifact.object_graph:
        return list(by_object.attach(model, artifact))
    if artifact.keras and artifact.keras.layout == "positional":
        return list(by_group.attach(model, artifact))
    return list(by_layer.attach(model, artifact))
