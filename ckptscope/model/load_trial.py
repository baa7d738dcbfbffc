"""The outcome of a load in a real TensorFlow."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["loaded", "partial", "failed", "crashed", "timeout", "not_tried"]


@dataclass(frozen=True)
class LoadTrial:
    """What happened in a real TensorFlow. The model is loaded, not run."""

    path: str
    into: str | None
    python: str
    tensorflow: str
    call: str | None  # what was tried, in words
    outcome: Outcome
    error: str | None = None
    not_restored: tuple[str, ...] = ()  # float variables that a restore skipped without raising
