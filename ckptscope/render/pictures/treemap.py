"""Bytes as nested rectangles."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ckptscope.analyzers.sizes.words import ROLE_WORDS
from ckptscope.model.object_graph import readable_key
from ckptscope.model.wording import shape_text, size
from ckptscope.render.blocks import Picture
from ckptscope.render.cells import shape_change

if TYPE_CHECKING:
    from ckptscope.analyzers.listing import Listing
    from ckptscope.analyzers.scan_result import Scan, ScannedArtifact
    from ckptscope.analyzers.sizes.survey import Sizes

_KINDS = {"node": "graph nodes", "function": "a function"}
_STATES = {
    "damaged": "damaged, unreadable or with errors",
    "superseded": "superseded checkpoints",
    "current": "other artifacts",
}


class Leaf(NamedTuple):
    name: str  # its slashes make the levels
    role: str
    bytes: int
    added: int  # since the baseline
    detail: str


def _treemap(leaves: list[Leaf], roles: dict[str, str], groupings: dict[str, str]) -> Picture | None:
    content = {"leaves": leaves, "roles": roles, "groupings": list(groupings.items())}
    return Picture("treemap", content) if any(leaf.bytes > 0 for leaf in leaves) else None


def sizes_treemap(result: Sizes, listing: Listing | None) -> Picture | None:
    tensors = {row.name: row for row in listing.tensors} if listing else {}
    changes = {(change.name, change.role): change for change in result.changes}
    leaves = []
    for item in result.items:
        tensor = None if item.role == "constant" else tensors.get(item.name)
        change = changes.get((item.name, item.role))
        details = [_KINDS.get(item.kind)]
        if change:
            details.append(shape_change(change.old_shape, change.new_shape))
        elif tensor:
            details.append(f"{shape_text(tensor.shape)} {tensor.dtype}")
        if item.missing_bytes:
            details.append(f"{size(item.missing_bytes)} missing")
        label, added = (tensor and tensor.label) or readable_key(item.name), change.bytes_added if change else 0
        leaves.append(Leaf(label, item.role, item.full_bytes, added, ", ".join(filter(None, details))))
    labels = {str(role): label for role, label in ROLE_WORDS.items()}
    return _treemap(leaves, labels, {"role": "by role", "name": "by name"})


def scan_treemap(result: Scan, root: str) -> Picture | None:
    def leaf(artifact: ScannedArtifact) -> Leaf:
        is_troubled = artifact.health in ("damaged", "unreadable") or artifact.errors
        state = "damaged" if is_troubled else "superseded" if artifact.superseded else "current"
        detail = ", ".join([artifact.kind, artifact.health, *artifact.codes[:1]])
        return Leaf(artifact.path.removeprefix(root.rstrip("/") + "/"), state, artifact.bytes, 0, detail)

    return _treemap(list(map(leaf, result.artifacts)), _STATES, {"name": "by folder", "role": "by state"})
