"""The other files in a bundle's folder, one of which may be its true shard or its true index.

Files and shards are matched by their size and by the checksum of one small tensor, through tables, so that the cost
grows with their number and not with the number of their pairs.
"""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from ckptscope.errors import AccessError, LimitError
from ckptscope.formats import bundle
from ckptscope.formats.sniff import Content, sniff
from ckptscope.readers import members
from ckptscope.readers.discover import leftovers_in
from ckptscope.storage import paths
from ckptscope.storage.files import File, listed_file, listing

MAX_INDEXES_TRIED = 64
_ALIGNMENTS = [1 << bits for bits in range(13)]  # C++ writers can pad a shard to a power of two
_SMALLEST_READ = 4096  # what a read costs at least


class _Probe(NamedTuple):
    """A range of a shard, and how its checksum is computed."""

    offset: int
    size: int
    dtype: str
    count_: int
    big_endian: bool

    @classmethod
    def of(cls, entry: bundle.Entry, big_endian: bool) -> _Probe:
        if entry.dtype in ("string", "variant"):
            return cls(entry.offset, entry.size, entry.dtype, entry.elements, big_endian)
        return cls(entry.offset, entry.size, "uint8", entry.size, False)


class _Shard(NamedTuple):
    """What some index says of one of its shards."""

    index_file: File
    entries: list[bundle.Entry]
    big_endian: bool


def by_shard(entries: Iterable[bundle.Entry]) -> dict[int, list[bundle.Entry]]:
    """The records that have bytes, in the order of each shard."""
    shards = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (entry.offset, entry.size)):
        if not entry.slices:
            shards[entry.shard].append(entry)
    return shards


def end_of(entries: Iterable[bundle.Entry]) -> int:
    return max((entry.offset + entry.size for entry in entries), default=0)


def prefix_of(index: File) -> str:
    return index.path.removesuffix(".index")


def _padded_sizes(entries: Sequence[bundle.Entry]) -> list[int]:
    end = end_of(entries)
    return sorted({end + -end % alignment for alignment in _ALIGNMENTS}) if entries else []


def _telling_entry(entries: Sequence[bundle.Entry]) -> bundle.Entry:
    """The smallest that is more than a counter, which many shards would share."""
    return min(entries, key=lambda entry: (entry.size <= 8, entry.dtype == "string", entry.size))


class FolderFiles:
    """What was listed, parsed and checksummed in one folder. All of its checkpoints share it."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._checksums: dict[tuple[File, _Probe], int | None] = {}
        self._by_checksum: dict[tuple[int, _Probe], dict[int | None, list[File]]] = {}
        self._indexes: dict[File, bundle.Index | None] = {}
        self._described: dict[int, dict[_Probe, dict[int, list[_Shard]]]] = defaultdict(dict)  # by file size
        self._bytes_probed = 0

    @cached_property
    def _entries(self) -> members.Entries:
        return listing(self._folder) if members.is_listable(self._folder) else {}

    @cached_property
    def leftovers(self) -> dict[File, None]:
        return dict.fromkeys(leftovers_in(self._folder, self._entries))

    @cached_property
    def _files(self) -> list[File]:
        found = [listed_file(paths.join(self._folder, n), e) for n, e in self._entries.items() if not e.is_folder]
        return list(dict.fromkeys([*found, *self.leftovers]))

    @cached_property
    def _by_size(self) -> dict[int, list[File]]:
        found = defaultdict(list)
        for file in self._files:
            found[file.size].append(file)
        return found

    @cached_property
    def _most_bytes_probed(self) -> int:
        """Files of one size whose tensors all lie differently would each be read once for every other."""
        return sum(file.size + MAX_INDEXES_TRIED * _SMALLEST_READ for file in self._files)

    @cached_property
    def index_files(self) -> list[File]:
        return sorted((file for file in self._files if "index" in file.name), key=lambda file: file.name)

    @cached_property
    def _whole_checkpoints(self) -> set[str]:
        stems = {name[: suffix.start()] for name in self._entries if (suffix := bundle.SHARD_SUFFIX.search(name))}
        return {stem for stem in stems if stem + ".index" in self._entries}

    def has_own_checkpoint(self, file: File) -> bool:
        """Whether `file` is a member of a checkpoint that has its index and a shard."""
        suffix = members.MEMBER_SUFFIX.search(file.name)
        return suffix is not None and file.name[: suffix.start()] in self._whole_checkpoints

    def remember(self, file: File, entry: bundle.Entry, crc: int) -> None:
        """A numeric tensor's masked checksum that is known already."""
        self._checksums[file, _Probe.of(entry, False)] = crc

    def _checksum(self, file: File, probe: _Probe) -> int | None:
        if (file, probe) not in self._checksums:
            try:
                self._checksums[file, probe] = bundle.checksum(file, *probe)
            except AccessError:
                return None
        return self._checksums[file, probe]

    def _probe(self, file: File, probe: _Probe) -> int | None:
        if (file, probe) not in self._checksums:
            if self._bytes_probed > self._most_bytes_probed:
                return None
            self._bytes_probed += max(probe.size, _SMALLEST_READ)
        return self._checksum(file, probe)

    def fits(self, file: File, entries: Sequence[bundle.Entry], big_endian: bool) -> bool:
        """Whether `file` is the shard that these records describe. The smallest come first, to say no early."""
        return file.size in _padded_sizes(entries) and all(
            self._checksum(file, _Probe.of(entry, big_endian)) == entry.crc
            for entry in sorted(entries, key=lambda entry: entry.size)
        )

    def candidates_for(self, entries: Sequence[bundle.Entry], big_endian: bool) -> list[File]:
        """The files that may be the shard that these records describe."""
        found: list[File] = []
        for size in _padded_sizes(entries):
            entry = _telling_entry(entries)
            key = size, _Probe.of(entry, big_endian)
            if key not in self._by_checksum and self._bytes_probed <= self._most_bytes_probed:
                self._by_checksum[key] = defaultdict(list)
                for file in self._by_size.get(size, ()):
                    self._by_checksum[key][self._probe(file, key[1])].append(file)
            found += self._by_checksum.get(key, {}).get(entry.crc, [])[:MAX_INDEXES_TRIED]
        return found

    def intact_index(self, file: File) -> bundle.Index | None:
        if file not in self._indexes:
            try:
                index = bundle.read_index(file) if sniff(file) is Content.BUNDLE_INDEX else None
            except (AccessError, LimitError):
                index = None
            self._indexes[file] = index if index and not index.damage else None
            if index and index.header and not index.damage:
                for entries in by_shard(index.entries).values():
                    self._describe(_Shard(file, entries, index.header.big_endian))
        return self._indexes[file]

    def _describe(self, shard: _Shard) -> None:
        entry = _telling_entry(shard.entries)
        for size in _padded_sizes(shard.entries):
            by_checksum = self._described[size].setdefault(_Probe.of(entry, shard.big_endian), {})
            by_checksum.setdefault(entry.crc, []).append(shard)

    def indexes_of_shard(self, file: File) -> Iterable[File]:
        """Among those that were parsed, the indexes of which `file` is any one shard."""
        for probe, by_checksum in self._described[file.size].items():
            if self._bytes_probed > self._most_bytes_probed:
                return
            for shard in by_checksum.get(self._probe(file, probe) or -1, [])[:MAX_INDEXES_TRIED]:
                if self.fits(file, shard.entries, shard.big_endian):
                    yield shard.index_file


