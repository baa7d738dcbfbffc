"""A bundle of one shard, alone or as a checkpoint with its `.meta`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import cast

from ckptscope.errors import DamagedError
from ckptscope.formats.bundle import encode_variants
from ckptscope.formats.bundle_writer import BundleWriter
from ckptscope.formats.slices import Box, resolve
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.readers.bundle import BundleSource
from ckptscope.readers.sliced import volume
from ckptscope.readers.v1 import V1Source
from ckptscope.writers.contents import ComputedValues, Contents, Portion
from ckptscope.writers.meter import Meter
from ckptscope.writers.stored import StoredBytes


def is_slice(tensor: Tensor, piece: Piece) -> bool:
    return piece.box is not None and volume(resolve(piece.box, tensor.shape)) < tensor.elements


def portions_of(tensor: Tensor) -> tuple[Portion, ...]:
    """Slices stay slices, so that the same partitioned variables restore from the output."""
    is_sliced = bool(tensor.pieces) and all(is_slice(tensor, piece) for piece in tensor.pieces)
    return tuple(Portion(tensor, piece) for piece in tensor.pieces) if is_sliced else (Portion(tensor),)


def write_checkpoint(contents: Contents, prefix: Path, meter: Meter) -> None:
    if contents.writes_bundle:
        write_bundle(contents, prefix, meter)
    for part in contents.copied_parts():
        if part.purpose != "stray":
            suffix = (
                ".meta" if part.purpose == "graph" else part.file.name.removeprefix(contents.artifact.location.name)
            )
            meter.write(prefix.with_name(prefix.name + suffix), contents.bytes_of(part.file))


def write_bundle(contents: Contents, prefix: Path, meter: Meter) -> None:
    """In the input's order, which `salvage` relies on to rebuild a lost index."""

    def place(item: tuple[str, Portion]) -> tuple[bool, str, int]:
        tensor, piece = item[1]
        stored = tensor if tensor.pieces else contents.artifact.tensors.get(tensor.name, tensor)
        piece = piece or next(iter(stored.pieces), None)
        return (False, piece.file.path.rpartition(".data")[2], piece.offset) if piece else (True, "", 0)

    portions = contents.portions or {name: portions_of(tensor) for name, tensor in contents.tensors.items()}
    ordered = sorted(((name, portion) for name, own in portions.items() for portion in own), key=place)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    stored = StoredBytes(meter)
    with BundleWriter(str(prefix)) as writer:
        try:
            for name, portion in ordered:
                key, tensor = name.encode("utf-8", "surrogateescape"), portion.tensor
                if boxes := _former_slices(contents, tensor):
                    from ckptscope.writers.blocks import sliced

                    for box, chunks in sliced(tensor, boxes):
                        writer.add(key, tensor.dtype, tensor.shape, meter.counting(chunks), box)
                else:
                    _add(writer, key, portion, stored, meter)
        except ValueError as error:
            raise DamagedError(contents.artifact.path, f"its records contradict each other: {error}") from error
        finally:
            # Not as a `with` block: the reader would take a failure to write for one of its own.
            stored.close()


def _former_slices(contents: Contents, tensor: Tensor) -> list[Box]:
    """Those of a partitioned variable that gets new values. TensorFlow neither cuts nor joins 16-bit floats.

    A Saver asks for the slices that it wrote, and an object-based checkpoint is read whole.
    """
    if not isinstance(tensor.source, ComputedValues) or contents.portions or contents.artifact.object_graph:
        return []
    stored = contents.artifact.tensors.get(tensor.name)
    portions = portions_of(stored) if stored and stored.shape == tensor.shape and tensor.is_numeric else ()
    return [piece.box for _, piece in portions if piece and piece.box]


def _add(writer: BundleWriter, key: bytes, portion: Portion, stored: StoredBytes, meter: Meter) -> None:
    tensor, piece = portion
    source, box = tensor.source, piece.box if piece else None
    if isinstance(source, BundleSource) and not source.big_endian and (piece or len(tensor.pieces) == 1):
        # The stored checksum goes along, so that the check of the output covers the copying too.
        piece = piece or tensor.pieces[0]
        chunks = cast(Iterator[bytes], stored.chunks(tensor, piece))
        writer.add_stored(key, tensor.dtype, tensor.shape, chunks, piece.crc or 0, box)
        return
    if piece and isinstance(source, BundleSource | V1Source):
        values = meter.counting(source.stream_piece(tensor, piece))
    else:
        values = meter.counting(tensor.chunks() if tensor.is_numeric else tensor.strings())
    if tensor.is_numeric:
        writer.add(key, tensor.dtype, tensor.shape, values, box)
    elif tensor.dtype == "string":
        writer.add_strings(key, tensor.shape, values, box)
    else:
        encoded, crc = encode_variants(values)
        writer.add_stored(key, tensor.dtype, tensor.shape, [encoded], crc, box)
