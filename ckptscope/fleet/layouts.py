"""The saves of one run differ only in their values. Where the bytes show that, one of them is measured for all."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from ckptscope.errors import CkptscopeError
from ckptscope.formats import bundle, table
from ckptscope.formats.dtypes import item_size
from ckptscope.model.location import Location
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY
from ckptscope.storage.files import File
from ckptscope.storage.views import in_memory

_MOST_INDEX_BYTES = 16 << 20
_CRC_BYTES = 4


class _Stencil(NamedTuple):
    """An index as one large number, without the checksums of its numeric tensors and of its blocks."""

    kept_bits: int
    value: int
    blocks: list[table.Handle]
    object_graphs: list[bundle.Entry]
    big_endian: bool


def _stencil_of(file: File) -> _Stencil | None:
    held = in_memory(file.path, data := file.head(file.size))
    index, blocks, kept = bundle.read_index(held), table.data_handles(held), bytearray(b"\xff" * file.size)
    if not index.header or index.damage or any(data[sum(block)] != table.PLAIN for block in blocks):
        return None
    crcs = {entry.key: entry.crc.to_bytes(_CRC_BYTES, "little") for entry in index.entries if item_size(entry.dtype)}
    ends = [sum(block) + table.TRAILER_BYTES for block in blocks]
    for start, size in blocks:
        stored = table.iter_entries(block := data[start : start + size])
        ends += [start + end for key, _, end in stored if block[end - _CRC_BYTES : end] == crcs.get(key)]
    for end in ends:
        kept[end - _CRC_BYTES : end] = bytes(_CRC_BYTES)
    bits, graphs = int.from_bytes(kept, "little"), [e for e in index.entries if e.key == OBJECT_GRAPH_KEY.encode()]
    return _Stencil(bits, int.from_bytes(data, "little") & bits, blocks, graphs, index.header.big_endian)


def _members(location: Location) -> list[tuple[str, int]]:
    return [(file.path[len(location.path) :], file.size) for file in location.files]


class Layout:
    """Of a checkpoint that is whole. Nothing is read before another one has files of the same sizes."""

    def __init__(self, location: Location) -> None:
        self._location, self._members = location, _members(location)
        self._folder = location.path.removesuffix(location.name)
        # TensorFlow orders the maps of a .meta anew for each save, so those never have the same bytes.
        others = [(ending, size) for ending, size in self._members if not ending.startswith(".data-")]
        self._is_comparable = [(ending, size <= _MOST_INDEX_BYTES) for ending, size in others] == [(".index", True)]

    def fits(self, other: Location) -> bool:
        """Whether reading `other` would find the same tensors in the same places, the same objects, and no damage."""
        if not self._is_comparable or not other.path.startswith(self._folder) or _members(other) != self._members:
            return False
        try:
            return self._has_same_bytes(*other.files)
        except CkptscopeError:
            return False

    @cached_property
    def _stencil(self) -> _Stencil | None:
        return _stencil_of(self._location.files[0])

    def _has_same_bytes(self, index: File, *shards: File) -> bool:
        stencil = self._stencil
        if not stencil or int.from_bytes(data := index.head(index.size), "little") & stencil.kept_bits != stencil.value:
            return False
        return all(table.is_intact(data, block) for block in stencil.blocks) and all(
            entry.shard < len(shards) and bundle.matches(shards[entry.shard], entry, stencil.big_endian)
            for entry in stencil.object_graphs
        )
