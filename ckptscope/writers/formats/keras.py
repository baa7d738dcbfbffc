"""The files of Keras: HDF5 alone, in a `.keras` zip or its unpacked folder, in shards, or beside a JSON config."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ckptscope.formats import json_file
from ckptscope.model.output_names import split_ending
from ckptscope.readers.keras_h5 import Hdf5Source
from ckptscope.readers.keras_zip import WEIGHTS, weights_member
from ckptscope.storage import paths
from ckptscope.storage.files import File
from ckptscope.storage.zip_archive import iter_member, surviving_members
from ckptscope.writers.contents import Contents
from ckptscope.writers.formats.hdf5 import write_hdf5
from ckptscope.writers.formats.zip_archive import write_members
from ckptscope.writers.meter import Meter

_CONFIG = "config.json"


def _edited_config(contents: Contents) -> list[bytes] | None:
    model, edits = contents.artifact.keras, contents.keras
    if not model or edits.config is None:
        return None
    if (edits.config, edits.training_config) == (model.config, model.training_config):
        return None
    config = {**edits.config, "compile_config": edits.training_config}
    if edits.training_config is None or "compile_config" not in edits.config:
        del config["compile_config"]
    return [json.dumps(config).encode()]


def write_h5(contents: Contents, path: Path, meter: Meter) -> None:
    write_hdf5(contents, contents.artifact.location.files[0], path, meter)


def write_zip(contents: Contents, path: Path, meter: Meter) -> None:
    """A member that is cut is left out."""
    stored = surviving_members(contents.artifact.location.files[0])[0]
    members = {member.name: (member.size, iter_member(member)) for member in stored if member.is_whole}
    weights, loose = weights_member(stored), path.with_name(path.name + ".h5")
    weights_name = weights.name if weights else WEIGHTS
    if config := _edited_config(contents):
        members[weights_name.removesuffix(WEIGHTS) + _CONFIG] = 0, iter(config)
    # The reader has already inflated a compressed member, and its tensors know where to.
    source = next((tensor.source for tensor in contents.artifact.tensors.values()), None)
    if contents.outline or isinstance(source, Hdf5Source):
        write_hdf5(contents, source.file if isinstance(source, Hdf5Source) else None, loose, meter)
        members[weights_name] = (size := loose.stat().st_size), File(str(loose), size).chunks()
    write_members(path, ((name, size, chunks) for name, (size, chunks) in members.items()))
    loose.unlink(missing_ok=True)


def write_folder(contents: Contents, path: Path, meter: Meter) -> None:
    config_file, weights, *_ = contents.artifact.location.files
    if config := _edited_config(contents):
        contents.replaced[config_file] = config
    path.mkdir(exist_ok=True)
    write_hdf5(contents, weights, path / WEIGHTS, meter)
    for file in [*(part.file for part in contents.copied_parts() if part.purpose != "container"), *contents.others]:
        meter.write(path / paths.relative(file.path, contents.artifact.path), contents.bytes_of(file))


def write_json(contents: Contents, path: Path, meter: Meter) -> None:
    """The weights are named after the output."""
    config, *weights = contents.artifact.location.files
    meter.write(path, _edited_config(contents) or config.chunks())
    for file in weights:
        ending = ".weights.h5" if file.name.endswith(".weights.h5") else ".h5"
        write_hdf5(contents, file, path.with_name(split_ending(path.name)[0] + ending), meter)


def write_shards(contents: Contents, path: Path, meter: Meter) -> None:
    """The shards are named after the output. One that is left with no tensor is not written."""
    artifact, stem = contents.artifact, path.name.removesuffix(".json").removesuffix(".weights")
    shard_list, *shards = artifact.location.files
    groups = {name.rpartition("/")[0] for name in contents.tensors}
    if contents.outline:
        write_hdf5(contents, None, only := path.with_name(f"{stem}_00000.weights.h5"), meter)
        listing: dict[str, Any] = {"metadata": {}, "weight_map": {"/" + group: [only.name] for group in sorted(groups)}}
    else:
        listing, names = json_file.read_object(shard_list, "the shard list"), {}
        used = {artifact.tensors[tensor.name].source.path for tensor in contents.tensors.values()}
        for number, shard in enumerate(shard for shard in shards if shard.path in used):
            name = names[paths.relative(shard.path, artifact.location.folder)] = f"{stem}_{number:05d}.weights.h5"
            write_hdf5(contents, shard, path.with_name(name), meter)
        listing["weight_map"] = {
            group: [names[name] for name in files if name in names] if isinstance(files, list) else names.get(files)
            for group, files in listing["weight_map"].items()
            if group.lstrip("/") in groups or group.lstrip("/") in contents.tensors
        }
    if isinstance(metadata := listing.get("metadata"), dict):
        metadata["total_size"] = float(sum(tensor.nbytes for tensor in contents.tensors.values()))
    meter.write(path, [json.dumps(listing).encode()])
