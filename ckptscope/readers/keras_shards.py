"""Sharded Keras weights: a `.weights.json` and the HDF5 files that it lists."""

from __future__ import annotations

from ckptscope.errors import DamagedError
from ckptscope.findings import codes
from ckptscope.formats import json_file
from ckptscope.model.artifact import Artifact
from ckptscope.model.part import Part
from ckptscope.readers import keras_h5, members
from ckptscope.readers.keras_layout import describe
from ckptscope.readers.parts import add_absent, add_damaged, outside_path, require_something
from ckptscope.storage import paths
from ckptscope.storage.files import File

_HOLDS = "some of the weights"


def shard_names(shard_list: File) -> list[str]:
    """The files that a `weight_map` names, which may lie anywhere."""
    mapping = json_file.read_object(shard_list, "the shard list").get("weight_map")
    groups = mapping.values() if isinstance(mapping, dict) else ()
    names = (name for group in groups for name in (group if isinstance(group, list) else [group]))
    return sorted({name for name in names if isinstance(name, str)})


def companions(shard_list: File) -> list[File]:
    return members.named(paths.parent(shard_list.path), filter(paths.stays_inside, shard_names(shard_list)))


def read(artifact: Artifact) -> None:
    shard_list, *shards = artifact.location.files
    present = {file.path: file for file in shards}
    artifact.parts.append(Part(shard_list, "side", "which shard has each layer"))
    trees, tensors = [], []
    for name in shard_names(shard_list):
        path = paths.join(artifact.location.folder, name)
        if not paths.stays_inside(name):
            artifact.findings.append(outside_path(artifact.path, "a shard", name))
        elif path not in present:
            add_absent(artifact, path, "container", _HOLDS, codes.MISSING_SHARD)
        else:
            try:
                tree, damage = keras_h5.read_surviving(present[path])
            except DamagedError as error:
                add_damaged(artifact, present[path], "container", _HOLDS, error)
                continue
            survives = keras_h5.has_whole_dataset(present[path], tree)
            keras_h5.add_container(artifact, present[path], _HOLDS, damage, survives=survives)
            trees.append(tree)
            tensors += keras_h5.tensors_of(artifact, present[path], tree)
    if not tensors:
        require_something(artifact)
    artifact.keras = describe(trees, artifact)
    keras_h5.set_tensors(artifact, sorted(tensors, key=lambda tensor: tensor.name))
