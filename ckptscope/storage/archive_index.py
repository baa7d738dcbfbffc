"""What a zip or a tar holds, and how to get at each member's bytes."""

from __future__ import annotations

import bz2
import gzip
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import IO, Any, NamedTuple

from ckptscope.errors import DamagedError, LimitError, TruncatedError
from ckptscope.storage import paths, zip_archive
from ckptscope.storage.files import File
from ckptscope.storage.paged import PAGE_BYTES, PagedStream
from ckptscope.storage.spool import Spool
from ckptscope.storage.zip_archive import MAX_INFLATION, most_inflated

MAX_ARCHIVE_MEMBERS = 500_000  # folders included
MAX_MEMBER_NAME = 4096
_INFLATED_KEPT = 16
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}

Read = Callable[[int, int], bytes]


class ArchiveMember(NamedTuple):
    name: str
    size: int
    read: Read


def scheme_of(head: bytes) -> str | None:
    """`zip://` or `tar://`, if a file that starts so may be such an archive."""
    if head.startswith(b"PK\x03\x04"):
        return "zip://"
    return "tar://" if head[257:262] == b"ustar" or head.startswith(tuple(_UNPACKERS)) else None


def read_members(scheme: str, file: File) -> dict[str, ArchiveMember]:
    """The files, by name. Links, and names that would unpack outside the archive's folder, are left out."""
    path = paths.redact(file.path)
    members = {}
    with _unpacking(path):
        for count, member in enumerate((_zip_members if scheme == "zip://" else _tar_members)(file)):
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
    except (tarfile.TarError, zlib.error, lzma.LZMAError, OSError, ValueError) as error:
        raise DamagedError(path, f"the archive is damaged, cut short or of another kind: {error}") from error


def _inflated(path: str, opener: Callable[[], IO[bytes]], packed: int) -> Iterator[bytes]:
    room = most_inflated(packed)
    with _unpacking(path), opener() as stream:
        while chunk := stream.read(PAGE_BYTES):
            if (room := room - len(chunk)) < 0:
                raise LimitError(path, f"inflates past the limit of {MAX_INFLATION} times its size; unpack it first")
            yield chunk


def _zip_members(file: File) -> Iterator[ArchiveMember]:
    if scheme_of(file.head(512)) == "tar://":
        raise DamagedError(paths.redact(file.path), "the archive is of another kind: name it with tar://")
    located = cache(partial(zip_archive.locate_member, file))
    opened = lru_cache(_INFLATED_KEPT)(lambda info: zip_archive.contents(located(info), check=True))

    def read(info: zipfile.ZipInfo, offset: int, length: int) -> bytes:
        return _within((member := opened(info)).read, member.size, 0, offset, length)

    for info in zip_archive.read_directory(file):
        if info.external_attr >> 28 != 0o12:
            yield ArchiveMember(info.filename, info.file_size, partial(read, info))


def _tar_members(file: File) -> Iterator[ArchiveMember]:
    path, size = paths.redact(file.path), file.size
    read: Read = file.read
    head = read(0, min(size, 512))
    unpack = next((unpack for magic, unpack in _UNPACKERS.items() if head.startswith(magic)), None)
    if unpack and head[257:262] != b"ustar":
        spool = Spool(_inflated(path, partial(unpack, PagedStream(read, size)), size))
        spool.read(most_inflated(size), 1)
        read, size = spool.read, spool.size
    with tarfile.open(fileobj=PagedStream(read, size), mode="r:") as archive:
        for info in archive:
            if info.isreg() and not info.issparse():
                yield ArchiveMember(info.name, info.size, partial(_within, read, size, info.offset_data))


def _within(read: Read, size: int, start: int, offset: int, length: int) -> bytes:
    length = min(length, size - start - offset)
    return read(start + offset, length) if length > 0 else b""
