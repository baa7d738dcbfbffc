"""What a zip or a tar holds, and how to get at each member's bytes."""

from __future__ import annotations

import bz2
import gzip
import lzma
import posixpath
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import IO, Any, NamedTuple

from ckptscope.errors import DamagedError, LimitError, TruncatedError, UnsupportedError
from ckptscope.storage import paths
from ckptscope.storage.paged import PAGE_BYTES, PagedStream
from ckptscope.storage.spool import Spool

# Fresh optimizer slots are all zeros and pack very well, so the ratio counts only for large contents.
MAX_ARCHIVE_INFLATION, ANY_INFLATION_BYTES = 100, 256 << 20
MAX_ARCHIVE_MEMBERS = 500_000  # folders included
MAX_MEMBER_NAME = 4096
_INFLATED_KEPT = 16
_ZIP_HEADER = struct.Struct("<4s22xHH")
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}

Read = Callable[[int, int], bytes]


class Member(NamedTuple):
    name: str
    size: int
    read: Read


def scheme_of(head: bytes) -> str | None:
    """`zip://` or `tar://`, if a file that starts so may be such an archive."""
    if head.startswith(b"PK\x03\x04"):
        return "zip://"
    return "tar://" if head[257:262] == b"ustar" or head.startswith(tuple(_UNPACKERS)) else None


def read_members(scheme: str, path: str, read: Read, size: int) -> dict[str, Member]:
    """The files, by name. Links, and names that would unpack outside the archive's folder, are left out."""
    members = {}
    with _unpacking(path):
        for count, member in enumerate((_zip_members if scheme == "zip://" else _tar_members)(path, read, size)):
            if count >= MAX_ARCHIVE_MEMBERS:
                raise too_many_members(path)
            if len(member.name) > MAX_MEMBER_NAME:
                raise LimitError(path, f"a member's name is past the limit of {MAX_MEMBER_NAME:,} characters")
            name = posixpath.normpath(member.name.replace("\\", "/")).lstrip("/")
            # The Finder adds a twin with its own metadata for each file that it packs.
            if (
                paths.stays_inside(name)
                and name != "."
                and not name.startswith("__MACOSX/")
                and "/._" not in "/" + name
            ):
                members[name] = member
    return members


def too_many_members(path: str) -> LimitError:
    return LimitError(path, f"is past the limit of {MAX_ARCHIVE_MEMBERS:,} members; unpack it first")


@contextmanager
def _unpacking(path: str) -> Iterator[None]:
    try:
        yield
    except EOFError as error:
        raise TruncatedError(path, "cut short: the archive ends inside its compressed data") from error
    except (NotImplementedError, RuntimeError) as error:
        raise UnsupportedError(path, "the archive is encrypted, or compressed in an unusual way") from error
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
        OSError,
        ValueError,
        struct.error,
    ) as error:
        raise DamagedError(path, f"the archive is damaged, cut short or of another kind: {error}") from error


def _most_inflated(packed: int) -> int:
    return max(ANY_INFLATION_BYTES, MAX_ARCHIVE_INFLATION * packed)


def _too_inflated(path: str) -> LimitError:
    return LimitError(path, f"inflates past the limit of {MAX_ARCHIVE_INFLATION} times its size; unpack it first")


def _inflated(path: str, opener: Callable[[], IO[bytes]], packed: int) -> Iterator[bytes]:
    room = _most_inflated(packed)
    with _unpacking(path), opener() as stream:
        while chunk := stream.read(PAGE_BYTES):
            if (room := room - len(chunk)) < 0:
                raise _too_inflated(path)
            yield chunk


def _zip_members(path: str, read: Read, size: int) -> Iterator[Member]:
    archive = zipfile.ZipFile(PagedStream(read, size))

    @cache
    def start(header: int) -> int:
        data = read(header, _ZIP_HEADER.size) if 0 <= header <= size - _ZIP_HEADER.size else b""
        if not data.startswith(b"PK\x03\x04"):
            raise DamagedError(path, "a member is not where the zip's directory says")
        return header + _ZIP_HEADER.size + int(sum(_ZIP_HEADER.unpack(data)[1:]))

    @lru_cache(_INFLATED_KEPT)
    def spool(info: zipfile.ZipInfo) -> Spool:
        return Spool(_inflated(path, partial(archive.open, info), info.compress_size))

    def read_member(info: zipfile.ZipInfo, offset: int, length: int) -> bytes:
        if info.compress_type == zipfile.ZIP_STORED and not info.flag_bits & 1:
            return _within(read, size, start(info.header_offset), offset, length)
        if info.file_size > _most_inflated(info.compress_size):
            raise _too_inflated(path)
        return spool(info).read(offset, length)

    for info in archive.infolist():
        if not info.filename.endswith(("/", "\\")) and info.external_attr >> 28 != 0o12:
            yield Member(info.filename, info.file_size, partial(read_member, info))


def _tar_members(path: str, read: Read, size: int) -> Iterator[Member]:
    head = read(0, min(size, 512))
    unpack = next((unpack for magic, unpack in _UNPACKERS.items() if head.startswith(magic)), None)
    if unpack and head[257:262] != b"ustar":
        spool = Spool(_inflated(path, partial(unpack, PagedStream(read, size)), size))
        spool.read(_most_inflated(size), 1)
        read, size = spool.read, spool.size
    with tarfile.open(fileobj=PagedStream(read, size), mode="r:") as archive:
        for info in archive:
            if info.isreg() and not info.issparse():
                yield Member(info.name, info.size, partial(_within, read, size, info.offset_data))


def _within(read: Read, size: int, start: int, offset: int, length: int) -> bytes:
    length = min(length, size - start - offset)
    return read(start + offset, length) if length > 0 else b""
