"""What the Keras rules need to know about an artifact, gathered once for all releases."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from ckptscope.keras.description import Generation, Layer, Model
from ckptscope.keras.mentions import Mention, mentions_of, training_mentions
from ckptscope.keras.reading import generation_of, read_layer, read_model, read_training
from ckptscope.model.artifact import Artifact
from ckptscope.releases import Release

Container = Literal["hdf5", "zip", "folder", "saved_model", "json"]
_CONTAINERS: dict[str | None, Container] = {"zip": "zip", "folder": "folder", "json": "json", None: "saved_model"}
_TRACED_CALL = "call_and_return_all_conditional_losses"


@dataclass(frozen=True)
class SavedKeras:
    artifact: Artifact
    container: Container
    version: str | None
    generation: Generation
    root: Layer | None
    mentions: tuple[Mention, ...]
    compile_settings: Mapping[str, Any]

    @property
    def writer(self) -> Release | None:
        """The number of the Keras that wrote it."""
        return Release.of(self.version)

    @property
    def is_keras_3(self) -> bool:
        return self.generation == 3

    @property
    def names_by_path(self) -> bool:
        """Whether the loader finds a class by its module, and not by its bare name."""
        return self.container in ("zip", "folder")

    @property
    def has_inline_metadata(self) -> bool:
        """A SavedModel that describes its layers in `saved_model.pb`, and not only in `keras_metadata.pb`."""
        meta = self.artifact.graph.meta if self.artifact.graph else None
        return meta is not None and any(node.user_object.metadata for node in meta.object_graph_def.nodes[:1])

    @cached_property
    def has_traces(self) -> bool:
        """A SavedModel with each layer's traced code, which stands in for a layer that cannot be built."""
        meta = self.artifact.graph.meta if self.artifact.graph else None
        roots = meta.object_graph_def.nodes[:1] if meta is not None else ()
        return any(child.local_name == _TRACED_CALL for root in roots for child in root.children)

    @cached_property
    def models(self) -> list[Model]:
        return [layer for layer in (self.root.walk() if self.root else ()) if isinstance(layer, Model)]

    @cached_property
    def alike(self) -> list[list[Mention]]:
        """The mentions, in groups that every Keras treats the same. A deep model has few."""
        groups: dict[object, list[Mention]] = {}
        for mention in self.mentions:
            groups.setdefault(mention.likeness, []).append(mention)
        return list(groups.values())


def saved_keras(artifact: Artifact) -> SavedKeras | None:
    """None unless the artifact holds a model that `load_model` could take."""
    keras = artifact.keras
    if keras is None or not (keras.config or keras.objects):
        return None
    container, generation = _CONTAINERS.get(artifact.format.keras, "hdf5"), generation_of(keras)
    root = read_model(keras, artifact.path)
    built = [root] if root else []
    if container == "saved_model":
        # Each layer is built from its own record, and the models around them are only connected.
        records = (one.metadata for one in keras.objects if "metric" not in one.identifier and "config" in one.metadata)
        layers = (read_layer(record, generation, artifact.path) for record in records)
        built = [layer for layer in layers if not isinstance(layer, Model)]
    found = [mention for layer in built for mention in mentions_of(layer)]
    found += training_mentions(read_training(keras, artifact.path))
    return SavedKeras(artifact, container, keras.version, generation, root, tuple(found), keras.training_config or {})
