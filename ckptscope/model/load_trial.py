"""The outcome of a load in a real TensorFlow."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ckptscope.model.finding import Finding
from ckptscope.model.wording import counted, listed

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

    def finding(self) -> Finding:
        who = f"TensorFlow {self.tensorflow}"
        job = f"restore {self.path} into {self.into}" if self.into else f"load {self.path}"
        subjects = (self.path,)
        if self.outcome == "loaded":
            return Finding("live-loaded", "note", f"{who} did {job} ({self.call}).", subjects)
        if self.outcome == "partial":
            skipped = f"{counted(len(self.not_restored), 'variable')}: {listed(self.not_restored)}"
            message = f"{who} raised nothing when asked to {job}, but skipped {skipped}."
            return Finding("live-partial", "error", message, self.not_restored)
        if self.outcome == "not_tried":
            return Finding("live-not-tried", "warning", f"{who} was not asked to {job}: {self.error}.", subjects)
        code = {"failed": "live-failed", "crashed": "live-crashed", "timeout": "live-timeout"}[self.outcome]
        return Finding(code, "error", f"{who} could not {job} ({self.call}): {self.error}", subjects)
