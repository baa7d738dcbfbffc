"""Each file as a bar, with its damaged and its missing bytes in their places."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ckptscope.analyzers.verify.result import CheckedFile, Verification
from ckptscope.model.wording import counted, listed, size
from ckptscope.render.blocks import Picture
from ckptscope.storage.paths import basename

_MOST_FILES = 40
# Ranges closer than this share of the file would touch on the screen.
_RESOLUTION = 1 / 500
_NamedRange = tuple[int, int, str]


class Mark(NamedTuple):
    start: float  # as a share of the file
    length: float
    kind: Literal["damaged", "missing"]
    title: str


class MappedFile(NamedTuple):
    name: str
    state: str
    marks: list[Mark]


def _marks(ranges: list[_NamedRange], present: int, whole: int) -> list[Mark]:
    merged: list[tuple[int, int, list[str]]] = []
    for start, end, name in sorted((start, min(end, present), name) for start, end, name in ranges if start < present):
        if merged and start - merged[-1][1] <= whole * _RESOLUTION:
            merged[-1][2].append(name)
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, [name]))
    marks = [
        Mark(start / whole, (end - start) / whole, "damaged", f"bytes {start:,} to {end:,}: {listed(names)}")
        for start, end, names in merged
    ]
    if present < whole:
        title = f"bytes {present:,} to {whole:,} are not there"
        marks.append(Mark(present / whole, 1 - present / whole, "missing", title))
    return marks


def _mapped(file: CheckedFile, ranges: list[_NamedRange]) -> MappedFile:
    cause, whole = (file.cause or "").replace("-", " "), max(file.bytes, file.expected_bytes or 0)
    marks = _marks(ranges, file.bytes, whole) if whole else []
    if cause and not marks:
        marks = [Mark(0, 1, "damaged" if file.bytes else "missing", cause)]
    amount = size(file.bytes) + (f" of {size(whole)}" if whole > file.bytes else "")
    state = ", ".join(filter(None, [amount, cause, counted(len(ranges), "damaged range") if ranges else ""]))
    return MappedFile(basename(file.path), state, marks)


def damage_map(result: Verification) -> Picture | None:
    ranges: dict[str | None, list[_NamedRange]] = {}
    for tensor in result.damaged:
        for path, offset, length in ((tensor.file, tensor.offset, tensor.length), *tensor.other_ranges):
            ranges.setdefault(path, []).append((offset or 0, (offset or 0) + (length or 0), tensor.label))
    files = sorted((_mapped(file, ranges.get(file.path, [])) for file in result.files), key=lambda f: not f.marks)
    if not files or not files[0].marks:
        return None
    return Picture("damage", {"files": files[:_MOST_FILES], "not_drawn": len(files[_MOST_FILES:])})
