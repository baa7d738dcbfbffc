"""Damage that reading a tensor's values would not reveal."""

from __future__ import annotations

import zlib

from ckptscope.errors import ChecksumError, DamagedError
from ckptscope.formats.zip_archive import iter_member, read_members
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding

_HOLDING_TENSORS = ("index", "data", "table", "container")
_WITHOUT_CHECKSUMS = ("keras_h5", "keras_dir", "keras_sharded_weights", "graph_def")


def require_sound(artifact: Artifact) -> None:
    """Raises where tensors may be missing or wrong. A damaged `.meta` beside sound values does not count."""
    for part in artifact.parts:
        if part.error and (part.purpose in _HOLDING_TENSORS or artifact.kind == "graph_def"):
            raise DamagedError(part.error.file, part.error.cause, part.error.offset, part.error.code)
    if any(finding.code == "damaged-object-graph" for finding in artifact.findings):
        raise DamagedError(artifact.path, "the object graph, on which roles and readable names rest, is damaged")
    for member in read_members(artifact.location.files[0]) if artifact.kind == "keras_zip" else ():
        running = 0
        for chunk in iter_member(member):
            running = zlib.crc32(chunk, running)
        if running != member.crc:
            raise ChecksumError(artifact.path, f"the member {member.name} does not match its checksum")


def damaged_input(artifact: Artifact, error: DamagedError) -> Finding:
    fix: str | None = wording.command("salvage", artifact.path, "-o", wording.output_beside(artifact.path, "salvaged"))
    if error.code == "git-lfs-pointer":
        fix = "git lfs pull"
    elif artifact.kind == "graph_def":
        fix = None
    return Finding("damaged-input", "error", f"{error}. An export would hide the damage.", (error.file,), fix)


def unchecked_values(artifact: Artifact) -> tuple[str, ...]:
    has_none = artifact.kind in _WITHOUT_CHECKSUMS
    return (f"whether the values in {artifact.path} are intact: its format has no checksums",) * has_none