class Neighbours:
    """A folder as one bundle sees it. Nothing is listed or read before it is asked for."""

    def __init__(self, prefix: str, folder: FolderFiles | None = None) -> None:
        self._name, self.folder = paths.basename(prefix), folder or FolderFiles(paths.parent(prefix))

    @cached_property
    def indexes(self) -> list[tuple[File, bundle.Index]]:
        """The intact indexes of other checkpoints, those with the nearest names first."""
        files, own = self.folder.index_files, self._name + ".index"
        place = bisect.bisect(files, own, key=lambda file: file.name)
        around = range(max(0, place - MAX_INDEXES_TRIED), min(len(files), place + MAX_INDEXES_TRIED))
        nearest = [files[at] for at in sorted(around, key=lambda at: abs(at - place + 1)) if files[at].name != own]
        tried = sorted(nearest[:MAX_INDEXES_TRIED], key=self._is_foreign)
        return [(file, index) for file in tried if (index := self.folder.intact_index(file))]

    def _is_foreign(self, file: File) -> bool:
        return not file.name.startswith((self._name + ".", self._name + " "))

    def shard_for(self, path: str, entries: Sequence[bundle.Entry], big_endian: bool) -> File | None:
        others = (file for file in self.folder.candidates_for(entries, big_endian) if file.name != paths.basename(path))
        return next((f for f in sorted(others, key=self._is_foreign) if self.folder.fits(f, entries, big_endian)), None)

    def index_for(self, shards: Sequence[File]) -> File | None:
        """The index whose checksums match these shards, which are all of one checkpoint."""
        for file, index in self.indexes:
            described = by_shard(index.entries)
            if index.header and index.header.shards == len(shards):
                pairs = [(shard, described[n]) for n, shard in enumerate(shards) if shard.size or described[n]]
                if pairs and all(self.folder.fits(*pair, index.header.big_endian) for pair in pairs):
                    return file
        return None

    def index_of_shard(self, shard: File) -> File | None:
        """Another checkpoint's index of which `shard` is any one shard."""
        found = self.folder.indexes_of_shard(shard) if self.indexes else ()
        return next((file for file in found if file.name != self._name + ".index"), None)

    def twin_of(self, entries: Sequence[bundle.Entry]) -> str | None:
        """A checkpoint whose index has the same checksum for each of these records."""
        wanted = {(entry.key, entry.size, entry.crc) for entry in entries}
        for file, index in self.indexes:
            if self.folder.has_own_checkpoint(file) and wanted <= {(e.key, e.size, e.crc) for e in index.entries}:
                return prefix_of(file)
        return None
