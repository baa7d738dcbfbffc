"""What `why` answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.findings.code import named
from ckptscope.model.finding import Finding, Severity
from ckptscope.model.fix import FixKind, ShellCommand, kind_of


@dataclass(frozen=True)
class Explanation:
    """`first` and `then` are Python, to run before and after a `fix` that is a command."""

    code: str
    headline: str
    evidence: tuple[str, ...] = ()
    fix: str | None = None
    first: str | None = None
    then: str | None = None
    subjects: tuple[str, ...] = ()
    severity: Severity = "error"
    tell_apart: str | None = None  # set where this is one of two causes that the evidence allows
    fix_kind: FixKind | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        object.__setattr__(self, "fix_kind", kind_of(self.fix))
        object.__setattr__(self, "code", str(self.code))

    @classmethod
    def from_finding(cls, finding: Finding) -> Explanation:
        return cls(finding.code, finding.message, (), finding.fix, subjects=finding.subjects, severity=finding.severity)

    @classmethod
    def from_audit(cls, cause: Cause, severity: Severity | None = None) -> Explanation:
        headline, *evidence = filter(None, [cause.headline, cause.detail])
        return cls(
            cause.code,
            headline,
            tuple(evidence),
            cause.fix,
            subjects=cause.subjects,
            severity=severity or cause.severity,
        )

    @property
    def output(self) -> str | None:
        """What the fix writes, where it is one of our commands."""
        words = self.fix.words if isinstance(self.fix, ShellCommand) else ()
        return words[words.index("-o") + 1] if words[:1] == ("ckptscope",) and "-o" in words else None

    @property
    def finding(self) -> Finding:
        message = " ".join([self.headline, *self.evidence])
        return named(self.code).saying(message, self.subjects, self.fix, severity=self.severity)


@dataclass(frozen=True)
class Program:
    """What the error text gives away about the program that failed."""

    call: str | None = None  # such as load_model or restore
    python: str | None = None
    tensorflow: str | None = None  # the releases that fit, such as `2.13 to 2.15`
    keras_generation: int | None = None
    symptoms: tuple[str, ...] = ()  # the known messages in the text


@dataclass(frozen=True)
class Diagnosis:
    MAIN_TABLE: ClassVar[str] = "causes"

    summary: str
    causes: tuple[Explanation, ...] = ()  # the likeliest first; each is also a finding
    leading: int = 0  # how many of them answer the question; the rest were found on the way
    checked: tuple[str, ...] = ()
    program: Program | None = None
    output: str | None = None  # the copy that `fix` wrote
