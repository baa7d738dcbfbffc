"""The byte map: every range of every file, with its one owner."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ckptscope.model.part import Part
from ckptscope.model.role import Role

# `owner` is a tensor's, a node's or a function's name, or else a label in brackets.
OwnerKind = Literal["tensor", "constant", "node", "function", "other"]
_MAX_ALIGNMENT = 1 << 16


class Span(NamedTuple):
    path: str
    offset: int
    length: int
    owner: str
    role: Role
    kind: OwnerKind = "other"


class ByteMap(NamedTuple):
    spans: list[Span]  # tile each present file exactly, in order
    overlaps: list[tuple[Span, Span]]  # the shared bytes went to the first of each pair
    missing: Counter[str]  # by owner: bytes that it should have, but that no file holds


def _alignment(spans: list[Span], size: int) -> int:
    """C++ writers can pad every tensor of a shard to a power of two."""
    common = math.gcd(size, *(span.offset for span in spans))
    return min(common & -common, _MAX_ALIGNMENT)


def tile(parts: Iterable[Part], claims: Iterable[Span]) -> ByteMap:
    """Cuts the claims down to what the files hold, and gives the gaps to each part's fallback owner."""
    by_path: dict[str, list[Span]] = defaultdict(list)
    for span in claims:
        by_path[span[0]].append(span)
    result = ByteMap([], [], Counter())
    for part in parts:
        _tile_file(part, sorted(by_path.pop(part.path, [])), result)
    for spans in by_path.values():
        for span in spans:
            result.missing[span.owner] += span.length
    return result


def _tile_file(part: Part, spans: list[Span], result: ByteMap) -> None:
    def fill(start: int, end: int) -> None:
        is_padding = part.purpose == "data" and start > 0 and end - start < alignment
        owner, role = ("[padding]", "container") if is_padding else part.fallback_owner
        result.spans.append(Span(part.path, start, end - start, owner, role))  # type: ignore[arg-type]

    usable = 0 if part.is_placeholder else part.size
    alignment = _alignment(spans, usable) if part.purpose == "data" and part.state == "present" else 0
    position, previous, append = 0, None, result.spans.append
    for span in spans:
        start, end = span[1], span[1] + span[2]
        if start != position or end > usable:
            if end > usable:
                result.missing[span.owner] += end - max(start, usable)
                end = usable
            if start < position and span.length and previous:
                result.overlaps.append((previous, span))
                start = position
            if end <= start:
                continue
            if start > position:
                fill(position, start)
            span = span._replace(offset=start, length=end - start)
        if end > start:
            append(span)
            position, previous = end, span
    if position < part.size:
        fill(position, part.size)
