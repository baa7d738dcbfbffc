"""A `.keras` model that was saved or unpacked as a folder."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ckptscope.errors import DamagedError, LimitError
from ckptscope.formats import json_file
from ckptscope.model.artifact import Artifact
from ckptscope.model.keras import Config, KerasModel
from ckptscope.model.part import Part
from ckptscope.readers import keras_h5, members
from ckptscope.readers.keras_layout import describe
from ckptscope.readers.parts import add_damaged, asset_readers, files_by_name
from ckptscope.storage import paths
from ckptscope.storage.files import File, find_file

_SIDE_FILES = {"config.json": "the model's config", "metadata.json": "the Keras version and the date"}
_ASSET_HOLDS = "an asset, such as a vocabulary"
_HAS_VOCABULARY = re.compile(r"text_?vectorization|(string|integer)_?lookup", re.IGNORECASE)
_MOST_LAYERS_ASKED_FOR = 4096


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
            artifact.parts.append(Part(file, "asset", _ASSET_HOLDS))
            continue
        try:
            side[file.name] = json_file.read_object(file, _SIDE_FILES[file.name])
            artifact.parts.append(Part(file, "side", _SIDE_FILES[file.name]))
        except (DamagedError, LimitError) as error:
            add_damaged(artifact, file, "side", _SIDE_FILES[file.name], error)
    tree = keras_h5.add_weights(artifact, weights, side.get("config.json"))
    artifact.keras = with_side_files(describe([tree], artifact) if tree else KerasModel("positional"), side)
    if not members.is_listable(artifact.path):
        artifact.parts += [
            Part(file, "asset", _ASSET_HOLDS) for file in _unlisted_assets(artifact.path, artifact.keras)
        ]
    artifact.keras = replace(artifact.keras, assets=asset_readers(files_by_name(artifact)))


def _unlisted_assets(folder: str, model: KerasModel) -> Iterator[File]:
    """A web server lists nothing, but a layer's assets lie under the path that its weights have."""
    groups = [layer.group for layer in model.layers if paths.stays_inside(layer.group)]
    if _HAS_VOCABULARY.search(f"{groups} {model.config}"):
        for group in groups[:_MOST_LAYERS_ASKED_FOR]:
            if file := find_file(paths.join(folder, "assets", group, "vocabulary.txt")):
                yield file
