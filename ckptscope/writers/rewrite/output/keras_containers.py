"""The files that Keras wraps around HDF5: the `.keras` zip, its unpacked folder, and a list of shards."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path

from ckptscope.formats import json_file
from ckptscope.formats.zip_archive import iter_member, read_members
from ckptscope.readers.keras_h5 import Hdf5Source
from ckptscope.readers.keras_zip import WEIGHTS
from ckptscope.storage.files import File
from ckptscope.writers.rewrite.draft import Draft
from ckptscope.writers.rewrite.output.copying import Meter, relative_name
from ckptscope.writers.rewrite.output.hdf5_copy import copy_hdf5

_CONFIG = "config.json"


def _edited_config(draft: Draft) -> bytes | None:
    model, edits = draft.artifact.keras, draft.keras
    if (
        not model
        or edits.config is None
        or (edits.config, edits.training_config) == (model.config, model.training_config)
    ):
        return None
    config = {**edits.config, "compile_config": edits.training_config}
    if edits.training_config is None:
        del config["compile_config"]
    return json.dumps(config).encode()


def write_h5(draft: Draft, path: Path, meter: Meter) -> None:
    copy_hdf5(draft, draft.artifact.location.files[0], path, meter)


def write_zip(draft: Draft, path: Path, meter: Meter) -> None:
    """Uncompressed, as Keras writes it."""
    members = read_members(draft.artifact.location.files[0])
    weights = min((m for m in members if m.name.rpartition("/")[2] == WEIGHTS), key=lambda member: len(member.name))
    config_name, config = weights.name.removesuffix(WEIGHTS) + _CONFIG, _edited_config(draft)
    # The reader has already inflated a compressed member, and its tensors know where to.
    source = next((tensor.source for tensor in draft.artifact.tensors.values()), None)
    loose = path.with_name(path.name + ".h5")
    with zipfile.ZipFile(path, "w") as archive:
        for member in members:
            chunks, size = iter_member(member), member.size
            if member is weights and isinstance(source, Hdf5Source):
                copy_hdf5(draft, source.file, loose, meter)
                chunks = File(str(loose), size := loose.stat().st_size).chunks()
            elif member.name == config_name and config:
                chunks = iter([config])
            with archive.open(member.name, "w", force_zip64=size > zipfile.ZIP64_LIMIT // 2) as stream:
                stream.writelines(chunks)
    loose.unlink(missing_ok=True)


def write_folder(draft: Draft, path: Path, meter: Meter) -> None:
    path.mkdir()
    config = _edited_config(draft)
    for file in draft.artifact.location.files:
        name = relative_name(file, draft.artifact.path)
        if name == WEIGHTS:
            copy_hdf5(draft, file, path / name, meter)
        else:
            meter.write(path / name, [config] if config and name == _CONFIG else file.chunks())


def write_shards(draft: Draft, path: Path, meter: Meter) -> None:
    """The shards are named after the output. One that is left with no tensor is not written."""
    shard_list, *shards = draft.artifact.location.files
    listing = json_file.read_object(shard_list, "the shard list")
    stem = path.name.removesuffix(".json").removesuffix(".weights")
    used = {tensor.source.path for tensor in draft.tensors.values()}
    names = {}
    for number, shard in enumerate(shard for shard in shards if shard.path in used):
        name = names[relative_name(shard, draft.artifact.location.folder)] = f"{stem}_{number:05d}.weights.h5"
        copy_hdf5(draft, shard, path.with_name(name), meter)
    wanted = {name.rpartition("/")[0] for name in draft.tensors} | draft.tensors.keys()
    listing["weight_map"] = {
        group: [names[name] for name in files if name in names] if isinstance(files, list) else names.get(files)
        for group, files in listing["weight_map"].items()
        if group.lstrip("/") in wanted
    }
    if isinstance(metadata := listing.get("metadata"), dict):
        metadata["total_size"] = float(sum(tensor.nbytes for tensor in draft.tensors.values()))
    meter.write(path, [json.dumps(listing).encode()])
