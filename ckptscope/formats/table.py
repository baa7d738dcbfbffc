"""The sorted table that holds a bundle's index or a whole V1 checkpoint.

Data blocks come first, then an empty metaindex block, an index block and a footer. It is LevelDB's table format.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ckptscope.errors import ChecksumError, DamagedError, LimitError, TruncatedError
from ckptscope.formats.crc import crc32c, crc_of_chunks, masked_bytes
from ckptscope.formats.limits import MAX_BLOCK_BYTES
from ckptscope.formats.wire import WireError, read_varint, varint
from ckptscope.storage.files import File
from ckptscope.storage.paged import Buffer, PagedBytes

MAGIC = bytes.fromhex("57fb808b247547db")
FOOTER_BYTES = 48
TRAILER_BYTES = 5
PLAIN, SNAPPY = 0, 1
_RESTART_INTERVAL = 16
_BLOCK_BYTES = 256 << 10
# Keys share prefixes only between restarts, so honest keys cannot outgrow their block by much.
_KEY_GROWTH = 4 * _RESTART_INTERVAL

# A key, and where its value starts and ends in the block.
TableEntry = tuple[bytes, int, int]


class Handle(NamedTuple):
    """Where a block lies, without its trailer."""

    offset: int
    size: int


class ScannedBlock(NamedTuple):
    handle: Handle
    entries: list[TableEntry]  # offsets count from the start of the file
    intact: bool
    is_cut: bool = False  # the file ends inside it, so its entries are as written but no checksum says so


def _read_handle(data: bytes, position: int) -> tuple[Handle, int]:
    offset, position = read_varint(data, position)
    size, position = read_varint(data, position)
    return Handle(offset, size), position


def has_footer(file: File) -> bool:
    return file.size >= FOOTER_BYTES and file.read(file.size - len(MAGIC), len(MAGIC)) == MAGIC


def index_handle(file: File) -> Handle:
    if not has_footer(file):
        raise TruncatedError(file.path, "cut short or overwritten at its end: the table's footer is not there")
    footer = file.read(file.size - FOOTER_BYTES, FOOTER_BYTES)
    try:
        return _read_handle(footer, _read_handle(footer, 0)[1])[0]
    except WireError as error:
        raise DamagedError(file.path, "the table's footer is malformed", file.size - FOOTER_BYTES) from error


def data_handles(file: File) -> list[Handle]:
    """The data blocks, as the index block lists them."""
    where = index_handle(file)
    block = read_block(file, where)
    try:
        handles = [_read_handle(block, start)[0] for _, start, _ in iter_entries(block)]
    except WireError as error:
        raise DamagedError(file.path, "the table's index block is malformed", where.offset) from error
    if any(after.offset < before.offset + before.size for before, after in itertools.pairwise(handles)):
        raise DamagedError(file.path, "the table's blocks overlap", where.offset)
    return handles


def _trailer(file: File, handle: Handle) -> bytes:
    if handle.offset + handle.size + TRAILER_BYTES > file.size:
        raise DamagedError(file.path, "a block is said to lie beyond the end of the table", handle.offset)
    return file.read(handle.offset + handle.size, TRAILER_BYTES)


def _check(file: File, handle: Handle, trailer: bytes, chunks: Iterable[bytes]) -> None:
    if masked_bytes(crc32c(trailer[:1], crc_of_chunks(chunks))) != trailer[1:]:
        raise ChecksumError(file.path, "a block does not match its checksum", handle.offset)


def check_block(file: File, handle: Handle) -> None:
    """Raises unless the block matches its checksum. It streams, so the block may be of any size."""
    _check(file, handle, _trailer(file, handle), file.chunks(*handle))


def is_intact(table: bytes, handle: Handle) -> bool:
    """Whether a block of a table that is in memory matches its checksum."""
    end = handle.offset + handle.size + 1
    return masked_bytes(crc32c(table[handle.offset : end])) == table[end : end + TRAILER_BYTES - 1]


def read_block(file: File, handle: Handle) -> bytes:
    """The block's contents, checked and inflated."""
    trailer = _trailer(file, handle)
    if handle.size > MAX_BLOCK_BYTES:
        raise LimitError(file.path, f"a block is larger than the limit of {MAX_BLOCK_BYTES:,} bytes", handle.offset)
    stored = file.read(*handle)
    _check(file, handle, trailer, [stored])
    if trailer[0] == PLAIN:
        return stored
    if trailer[0] != SNAPPY:
        raise DamagedError(file.path, f"a block has the unknown compression {trailer[0]}", handle.offset)
    import cramjam

    try:
        if (size := read_varint(stored, 0)[0]) > MAX_BLOCK_BYTES:
            cause = f"a Snappy block inflates to {size:,} bytes, past the limit of {MAX_BLOCK_BYTES:,}"
            raise LimitError(file.path, cause, handle.offset)
        return bytes(cramjam.snappy.decompress_raw(stored))
    except (WireError, cramjam.DecompressionError) as error:
        raise DamagedError(file.path, "a Snappy block does not inflate", handle.offset) from error


