"""A new index for shards whose own is lost, from a plan and from the records that survive."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ckptscope.analyzers.verify.plans import BundleLayout, PlannedTensor
from ckptscope.errors import DamagedError
from ckptscope.findings import codes
from ckptscope.formats import bundle
from ckptscope.formats.dtypes import Shape, item_size
from ckptscope.formats.slices import resolve
from ckptscope.model import wording
from ckptscope.storage.files import File

_TABLE_COLUMNS = (b"-keys", b"-values")


class Rebuilt(NamedTuple):
    header: bundle.Header
    entries: list[bundle.Entry]
    unverified: set[bytes]  # tensors whose checksum was computed from the very bytes that it is to check


def _misfit(plan: BundleLayout, why: str) -> DamagedError:
    return DamagedError(plan.source, why, code=codes.LAYOUT_MISFIT)


def _name(key: bytes) -> str:
    return key.decode("utf-8", "surrogateescape")


def from_survivors(index: bundle.Index, shards: Sequence[File]) -> Rebuilt:
    """A record from a broken block counts only where the data confirms it."""
    header = index.header or bundle.Header(len(shards))
    entries = [
        entry
        for entry in index.entries
        if entry.key not in index.doubtful
        or entry.slices
        or (entry.shard < len(shards) and bundle.matches(shards[entry.shard], entry, header.big_endian))
    ]
    return Rebuilt(header, entries, set())


def from_plan(plan: BundleLayout, survivors: Rebuilt, doubtful: frozenset[bytes], shards: Sequence[File]) -> Rebuilt:
    """Raises where the plan contradicts the shards or a surviving record."""
    if len(plan.shards) != len(shards):
        raise _misfit(plan, f"it has {wording.counted(len(plan.shards), 'shard')}, and the data has {len(shards)}")
    known = {entry.key: entry for entry in survivors.entries if not entry.slices}
    big_endian = survivors.header.big_endian or plan.big_endian
    plan = plan._replace(big_endian=big_endian)
    entries: dict[bytes, bundle.Entry] = {}
    unverified = set()
    for number, (items, file) in enumerate(zip(plan.shards, shards, strict=True)):
        # The sizes are the only evidence for a plan, unless surviving records bear it out.
        for item, entry in list(_place(plan, items, number, file, known, may_be_cut=bool(known))):
            survivor = known.get(entry.key)
            if survivor and survivor._replace(crc=0) == entry:
                entry = survivor
            elif survivor and entry.key not in doubtful:
                raise _misfit(plan, f"it contradicts the surviving record of {_name(item.key)}")
            else:
                crc = bundle.checksum(file, entry.offset, entry.size, entry.dtype, entry.elements, big_endian)
                entry = entry._replace(crc=crc or 0)
                if crc is None or crc != item.crc:
                    unverified.add(item.key)
            entries[entry.key] = entry
            if item.box is not None:
                whole = entries.get(item.key) or bundle.Entry(item.key, item.dtype, item.shape or (), 0, 0, 0, 0)
                entries[item.key] = whole._replace(slices=(*whole.slices, item.box))
    if unplanned := known.keys() - entries.keys() - doubtful:
        raise _misfit(plan, f"it lacks {_name(min(unplanned))}, whose record survives")
    return Rebuilt(bundle.Header(len(shards), big_endian), list(entries.values()), unverified)


def _sizes(item: PlannedTensor) -> Shape | None:
    """Those of what is stored. A table's differ from save to save, so no source tells them."""
    if item.shape is None or item.key.endswith(_TABLE_COLUMNS) or item.dtype == "variant":
        return None
    return tuple(length for _, length in resolve(item.box, item.shape))


def _volume(sizes: Shape) -> int:
    return math.prod(size or 0 for size in sizes)


def _place(
    plan: BundleLayout,
    items: list[PlannedTensor],
    number: int,
    file: File,
    known: dict[bytes, bundle.Entry],
    *,
    may_be_cut: bool,
) -> Iterator[tuple[PlannedTensor, bundle.Entry]]:
    position, rows = 0, None  # of the table whose keys came last
    for at, item in enumerate(items):
        position += item.gap
        sizes, width, survivor = _sizes(item), item_size(item.dtype), known.get(item.stored_key)
        rest = file.window(min(position, file.size), max(0, file.size - position))
        if survivor and (sizes is None or not width):
            sizes, size = survivor.shape, survivor.size
        elif width:
            if sizes is None:
                rows = rows if item.key.endswith(b"-values") else _rows_that_fill(plan, items[at:], rest.size)
                if rows is None:
                    raise _misfit(plan, f"it does not tell the shape of {_name(item.key)}")
                sizes = (rows, *(item.shape or ())[1:])
            size = _volume(sizes) * width
        elif measured := bundle.measure(rest, item.dtype, None if sizes is None else _volume(sizes), plan.big_endian):
            size, count = measured
            is_scalar = count == 1 and not item.key.endswith(_TABLE_COLUMNS) and not item.shape
            if sizes is None:
                row = (item.shape or ())[1:]
                sizes = () if is_scalar else (count // (_volume(row) or 1), *row)
            if _volume(sizes) != count:
                raise _misfit(plan, f"it gives {_name(item.key)} a shape that its elements do not fill")
        else:
            raise _misfit(plan, f"{file.name} does not have {_name(item.key)} where it should be, at byte {position:,}")
        rows = sizes[0] if sizes and item.key.endswith(b"-keys") else None
        yield item, bundle.Entry(item.stored_key, item.dtype, sizes, number, position, size, 0)
        position += size
    if not 0 <= file.size - position <= plan.padding and not (may_be_cut and position > file.size):
        raise _misfit(plan, f"it describes {position:,} bytes, and {file.name} has {file.size:,}")


def _rows_that_fill(plan: BundleLayout, items: list[PlannedTensor], room: int) -> int | None:
    """The rows of a numeric table, where all else in the rest of the shard has a known size."""
    keys, values, *others = [*items, items[0]][: max(2, len(items))]
    if not keys.key.endswith(b"-keys") or not values.key.endswith(b"-values") or not item_size(values.dtype):
        return None
    for other in others:
        if (sizes := _sizes(other)) is None or not item_size(other.dtype):
            return None
        room -= _volume(sizes) * item_size(other.dtype)
    row = sum(item_size(column.dtype) * _volume((column.shape or ())[1:]) for column in (keys, values))
    return room // row if row and room >= 0 and not plan.padding else None
