"""The members of a zip, with their offsets: a `.keras` file, an `.npz`, or an archive of models."""

from __future__ import annotations

import lzma
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from ckptscope.errors import CkptscopeError, DamagedError, LimitError, TruncatedError, UnsupportedError
from ckptscope.storage.files import CHUNK_BYTES, File
from ckptscope.storage.paged import PagedStream
from ckptscope.storage.spool import Spool
from ckptscope.storage.views import view

LOCAL_SIGNATURE = b"PK\x03\x04"
LOCAL_HEADER = struct.Struct("<4s5H3I2H")
MAX_SCANNED_MEMBERS = 100_000
# Fresh optimizer slots are all zeros and pack very well, so the ratio counts only for large contents.
MAX_INFLATION, ANY_INFLATION_BYTES = 100, 256 << 20
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ZIP64_SIZES = b"\x01\x00"


class Member(NamedTuple):
    name: str
    stored: File  # its bytes in the archive
    size: int  # once inflated
    crc: int  # zlib's CRC-32 of the inflated bytes
    method: int
    is_whole: bool = True

    @property
    def compressed(self) -> bool:
        return self.method != zipfile.ZIP_STORED


def most_inflated(packed: int) -> int:
    return max(ANY_INFLATION_BYTES, MAX_INFLATION * packed)


def read_directory(file: File) -> list[zipfile.ZipInfo]:
    """The files. Finding where each one's bytes lie takes a read of its own, which `locate_member` does."""
    try:
        with zipfile.ZipFile(PagedStream(file.read, file.size)) as archive:
            return [info for info in archive.infolist() if not info.filename.endswith(("/", "\\"))]
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError, struct.error) as error:
        if "not a zip file" in str(error):
            raise TruncatedError(file.path, "cut short: the zip's directory, which comes last, is not there") from error
        raise DamagedError(file.path, f"the zip's directory is malformed: {error}") from error


def read_members(file: File) -> list[Member]:
    return [locate_member(file, info) for info in read_directory(file)]


def surviving_members(file: File) -> tuple[list[Member], CkptscopeError | None]:
    """The members, and what is wrong with the zip's directory if they had to be found without it."""
    try:
        return read_members(file), None
    except DamagedError as error:
        return scan_members(file), error


def locate_member(file: File, info: zipfile.ZipInfo) -> Member:
    if info.flag_bits & 1 or info.compress_type not in _METHODS:
        raise UnsupportedError(file.path, f"the member {info.filename} is encrypted or compressed in an unusual way")
    if not 0 <= info.header_offset <= file.size - LOCAL_HEADER.size:
        raise DamagedError(file.path, f"the member {info.filename} lies outside the zip")
    signature, *_, name_bytes, extra_bytes = LOCAL_HEADER.unpack(file.read(info.header_offset, LOCAL_HEADER.size))
    if signature != LOCAL_SIGNATURE:
        raise DamagedError(file.path, f"the member {info.filename} is not where the zip says", info.header_offset)
    stored = file.window(info.header_offset + LOCAL_HEADER.size + name_bytes + extra_bytes, info.compress_size)
    return Member(info.filename, stored, info.file_size, info.CRC, info.compress_type)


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
            method = method if method in _METHODS else zipfile.ZIP_STORED
            members.append(
                Member(name, stored, size or MAX_INFLATION * stored.size * bool(method), crc, method, is_whole)
            )
        position = start + stored.size
    return members


def contents(member: Member, *, check: bool = False) -> File:
    """A member as a file. A compressed one is inflated into a temporary file, as far as it is read."""
    if not member.compressed:
        return member.stored
    return view(member.stored.path, member.size, Spool(iter_member(member, check=check)).read)


def iter_member(member: Member, step: int = CHUNK_BYTES, *, check: bool = False) -> Iterator[bytes]:
    """A member's inflated bytes, in chunks. With `check`, a compressed one must match its CRC."""
    stored = member.stored
    if not member.compressed:
        yield from stored.chunks(step=step)
        return
    if member.size > most_inflated(stored.size):
        cause = f"the member {member.name} inflates to {member.size:,} bytes, past the limit of {MAX_INFLATION} times"
        raise LimitError(stored.path, cause)
    # One byte more is allowed, so that a false size shows.
    info, left = zipfile.ZipInfo(member.name), member.size
    info.compress_type, info.compress_size, info.file_size = member.method, stored.size, left + 1
    if check:
        info.CRC = member.crc
    try:
        stream = zipfile.ZipExtFile(PagedStream(stored.read, stored.size), "r", info)
        while chunk := stream.read(step):
            if (left := left - len(chunk)) < 0:
                raise DamagedError(stored.path, f"the member {member.name} inflates past its stated size")
            yield chunk
    except (zlib.error, lzma.LZMAError, zipfile.BadZipFile, OSError, EOFError) as error:
        raise DamagedError(stored.path, f"the member {member.name} does not inflate: {error}", stored.base) from error
