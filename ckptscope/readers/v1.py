"""A V1 checkpoint: one table or several, and perhaps a `.meta`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ckptscope.errors import DamagedError
from ckptscope.findings import codes
from ckptscope.formats import table, v1
from ckptscope.formats.dtypes import item_size
from ckptscope.formats.slices import resolve, slice_key
from ckptscope.model.artifact import Artifact, tensor_spans
from ckptscope.model.part import Part
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.readers import sliced
from ckptscope.readers.graphs import add_meta
from ckptscope.readers.parts import add_absent, add_damaged, require_something
from ckptscope.storage import paths
from ckptscope.storage.files import File

_HOLDS = "the tensors' names, shapes and values"


@dataclass
class V1Source:
    path: str
    records: dict[str, list[v1.SliceRecord]] = field(default_factory=dict)  # one for each piece of a tensor
    _sound_blocks: set[tuple[str, table.Handle]] = field(default_factory=set)

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        if not tensor.pieces:
            raise DamagedError(self.path, f"the values of {tensor.name} lay in a part that is lost")
        whole = resolve(None, tensor.shape)
        if [resolve(piece.box, tensor.shape) for piece in tensor.pieces] == [whole]:
            return self.stream_piece(tensor, tensor.pieces[0])
        return sliced.assemble(tensor, lambda number: self.stream_piece(tensor, tensor.pieces[number]))

    def stream_piece(self, tensor: Tensor, piece: Piece) -> Iterator[bytes]:
        """One slice's values, after its block's checksum where the file still has that."""
        file, record = piece.file, self.records[tensor.name][tensor.pieces.index(piece)]
        if not record.is_cut and (file.path, record.block) not in self._sound_blocks:
            table.check_block(file, record.block)
            self._sound_blocks.add((file.path, record.block))
        width = item_size(tensor.dtype)
        left = sliced.volume(resolve(piece.box, tensor.shape)) * (width or 1)
        for values in v1.iter_values(file, record, tensor.dtype):
            left -= len(values) if width else 1
            yield values
        if left:
            raise DamagedError(file.path, f"the stored values of {tensor.name} do not fit its shape and dtype")


def read(artifact: Artifact) -> None:
    location = artifact.location
    meta = next((file for file in location.files if file.name == location.name + ".meta"), None)
    shards = [file for file in location.files if file is not meta]
    source = V1Source(artifact.path)
    tensors: dict[str, Tensor] = {}
    for file in shards:
        _add_table(artifact, file, tensors, source)
    if suffix := v1.SHARD_SUFFIX.search(paths.basename(artifact.path)):
        expected = {f"{location.name}-{number:05d}-of-{suffix[2]}" for number in range(int(suffix[2]))}
        for name in sorted(expected - {file.name for file in shards}):
            add_absent(artifact, paths.join(location.folder, name), "table", "some of the tensors", codes.MISSING_SHARD)
    if meta:
        add_meta(artifact, meta)
    if not tensors:
        require_something(artifact)
    artifact.load_tensors = lambda: dict(sorted(tensors.items()))
    artifact.span_sources.append(lambda: tensor_spans(artifact.tensors.values()))


def _add_table(artifact: Artifact, file: File, tensors: dict[str, Tensor], source: V1Source) -> None:
    try:
        contents = v1.read_contents(file)
    except DamagedError as error:
        add_damaged(artifact, file, "table", _HOLDS, error)
        return
    if contents.damage:
        add_damaged(artifact, file, "table", _HOLDS, contents.damage[0], survives=bool(contents.records))
    else:
        artifact.parts.append(Part(file, "table", _HOLDS))
    for listed in contents.tensors:
        tensor = tensors.setdefault(listed.name, Tensor(listed.name, listed.dtype, listed.shape, (), source))
        for box in listed.boxes:
            if record := contents.records.get(slice_key(tensor.key, box)):
                # In a compressed block, each record owns its share of the stored bytes.
                start, end = (at * record.block.size // record.block_length for at in (record.start, record.end))
                tensor.pieces += (Piece(file, record.block.offset + start, end - start, None, box),)
                source.records.setdefault(listed.name, []).append(record)
