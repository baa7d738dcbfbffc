"""What `scan` answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from ckptscope.analyzers.compat.blocker import Answer
from ckptscope.analyzers.sizes.words import ROLE_WORDS
from ckptscope.model.location import Kind
from ckptscope.model.role import Role

# whole: no file is missing or cut, and the values were not read. intact: the values were read too.
Health = Literal["intact", "whole", "damaged", "unreadable"]
AuditOutcome = Literal["passed", "warned", "failed"]
Saving = Literal["leftovers", "superseded", "optimizer"]
ROLE_LABELS: dict[str, str] = {str(role): label for role, label in ROLE_WORDS.items()}
ROLE_LABELS |= {"events": "event files", "unknown": "unknown contents"}
ScanRole = Literal[Role, "events", "unknown"]


@dataclass(frozen=True, slots=True)
class ScannedArtifact:
    path: str
    kind: Kind
    run: str  # the folder that it is grouped under, from the root; "." is the root
    step: int | None  # the number in a checkpoint's name
    writer: str | None
    bytes: int  # of the files that count here
    linked_bytes: int  # of the files that count under another name
    files: int
    tensors: int | None
    roles: dict[str, int]  # adds up to `bytes`
    health: Health
    audit: AuditOutcome | None  # None where the check was not asked for, or does not apply
    compat: Answer | None
    superseded: bool  # a newer checkpoint of its series is usable
    reclaimable_bytes: int
    codes: tuple[str, ...]  # of its findings, the most severe first
    errors: tuple[str, ...]  # the messages of those that are errors


class Total(NamedTuple):
    name: str
    artifacts: int
    bytes: int
    reclaimable_bytes: int
    damaged: int  # unreadable ones included


class RoleTotal(NamedTuple):
    role: ScanRole
    label: str
    bytes: int


class Reclaimable(NamedTuple):
    """No byte is in two of these."""

    saving: Saving
    label: str
    condition: str  # under which the bytes can go
    items: int  # files or artifacts
    bytes: int


class ScanChecks(NamedTuple):
    verify: bool
    audit: bool
    target_tf: str | None


@dataclass(frozen=True)
class Scan:
    """`artifacts`, `runs`, `kinds`, `roles` and `writers` each add up to `artifact_bytes`.

    With `leftover_bytes` and `other_bytes`, that makes `total_bytes`.
    """

    MAIN_TABLE: ClassVar[str] = "artifacts"

    summary: str
    checks: ScanChecks
    total_bytes: int
    artifact_bytes: int
    leftover_bytes: int
    other_bytes: int
    other_files: int
    reclaimable_bytes: int
    artifacts: tuple[ScannedArtifact, ...]
    runs: tuple[Total, ...]
    kinds: tuple[Total, ...]
    roles: tuple[RoleTotal, ...]
    writers: tuple[Total, ...]
    reclaimable: tuple[Reclaimable, ...]
