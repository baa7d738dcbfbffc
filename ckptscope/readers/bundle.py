"""A bundle: an `.index`, its data shards and perhaps a `.meta`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial

from google.protobuf.message import DecodeError

from ckptscope.errors import ChangedError, ChecksumError, CkptscopeError, DamagedError, LimitError, TruncatedError
from ckptscope.findings import codes
from ckptscope.formats import bundle, impostors, protos
from ckptscope.formats.crc import crc32c, mask
from ckptscope.formats.dtypes import Shape, item_size, swap_bytes
from ckptscope.formats.limits import MAX_GRAPH_BYTES
from ckptscope.formats.slices import is_slice_key, resolve, slice_key
from ckptscope.model.artifact import Artifact, tensor_spans
from ckptscope.model.finding import Finding
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY, ObjectGraph
from ckptscope.model.part import Part
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.readers import members, sliced
from ckptscope.readers.parts import add_absent, add_damaged, require_something
from ckptscope.storage import paths
from ckptscope.storage.files import CHUNK_BYTES, File, find_file

_INDEX_HOLDS = "each tensor's name, dtype, shape, place and checksum"
_DATA_HOLDS = "the tensors' values"
_SHARD_ENDING = ".data-00000-of-0000N"
_SMALLEST_STEP = 64 << 10


@dataclass
class BundleSource:
    path: str
    big_endian: bool
    unusable: dict[str, CkptscopeError] = field(default_factory=dict)  # shards that are absent or stand-ins

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        if len(tensor.pieces) == 1 and tensor.pieces[0].box is None:
            return self.stream_piece(tensor, tensor.pieces[0])
        # Slices that lie side by side are all open at once.
        step = max(_SMALLEST_STEP, CHUNK_BYTES >> len(tensor.pieces).bit_length())
        return sliced.assemble(tensor, lambda number: self.stream_piece(tensor, tensor.pieces[number], step))

    def stream_piece(self, tensor: Tensor, piece: Piece, step: int = CHUNK_BYTES) -> Iterator[bytes]:
        """One stored range's values. A bad checksum raises after the last of them."""
        file, offset, length, crc, box = piece
        if length and (error := self.unusable.get(file.path)):
            raise error
        if offset + length > file.size and length:
            raise TruncatedError(
                file.path, f"cut short: {tensor.name} ends at byte {offset + length:,} of {file.size:,}"
            )
        stored = file.window(offset, length) if length else File(file.path, 0)
        if not tensor.is_numeric:
            count = sliced.volume(resolve(box, tensor.shape))
            yield from bundle.iter_elements(stored, tensor.dtype, count, crc, self.big_endian)
            return
        running, swaps = 0, self.big_endian and not length % item_size(tensor.dtype)
        for chunk in stored.chunks(step=step):
            running = crc32c(chunk, running)
            yield swap_bytes(chunk, tensor.dtype) if swaps else chunk
        if mask(running) != crc:
            raise ChecksumError(file.path, f"{tensor.name} does not match its checksum", offset)


def plain_piece(tensor: Tensor) -> Piece | None:
    """The range of a shard that holds all of a numeric tensor, just as `chunks` gives it. Its checksum may yet fail."""
    source = tensor.source
    if not isinstance(source, BundleSource) or source.big_endian or source.unusable or len(tensor.pieces) != 1:
        return None
    file, offset, length, _, box = piece = tensor.pieces[0]
    is_whole = length and length == _numeric_bytes(tensor.dtype, tensor.shape) and offset + length <= file[1]
    return piece if is_whole and box is None else None


@lru_cache(1024)
def _numeric_bytes(dtype: str, shape: Shape) -> int:
    return item_size(dtype) * math.prod([size or 0 for size in shape])


def read(artifact: Artifact) -> None:
    files = artifact.location.files
    meta = next((file for file in files if file.name == paths.basename(artifact.path) + ".meta"), None)
    has_entries = add_bundle(artifact, artifact.path, [file for file in files if file is not meta])
    if meta:
        from ckptscope.readers.graphs import add_meta

        add_meta(artifact, meta)
    if not has_entries:
        require_something(artifact)


def add_bundle(artifact: Artifact, prefix: str, files: Sequence[File]) -> bool:
    """Adds the index, the shards and their tensors. Returns whether any tensor is known."""
    index_file = next((file for file in files if not bundle.SHARD_SUFFIX.search(file.name)), None)
    index = _add_index(artifact, prefix, index_file)
    present = {file.name: file for file in files if file is not index_file}
    artifact.bundle_header = index.header
    source = BundleSource(prefix, bool(index.header and index.header.big_endian))
    shards = _add_shards(artifact, prefix, index, present, source)
    tensors = _tensors(index.entries, shards, source)
    artifact.load_tensors = partial(dict, tensors)
    artifact.span_sources.append(lambda: tensor_spans(artifact.tensors.values()))
    if stored := tensors.get(OBJECT_GRAPH_KEY):
        _add_object_graph(artifact, stored)
    return bool(tensors)


