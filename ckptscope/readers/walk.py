"""Every artifact under a root, one folder at a time."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from fnmatch import fnmatchcase
from itertools import islice
from typing import NamedTuple

from ckptscope.errors import AccessError, CkptscopeError, PathError
from ckptscope.model.location import Location
from ckptscope.readers import members
from ckptscope.readers.discover import Folder, discover
from ckptscope.readers.locate import locate
from ckptscope.storage import paths
from ckptscope.storage.entry import FolderEntry
from ckptscope.storage.files import File, listing, stat

# Tools keep copies and test files of their own in these.
TOOL_FOLDERS = (".git", ".hg", ".svn", "__pycache__", "node_modules", "site-packages")
_FOLDERS_AHEAD = 16


class Found(NamedTuple):
    location: Location
    repeats: frozenset[str]  # those of its files whose bytes count under another name
    entries: tuple[FolderEntry | None, ...]  # one for each of its files


class Visit(NamedTuple):
    """One folder. Its `leftovers`, `state_files` and `others` hold no file that counts under another name."""

    folder: Folder
    artifacts: Sequence[Found] = ()
    error: CkptscopeError | None = None  # why it could not be listed
    skipped: Sequence[str] = ()  # folders of tools, and links to folders outside the root
    link_targets: Sequence[str] = ()  # the files under the root that links here lead to


def walk_locations(root: str, on_error: Callable[[CkptscopeError], None] | None = None) -> Iterator[Location]:
    """Each artifact once, event files included. A folder that cannot be listed raises, or goes to `on_error`."""
    for visit in walk(root):
        if visit.error and on_error:
            on_error(visit.error)
        elif visit.error:
            raise visit.error
        yield from (found.location for found in visit.artifacts if len(found.repeats) < len(found.location.files))


def walk(root: str, exclude: Sequence[str] = (), without: Sequence[str] = ()) -> Iterator[Visit]:
    """Each folder before its subfolders, by name. Links to folders are not followed, so none can loop.

    `exclude` holds patterns for a name, or for a path from the root, and `without` local files to leave out.
    A root that is no folder stands for one artifact.
    """
    if not root:
        raise PathError("", "the path is empty")
    entry = stat(root) if members.is_listable(root) else None
    if entry is None or not entry.is_folder:
        location = locate(root)
        found = Found(location, frozenset(), tuple(stat(file.path) for file in location.files))
        return iter([Visit(Folder(location.folder, [location]), [found])])
    return _Walk(root, exclude, without).visits()


class _Walk:
    def __init__(self, root: str, exclude: Sequence[str], without: Sequence[str]) -> None:
        self._root = root
        self._patterns = [pattern.removeprefix("./").rstrip("/") for pattern in exclude]
        self._seen: set[object] = set()  # the inodes and real paths of files that have several names
        self._taken: set[str] = set()  # files in subfolders that a shard list above them owns
        self._taken.update(filter(None, map(self._inside, () if paths.is_url(root) else without)))

    def visits(self) -> Iterator[Visit]:
        pending = [self._root]
        ahead: dict[str, Future[Folder]] = {}
        with ThreadPoolExecutor(_FOLDERS_AHEAD) as threads:
            while pending:
                # A server's delay is what takes the time, so the next folders are asked for together.
                for path in islice(reversed(pending), _FOLDERS_AHEAD if paths.is_url(self._root) else 0):
                    if path not in ahead:
                        ahead[path] = threads.submit(discover, path, self._skips)
                path = pending.pop()
                try:
                    visit = self._visit(ahead.pop(path).result() if path in ahead else discover(path, self._skips))
                except AccessError as error:
                    if path == self._root:
                        raise
                    visit = Visit(Folder(path), error=error)
                pending += reversed(visit.folder.subfolders)
                yield visit

    def _skips(self, path: str) -> bool:
        if path in self._taken:
            return True
        names = (paths.basename(path), paths.relative(path, self._root)) if self._patterns else ()
        return any(name == pattern or fnmatchcase(name, pattern) for name in names for pattern in self._patterns)

    def _inside(self, link: str) -> str | None:
        """Where a link leads, if the walk gets there by itself."""
        place, home = _real(link), _real(self._root)
        if not os.path.normcase(os.path.join(place, "")).startswith(os.path.normcase(os.path.join(home, ""))):
            return None
        path = self._root
        for name in filter(None, place[len(home) :].split(os.sep)):
            if name in TOOL_FOLDERS or self._skips(path := paths.join(path, name)):
                return None
        return path

    def _visit(self, folder: Folder) -> Visit:
        home = paths.parent(paths.join(folder.path, "name"))
        listings, counted, targets = {home: folder.entries}, set(), []
        above = paths.join(folder.path, "name").removesuffix("name")
        has_links = any(entry.is_link for entry in folder.entries.values())

        def entry_here(file: File) -> FolderEntry | None:
            return folder.entries.get(file.path[len(above) :]) if file.path.startswith(above) else None

        def entry_of(file: File) -> FolderEntry | None:
            if entry := entry_here(file):
                return entry
            if (parent := paths.parent(file.path)) not in listings:
                listings[parent] = listing(parent)
            return listings[parent].get(file.name)

        def is_new(file: File, entry: FolderEntry | None) -> bool:
            if file.path in counted:
                return False
            counted.add(file.path)
            if not has_links and entry and not entry.is_link and not entry.inode:
                return True
            # A SavedModel's `variables` can be a link too.
            first = folder.entries.get(paths.relative(file.path, folder.path).partition("/")[0])
            is_linked = any(step and step.is_link for step in (first, entry))
            if is_linked and (target := self._inside(file.path)):
                targets.append(target)
                return False
            names = {entry and entry.inode, _real(file.path) if is_linked else None} - {None}
            is_first = self._seen.isdisjoint(names)
            self._seen |= names
            return is_first

        artifacts = []
        for location in folder.locations:
            entries = tuple(map(entry_of, location.files))
            repeats = [file.path for file, e in zip(location.files, entries, strict=True) if not is_new(file, e)]
            artifacts.append(Found(location, frozenset(repeats), entries))
            if not location.format.is_folder:
                self._taken.update(f.path for f in location.files if not entry_here(f) and paths.parent(f.path) != home)
        for files in (folder.leftovers, folder.state_files, folder.others):
            files[:] = [file for file in files if is_new(file, entry_of(file))]
        links = {path for path in folder.subfolders if folder.entries[paths.basename(path)].is_link}
        skipped = [p for p in folder.subfolders if (not self._inside(p) if p in links else _belongs_to_a_tool(p))]
        folder.subfolders = [path for path in folder.subfolders if path not in links and not _belongs_to_a_tool(path)]
        return Visit(folder, artifacts, None, skipped, targets)


def _real(path: str) -> str:
    return os.path.realpath(paths.on_disk(path) or path)


def _belongs_to_a_tool(folder: str) -> bool:
    return paths.basename(folder) in TOOL_FOLDERS
