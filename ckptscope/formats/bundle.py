"""A tensor bundle: the records of its `.index`, and how strings and variants lie in its shards."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from google.protobuf.message import DecodeError

from ckptscope.errors import ChecksumError, DamagedError, LimitError
from ckptscope.formats import table
from ckptscope.formats.crc import crc32c, mask, masked_bytes
from ckptscope.formats.dtypes import Shape, dtype_name, shape_of
from ckptscope.formats.limits import MAX_INDEX_BYTES, MAX_RANK, MAX_SHARDS
from ckptscope.formats.schema import message_class
from ckptscope.formats.slices import Box, box_of
from ckptscope.formats.wire import WireError, read_varint, varint
from ckptscope.storage.files import File
from ckptscope.storage.paged import PagedBytes

SHARD_SUFFIX = re.compile(r"\.data-(\d{5,})-of-(\d{5,})$")
_BIG_ENDIAN = 1


class Header(NamedTuple):
    shards: int
    big_endian: bool = False
    producer: int = 1
    min_consumer: int = 0


class Entry(NamedTuple):
    """One record. A sliced tensor has `slices` and no bytes; each slice has a record under its `slice_key`."""

    key: bytes
    dtype: str
    shape: Shape
    shard: int
    offset: int
    size: int
    crc: int  # masked
    slices: tuple[Box, ...] = ()


class Index(NamedTuple):
    """What could be read. After `damage`, entries may be lacking, and no checksum vouches for some of the others."""

    header: Header | None
    entries: list[Entry]
    damage: list[DamagedError]


def shard_suffix(shard: int, count: int) -> str:
    return f".data-{shard:05d}-of-{count:05d}"


def _blocks(file: File, damage: list[DamagedError]) -> Iterator[tuple[bytes, Iterable[table.TableEntry]]]:
    def scanned(start: int, *, only_first: bool) -> Iterator[tuple[bytes, Iterable[table.TableEntry]]]:
        for block in table.scan_blocks(file, start):
            first, last = block.handle.offset, block.entries[-1][2]
            yield file.read(first, last - first), [(key, a - first, b - first) for key, a, b in block.entries]
            if only_first:
                return

    try:
        handles = table.data_handles(file)
    except DamagedError as error:
        damage.append(error)
        yield from scanned(0, only_first=False)
        return
    inflated = 0
    for handle in handles:
        try:
            block = table.read_block(file, handle)
            if (inflated := inflated + len(block)) > MAX_INDEX_BYTES:
                raise LimitError(file.path, f"the index holds more than the limit of {MAX_INDEX_BYTES:,} bytes")
            yield block, list(table.iter_entries(block))
        except (DamagedError, WireError) as error:
            damage.append(error if isinstance(error, DamagedError) else DamagedError(file.path, str(error)))
            yield from scanned(handle.offset, only_first=True)


def read_index(file: File) -> Index:
    """Every record that still parses. Damage is collected, not raised."""
    header, entries, malformed = None, [], 0
    damage: list[DamagedError] = []
    record = message_class("BundleEntryProto")()
    # Most tensors share their dtype and shape with others, and decoding those is the costly part.
    types: dict[bytes, tuple[str, Shape]] = {}
    new = tuple.__new__
    for block, block_entries in _blocks(file, damage):
        for key, start, end in block_entries:
            value = block[start:end]
            try:
                if not key:
                    header = _parse_header(value)
                    continue
                record.ParseFromString(value)
                opening = value[: 4 + value[3]] if value[2] == 0x12 and value[3] < 0x80 else value
            except (DecodeError, IndexError):
                malformed += 1
                continue
            if (known := types.get(opening)) is None:
                known = types[opening] = dtype_name(record.dtype), shape_of(record.shape)
            size, offset = record.size, record.offset
            if size < 0 or offset < 0 or len(known[1]) > MAX_RANK:
                malformed += 1
                continue
            slices = () if size else tuple(box_of(piece) for piece in record.slices)
            entries.append(new(Entry, (key, *known, record.shard_id, offset, size, record.crc32c, slices)))
    if not damage and (malformed or header is None):
        damage.append(DamagedError(file.path, f"{malformed} records are malformed" if malformed else "has no header"))
    return Index(header, entries, damage)


def _parse_header(value: bytes) -> Header:
    proto = message_class("BundleHeaderProto").FromString(value)
    if not 0 <= proto.num_shards <= MAX_SHARDS:
        raise DecodeError("an absurd number of shards")
    return Header(proto.num_shards, proto.endianness == _BIG_ENDIAN, proto.version.producer, proto.version.min_consumer)


def _lengths_crc(lengths: list[int], order: str) -> int:
    """Lengths count as uint32, or as uint64 where they need it."""
    if not lengths or max(lengths) <= 0xFFFFFFFF:
        return crc32c(struct.pack(f"{order}{len(lengths)}I", *lengths))
    return crc32c(b"".join(struct.pack(order + ("Q" if n > 0xFFFFFFFF else "I"), n) for n in lengths))


def encode_strings(elements: list[bytes]) -> tuple[bytes, int]:
    """The stored form of a string tensor, and its masked checksum."""
    lengths = [len(element) for element in elements]
    crc = _lengths_crc(lengths, "<")
    rest = masked_bytes(crc) + b"".join(elements)
    return b"".join(map(varint, lengths)) + rest, mask(crc32c(rest, crc))


def iter_elements(stored: File, dtype: str, count: int, crc: int | None, big_endian: bool = False) -> Iterator[bytes]:
    """The elements of a string or variant tensor, whose bytes `stored` spans exactly. `crc` is masked.

    A variant comes as its serialized `VariantTensorDataProto`. A bad checksum raises after the last element.
    """
    data = PagedBytes(stored.read, stored.size)
    parse = _strings if dtype == "string" else _variants
    running = 0
    try:
        if count > stored.size:
            raise WireError("more elements than bytes", 0)
        for element, running in parse(data, count, ">" if big_endian else "<"):  # noqa: B007
            if element is not None:
                yield element
    except WireError as error:
        raise DamagedError(stored.path, f"a {dtype} tensor is malformed: {error}", stored.base) from error
    if crc is not None and mask(running) != crc:
        raise ChecksumError(stored.path, f"a {dtype} tensor does not match its checksum", stored.base)


def _strings(data: PagedBytes, count: int, order: str) -> Iterator[tuple[bytes | None, int]]:
    lengths, position = [], 0
    for _ in range(count):
        length, position = read_varint(data, position)
        lengths.append(length)
    if position + 4 + sum(lengths) != len(data):
        raise WireError("its lengths do not add up", 0)
    running = crc32c(data[position : position + 4], _lengths_crc(lengths, order))
    yield None, running
    position += 4
    for length in lengths:
        element, position = data[position : position + length], position + length
        running = crc32c(element, running)
        yield element, running


def _variants(data: PagedBytes, count: int, order: str) -> Iterator[tuple[bytes | None, int]]:
    position = running = 0
    for _ in range(count):
        length, position = read_varint(data, position)
        if position + length + 4 > len(data):
            raise WireError("an element is longer than the tensor", position)
        stored, position = data[position : position + length + 4], position + length + 4
        running = crc32c(stored, crc32c(struct.pack(order + "Q", length), running))
        yield stored[:length], running
    if position != len(data):
        raise WireError("its lengths do not add up", 0)
