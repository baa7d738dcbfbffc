"""The output for the formats of Keras. A damaged HDF5 file is written anew, from what the guarded reader found."""

from __future__ import annotations

import json
import re
import zipfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ckptscope.analyzers.verify.containers import trees_of
from ckptscope.analyzers.verify.examination import Examination
from ckptscope.errors import DamagedError
from ckptscope.formats.dtypes import numpy_dtype
from ckptscope.formats.hdf5 import declared_size
from ckptscope.formats.zip_archive import iter_member
from ckptscope.model.artifact import Artifact
from ckptscope.model.tensor import Tensor
from ckptscope.readers.keras_h5 import Hdf5Source
from ckptscope.readers.keras_layout import Attributes, name_list
from ckptscope.readers.keras_zip import WEIGHTS, surviving_members, weights_member
from ckptscope.storage.files import File
from ckptscope.writers.rewrite.output.copying import Meter, relative_name
from ckptscope.writers.salvage.triage import Decision

# Old Keras expects bytes, which h5py 2 returns for ASCII strings only.
_TEXT = h5py.string_dtype("ascii")
_WEIGHT_NAMES = re.compile(r"weight_names\d*")


def _attributes(best: Artifact, tensors: dict[str, Tensor]) -> Attributes:
    """Those that survive, then a donor's, with each list of weights cut down to what is there."""
    donors = {
        id(t.source): t.source for t in tensors.values() if t.name not in best.tensors or t is not best.tensors[t.name]
    }
    trees = [source.tree for source in donors.values() if isinstance(source, Hdf5Source) and source.tree]
    merged: Attributes = {}
    for found in [*(tree.attributes for tree in trees), best.keras.attributes if best.keras else {}]:
        for path, own in found.items():
            merged[path] = {**merged.get(path, {}), **own}
    is_named = best.keras is not None and best.keras.layout == "named"
    listed = [layer.group for layer in best.keras.layers] if best.keras and is_named else []
    for group in {*listed, *(path for path, own in merged.items() if any(map(_WEIGHT_NAMES.fullmatch, own)))}:
        own = merged.get(group, {})
        names = [name for name in name_list(own, "weight_names") if f"{group}/{name}" in tensors]
        merged[group] = {key: value for key, value in own.items() if not _WEIGHT_NAMES.fullmatch(key)}
        if "nb_params" not in own:
            merged[group]["weight_names"] = names
    if is_named and "optimizer_weights" in merged:
        merged["optimizer_weights"].setdefault("weight_names", [])
    gone = best.tensors.keys() - tensors.keys()
    return {path: own for path, own in merged.items() if path not in gone}


def _storable(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind != "U":
        return array
    texts = [text.encode("utf-8", "surrogateescape").replace(b"\0", b"") for text in array.reshape(-1).tolist()]
    return np.array(texts, _TEXT).reshape(array.shape)


def _reserve(root: h5py.File, tensor: Tensor) -> int | None:
    """Makes a dataset, and returns where its values go."""
    if not tensor.is_numeric:
        root.create_dataset(tensor.name, data=tensor.read(), dtype=_TEXT)
        return None
    dtype = numpy_dtype(tensor.dtype)
    # Keras stores the narrow floats as opaque bytes, with the dtype in an attribute.
    stored = dtype if dtype.type.__module__ == "numpy" else np.dtype(f"V{dtype.itemsize}")
    if not tensor.shape:  # h5py drops the settings below for a scalar
        root.create_dataset(tensor.name, data=tensor.read().view(stored))
        return None
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    settings.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    offset: int | None = root.create_dataset(tensor.name, tensor.shape, stored, dcpl=settings).id.get_offset()
    return offset


def _write_hdf5(best: Artifact, decisions: dict[str, Decision], path: Path, meter: Meter) -> None:
    tensors = {name: decision.portions[0].tensor for name, decision in decisions.items() if decision.portions}
    sources = {id(tensor.source): tensor.source for tensor in best.tensors.values()}
    if len(sources) == 1 and isinstance(source := sources.popitem()[1], Hdf5Source):
        is_sound = source.tree and not source.tree.broken and source.file.size >= (declared_size(source.file) or 0)
        if is_sound and tensors == best.tensors and len(tensors) == len(decisions):
            meter.write(path, source.file.chunks())
            return
    try:
        with h5py.File(path, "w") as root:
            offsets = {name: _reserve(root, tensor) for name, tensor in tensors.items()}
            for name, own in _attributes(best, tensors).items():
                holder = root[name] if name in tensors else root.require_group(name or "/")
                holder.attrs.update({key: _storable(value) for key, value in own.items() if value is not None})
            for tree in trees_of(best).values():
                for name, target in tree.links.items():
                    if name not in tree.outside and name not in root and target in root:
                        root[name] = root[target]
    except (ValueError, TypeError, KeyError, RuntimeError) as error:
        raise DamagedError(best.path, f"what is left of it does not make an HDF5 file: {error}") from error
    with path.open("r+b") as stream:
        for name, offset in offsets.items():
            if offset is not None:
                stream.seek(offset)
                stream.writelines(meter.counting(tensors[name].chunks()))


def write_h5(exam: Examination, decisions: dict[str, Decision], path: Path, meter: Meter) -> None:
    _write_hdf5(exam.best, decisions, path, meter)


def write_zip(exam: Examination, decisions: dict[str, Decision], path: Path, meter: Meter) -> None:
    """Uncompressed, as Keras writes it. A member that is cut is left out."""
    members = surviving_members(exam.best.location.files[0])[0]
    weights, loose = weights_member(members), path.with_name(path.name + ".h5")
    _write_hdf5(exam.best, decisions, loose, meter)
    contents = {member.name: iter_member(member) for member in members if member.is_whole}
    contents[weights.name if weights else WEIGHTS] = File(str(loose), loose.stat().st_size).chunks()
    with zipfile.ZipFile(path, "w") as archive:
        for name, chunks in contents.items():
            with archive.open(name, "w", force_zip64=True) as stream:
                stream.writelines(chunks)
    loose.unlink()


def write_folder(exam: Examination, decisions: dict[str, Decision], path: Path, meter: Meter) -> None:
    path.mkdir()
    _write_hdf5(exam.best, decisions, path / WEIGHTS, meter)
    for part in exam.best.parts:
        if part.purpose != "container" and not part.error:
            meter.write(path / relative_name(part.file, exam.best.path), part.file.chunks())


def write_shards(exam: Examination, decisions: dict[str, Decision], path: Path, meter: Meter) -> None:
    """A list with one shard, which is named after it."""
    shard = path.name.removesuffix(".json").removesuffix(".weights") + "_00000.weights.h5"
    _write_hdf5(exam.best, decisions, path.with_name(shard), meter)
    kept = [decision.portions[0].tensor for decision in decisions.values() if decision.portions]
    listing = {
        "metadata": {"total_size": float(sum(tensor.nbytes for tensor in kept))},
        "weight_map": {"/" + tensor.name.rpartition("/")[0]: [shard] for tensor in kept},
    }
    path.write_text(json.dumps(listing), encoding="utf-8")
