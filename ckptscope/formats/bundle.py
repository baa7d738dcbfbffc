"""A tensor bundle: the records of its `.index`, and how strings and variants lie in its shards."""

from __future__ import annotations

import itertools
import math
import re
import struct
import sys
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from google.protobuf.message import DecodeError

from ckptscope.errors import ChecksumError, DamagedError, LimitError
from ckptscope.formats import protos, table
from ckptscope.formats.crc import crc32c, crc_of_chunks, mask, masked_bytes
from ckptscope.formats.dtypes import NUMBERS, Shape, dtype_name, item_size, shape_of
from ckptscope.formats.limits import MAX_FILLED_STRINGS, MAX_INDEX_BYTES, MAX_RANK, MAX_SHARDS
from ckptscope.formats.slices import Box, box_of
from ckptscope.formats.wire import WireError, read_varint, varint
from ckptscope.storage.files import CHUNK_BYTES, File
from ckptscope.storage.paged import PAGE_BYTES, PagedBytes
from ckptscope.storage.views import in_memory

SHARD_SUFFIX = re.compile(r"\.data-(\d{5,})-of-(\d{5,})$")
_BIG_ENDIAN = 1
_STRINGS_AT_ONCE = 1024
_SMALL_INDEX_BYTES = 1 << 20  # read in one piece
_CONTINUED = bytes(range(0x80, 0x100))  # bytes after which a varint goes on
_LENGTH_RUNS = re.compile(rb"[\x00-\x7f]+|[\x80-\xff]+[\x00-\x7f]")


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

    @property
    def elements(self) -> int:
        return math.prod([size or 0 for size in self.shape])


class Index(NamedTuple):
    """What could be read. After `damage`, entries may be lacking."""

    header: Header | None
    entries: list[Entry]
    damage: list[DamagedError]
    doubtful: frozenset[bytes] = frozenset()  # keys from broken blocks: their records may have been altered


class Run(NamedTuple):
    """A checksum covers `widened`, which are lengths in another form than the stored one, then a stored range."""

    widened: bytes
    start: int
    end: int


def shard_suffix(shard: int, count: int) -> str:
    return f".data-{shard:05d}-of-{count:05d}"


def _blocks(
    file: File, damage: list[DamagedError], doubtful: set[bytes]
) -> Iterator[tuple[bytes, Iterable[table.TableEntry]]]:
    if file.size > MAX_INDEX_BYTES:
        raise LimitError(file.path, f"the index is larger than the limit of {MAX_INDEX_BYTES:,} bytes")
    if file.size <= _SMALL_INDEX_BYTES:
        file = in_memory(file.path, file.head(file.size))
    try:
        handles = table.data_handles(file)
    except DamagedError as error:
        damage.append(error)
        for scanned in table.scan_blocks(file):
            first, last = scanned.handle.offset, scanned.entries[-1][2]
            if not scanned.intact and not scanned.is_cut:
                doubtful.update(entry[0] for entry in scanned.entries)
            yield file.read(first, last - first), [(key, a - first, b - first) for key, a, b in scanned.entries]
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
            block = file.read(*handle) if sum(handle) <= file.size else b""
            entries = table.surviving_entries(block)
            doubtful.update(entry[0] for entry in entries)
            yield block, entries


def read_index(file: File) -> Index:
    """Every record that still parses. Damage is collected, not raised."""
    header, entries, malformed = None, [], 0
    damage: list[DamagedError] = []
    doubtful: set[bytes] = set()
    # Most tensors share their dtype and shape with others, and decoding those is the costly part.
    types: dict[bytes, tuple[str, Shape]] = {}
    new = tuple.__new__
    for block, block_entries in _blocks(file, damage, doubtful):
        record = protos.BundleEntryProto()  # anew, since a message keeps the memory of all that it parsed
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
            (dtype, shape), size, offset = known, record.size, record.offset
            if size < 0 or offset < 0 or len(shape) > MAX_RANK:
                malformed += 1
                continue
            slices = () if size else tuple(box_of(piece) for piece in record.slices)
            entries.append(new(Entry, (key, dtype, shape, record.shard_id, offset, size, record.crc32c, slices)))
    if not damage and (malformed or header is None):
        damage.append(DamagedError(file.path, f"{malformed} records are malformed" if malformed else "has no header"))
    if doubtful:
        entries = [entry for entry in entries if entry.key not in doubtful or _is_plausible(entry, header)]
    return Index(header, entries, damage, frozenset(doubtful))


