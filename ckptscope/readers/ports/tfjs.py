"""A TF.js layers or graph model: `model.json`, and the shards that hold each group of its weights end to end."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from ckptscope.errors import DamagedError, TruncatedError
from ckptscope.formats import json_file
from ckptscope.formats.dtypes import item_size
from ckptscope.model.artifact import Artifact
from ckptscope.model.port import PortModel
from ckptscope.model.tensor import Piece, Quantization
from ckptscope.readers.ports.ranges import RangeSource, is_shape, named_beside
from ckptscope.readers.ports.uses import PortNode, in_order_of_use
from ckptscope.storage.files import File
from ckptscope.storage.paged import PagedBytes
from ckptscope.storage.views import joined

_DTYPES = ("float32", "int32", "bool", "complex64", "string", "uint8", "uint16", "float16")
_USUAL_SHARD_BYTES = 4 << 20
_Json = dict[str, Any]


def _listed(holder: Any, key: str, kind: type) -> list[Any]:
    stored = holder.get(key) if isinstance(holder, dict) else None
    return [item for item in stored if isinstance(item, kind)] if isinstance(stored, list) else []


def companions(file: File) -> list[File]:
    groups = _listed(json_file.read_object(file, "the model"), "weightsManifest", dict)
    return named_beside(file, (name for group in groups for name in _listed(group, "paths", str)))


def read(artifact: Artifact) -> None:
    file, source = artifact.location.files[0], RangeSource(artifact)
    model = json_file.read_object(file, "the model")
    source.add_file(file, "the graph or the layers, and each weight's name, dtype and shape", "graph")
    for group in _listed(model, "weightsManifest", dict):
        shards = [source.companion(name, "the values of weights") for name in _listed(group, "paths", str)]
        _add_group(file, _listed(group, "weights", dict), shards, source)
    nodes = list(_nodes(model.get("modelTopology")))
    source.tensors = in_order_of_use(source.tensors.items(), nodes)
    source.finish()
    producer = model.get("convertedBy") or model.get("generatedBy")
    artifact.port = PortModel(producer if isinstance(producer, str) else None, tuple(node.op for node in nodes))


def _nodes(topology: Any) -> Iterator[PortNode]:
    """Those of a graph model. A layers model has none."""
    library = topology.get("library") if isinstance(topology, dict) else None
    bodies = [_listed(function, "nodeDef", dict) for function in _listed(library, "function", dict)]
    for body in (_listed(topology, "node", dict), *bodies):
        for node in body:
            inputs = [name.partition(":")[0] for name in _listed(node, "input", str) if not name.startswith("^")]
            yield PortNode(str(node.get("op")), inputs, [str(node.get("name"))])


def _stored_dtype(weight: _Json) -> Any:
    quantization = weight.get("quantization")
    return quantization.get("dtype") if isinstance(quantization, dict) else weight.get("dtype")


def _add_group(model: File, weights: list[_Json], shards: list[File], source: RangeSource) -> None:
    """Each weight starts where the one before ends, so none can be placed behind one whose length is unknown."""
    is_all_there = all(map(source.is_usable, shards))
    values, extents, end = joined(model.path, shards if is_all_there else []), [], 0
    try:
        for weight in weights:
            dtype, shape = _stored_dtype(weight), weight.get("shape")
            if dtype not in _DTYPES or not isinstance(weight.get("name"), str) or not is_shape(shape):
                raise DamagedError(model.path, f"the entry for the weight {str(weight.get('name'))[:200]} is malformed")
            start, count = end, math.prod(weight["shape"])
            end += count * item_size(dtype)
            if dtype == "string":
                end = max((last for _, last in _string_extents(values, start, count)), default=start)
            extents.append((start, end))
    except DamagedError as error:
        source.note_damage(model, error)
    places = _places(shards, end, source)
    for weight, (start, end) in zip(weights, extents, strict=False):
        while len(places) > 1 and places[0][2] <= start:
            del places[0]
        pieces = []
        for shard, first, last in places:
            if first >= end:
                break
            pieces.append(Piece(shard, max(start - first, 0), min(end, last) - max(start, first)))
        dtype = _stored_dtype(weight)
        decode = partial(_strings, math.prod(weight["shape"])) if dtype == "string" else None
        source.add(weight["name"], dtype, weight["shape"], pieces, decode).quantization = _quantization(weight)


def _places(shards: list[File], total: int, source: RangeSource) -> list[tuple[File, int, int]]:
    """Each shard with where it starts and ends in its group. A cut or absent one must not shift those after it."""
    sizes = [shard.size if source.is_usable(shard) else 0 for shard in shards]
    if shards and (sum(sizes) < total or not all(sizes)):
        # The converter gives all but the last one size, which one shard alone does not prove.
        full, usual = len(sizes) - 1, max(sizes[:-1], default=0)
        is_proven = sizes[:-1].count(usual) > 1 or usual == _USUAL_SHARD_BYTES or usual * full + sizes[-1] == total
        if not full or ((is_proven or not any(sizes[1:])) and usual * full < total <= usual * len(sizes)):
            sizes = [usual] * full + [total - usual * full]
        else:
            cause = f"cut short: its shards hold {sum(sizes):,} of the {total:,} bytes that their weights need"
            shards, sizes = [shards[0], source.lost(TruncatedError(source.path, cause))], [sizes[0], total - sizes[0]]
    places, position = [], 0
    for shard, size in zip(shards, sizes, strict=False):
        places.append((shard, position, position + size))
        position += size
    return places


def _quantization(weight: _Json) -> Quantization | None:
    stored = weight.get("quantization")
    scale, lowest = (stored.get(key) if isinstance(stored, dict) else None for key in ("scale", "min"))
    if not isinstance(scale, int | float) or not isinstance(lowest, int | float):
        return None
    return Quantization((scale,), (-lowest / scale,)) if 0 < abs(scale) < 1e300 > abs(lowest) else None


def _string_extents(stored: File, position: int, count: int) -> Iterator[tuple[int, int]]:
    data = PagedBytes(stored.read, stored.size)
    for _ in range(count):
        start = position + 4
        position = start + int.from_bytes(data[position:start], "little")
        if position > stored.size:
            raise DamagedError(stored.path, "a weight's strings reach past the end of its shards")
        yield start, position


def _strings(count: int, stored: File) -> Iterator[bytes]:
    data = PagedBytes(stored.read, stored.size)
    return (data[start:end] for start, end in _string_extents(stored, 0, count))
