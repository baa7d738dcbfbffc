"""What a rewrite did, or would do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ckptscope.model.role import TensorRole

Step = Literal[
    "drop", "rename", "convert-cudnn", "device", "cpu", "target-tf", "fix-state", "format",
    "average", "use-ema", "take-from", "cast", "tags", "fix-separators",
]  # fmt: skip
Outcome = Literal["written", "planned", "refused"]


class Change(NamedTuple):
    step: Step
    description: str
    subjects: tuple[str, ...]  # tensors, nodes (`name@function` inside a function), layers or files


class Renamed(NamedTuple):
    from_: str
    to: str


class Origin(NamedTuple):
    """Where a tensor's values came from, under `--take-from`."""

    name: str
    label: str
    role: TensorRole
    origin: Literal["source", "overlap", "kept"]
    source: str | None  # its counterpart there, taken or not
    detail: str


@dataclass(frozen=True)
class Rewrite:
    summary: str
    outcome: Outcome
    output: str | None  # the path to load; None for a plan that names none
    changes: tuple[Change, ...]
    renamed: tuple[Renamed, ...]
    input_bytes: int
    output_bytes: int | None  # None unless it was written
    origins: tuple[Origin, ...] = ()
    largest_error: float | None = None  # of --cast
    verified: str | None = None  # what was checked in the copy
    load: tuple[str, ...] = ()  # Python that loads it
