"""A V1 checkpoint: one table, whose first entry lists the tensors and whose others each hold a slice."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf.message import DecodeError

from ckptscope.errors import DamagedError
from ckptscope.formats import protos, table
from ckptscope.formats.dtypes import Shape, dtype_name, item_size, shape_of
from ckptscope.formats.limits import MAX_BLOCK_BYTES
from ckptscope.formats.slices import Box, box_of
from ckptscope.formats.tensor_proto import listed_bytes
from ckptscope.formats.wire import BYTES, Field, WireError, field_header, iter_fields
from ckptscope.storage.files import CHUNK_BYTES, File
from ckptscope.storage.paged import Buffer, PagedBytes

SHARD_SUFFIX = re.compile(r"-(\d{5}|\?{5})-of-(\d{5})$")
_DATA, _TENSOR, _STRINGS = 2, 3, 8
_FIXED_WIDTH_LISTS = (5, 6, 9, 12)
# The TensorProto field that holds each dtype.
_INTEGERS = 7
_LIST_OF = {
    "float32": 5, "float64": 6, "string": _STRINGS, "complex64": 9, "int64": 10, "bool": 11, "complex128": 12,
    "float16": 13, "bfloat16": 13, "uint32": 16, "uint64": 17,
}  # fmt: skip
_VARINT_STEP = 1 << 20


class Listed(NamedTuple):
    """A tensor and those of its slices that this file holds."""

    name: str
    dtype: str
    shape: Shape
    boxes: tuple[Box, ...]


class SliceRecord(NamedTuple):
    """Where a slice's value lies: in which block, and where in that block's contents."""

    block: table.Handle
    start: int
    end: int
    block_length: int  # of the contents, so more than the handle's size where the block is compressed
    is_cut: bool = False  # the file ends before the block's checksum


class V1Contents(NamedTuple):
    """What could be read. Records that lie in broken blocks are lacking."""

    tensors: list[Listed]
    records: dict[bytes, SliceRecord]  # by slice key
    damage: list[DamagedError]


def read_contents(file: File) -> V1Contents:
    """Finds every slice without reading or checking its values. Raises if even the list of tensors is lost."""
    records: dict[bytes, SliceRecord] = {}
    damage: list[DamagedError] = []
    try:
        handles = table.data_handles(file)
    except DamagedError as error:
        damage.append(error)
        handles = []
        for scanned in table.scan_blocks(file):
            first = scanned.handle.offset
            for key, start, end in scanned.entries:
                records[key] = SliceRecord(
                    scanned.handle, start - first, end - first, scanned.handle.size, scanned.is_cut
                )
    for handle in handles:
        try:
            block = table.peek_block(file, handle)
            for key, start, end in table.iter_entries(block):
                records[key] = SliceRecord(handle, start, end, len(block))
        except (DamagedError, WireError) as error:
            damage.append(DamagedError(file.path, "a block is malformed", handle.offset))
            damage[-1].__cause__ = error
    listing = records.pop(b"", None)
    try:
        if listing is None or listing.end - listing.start > MAX_BLOCK_BYTES:
            raise DecodeError("no first entry")
        stored = record_block(file, listing)[listing.start : listing.end]
        meta = protos.SavedTensorSlices.FromString(stored).meta
    except DecodeError as error:
        raise (damage[0] if damage else DamagedError(file.path, "its list of tensors is malformed", 0)) from error
    tensors = [Listed(t.name, dtype_name(t.type), shape_of(t.shape), tuple(map(box_of, t.slice))) for t in meta.tensor]
    return V1Contents(tensors, records, damage)


def record_block(file: File, record: SliceRecord) -> Buffer:
    """The contents of a record's block, unchecked. The block may be cut off after the record."""
    if record.block_length != record.block.size:
        return table.read_block(file, record.block)

    return PagedBytes(file.window(record.block.offset, record.end).read, record.end)


def _value_fields(block: Buffer, record: SliceRecord) -> Iterator[Field]:
    for data in iter_fields(block, record.start, record.end):
        if data.number == _DATA and data.wire_type == BYTES:
            for tensor in iter_fields(block, data.body, data.end):
                if tensor.number == _TENSOR and tensor.wire_type == BYTES:
                    yield from iter_fields(block, tensor.body, tensor.end)


def iter_values(file: File, record: SliceRecord, dtype: str) -> Iterator[bytes]:
    """A slice's little-endian bytes in chunks, or its strings one by one. The block's checksum is not checked."""
    block, wanted = record_block(file, record), _LIST_OF.get(dtype, _INTEGERS if item_size(dtype) else None)
    try:
        for field in _value_fields(block, record):
            if field.number != wanted:
                continue
            if field.number == _STRINGS:
                yield block[field.body : field.end]
            elif field.number in _FIXED_WIDTH_LISTS:
                for start in range(field.body, field.end, CHUNK_BYTES):
                    yield block[start : min(start + CHUNK_BYTES, field.end)]
            else:
                yield from _decode_varints(block, field, dtype)
    except (WireError, DecodeError) as error:
        raise DamagedError(file.path, "a slice is malformed", record.block.offset) from error


def _decode_varints(block: Buffer, field: Field, dtype: str) -> Iterator[bytes]:
    start = field.body
    while start < field.end:
        end = min(start + _VARINT_STEP, field.end)
        while end < field.end and block[end - 1] >= 0x80:
            end += 1
        packed = field_header(field.number, end - start) + block[start:end]
        yield listed_bytes(protos.TensorProto.FromString(packed), dtype)
        start = end
