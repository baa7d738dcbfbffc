"""Members of a zip or a tar, as `zip://MEMBER::ARCHIVE`. `local` has the same three functions.

The archive is read through `files`, so it can lie anywhere, and only the ranges in use are fetched.
"""

from __future__ import annotations

import posixpath
import threading
from typing import NamedTuple

from ckptscope.errors import PathError
from ckptscope.storage import files, paths
from ckptscope.storage.archive_index import MAX_ARCHIVE_MEMBERS, ArchiveMember, read_members, too_many_members
from ckptscope.storage.entry import FolderEntry, Version, removed, require_same

_ARCHIVES_KEPT = 4


_Folder = dict[str, "ArchiveMember | _Folder"]


class _Archive(NamedTuple):
    entry: FolderEntry  # of the archive itself, which shows when it has changed
    top: _Folder

    def find(self, name: str) -> ArchiveMember | _Folder | None:
        found: ArchiveMember | _Folder | None = self.top
        for step in filter(None, name.split("/")):
            found = found.get(step) if isinstance(found, dict) else None
        return found

    def describe(self, found: ArchiveMember | _Folder) -> FolderEntry:
        return FolderEntry(0, True) if isinstance(found, dict) else self.entry._replace(size=found.size, inode=None)


_lock = threading.RLock()
_archives: dict[tuple[str, str], _Archive] = {}


def _index(scheme: str, path: str, entry: FolderEntry) -> _Archive:
    members = read_members(scheme, files.listed_file(path, entry))
    top: _Folder = {}
    count = len(members)
    for name, member in members.items():
        *above, last = name.split("/")
        folder = top
        for step in above:
            if not isinstance(inner := folder.get(step), dict):
                inner = folder[step] = {}
                count += 1
            folder = inner
        folder.setdefault(last, member)
        if count > MAX_ARCHIVE_MEMBERS:
            raise too_many_members(paths.redact(path))
    return _Archive(entry, top)


def _open(url: str, *, look_again: bool) -> tuple[_Archive, str]:
    scheme, inner, rest = paths.split_url(url)
    if not (path := rest.removeprefix("::")):
        raise PathError(paths.redact(url), f"names no archive; write {scheme}MEMBER::ARCHIVE")
    with _lock:
        archive = _archives.pop((scheme, path), None)
        if archive is None or look_again:
            entry = files.stat(path)
            if entry is None or entry.is_folder:
                raise PathError(paths.redact(path), "no such archive")
            if archive is None or archive.entry != entry:
                archive = _index(scheme, path, entry)
        for old in list(_archives)[: 1 - _ARCHIVES_KEPT]:
            del _archives[old]
        _archives[scheme, path] = archive
    return archive, posixpath.normpath("/" + inner.lstrip("/"))[1:]


def stat(path: str) -> FolderEntry | None:
    archive, name = _open(path, look_again=True)
    return None if (found := archive.find(name)) is None else archive.describe(found)


def listing(folder: str) -> dict[str, FolderEntry]:
    archive, name = _open(folder, look_again=False)
    found = archive.find(name)
    return {inner: archive.describe(found[inner]) for inner in sorted(found)} if isinstance(found, dict) else {}


def read(path: str, offset: int, length: int, version: Version | None = None) -> bytes:
    archive, name = _open(path, look_again=False)
    if not isinstance(member := archive.find(name), ArchiveMember):
        raise removed(path)
    require_same(path, version, archive.entry.version)
    return member.read(offset, length)


def forget() -> None:
    with _lock:
        _archives.clear()
