"""A finding code, which knows its usual severity and its wording, and makes its findings."""

from __future__ import annotations

from collections.abc import Iterable
from string import Formatter
from typing import Any

from ckptscope.model import wording
from ckptscope.model.finding import Finding, Severity

CATALOGUE: dict[str, Code] = {}


class _Wording(Formatter):
    """Adds `{n:size}`, `{names:list}`, `{dims:shape}`, `{n:#tensor}` and `{n:#tensor is/tensors are}`."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("#"):
            return wording.counted(value, *format_spec[1:].split("/"))
        if spell := {"size": wording.size, "list": wording.listed, "shape": wording.shape_text}.get(format_spec):
            return spell(value)  # type: ignore[operator, no-any-return]
        return format(value, format_spec)


class Code(str):
    """Equal to its name. `message` is a template of the finding's fields, `subjects`, their `count`, and `bytes`.

    A code without a template has several wordings, which its callers give to `saying`.
    """

    severity: Severity
    meaning: str
    message: str
    fix: str | None

    def __new__(cls, name: str, severity: Severity, meaning: str, message: str = "", fix: str | None = None) -> Code:
        if name in CATALOGUE:
            raise ValueError(f"the code {name} is defined twice")
        code = CATALOGUE[name] = super().__new__(cls, name)
        code.severity, code.meaning, code.message, code.fix = severity, meaning, message, fix
        return code

    def __call__(
        self, subjects: Iterable[str] = (), fix: str | None = None, bytes: int | None = None, **fields: Any
    ) -> Finding:
        """A finding in the catalogue's words. `severity=` overrides the usual one."""
        if not self.message:
            raise TypeError(f"{self} has no wording of its own: call its saying()")
        names = tuple(subjects)
        values = {"subjects": names, "count": len(names), "bytes": bytes, **fields}
        return self.saying(_Wording().vformat(self.message, (), values), names, fix, bytes, **fields)

    def saying(
        self,
        message: str,
        subjects: Iterable[str] = (),
        fix: str | None = None,
        bytes: int | None = None,
        severity: Severity | None = None,
        **fields: Any,
    ) -> Finding:
        """A finding in the caller's words."""
        return Finding(str(self), severity or self.severity, message, tuple(subjects), fix or self.fix, bytes, fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (str(self),)


def named(name: str) -> Code:
    """For the layers below the catalogue, whose exceptions carry a code as a plain string."""
    import ckptscope.findings.codes  # noqa: F401

    return CATALOGUE[name]