def _is_plausible(entry: Entry, header: Header | None) -> bool:
    if (
        entry.dtype not in NUMBERS
        or None in entry.shape
        or entry.shard < 0
        or (header and entry.shard >= header.shards)
    ):
        return False
    width = item_size(entry.dtype)
    return bool(entry.slices) or not width or entry.size == width * entry.elements


def _parse_header(value: bytes) -> Header:
    proto = protos.BundleHeaderProto.FromString(value)
    if not 0 <= proto.num_shards <= MAX_SHARDS:
        raise DecodeError("an absurd number of shards")
    return Header(proto.num_shards, proto.endianness == _BIG_ENDIAN, proto.version.producer, proto.version.min_consumer)


def _widened(lengths: list[int], order: str) -> bytes:
    """Lengths count as uint32, or as uint64 where they need it."""
    try:
        words = array("I", lengths)
    except OverflowError:
        return b"".join(struct.pack(order + ("Q" if n > 0xFFFFFFFF else "I"), n) for n in lengths)
    if (order == "<") != (sys.byteorder == "little"):
        words.byteswap()
    return words.tobytes()


def encode_strings(elements: list[bytes]) -> tuple[bytes, int]:
    """The stored form of a string tensor, and its masked checksum."""
    lengths = [len(element) for element in elements]
    crc = crc32c(_widened(lengths, "<"))
    rest = masked_bytes(crc) + b"".join(elements)
    return b"".join(map(varint, lengths)) + rest, mask(crc32c(rest, crc))


def encode_variants(elements: Iterable[bytes]) -> tuple[bytes, int]:
    """The stored form of a variant tensor, from its serialized elements, and its masked checksum."""
    stored, running = [], 0
    for element in elements:
        running = crc32c(element, crc32c(struct.pack("<Q", len(element)), running))
        stored += [varint(len(element)), element, masked_bytes(running)]
        running = crc32c(stored[-1], running)
    return b"".join(stored), mask(running)


def checksummed_runs(stored: File, dtype: str, count: int, big_endian: bool = False) -> list[Run]:
    """What the checksum of a tensor of `count` elements covers, in order. `stored` spans the tensor exactly."""
    if dtype not in ("string", "variant"):
        return [Run(b"", 0, stored.size)]
    data, order = PagedBytes(stored.read, stored.size), ">" if big_endian else "<"
    runs, position = [], 0
    try:
        if count > stored.size:
            raise WireError("more elements than bytes", 0)
        if dtype == "string":
            lengths, start = _read_lengths(data, count)
            if (position := start + 4 + sum(lengths)) != stored.size:
                raise WireError("its lengths do not add up", 0)
            runs.append(Run(_widened(lengths, order), start, position))
        for _ in range(count if dtype == "variant" else 0):
            length, start = read_varint(data, position)
            if (position := start + length + 4) > stored.size:
                break
            runs.append(Run(struct.pack(order + "Q", length), start, position))
        if position != stored.size:
            raise WireError("its lengths do not add up", 0)
    except WireError as error:
        raise DamagedError(stored.path, f"a {dtype} tensor is malformed: {error}", stored.base) from error
    return runs


def crc_of_runs(stored: File, runs: Iterable[Run]) -> int:
    """The unmasked checksum."""
    running = 0
    for widened, start, end in runs:
        running = crc_of_chunks(stored.chunks(start, end - start), crc32c(widened, running))
    return running


def checksum(shard: File, offset: int, size: int, dtype: str, count: int, big_endian: bool) -> int | None:
    """The masked checksum of a tensor's bytes; None if they are not all there, or are malformed."""
    try:
        stored = shard.window(offset if size else 0, size)
        return mask(crc_of_runs(stored, checksummed_runs(stored, dtype, count, big_endian)))
    except DamagedError:
        return None


