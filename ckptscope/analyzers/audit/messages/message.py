"""An error message, with the checkpoint that it is about."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.model.artifact import Artifact


@dataclass(frozen=True)
class Message:
    text: str  # on one line, with single spaces
    artifact: Artifact
    saved: VariableSet
    known: list[Cause]

    def find(self, *patterns: str) -> re.Match[str] | None:
        """The match of the first pattern that has one."""
        return next(filter(None, (re.search(pattern, self.text, re.IGNORECASE) for pattern in patterns)), None)

    def known_cause(self, *codes: str) -> Cause | None:
        return next((cause for cause in self.known if cause.code in codes), None)

    @property
    def acquittal(self) -> str:
        """For a cause that lies elsewhere, where TensorFlow opens by blaming the checkpoint."""
        blames = self.find("Restoring from checkpoint failed")
        return "The message opens by blaming the checkpoint, as it does whatever fails in a restore. " if blames else ""


def error(
    code: str, headline: str, detail: str, subjects: tuple[str, ...], fix: str | None, advice: str | None = None
) -> Cause:
    return Cause(code, headline, detail, subjects, fix, advice, "error")
