"""Files and folders, on disk or behind a URL."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from ckptscope.errors import AccessError, TruncatedError
from ckptscope.storage import local, paths
from ckptscope.storage.entry import FolderEntry, Version, removed, require_same

CHUNK_BYTES = 4 << 20


class _Backend(Protocol):
    def stat(self, path: str) -> FolderEntry | None: ...
    def listing(self, folder: str) -> dict[str, FolderEntry]: ...
    def read(self, path: str, offset: int, length: int, version: Version | None) -> bytes: ...


def _backend(path: str) -> _Backend:
    if not paths.is_url(path) or path.startswith("file://"):
        return local
    name = "archive" if path.startswith(paths.ARCHIVE_SCHEMES) else "web" if paths.is_web(path) else "remote"
    return cast(_Backend, import_module(f"ckptscope.storage.{name}"))


def forget_remote() -> None:
    """Drops what is kept of URLs. `stat` does so too, but a worker reads files that another process found."""
    for name in ("archive", "web", "remote"):
        if backend := sys.modules.get(f"ckptscope.storage.{name}"):
            backend.forget()


def stat(path: str) -> FolderEntry | None:
    """What is at `path`, or None."""
    return _backend(path).stat(path)


def listing(folder: str) -> dict[str, FolderEntry]:
    """The names in `folder`, sorted; none if there is no such folder."""
    return _backend(folder).listing(folder)


class File(NamedTuple):
    """`size` bytes of the file at `path`, from byte `base` on. It holds no handle, so it pickles."""

    path: str
    size: int
    base: int = 0
    version: Version | None = None  # as it was found; a read of any other content raises `ChangedError`

    @property
    def name(self) -> str:
        return paths.basename(self.path)

    def _require(self, offset: int, length: int) -> None:
        if offset < 0 or length < 0 or offset + length > self.size:
            cause = f"cut short: {self.size:,} bytes are there and {offset + length:,} are needed"
            raise TruncatedError(self.path, cause)

    def read(self, offset: int, length: int) -> bytes:
        """Exactly these bytes. The range is checked before anything is allocated."""
        self._require(offset, length)
        data = _backend(self.path).read(self.path, self.base + offset, length, self.version) if length else b""
        if len(data) != length:
            raise TruncatedError(self.path, "became shorter while it was being read", self.base + offset + len(data))
        return data

    def head(self, length: int) -> bytes:
        return self.read(0, min(length, self.size))

    def chunks(self, offset: int = 0, length: int | None = None, step: int = CHUNK_BYTES) -> Iterator[bytes]:
        end = self.size if length is None else offset + length
        self._require(offset, end - offset)
        for start in range(offset, end, step):
            yield self.read(start, min(step, end - start))

    def window(self, offset: int, length: int) -> File:
        self._require(offset, length)
        return File(self.path, length, self.base + offset, self.version)

    def growing(self) -> File:
        """This file as one that a job may append to. Its first `size` bytes are read, whatever follows by then."""
        return self._replace(version=None) if self.version else self

    def require_unchanged(self) -> None:
        if self.version:
            if (entry := stat(self.path)) is None:
                raise removed(self.path)
            require_same(self.path, self.version, entry.version)


def listed_file(path: str, entry: FolderEntry) -> File:
    return File(path, entry.size, 0, entry.version)


def find_file(path: str) -> File | None:
    """The file at a path that is only a guess. Many servers deny access to what does not exist."""
    try:
        entry = stat(path)
    except AccessError as error:
        if error.code != "access-denied":
            raise
        return None
    return listed_file(path, entry) if entry and not entry.is_folder else None


def files_under(folder: str) -> Iterator[File]:
    """Every file in `folder` and below. Links to folders are not followed, since they can loop."""
    pending = [(folder, FolderEntry(0, is_folder=True))]
    while pending:
        path, entry = pending.pop()
        if not entry.is_folder:
            yield listed_file(path, entry)
        elif not entry.is_link:
            pending += [(paths.join(path, name), inner) for name, inner in reversed(listing(path).items())]
