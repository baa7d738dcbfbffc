"""A `.keras` model that was saved or unpacked as a folder."""

from __future__ import annotations

from dataclasses import replace

from ckptscope.errors import DamagedError, LimitError
from ckptscope.formats import json_file
from ckptscope.model.artifact import Artifact
from ckptscope.model.keras import Config, KerasModel
from ckptscope.model.part import Part
from ckptscope.readers import keras_h5
from ckptscope.readers.keras_layout import describe
from ckptscope.readers.parts import add_damaged
from ckptscope.storage import paths

_SIDE_FILES = {"config.json": "the model's config", "metadata.json": "the Keras version and the date"}


def with_side_files(model: KerasModel, side: dict[str, Config]) -> KerasModel:
    """`model` with what `config.json` and `metadata.json` say."""
    config, version = side.get("config.json"), side.get("metadata.json", {}).get("keras_version")
    compiled = (config or {}).get("compile_config")
    return replace(
        model,
        version=version if isinstance(version, str) else None,
        config=config,
        training_config=compiled if isinstance(compiled, dict) else None,
    )


def read(artifact: Artifact) -> None:
    config, weights, *rest = artifact.location.files
    side = {}
    for file in [config, *rest]:
        if file.name not in _SIDE_FILES or file.path != paths.join(artifact.path, file.name):
            artifact.parts.append(Part(file, "asset", "an asset, such as a vocabulary"))
            continue
        try:
            side[file.name] = json_file.read_object(file, _SIDE_FILES[file.name])
            artifact.parts.append(Part(file, "side", _SIDE_FILES[file.name]))
        except (DamagedError, LimitError) as error:
            add_damaged(artifact, file, "side", _SIDE_FILES[file.name], error)
    tree = keras_h5.add_weights(artifact, weights, side.get("config.json"))
    artifact.keras = with_side_files(describe([tree], artifact) if tree else KerasModel("positional"), side)
