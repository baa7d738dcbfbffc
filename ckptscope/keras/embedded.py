"""The layer configs that TensorFlow 1.9 to 1.13 put into an object-based checkpoint."""

from collections.abc import Iterator

from ckptscope.errors import CkptscopeError
from ckptscope.formats import json_file
from ckptscope.keras.description import Layer
from ckptscope.keras.reading import read_layer
from ckptscope.model.artifact import Artifact
from ckptscope.model.object_graph import OBJECT_CONFIG
from ckptscope.model.tensor import Tensor

MAX_CONFIG_BYTES = 20_000  # a layer's; a larger one is a whole model's, and repeats those of its layers


def config_keys(artifact: Artifact) -> Iterator[str]:
    for node in artifact.object_graph.proto.nodes if artifact.object_graph else ():
        yield from (attribute.checkpoint_key for attribute in node.attributes if attribute.name == OBJECT_CONFIG)


def embedded_layer(tensor: Tensor | None) -> Layer | None:
    if tensor is None or tensor.nbytes > MAX_CONFIG_BYTES or tensor.shape:
        return None
    try:
        text = b"".join(tensor.strings()).decode("utf-8", "replace")
        return read_layer(json_file.parse_object(text, tensor.source.path, "a layer's config"), 2)
    except CkptscopeError:
        return None  # they are only hints; `verify` reports the damage
