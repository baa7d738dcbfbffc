"""The layer configs that TensorFlow 1.9 to 1.13 put into an object-based checkpoint."""

import itertools
from collections.abc import Iterator

from ckptscope.errors import CkptscopeError
from ckptscope.formats import json_file
from ckptscope.model.artifact import Artifact
from ckptscope.model.keras import Config
from ckptscope.model.object_graph import OBJECT_CONFIG

MAX_CONFIGS = 500
MAX_CONFIG_BYTES = 20_000  # a layer's; a larger one is a whole model's, and repeats those of its layers


def config_keys(artifact: Artifact) -> Iterator[str]:
    for node in artifact.object_graph.proto.nodes if artifact.object_graph else ():
        yield from (attribute.checkpoint_key for attribute in node.attributes if attribute.name == OBJECT_CONFIG)


def embedded_configs(artifact: Artifact) -> Iterator[tuple[str, Config]]:
    """Each readable one, with the path of its layer."""
    for key in itertools.islice(config_keys(artifact), MAX_CONFIGS):
        tensor = artifact.tensors.get(key)
        if tensor is None or tensor.nbytes > MAX_CONFIG_BYTES or tensor.shape:
            continue
        try:
            text = b"".join(tensor.strings()).decode("utf-8", "replace")
            yield key.partition("/.ATTRIBUTES")[0], json_file.parse_object(text, artifact.path, "a layer's config")
        except CkptscopeError:
            continue  # they are only hints; `verify` reports the damage
