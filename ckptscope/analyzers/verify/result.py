"""What `verify` answers. Each `cause` and `problem` is the code of the finding that explains it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from ckptscope.model.location import Kind
from ckptscope.model.part import PartPurpose
from ckptscope.model.role import TensorRole


class ByteRange(NamedTuple):
    """Where the bytes should be, which is past the end of a cut file."""

    file: str
    offset: int
    length: int


class DamagedTensor(NamedTuple):
    """Of a tensor whose record is gone too, only the name is known."""

    name: str
    label: str
    role: TensorRole | None
    bytes: int | None
    cause: str
    recoverable: bool  # by salvage, with --repair-bits where the finding says so
    file: str | None
    offset: int | None
    length: int | None
    other_ranges: tuple[ByteRange, ...]  # further damaged slices or chunks


class SuspiciousTensor(NamedTuple):
    name: str
    label: str
    role: TensorRole
    problem: str
    detail: str


class CheckedFile(NamedTuple):
    path: str
    purpose: PartPurpose
    bytes: int
    expected_bytes: int | None
    cause: str | None


class CheckedCheckpoint(NamedTuple):
    path: str
    step: int | None  # the number in its name
    status: Literal["good", "damaged", "non_finite", "unchecked", "removed"]


@dataclass(frozen=True)
class Verification:
    MAIN_TABLE: ClassVar[str] = "damaged"

    summary: str
    kind: Kind | None  # None where not even that can be told
    intact: bool  # no damage was found; NaN is not damage
    tensors: int
    verified: int  # tensors that match a stored checksum
    damaged: tuple[DamagedTensor, ...] = ()
    suspicious: tuple[SuspiciousTensor, ...] = ()
    files: tuple[CheckedFile, ...] = ()
    checkpoints: tuple[CheckedCheckpoint, ...] = ()  # of a training folder, the newest first
    newest_good: str | None = None