def _add_index(artifact: Artifact, prefix: str, file: File | None) -> bundle.Index:
    files = artifact.location.files
    has_data = any(other.size and bundle.SHARD_SUFFIX.search(other.name) for other in files)
    has_graph = bool(artifact.graphs) or any(other.size and other.name.endswith(".meta") for other in files)
    if file is None:
        path = paths.with_suffix(prefix, ".index")
        add_absent(artifact, path, "index", _INDEX_HOLDS, codes.MISSING_INDEX, survives=has_data and has_graph)
        return bundle.Index(None, [], [])
    index = bundle.read_index(file)
    if index.damage:
        survives = has_data and (has_graph or len(index.entries) > len(index.doubtful))
        add_damaged(artifact, file, "index", _INDEX_HOLDS, index.damage[0], survives=survives)
    else:
        artifact.parts.append(Part(file, "index", _INDEX_HOLDS))
    if index.entries and not file.name.endswith(".index"):
        message = f"{file.path} is a checkpoint's index under another name. TensorFlow looks for PREFIX.index."
        fix = f"Rename it to PREFIX.index, where PREFIX is the name of its data files before {_SHARD_ENDING}."
        artifact.findings.append(codes.RENAMED_FILE.saying(message, [file.path], fix))
    return index


def _add_shards(
    artifact: Artifact, prefix: str, index: bundle.Index, present: dict[str, File], source: BundleSource
) -> dict[int, File]:
    ends: dict[int, int] = {}
    for entry in index.entries:
        if (end := entry[4] + entry[5]) > ends.get(entry[3], -1):
            ends[entry[3]] = end
    named = [int(match[2]) for name in present if (match := bundle.SHARD_SUFFIX.search(name))]
    count = index.header.shards if index.header else min(named, default=0)
    shards, first_ends = {}, cache(partial(_first_ends, index.entries))
    for number in sorted({*ends, *range(count if index.header else 0)} | _numbers(present, count)):
        path = paths.with_suffix(prefix, bundle.shard_suffix(number, count))
        file = present.pop(paths.basename(path), None) or (None if members.is_listable(path) else find_file(path))
        expected = ends.get(number, 0 if index.entries and not index.damage else None)
        shards[number] = file or File(path, 0)
        if file:
            _add_shard(artifact, file, expected, source, first_ends, number)
        elif expected:
            source.unusable[path] = add_absent(artifact, path, "data", _DATA_HOLDS, codes.MISSING_SHARD, expected)
    for file in present.values():
        artifact.parts.append(Part(file, "stray", "a shard of another save, which this index does not use"))
    return shards


def _first_ends(entries: list[bundle.Entry]) -> dict[int, int]:
    """By shard, where its first whole tensor ends."""
    ends = sorted(((e.offset + e.size, e.shard) for e in entries if e.size and e.key[0]), reverse=True)
    return {shard: end for end, shard in ends}


def _numbers(present: dict[str, File], count: int) -> set[int]:
    suffixes = filter(None, map(bundle.SHARD_SUFFIX.search, present))
    return {int(suffix[1]) for suffix in suffixes if int(suffix[2]) == count}


def stand_in(shard: File, expected: int | None) -> DamagedError | None:
    """A vocabulary can look like mangled text, but mangling always makes a file longer."""
    error = impostors.placeholder(shard)
    return None if error and error.code == codes.UTF8_ROUND_TRIP and shard.size <= (expected or 0) else error


def _add_shard(
    artifact: Artifact,
    file: File,
    expected: int | None,
    source: BundleSource,
    first_ends: Callable[[], dict[int, int]],
    number: int,
) -> None:
    """A shard of the right size is not touched, which matters where it is remote."""
    error: CkptscopeError | None = None
    if file.size != expected and (error := stand_in(file, expected)):
        source.unusable[file.path] = error
    elif expected and file.size < expected:
        error = TruncatedError(
            file.path, f"cut short: it has {file.size:,} of the {expected:,} bytes that the index lists"
        )
    if error:
        survives = first_ends().get(number, file.size + 1) <= file.size
        add_damaged(artifact, file, "data", _DATA_HOLDS, error, expected_size=expected, survives=survives)
    else:
        artifact.parts.append(Part(file, "data", _DATA_HOLDS, expected_size=expected))


def _tensors(entries: list[bundle.Entry], shards: dict[int, File], source: BundleSource) -> dict[str, Tensor]:
    tensors, stored_slices, new = {}, {}, tuple.__new__
    # Slice keys start with a zero byte, so they come before the tensors that they belong to.
    for entry in entries:
        key, dtype, shape, shard, offset, size, crc, boxes = entry
        if not key[0] and is_slice_key(key):
            stored_slices[key] = entry
            continue
        if boxes:
            found = [(stored_slices.get(slice_key(key, box)), box) for box in boxes]
            pieces = tuple(Piece(shards[e.shard], e.offset, e.size, e.crc, box) for e, box in found if e)
        else:
            pieces = (new(Piece, (shards[shard], offset, size, crc, None)),)
        name = key.decode("utf-8", "surrogateescape")
        tensors[name] = Tensor(name, dtype, shape, pieces, source)
    return tensors


def _add_object_graph(artifact: Artifact, stored: Tensor) -> None:
    try:
        if stored.nbytes > MAX_GRAPH_BYTES:
            raise LimitError(artifact.path, f"the object graph is past the limit of {MAX_GRAPH_BYTES:,} bytes")
        artifact.object_graph = ObjectGraph(protos.TrackableObjectGraph.FromString(b"".join(stored.strings())))
    except ChangedError:
        raise
    except (CkptscopeError, DecodeError) as error:
        # Where a shard is known to be bad, that finding already gives the cause.
        if artifact.is_whole:
            if isinstance(error, CkptscopeError) and not isinstance(error, DamagedError):
                artifact.findings.append(Finding.from_error(error))
                return
            artifact.findings.append(codes.DAMAGED_OBJECT_GRAPH([OBJECT_GRAPH_KEY], path=artifact.path))
