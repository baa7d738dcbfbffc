from __future__ import annotations

from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.render.html.blocks import DamageMap, Documents, MappedFile, Mark, Section, Text
from ckptscope.render.html.loose import Loose
from ckptscope.render.html.sections.generic import table

_MOST_FILES = 40
# Ranges closer than this share of the file would touch on the screen.
_RESOLUTION = 1 / 500
Range = tuple[int, int, str]


def _marks(ranges: list[Range], present: int, whole: int) -> list[Mark]:
    merged: list[tuple[int, int, list[str]]] = []
    for start, end, name in sorted((start, min(end, present), name) for start, end, name in ranges if start < present):
        if merged and start - merged[-1][1] <= whole * _RESOLUTION:
            merged[-1][2].append(name)
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, [name]))
    marks = [
        Mark(start / whole, (end - start) / whole, "damaged", f"bytes {start:,} to {end:,}: {wording.listed(names)}")
        for start, end, names in merged
    ]
    missing = Mark(present / whole, 1 - present / whole, "missing", f"bytes {present:,} to {whole:,} are not there")
    return marks + [missing] * (present < whole)


def _mapped(file: Loose, ranges: list[Range]) -> MappedFile:
    present, cause = file["bytes"].count, file["cause"].text.replace("-", " ")
    whole = max(present, file["expected_bytes"].count)
    marks = _marks(ranges, present, whole) if whole else []
    if cause and not marks:
        marks = [Mark(0, 1, "damaged" if present else "missing", cause)]
    size = wording.size(present) + (f" of {wording.size(whole)}" if whole > present else "")
    state = ", ".join(filter(None, [size, cause, wording.counted(len(ranges), "damaged range") if ranges else ""]))
    return MappedFile(file["path"].text.rpartition("/")[2], state, bool(marks), marks)


def _damage_map(result: Loose) -> list[MappedFile]:
    ranges: dict[str, list[Range]] = {}
    for tensor in result["damaged"]:
        for place in (tensor, *tensor["other_ranges"]):
            start = place["offset"].count
            found = (start, start + place["length"].count, tensor["label"].text or tensor["name"].text)
            ranges.setdefault(place["file"].text, []).append(found)
    files = [_mapped(file, ranges.get(file["path"].text, [])) for file in result["files"]]
    return sorted(files, key=lambda file: not file.is_damaged)


def _is_verified(result: Loose) -> bool:
    """Without checksums, finding no damage proves nothing."""
    return result["intact"].value is True and 0 < result["verified"].count == result["tensors"].count


def _headline(result: Loose) -> str:
    if result["damaged"]:
        return wording.counted(len(result["damaged"]), "damaged tensor")
    if result["intact"].value is False:
        return "Damaged"
    if any(row["problem"].text == codes.NON_FINITE for row in result["suspicious"]):
        return "NaN or Inf"
    if result["suspicious"]:
        return wording.counted(len(result["suspicious"]), "suspicious tensor")
    return "Tensors intact" if _is_verified(result) else "No damage found"


def section(document: Loose, others: Documents) -> Section:
    result = document["result"]
    files = _damage_map(result)
    verify = Section(
        "Damage",
        [
            table("Damaged tensors", result["damaged"], ("label", "role", "bytes", "cause", "offset", "name")),
            table("Suspicious values", result["suspicious"], ("label", "role", "problem", "detail", "name")),
        ],
        topic="Integrity",
        headline=_headline(result),
        is_good=_is_verified(result),
        drawn=("damaged", "suspicious", "intact"),
    )
    if any(file.is_damaged for file in files):
        rest = [f"Not drawn: {wording.counted(len(files) - _MOST_FILES, 'more file')}."] * (len(files) > _MOST_FILES)
        verify.blocks[:0] = [DamageMap(files[:_MOST_FILES]), Text(rest)]
    elif not result["damaged"]:
        verify.title = "Integrity"
    return verify