def matches(shard: File, entry: Entry, big_endian: bool) -> bool:
    return checksum(shard, entry.offset, entry.size, entry.dtype, entry.elements, big_endian) == entry.crc


def iter_elements(stored: File, dtype: str, count: int, crc: int | None, big_endian: bool = False) -> Iterator[bytes]:
    """The elements of a string or variant tensor, whose bytes `stored` spans exactly. `crc` is masked.

    A variant comes as its serialized `VariantTensorDataProto`. A bad checksum raises after the last element.
    """
    if dtype not in ("string", "variant"):
        raise DamagedError(stored.path, f"a checkpoint cannot hold a tensor of type {dtype}", stored.base)
    data, running = PagedBytes(stored.read, stored.size), 0
    for widened, start, end in checksummed_runs(stored, dtype, count, big_endian):
        running = crc32c(widened, running)
        if dtype == "variant":
            element = data[start:end]
            running = crc32c(element, running)
            yield element[:-4]
            continue
        running, position = crc32c(data[start : start + 4], running), start + 4
        for ends in _batched_ends(_read_lengths(data, count)[0]):
            batch, position = data[position : position + ends[-1]], position + ends[-1]
            running = crc32c(batch, running)
            yield from [batch[first:last] for first, last in itertools.pairwise(ends)]
    if crc is not None and mask(running) != crc:
        raise ChecksumError(stored.path, f"a {dtype} tensor does not match its checksum", stored.base)


def _batched_ends(lengths: list[int]) -> Iterator[list[int]]:
    """For each batch of strings, 0 and where each of them ends. A batch takes a chunk at most, or is one string."""
    for first in range(0, len(lengths), _STRINGS_AT_ONCE):
        ends = list(itertools.accumulate(some := lengths[first : first + _STRINGS_AT_ONCE], initial=0))
        yield from [ends] if ends[-1] <= CHUNK_BYTES else ([0, length] for length in some)


def _read_lengths(data: PagedBytes, count: int) -> tuple[list[int], int]:
    """Most strings are shorter than 128 bytes, so most lengths are runs of plain bytes."""
    lengths: list[int] = []
    position = 0
    while len(lengths) < count:
        page = data[position : position + min(count - len(lengths), PAGE_BYTES)].rstrip(_CONTINUED)
        for run in [page] if page.isascii() else _LENGTH_RUNS.findall(page):
            lengths += run if run.isascii() else [read_varint(run, 0)[0]]
        position += len(page)
        if not page:
            length, position = read_varint(data, position)
            lengths.append(length)
    return lengths, position


def measure(rest: File, dtype: str, count: int | None, big_endian: bool) -> tuple[int, int] | None:
    """The size and the element count of the string or variant tensor that `rest` starts with, by its inner checksums.

    The count may be unknown. None if no such tensor starts there.
    """
    ends = (_string_ends if dtype == "string" else _variant_ends)(rest, ">" if big_endian else "<")
    found = []
    with suppress(WireError, DamagedError):
        for end, number in ends:
            found.append((end, number))
            if dtype == "string" or number == count:
                break
    return found[-1] if found and count in (None, found[-1][1]) else None


def _string_ends(rest: File, order: str) -> Iterator[tuple[int, int]]:
    data, position, running, total = PagedBytes(rest.read, rest.size), 0, 0, 0
    for number in range(MAX_FILLED_STRINGS):
        if position + 4 + total > rest.size:
            return
        if data[position : position + 4] == struct.pack(order + "I", mask(running)):
            yield position + 4 + total, number
        length, position = read_varint(data, position)
        running, total = crc32c(_widened([min(length, rest.size)], order), running), total + length


def _variant_ends(rest: File, order: str) -> Iterator[tuple[int, int]]:
    data, position, running = PagedBytes(rest.read, rest.size), 0, 0
    for number in itertools.count():
        yield position, number
        length, start = read_varint(data, position)
        if (position := start + length + 4) > rest.size:
            return
        running = crc_of_chunks(rest.chunks(start, length), crc32c(struct.pack(order + "Q", length), running))
        if (stored := data[position - 4 : position]) != struct.pack(order + "I", mask(running)):
            return
        running = crc32c(stored, running)
