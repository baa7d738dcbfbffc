"""The members of a `.keras` zip, with their offsets."""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from ckptscope.errors import DamagedError, LimitError, TruncatedError, UnsupportedError
from ckptscope.formats.limits import MAX_INFLATION, MAX_SIDE_FILE_BYTES
from ckptscope.storage.files import CHUNK_BYTES, File
from ckptscope.storage.paged import PagedStream
from ckptscope.storage.spool import Spool
from ckptscope.storage.views import view

LOCAL_SIGNATURE = b"PK\x03\x04"
LOCAL_HEADER = struct.Struct("<4s5H3I2H")
MAX_SCANNED_MEMBERS = 100_000
_ZIP64_SIZES = b"\x01\x00"


class Member(NamedTuple):
    name: str
    stored: File  # its bytes in the archive
    size: int  # once inflated
    crc: int  # zlib's CRC-32 of the inflated bytes
    compressed: bool
    is_whole: bool = True


def read_members(file: File) -> list[Member]:
    try:
        with zipfile.ZipFile(PagedStream(file.read, file.size)) as archive:
            listed = [info for info in archive.infolist() if not info.filename.endswith("/")]
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError, struct.error) as error:
        if "not a zip file" in str(error):
            raise TruncatedError(file.path, "cut short: the zip's directory, which comes last, is not there") from error
        raise DamagedError(file.path, f"the zip's directory is malformed: {error}") from error
    return [_member(file, info) for info in listed]


def _member(file: File, info: zipfile.ZipInfo) -> Member:
    if info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnsupportedError(file.path, f"the member {info.filename} is encrypted or compressed in an unusual way")
    if not 0 <= info.header_offset <= file.size - LOCAL_HEADER.size:
        raise DamagedError(file.path, f"the member {info.filename} lies outside the zip")
    signature, *_, name_bytes, extra_bytes = LOCAL_HEADER.unpack(file.read(info.header_offset, LOCAL_HEADER.size))
    if signature != LOCAL_SIGNATURE:
        raise DamagedError(file.path, f"the member {info.filename} is not where the zip says", info.header_offset)
    stored = file.window(info.header_offset + LOCAL_HEADER.size + name_bytes + extra_bytes, info.compress_size)
    return Member(info.filename, stored, info.file_size, info.CRC, info.compress_type == zipfile.ZIP_DEFLATED)


def scan_members(file: File) -> list[Member]:
    """The members by their local headers, for a zip without its directory. The last one may be cut."""
    members: list[Member] = []
    position = 0
    while position + LOCAL_HEADER.size <= file.size and len(members) < MAX_SCANNED_MEMBERS:
        header = LOCAL_HEADER.unpack(file.read(position, LOCAL_HEADER.size))
        signature, _, _, method, _, _, crc, stored_size, size, name_bytes, extra_bytes = header
        position += LOCAL_HEADER.size
        start = position + name_bytes + extra_bytes
        if signature != LOCAL_SIGNATURE or start > file.size:
            break
        name = file.read(position, name_bytes).decode("utf-8", "replace")
        extra = file.read(position + name_bytes, extra_bytes)
        if extra.startswith(_ZIP64_SIZES) and len(extra) >= 20:
            size, stored_size = struct.unpack_from("<2Q", extra, 4)
        # A writer fills the sizes in afterwards, so an interrupted one leaves zeros.
        is_open = not stored_size and not name.endswith("/") and file.window(start, file.size - start).head(2) != b"PK"
        stored = file.window(start, file.size - start if is_open else min(stored_size, file.size - start))
        is_whole = not is_open and stored.size == stored_size
        if not name.endswith("/"):
            compressed = method == zipfile.ZIP_DEFLATED
            members.append(
                Member(name, stored, size or MAX_INFLATION * stored.size * compressed, crc, compressed, is_whole)
            )
        position = start + stored.size
    return members


def contents(member: Member) -> File:
    """A member as a file. A compressed one is inflated into a temporary file, as far as it is read."""
    return (
        view(member.stored.path, member.size, Spool(iter_member(member)).read) if member.compressed else member.stored
    )


def iter_member(member: Member) -> Iterator[bytes]:
    """A member's inflated bytes, in chunks. Its CRC is not checked."""
    stored = member.stored
    if not member.compressed:
        yield from stored.chunks()
        return
    if member.size > max(MAX_SIDE_FILE_BYTES, MAX_INFLATION * stored.size):
        cause = f"the member {member.name} inflates to {member.size:,} bytes, past the limit of {MAX_INFLATION} times"
        raise LimitError(stored.path, cause)
    inflater, left = zlib.decompressobj(-zlib.MAX_WBITS), member.size
    try:
        for chunk in stored.chunks():
            while inflated := inflater.decompress(chunk, CHUNK_BYTES):
                if (left := left - len(inflated)) < 0:
                    raise DamagedError(stored.path, f"the member {member.name} inflates past its stated size")
                yield inflated
                chunk = inflater.unconsumed_tail
    except zlib.error as error:
        raise DamagedError(stored.path, f"the member {member.name} does not inflate", stored.base) from error
