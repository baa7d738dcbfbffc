"""The other files in a bundle's folder, one of which may be its true shard or its true index."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from ckptscope.errors import AccessError, LimitError
from ckptscope.formats import bundle
from ckptscope.formats.sniff import Content, sniff
from ckptscope.readers import members
from ckptscope.readers.discover import leftovers_in
from ckptscope.storage import paths
from ckptscope.storage.files import File, listing

MAX_INDEXES_TRIED = 64
_MOST_PADDING = 4096


def by_shard(entries: Iterable[bundle.Entry]) -> dict[int, list[bundle.Entry]]:
    """The records that have bytes, in the order of each shard."""
    shards = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (entry.offset, entry.size)):
        if not entry.slices:
            shards[entry.shard].append(entry)
    return shards


def end_of(entries: Iterable[bundle.Entry]) -> int:
    return max((entry.offset + entry.size for entry in entries), default=0)


def fits(file: File, entries: Sequence[bundle.Entry], big_endian: bool) -> bool:
    """Whether `file` is the shard that these records describe. The smallest come first, to say no early."""
    if not entries or not 0 <= file.size - end_of(entries) < _MOST_PADDING:
        return False
    try:
        return all(bundle.matches(file, entry, big_endian) for entry in sorted(entries, key=lambda entry: entry.size))
    except AccessError:
        return False


def prefix_of(index: File) -> str:
    return index.path.removesuffix(".index")


class Neighbours:
    """Nothing is listed or read before it is asked for."""

    def __init__(self, prefix: str) -> None:
        self._prefix, self._folder = prefix, paths.parent(prefix)

    @cached_property
    def _entries(self) -> members.Entries:
        return listing(self._folder) if members.is_listable(self._prefix) else {}

    @cached_property
    def leftovers(self) -> list[File]:
        return leftovers_in(self._folder, self._entries)

    @cached_property
    def files(self) -> list[File]:
        """Those with the nearest names first."""
        import difflib

        found = [File(paths.join(self._folder, n), e.size) for n, e in self._entries.items() if not e.is_folder]
        own = paths.basename(self._prefix)
        return sorted(
            dict.fromkeys([*found, *self.leftovers]),
            key=lambda file: (
                not file.name.startswith(own + "."),
                -difflib.SequenceMatcher(None, own, file.name).quick_ratio(),
            ),
        )

    @cached_property
    def indexes(self) -> list[tuple[File, bundle.Index]]:
        """The intact indexes of other checkpoints."""
        own = paths.basename(self._prefix) + ".index"
        named = [file for file in self.files if "index" in file.name and file.name != own]
        return list(_intact_indexes(named[:MAX_INDEXES_TRIED]))

    def is_spoken_for(self, file: File) -> bool:
        """Whether `file` is a member of a checkpoint that has its index and a shard."""
        if not (suffix := members.MEMBER_SUFFIX.search(file.name)):
            return False
        stem, names = file.name[: suffix.start()], self._entries
        has_shard = any(name.startswith(stem) and bundle.SHARD_SUFFIX.match(name, len(stem)) for name in names)
        return has_shard and stem + ".index" in names

    def shard_for(self, path: str, entries: Sequence[bundle.Entry], big_endian: bool) -> File | None:
        return next((f for f in self.files if f.name != paths.basename(path) and fits(f, entries, big_endian)), None)

    def index_for(self, shards: Sequence[File]) -> File | None:
        """The index whose checksums match these shards, which are all of one checkpoint."""
        for file, index in self.indexes:
            described = by_shard(index.entries)
            if index.header and index.header.shards == len(shards):
                pairs = [(shard, described[n]) for n, shard in enumerate(shards) if shard.size or described[n]]
                if pairs and all(fits(*pair, index.header.big_endian) for pair in pairs):
                    return file
        return None

    def index_of_shard(self, shard: File) -> File | None:
        """An index of which `shard` is any one shard."""
        for file, index in self.indexes:
            big_endian = bool(index.header and index.header.big_endian)
            if any(fits(shard, entries, big_endian) for entries in by_shard(index.entries).values()):
                return file
        return None

    def twin_of(self, entries: Sequence[bundle.Entry]) -> str | None:
        """A checkpoint whose index has the same checksum for each of these records."""
        wanted = {(entry.key, entry.size, entry.crc) for entry in entries}
        for file, index in self.indexes:
            if self.is_spoken_for(file) and wanted <= {(entry.key, entry.size, entry.crc) for entry in index.entries}:
                return prefix_of(file)
        return None


def _intact_indexes(files: list[File]) -> Iterator[tuple[File, bundle.Index]]:
    for file in files:
        try:
            if sniff(file) is Content.BUNDLE_INDEX and not (index := bundle.read_index(file)).damage:
                yield file, index
        except (AccessError, LimitError):
            continue
