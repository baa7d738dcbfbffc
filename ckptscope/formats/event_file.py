"""Event files: records of a length, its masked CRC, an `Event` message and its masked CRC."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import Literal, NamedTuple

from google.protobuf.message import DecodeError

from ckptscope.formats.crc import crc32c, crc_of_chunks, mask
from ckptscope.formats.protos import Event
from ckptscope.storage.files import CHUNK_BYTES, File

MAX_RECORD_BYTES = 64 << 20  # a longer record holds a graph or a video; its checksum is checked, but it is not parsed
MAX_GAPS = 10_000
# Headers that overlap could have the same bytes checksummed again and again.
_MAX_REREADS = 4
_HEADER = struct.Struct("<QI")
_CRC = struct.Struct("<I")
# A length from 1 to 2^32 - 1 ends in four zeros.
_LIKELY_HEADER = re.compile(rb"(?=(?!\0{4}).{4}\0{4})", re.DOTALL)

Cause = Literal["cut short", "checksum mismatch", "no record header", "not an event", "too much damage"]


class EventRecord(NamedTuple):
    offset: int
    length: int  # with its header and checksum
    event: Event | None  # None past MAX_RECORD_BYTES


class BadRange(NamedTuple):
    """Bytes that hold no good record."""

    offset: int
    length: int
    cause: Cause


class _Window:
    """Small reads that move forward, served from one large one."""

    def __init__(self, file: File) -> None:
        self._file, self._start, self._data = file, 0, b""

    def read(self, offset: int, length: int) -> bytes:
        within = offset - self._start
        if within < 0 or within + length > len(self._data):
            self._start, within = offset, 0
            self._data = self._file.read(offset, min(max(length, CHUNK_BYTES), self._file.size - offset))
        return self._data[within : within + length]


def _payload_length(header: bytes) -> int | None:
    if len(header) < _HEADER.size:
        return None
    length, stored = _HEADER.unpack(header)
    return length if mask(crc32c(header[:8])) == stored else None


def _next_header(window: _Window, start: int, size: int) -> int:
    """The first offset from `start` on where a length matches its checksum, else `size`."""
    step = 1 << 12
    for base in range(start, size, step):
        data = window.read(base, step + _HEADER.size - 1)
        if b"\0\0\0\0" in data and data.strip(b"\0"):
            for match in _LIKELY_HEADER.finditer(data):
                if _payload_length(data[match.start() : match.start() + _HEADER.size]):
                    return base + match.start()
    return size


def _record_at(file: File, window: _Window, offset: int, length: int) -> EventRecord | Cause:
    body, whole = offset + _HEADER.size, _HEADER.size + length + _CRC.size
    if offset + whole > file.size:
        return "cut short"
    payload = window.read(body, length) if length <= MAX_RECORD_BYTES else None
    crc = crc_of_chunks(file.chunks(body, length)) if payload is None else crc32c(payload)
    if mask(crc) != _CRC.unpack(window.read(body + length, _CRC.size))[0]:
        return "checksum mismatch"
    try:
        return EventRecord(offset, whole, None if payload is None else Event.FromString(payload))
    except DecodeError:
        return "not an event"


def read_events(file: File) -> Iterator[EventRecord | BadRange]:
    """The records and the gaps between them, which together tile the file. Reading goes on after damage."""
    window, offset, gaps, wasted = _Window(file), 0, 0, 0
    while offset < file.size:
        length = _payload_length(window.read(offset, _HEADER.size))
        found: EventRecord | Cause
        if length is None:
            found = "cut short" if file.size - offset < _HEADER.size else "no record header"
        else:
            found = _record_at(file, window, offset, length)
        if isinstance(found, EventRecord):
            yield found
            offset += found.length
            continue
        gaps += 1
        wasted += (length or 0) if found != "cut short" else 0
        if gaps > MAX_GAPS or wasted > _MAX_REREADS * file.size + MAX_RECORD_BYTES:
            yield BadRange(offset, file.size - offset, "too much damage")
            return
        # The length cannot be used to skip the record: bytes may be missing from its middle.
        end = _next_header(window, offset + 1, file.size)
        yield BadRange(offset, end - offset, found)
        offset = end


def starts_as_events(file: File) -> bool:
    """Whether the first record is an event file's version. Data sets in TFRecord files have the same framing."""
    return b"brain.Event:" in file.head(64)
