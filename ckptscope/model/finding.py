"""What an analysis has to tell the user, beside its result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from ckptscope.errors import CkptscopeError

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
Result = TypeVar("Result", covariant=True)


@dataclass(frozen=True)
class Finding:
    """`subjects` are the tensors, nodes or files concerned.

    `fix` is one shell command and nothing else where a command does the job (see `wording.command`), else a sentence.
    """

    code: str
    severity: Severity
    message: str
    subjects: tuple[str, ...] = ()
    fix: str | None = None
    bytes: int | None = None  # at stake

    @classmethod
    def from_error(cls, error: CkptscopeError, severity: Severity = "error", fix: str | None = None) -> Finding:
        return cls(error.code, severity, str(error), (error.file,), fix)


@dataclass(frozen=True)
class Analysis(Generic[Result]):
    """What an analyzer or a writer returns. `unchecked` says what could not be judged, and why."""

    result: Result
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[str, ...] = ()
