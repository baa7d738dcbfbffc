"""What the Keras rules need to know about an artifact, gathered once for all releases."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from ckptscope.analyzers.compat.keras_config import MODELS, Mention, compile_mentions, mentions
from ckptscope.model.artifact import Artifact
from ckptscope.releases import KERAS_3, Release

Container = Literal["hdf5", "zip", "folder", "saved_model"]
_CONTAINERS: dict[str | None, Container] = {"zip": "zip", "folder": "folder", None: "saved_model"}


@dataclass(frozen=True)
class SavedKeras:
    container: Container
    file_name: str
    writer: Release | None
    """The number of the Keras that wrote it."""
    mentions: tuple[Mention, ...]
    compile_settings: Mapping[str, Any]
    weight_names: tuple[str, ...]
    root_class: str
    has_inline_metadata: bool
    """A SavedModel that describes its layers in `saved_model.pb`, and not only in `keras_metadata.pb`."""

    @property
    def is_keras_3(self) -> bool:
        return self.writer is not None and self.writer >= KERAS_3

    @property
    def names_by_path(self) -> bool:
        """Whether the loader finds a class by its module, and not by its bare name."""
        return self.container in ("zip", "folder")

    @cached_property
    def alike(self) -> list[list[Mention]]:
        """The mentions, in groups that every Keras treats the same. A deep model has few."""
        groups: dict[object, list[Mention]] = {}
        for mention in self.mentions:
            groups.setdefault(mention.likeness, []).append(mention)
        return list(groups.values())


def saved_keras(artifact: Artifact) -> SavedKeras | None:
    """None unless the artifact holds a model that `load_model` could take."""
    model = artifact.keras
    if model is None or not (model.config or model.objects):
        return None
    container = _CONTAINERS.get(artifact.format.keras, "hdf5")
    settings, inline = model.training_config, False
    if container == "saved_model":
        described = [o.metadata for o in model.objects if "metric" not in o.identifier and "config" in o.metadata]
        configs: list[Any] = [config for config in described if config.get("class_name") not in MODELS]
        settings = settings or next(
            (o.metadata.get("training_config") for o in model.objects if o.path == "root"), None
        )
        meta = artifact.graph.meta if artifact.graph else None
        inline = meta is not None and any(node.user_object.metadata for node in meta.object_graph_def.nodes[:1])
    else:
        configs = [model.config]
    settings = settings if isinstance(settings, dict) else {}
    return SavedKeras(
        container,
        artifact.location.name,
        Release.of(model.version),
        (*mentions(configs, "layer", "model"), *compile_mentions(settings)),
        settings,
        tuple(artifact.tensors) if container in ("zip", "folder") else (),
        str((model.config or {}).get("class_name")),
        inline,
    )
