"""A `.safetensors` file, or a `.safetensors.index.json` and the shards that it lists."""

from __future__ import annotations

from typing import Any

from ckptscope.errors import DamagedError, LimitError, TruncatedError
from ckptscope.formats import json_file
from ckptscope.formats.dtypes import SAFETENSORS_CODES
from ckptscope.formats.signatures import is_json
from ckptscope.model.artifact import Artifact
from ckptscope.model.tensor import Piece
from ckptscope.readers.keras_shards import shard_names
from ckptscope.readers.ports.ranges import RangeSource, is_shape, named_beside
from ckptscope.storage.files import File

_DTYPES = {code: dtype for dtype, code in SAFETENSORS_CODES.items()}
_MAX_HEADER_BYTES = 100_000_000  # the library's own limit
_HOLDS = "the tensors' names, shapes and values"


def _is_shard_list(file: File) -> bool:
    head = file.head(16)
    return is_json(head) and b"\0" not in head


def companions(file: File) -> list[File]:
    return named_beside(file, shard_names(file)) if _is_shard_list(file) else []


def read(artifact: Artifact) -> None:
    file, source = artifact.location.files[0], RangeSource(artifact)
    if _is_shard_list(file):
        _add_shards(file, source)
    else:
        source.add_file(file, _HOLDS, "index")
        _add_tensors(file, source)
    source.finish()


def _add_shards(shard_list: File, source: RangeSource) -> None:
    source.add_file(shard_list, "which shard has each tensor", "index")
    listed = json_file.read_object(shard_list, "the shard list").get("weight_map")
    read_whole = []
    for name in shard_names(shard_list):
        if source.is_usable(shard := source.companion(name, "some of the tensors", "index")):
            try:
                _add_tensors(shard, source)
                read_whole.append(name)
            except (DamagedError, LimitError) as error:
                source.note_damage(shard, error)
    for tensor, name in listed.items() if isinstance(listed, dict) else ():
        if tensor not in source.tensors and name in read_whole:
            source.note_damage(shard_list, DamagedError(shard_list.path, f"puts {tensor} in {name}, which lacks it"))


def _header(file: File) -> tuple[dict[str, Any], int]:
    length = int.from_bytes(file.read(0, 8), "little")
    if length > _MAX_HEADER_BYTES:
        raise LimitError(file.path, f"its header is past the limit of {_MAX_HEADER_BYTES:,} bytes")
    if 8 + length > file.size:
        raise TruncatedError(file.path, f"cut short: it has {file.size:,} bytes, and its header alone takes {length:,}")
    return json_file.parse_object(file.read(8, length), file.path, "the header"), 8 + length


def _is_entry(entry: Any) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("dtype"), str) or not is_shape(entry.get("shape")):
        return False
    bounds = entry.get("data_offsets")
    return (
        isinstance(bounds, list) and [type(at) for at in bounds] == [int, int] and 0 <= bounds[0] <= bounds[1] < 1 << 62
    )


def _add_tensors(file: File, source: RangeSource) -> None:
    header, base = _header(file)
    header.pop("__metadata__", None)
    entries = {name: entry for name, entry in header.items() if _is_entry(entry)}
    for name in sorted(header.keys() - entries.keys())[:1]:
        source.note_damage(file, DamagedError(file.path, f"the header's entry for {name} is malformed"))
    # The library refuses a file in which the tensors leave a gap, overlap, or are followed by anything.
    position = base
    for name, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
        start, end = (base + offset for offset in entry["data_offsets"])
        if start != position:
            source.note_damage(file, DamagedError(file.path, f"{name} does not follow the tensor before it", start))
        dtype = _DTYPES.get(entry["dtype"], "opaque")
        source.add(name, dtype, entry["shape"], [Piece(file, start, end - start)])
        position = end
    if position < file.size:
        source.note_damage(file, DamagedError(file.path, f"{file.size - position:,} bytes follow its last tensor"))
