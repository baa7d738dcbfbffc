"""What a rewrite did, or would do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

Step = Literal["drop", "rename", "convert-cudnn", "device", "cpu", "target-tf", "fix-state", "format"]
Outcome = Literal["written", "planned", "refused"]


class Change(NamedTuple):
    step: Step
    description: str
    subjects: tuple[str, ...]  # tensors, nodes (`name@function` inside a function), layers or files


class Renamed(NamedTuple):
    from_: str
    to: str


@dataclass(frozen=True)
class Rewrite:
    summary: str
    outcome: Outcome
    output: str | None  # the path to load; None for a plan that names none
    changes: tuple[Change, ...]
    renamed: tuple[Renamed, ...]
    input_bytes: int
    output_bytes: int | None  # None unless it was written
    verified: str | None = None  # what was checked in the copy
    load: tuple[str, ...] = ()  # Python that loads it