def peek_block(file: File, handle: Handle) -> Buffer:
    """The block's contents. A plain block is neither fetched whole nor checked, and comes as `PagedBytes`."""
    if _trailer(file, handle)[0] == SNAPPY:
        return read_block(file, handle)
    return PagedBytes(file.window(*handle).read, handle.size)


def _parse_entries(data: Buffer, position: int, end: int) -> Iterator[TableEntry]:
    key, budget = b"", (end - position) * _KEY_GROWTH
    while position + 3 <= end:
        shared, added, length = data[position], data[position + 1], data[position + 2]
        if (shared | added | length) < 0x80:
            start = position + 3
        else:
            shared, start = read_varint(data, position)
            added, start = read_varint(data, start)
            length, start = read_varint(data, start)
        value = start + added
        budget -= shared
        if value + length > end or shared > len(key) or budget < 0 or added > MAX_BLOCK_BYTES:
            raise WireError("a table entry is malformed", position, cut=value + length > end and shared <= len(key))
        key, position = key[:shared] + data[start:value], value + length
        yield key, value, position


def iter_entries(block: Buffer) -> Iterator[TableEntry]:
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    if end < 0:
        raise WireError("a block's restart list is malformed", 0)
    return _parse_entries(block, 0, end)


def _ascending_entries(data: Buffer, start: int, end: int) -> tuple[list[TableEntry], bool]:
    """The entries from `start` on, for as long as they make sense, and whether the data ends inside the next one."""
    entries: list[TableEntry] = []
    try:
        for entry in _parse_entries(data, start, end):
            # The restart list opens with four zeros, which read as an empty key with no value.
            if (entries and entry[0] <= entries[-1][0]) or (not entry[0] and entry[1] == entry[2]):
                return entries, False
            entries.append(entry)
    except WireError as error:
        return entries, error.cut
    return entries, True


def scan_blocks(file: File, start: int = 0) -> Iterator[ScannedBlock]:
    """Plain data blocks from byte `start` on, without the footer's help. It ends with the first broken one."""
    data = PagedBytes(file.read, file.size)
    while True:
        entries, ran_out = _ascending_entries(data, start, file.size)
        if not entries:
            return
        handle = Handle(start, entries[-1][2] - start + 4 * (-(-len(entries) // _RESTART_INTERVAL) + 1))
        try:
            check_block(file, handle)
        except DamagedError:
            is_cut = (ran_out or sum(handle) + TRAILER_BYTES > file.size) and not has_footer(file)
            yield ScannedBlock(handle, entries, intact=False, is_cut=is_cut)
            return
        yield ScannedBlock(handle, entries, intact=True)
        start += handle.size + TRAILER_BYTES


def surviving_entries(block: bytes) -> list[TableEntry]:
    """What still parses in a broken block. Each restart point gives a fresh start."""
    count = int.from_bytes(block[-4:], "little")
    end = len(block) - 4 * (count + 1)
    restarts = struct.unpack_from(f"<{count}I", block, end) if end > 0 else ()
    bounds = sorted({0, *(at for at in restarts if at < end), end if end > 0 else len(block)})
    return [entry for span in itertools.pairwise(bounds) for entry in _ascending_entries(block, *span)[0]]


def _encode_block(entries: list[tuple[bytes, bytes]], interval: int) -> bytes:
    from os.path import commonprefix

    block, restarts, previous = bytearray(), [], b""
    for number, (key, value) in enumerate(entries):
        if number % interval == 0:
            restarts.append(len(block))
            previous = b""
        shared = len(commonprefix([previous, key]))  # noqa: RUF071
        block += varint(shared) + varint(len(key) - shared) + varint(len(value)) + key[shared:] + value
        previous = key
    restarts = restarts or [0]
    return bytes(block) + struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))


def encode_table(entries: Iterable[tuple[bytes, bytes]]) -> bytes:
    """A whole table of plain blocks. Keys must be unique; they are sorted here."""
    table = bytearray()

    def append(block_entries: list[tuple[bytes, bytes]], interval: int) -> bytes:
        block = _encode_block(block_entries, interval)
        handle = varint(len(table)) + varint(len(block))
        table.extend(block + bytes([PLAIN]) + masked_bytes(crc32c(bytes([PLAIN]), crc32c(block))))
        return handle

    blocks: list[list[tuple[bytes, bytes]]] = []
    filled = _BLOCK_BYTES
    for key, value in sorted(entries):
        if filled >= _BLOCK_BYTES:
            blocks.append([])
            filled = 0
        blocks[-1].append((key, value))
        filled += len(key) + len(value)
    index = [(block[-1][0], append(block, _RESTART_INTERVAL)) for block in blocks]
    handles = append([], 1) + append(index, 1)
    return bytes(table) + handles.ljust(FOOTER_BYTES - len(MAGIC), b"\0") + MAGIC
