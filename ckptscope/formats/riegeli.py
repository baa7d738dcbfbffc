"""The records of a Riegeli file, as one lazy file. Its HighwayHash checksums are not checked.

https://github.com/google/riegeli/blob/master/doc/riegeli_records_file_format.md
"""

from __future__ import annotations

import mmap
import struct
import tempfile
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from ckptscope.errors import DamagedError, LimitError, TruncatedError, UnsupportedError
from ckptscope.formats.limits import MAX_FILLED_BYTES, MAX_PORT_RECORDS
from ckptscope.formats.wire import WireError, read_varint
from ckptscope.storage.files import File
from ckptscope.storage.views import view

_BLOCK, _BLOCK_HEADER = 1 << 16, 24
_USABLE = _BLOCK - _BLOCK_HEADER
_CHUNK_HEADER = struct.Struct("<8xQ8xc7sQ")
_CODECS = {b"b": "brotli", b"z": "zstd", b"s": "snappy"}


class _Buffer(NamedTuple):
    stored: File
    codec: bytes


def _without_block_headers(file: File) -> File:
    def fetch(offset: int, length: int) -> bytes:
        first, last = (at // _USABLE * _BLOCK + _BLOCK_HEADER + at % _USABLE for at in (offset, offset + length - 1))
        data, skipped = file.read(first, last + 1 - first), first % _BLOCK
        starts = range(-skipped, len(data), _BLOCK)
        return b"".join(data[max(start + _BLOCK_HEADER, 0) : start + _BLOCK] for start in starts)

    blocks, rest = divmod(file.size, _BLOCK)
    return view(file.path, blocks * _USABLE + max(rest - _BLOCK_HEADER, 0), fetch)


def _inflated(buffer: _Buffer) -> File:
    """cramjam takes and fills whole buffers, so both are temporary files, which the system can page out."""
    stored, codec = buffer
    if codec == b"\0":
        return stored
    if codec not in _CODECS:
        raise DamagedError(stored.path, "a chunk has an unknown compression")
    size, start = read_varint(stored.head(10), 0)
    if size > MAX_FILLED_BYTES:
        raise LimitError(stored.path, f"a chunk inflates past the limit of {MAX_FILLED_BYTES:,} bytes")
    if not size:
        return File(stored.path, 0)
    import cramjam

    library = getattr(cramjam, _CODECS[codec])
    with tempfile.TemporaryFile() as packed, tempfile.TemporaryFile() as plain:
        packed.writelines(stored.chunks(start))
        packed.flush()
        plain.truncate(size)
        try:
            source, target = mmap.mmap(packed.fileno(), 0), mmap.mmap(plain.fileno(), size)
            count = (library.decompress_raw_into if codec == b"s" else library.decompress_into)(source, target)
        except (cramjam.DecompressionError, ValueError) as error:
            raise DamagedError(stored.path, f"a chunk does not inflate: {error}") from error
    if count != size:
        raise DamagedError(stored.path, "a chunk does not inflate to its stated size")
    return view(stored.path, size, lambda offset, length: target[offset : offset + length])


def _chunks(file: File) -> Iterator[tuple[list[int], _Buffer]]:
    """Each chunk of records: their sizes, and their bytes."""
    data, position, records = _without_block_headers(file), 0, 0
    while position < data.size:
        size, kind, stored_count, decoded = _CHUNK_HEADER.unpack(data.read(position, _CHUNK_HEADER.size))
        count, position = int.from_bytes(stored_count, "little"), position + _CHUNK_HEADER.size
        if position + size > data.size:
            raise TruncatedError(file.path, f"cut short: it has {file.size:,} bytes, and ends inside a chunk")
        if (records := records + count + 1) > MAX_PORT_RECORDS:
            raise LimitError(file.path, f"is past the limit of {MAX_PORT_RECORDS:,} records")
        if kind == b"t":
            raise UnsupportedError(file.path, "has transposed chunks, which TensorFlow does not write")
        if kind == b"r":
            chunk = data.window(position, size)
            codec, (length, start) = chunk.head(1), read_varint(chunk.head(11), 1)
            listed = _inflated(_Buffer(chunk.window(start, length), codec)).head(10 * count)
            sizes, at = [], 0
            for _ in range(count):
                record_size, at = read_varint(listed, at)
                sizes.append(record_size)
            if sum(sizes) != decoded:
                raise DamagedError(file.path, "the records of a chunk do not add up to its size")
            yield sizes, _Buffer(chunk.window(start + length, size - start - length), codec)
        # A chunk is padded to a byte for each record.
        position += max(size, count - _CHUNK_HEADER.size)


def read_records(file: File) -> tuple[File, list[File]]:
    """All records end to end, and each one as a window of that. A chunk is inflated when it is first read."""
    try:
        chunks = list(_chunks(file))
    except WireError as error:
        raise DamagedError(file.path, f"a chunk is malformed: {error}") from error
    starts = [0, *accumulate(sum(sizes) for sizes, _ in chunks)]
    opened = lru_cache(2)(lambda number: _inflated(chunks[number][1]))

    def fetch(offset: int, length: int) -> bytes:
        number = bisect_right(starts, offset) - 1
        try:
            return opened(number).read(offset - starts[number], length)
        except WireError as error:
            raise DamagedError(file.path, f"a chunk is malformed: {error}") from error

    whole = view(file.path, starts[-1], fetch)
    bounds = pairwise([0, *accumulate(size for sizes, _ in chunks for size in sizes)])
    return whole, [whole.window(start, end - start) for start, end in bounds]
