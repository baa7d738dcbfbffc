"""Bytes of a bundle's shards that no tensor has, or that two claim."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ckptscope.analyzers.verify.faults import Fault
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.byte_map import Span


def _tiles_exactly(artifact: Artifact) -> bool:
    """Much quicker than the byte map, and nearly always enough."""
    ranges = defaultdict(list)
    for tensor in artifact.tensors.values():
        for file, offset, length, _, _ in tensor.pieces:
            if length:
                ranges[file[0]].append((offset, offset + length))
    for part in (part for part in artifact.parts if part.purpose == "data"):
        placed = sorted(ranges[part.path])
        if [*(start for start, _ in placed), part.size] != [0, *(end for _, end in placed)]:
            return False
    return True


def check(artifact: Artifact, damaged_paths: set[str]) -> Iterator[Fault]:
    if not artifact.bundle_header or _tiles_exactly(artifact):
        return
    sizes = {
        part.path: part.size for part in artifact.parts if part.purpose == "data" and part.path not in damaged_paths
    }
    pairs = defaultdict(list)
    for first, second in artifact.byte_map.overlaps:
        pairs[first.path].append(f"{first.owner} with {second.owner}")
    for path, names in pairs.items():
        cause = f"has bytes that its index gives to two tensors: {wording.listed(names)}"
        yield Fault(codes.OVERLAPPING_TENSORS, path, cause, advice="The index was written wrongly. Save it again.")
    gaps: dict[str, list[Span]] = defaultdict(list)
    total: Counter[str] = Counter()
    for span in artifact.byte_map.spans:
        if span.role == "unreferenced" and span.path in sizes:
            gaps[span.path].append(span)
            total[span.path] += span.length
    for path, spans in gaps.items():
        amount = wording.counted(total[path], "byte")
        if len(spans) == 1 and spans[0].offset + spans[0].length == sizes[path]:
            yield Fault(
                codes.TRAILING_BYTES, path, f"has {amount} after the last tensor that its index lists", "warning"
            )
        else:
            cause = f"has {amount}, from byte {spans[0].offset:,} on, that no record of its index covers"
            yield Fault(codes.UNREFERENCED_BYTES, path, cause, "warning")
