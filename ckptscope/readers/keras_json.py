"""What `model.to_json()` wrote, with the HDF5 file that `model.save_weights` wrote beside it."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import filterfalse

from ckptscope.errors import DamagedError, LimitError
from ckptscope.findings import codes
from ckptscope.formats import json_file
from ckptscope.formats.impostors import HEAD_BYTES
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.keras import Config, KerasModel
from ckptscope.model.part import Part
from ckptscope.readers import keras_h5, members, registry
from ckptscope.readers.keras_layout import describe
from ckptscope.readers.parts import add_damaged
from ckptscope.storage import paths
from ckptscope.storage.files import File

_HOLDS = "the model's config"
_HDF5_NAME = re.compile(r"\.(h5|hdf5|hd5|hdf|h5py|weights)$", re.IGNORECASE)
_USUAL_ENDINGS = (".h5", ".weights.h5", "_weights.h5", ".hdf5", "_weights.hdf5")
# Words that say what a file holds, and not which model it belongs to.
_GENERIC_WORDS = {"model", "weights", "weight", "architecture", "arch", "structure", "config", "json", "keras"}


def read(artifact: Artifact) -> None:
    config_file, *weights = artifact.location.files
    config = None
    try:
        config = json_file.read_object(config_file, _HOLDS)
        artifact.parts.append(Part(config_file, "side", _HOLDS))
    except (DamagedError, LimitError) as error:
        if not weights:
            raise
        add_damaged(artifact, config_file, "side", _HOLDS, error)
    stored = KerasModel("positional" if config and "module" in config else "named")
    if not weights:
        artifact.findings.append(_no_weights(config_file))
    elif tree := keras_h5.add_weights(artifact, weights[0], config):
        stored = describe([tree], artifact)
    artifact.keras = _with_config(stored, config) if config else stored


def _with_config(stored: KerasModel, config: Config) -> KerasModel:
    version, backend, compiled = (config.get(key) for key in ("keras_version", "backend", "compile_config"))
    return replace(
        stored,
        version=version if isinstance(version, str) else stored.version,
        # The layout of the kernels depends on the backend that saved them.
        backend=stored.backend or (backend if isinstance(backend, str) else None),
        config=config,
        training_config=stored.training_config or (compiled if isinstance(compiled, dict) and compiled else None),
    )


def _no_weights(config: File) -> Finding:
    names = [file.name for file in _hdf5_beside(config, members.siblings(config.path))]
    doubt = f"Its name does not tell whether {wording.listed(names)} belongs to it" if names else "None lies beside it"
    message = f"{config.path} holds a model's config, and its weights are in a file of their own. {doubt}."
    fix = f"Give that file the name {config.name.removesuffix('.json')}.h5, or pass it to convert with --weights."
    return codes.NO_WEIGHTS_FILE.saying(message, [config.path], fix)


def _model_words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", _HDF5_NAME.sub("", name).lower())) - _GENERIC_WORDS


def _hdf5_beside(config: File, entries: members.Entries | None) -> list[File]:
    stem = config.name.rpartition(".")[0] or config.name
    names = [stem + ending for ending in _USUAL_ENDINGS] if entries is None else filter(_HDF5_NAME.search, entries)
    files = members.named(paths.parent(config.path), filterfalse(members.is_finder_metadata, names), entries)
    # A file that has lost its content still counts, so that opening it says what became of it.
    return [f for f in files if (members.format_of(f) or registry.by_extension(f.name)) == registry.KERAS_H5]


def companions(config: File) -> list[File]:
    """The weights file that obviously belongs to it: the one with its name, or the only one of the only config."""
    entries = members.siblings(config.path)
    found = _hdf5_beside(config, entries)
    same_stem = [file for file in found if file.name.startswith(config.name.removesuffix("json"))]
    same_words = [file for file in found if _model_words(file.name) == _model_words(config.name)]
    for candidates in ([file for file in same_stem if file in same_words], same_words):
        if len(candidates) > 1:
            candidates = [file for file in candidates if not is_whole_model(file)]
        if len(candidates) == 1:
            return candidates
    if len(found) != 1 or is_whole_model(found[0]):
        return []
    names = [name for name in entries or () if name.lower().endswith(".json") and name != config.name]
    rivals = members.named(paths.parent(config.path), names, entries)
    return [] if any(members.format_of(rival) == registry.KERAS_JSON for rival in rivals) else found


def is_whole_model(file: File) -> bool:
    """Whether `model.save` wrote this HDF5 file, which then needs no config. The root's names lie near the start."""
    return b"\0model_weights\0" in file.head(2 * HEAD_BYTES)
