"""Damage that reading a tensor's values would not reveal."""

from __future__ import annotations

from ckptscope.errors import DamagedError
from ckptscope.findings import codes
from ckptscope.model.artifact import Artifact
from ckptscope.writers.stored import check_zip

_HOLDING_TENSORS = ("index", "data", "table", "container")


def require_sound(artifact: Artifact) -> None:
    """Raises where tensors may be missing or wrong. A damaged `.meta` beside sound values does not count."""
    for part in artifact.parts:
        if part.error and (part.purpose in _HOLDING_TENSORS or artifact.format.holds_constants):
            raise DamagedError(part.error.file, part.error.cause, part.error.offset, part.error.code)
    if any(finding.code == codes.DAMAGED_OBJECT_GRAPH for finding in artifact.findings):
        raise DamagedError(artifact.path, "the object graph, on which roles and readable names rest, is damaged")
    check_zip(artifact)


def unchecked_values(artifact: Artifact) -> tuple[str, ...]:
    if artifact.format.checksums:
        return ()
    return (f"whether the values in {artifact.path} are intact: its format has no checksums",)
