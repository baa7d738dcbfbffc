"""A draft's tensors as a bundle of one shard."""

from __future__ import annotations

from collections import deque

from ckptscope.errors import UnsupportedError
from ckptscope.formats.bundle_writer import BundleWriter
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.readers.bundle import BundleSource
from ckptscope.writers.rewrite.draft import Draft
from ckptscope.writers.rewrite.output.copying import Meter


def write_bundle(draft: Draft, prefix: str, meter: Meter) -> None:
    """In the input's order, which `salvage` relies on to rebuild a lost index. Slices stay slices."""

    def place(item: tuple[str, Tensor]) -> list[tuple[str, int]]:
        return [(piece.file.path, piece.offset) for piece in draft.artifact.tensors[item[1].name].pieces[:1]]

    with BundleWriter(prefix) as writer:
        for name, tensor in sorted(draft.tensors.items(), key=place):
            key = name.encode("utf-8", "surrogateescape")
            if isinstance(source := tensor.source, BundleSource) and not source.big_endian:
                for piece in tensor.pieces:
                    _copy_piece(writer, key, tensor, source, piece, meter)
            elif tensor.is_numeric:
                writer.add(key, tensor.dtype, tensor.shape, meter.counting(tensor.chunks()))
            elif tensor.dtype == "string":
                writer.add_strings(key, tensor.shape, tensor.strings())
            else:
                raise UnsupportedError(
                    source.path, f"{name} holds {tensor.dtype} values in a form that cannot be copied"
                )


def _copy_piece(
    writer: BundleWriter, key: bytes, tensor: Tensor, source: BundleSource, piece: Piece, meter: Meter
) -> None:
    """The stored checksum goes along, and reading the piece checks it."""
    chunks = source.stream_piece(tensor, piece)
    if not tensor.is_numeric:
        deque(chunks, maxlen=0)
        chunks = piece.file.chunks(piece.offset, piece.length)
    writer.add_stored(key, tensor.dtype, tensor.shape, meter.counting(chunks), piece.crc or 0, piece.box)
