"""The one classifier. Structure decides where any is stored, and names only where none is.

`rewrite` deletes by role, so in doubt a tensor is never called optimizer state.
"""

from __future__ import annotations

from ckptscope.model.artifact import Artifact
from ckptscope.model.object_graph import ATTRIBUTES, OBJECT_GRAPH_KEY
from ckptscope.model.tensor import Tensor
from ckptscope.readers.roles import keras_files, named, objects


def classify(tensors: dict[str, Tensor], artifact: Artifact) -> None:
    """Sets each tensor's verdict, readable name and, for a slot or an average, its weight."""
    if artifact.keras and artifact.keras.layout != "saved_model":
        keras_files.classify(tensors, artifact.keras)
    elif artifact.format.holds_constants and artifact.graphs:
        named.classify_constants(tensors, artifact.graphs[0])
    elif artifact.object_graph:
        objects.classify(tensors, artifact.object_graph)
    elif OBJECT_GRAPH_KEY in tensors or ATTRIBUTES in "\0".join(tensors):
        objects.classify_keys(tensors)
    else:
        named.classify(tensors, artifact.graph)
