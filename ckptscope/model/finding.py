"""What an analysis has to tell the user, beside its result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from ckptscope.errors import CkptscopeError
from ckptscope.model.fix import FixKind, kind_of, stored_fix

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
Result = TypeVar("Result", covariant=True)


@dataclass(frozen=True)
class Finding:
    """`subjects` are the tensors, nodes or files concerned.

    `fix` is a `ShellCommand`, a `PythonCode` or a sentence. `fields` are the facts behind the message, for code that
    must decide something; they are not stored in JSON. Make a finding with its entry in `findings.codes`.
    """

    code: str
    severity: Severity
    message: str
    subjects: tuple[str, ...] = ()
    fix: str | None = None
    bytes: int | None = None  # at stake
    fields: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False, metadata={"json": False})
    fix_kind: FixKind | None = field(init=False, default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "fix_kind", kind_of(self.fix))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Finding:
        fix = stored_fix(stored["fix"], stored.get("fix_kind"))
        return cls(
            stored["code"], stored["severity"], stored["message"], tuple(stored["subjects"]), fix, stored["bytes"]
        )

    @classmethod
    def from_error(cls, error: CkptscopeError, severity: Severity = "error", fix: str | None = None) -> Finding:
        return cls(error.code, severity, str(error), (error.file,), fix)


@dataclass(frozen=True)
class Analysis(Generic[Result]):
    """What an analyzer or a writer returns. `unchecked` says what could not be judged, and why."""

    result: Result
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[str, ...] = ()
