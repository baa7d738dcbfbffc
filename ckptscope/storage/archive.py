"""Members of a zip or a tar, as `zip://MEMBER::ARCHIVE`. `local` has the same three functions.

The archive is read through `files`, so it can lie anywhere, and only the ranges in use are fetched.
"""

from __future__ import annotations

import posixpath
import threading
from collections import defaultdict
from typing import NamedTuple

from ckptscope.errors import PathError
from ckptscope.storage import failures, files, paths
from ckptscope.storage.archive_index import Member, read_members
from ckptscope.storage.entry import Entry

_ARCHIVES_KEPT = 4


class _Archive(NamedTuple):
    entry: Entry  # of the archive itself, which shows when it has changed
    members: dict[str, Member]
    folders: dict[str, dict[str, Entry]]


_lock = threading.RLock()
_archives: dict[tuple[str, str], _Archive] = {}


def _index(scheme: str, path: str, entry: Entry) -> _Archive:
    members = read_members(scheme, paths.redact(path), files.File(path, entry.size).read, entry.size)
    folders: dict[str, dict[str, Entry]] = defaultdict(dict, {"": {}})
    for name, member in members.items():
        folder, last = posixpath.split(name)
        folders[folder].setdefault(last, Entry(member.size, False, entry.modified))
        while folder:
            folder, last = posixpath.split(folder)
            folders[folder][last] = Entry(0, True)
    return _Archive(entry, members, dict(folders))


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


def stat(path: str) -> Entry | None:
    archive, name = _open(path, look_again=True)
    folder, last = posixpath.split(name)
    return archive.folders.get(folder, {}).get(last) if name else Entry(0, True)


def listing(folder: str) -> dict[str, Entry]:
    archive, name = _open(folder, look_again=False)
    return dict(sorted(archive.folders.get(name, {}).items()))


def read(path: str, offset: int, length: int) -> bytes:
    archive, name = _open(path, look_again=False)
    if name not in archive.members:
        raise failures.vanished(path)
    return archive.members[name].read(offset, length)


def forget() -> None:
    with _lock:
        _archives.clear()
