"""Findings and gaps of many artifacts, as one for each cause. The order in which they come makes no difference."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ckptscope.model.finding import Finding, Severity
from ckptscope.model.fix import ShellCommand
from ckptscope.model.wording import counted

_MOST_GAPS = 6


@dataclass
class _Cause:
    first: str
    example: Finding
    subjects: list[str] = field(default_factory=list)
    bytes: int = 0


class Folding:
    def __init__(self) -> None:
        self._causes: dict[tuple[str, Severity], _Cause] = {}
        self._gaps: dict[str, tuple[str, int]] = {}
        self._of_checks: set[str] = set()

    def add(self, subject: str, finding: Finding) -> None:
        cause = self._causes.setdefault((finding.code, finding.severity), _Cause(subject, finding))
        if subject < cause.first:
            cause.first, cause.example = subject, finding
        if cause.subjects[-1:] != [subject]:
            cause.subjects.append(subject)
        cause.bytes += finding.bytes or 0

    def add_gap(self, subject: str, gap: str, *, is_of_check: bool = False) -> None:
        if is_of_check:
            self._of_checks.add(gap)
        first, count = self._gaps.get(gap, (subject, 0))
        self._gaps[gap] = min(first, subject), count + 1

    def findings(self) -> Iterator[Finding]:
        """The most widespread first. Each keeps the words of its first subject."""
        for _, cause in sorted(self._causes.items(), key=lambda item: (-len(item[1].subjects), item[0])):
            example, others = cause.example, len(cause.subjects) - 1
            message = example.message if cause.first in example.message else f"{cause.first}: {example.message}"
            if others:
                scope = "; the command is for this one" if isinstance(example.fix, ShellCommand) else ""
                message = f"{message.rstrip('.')}. Likewise {counted(others, 'other')}{scope}."
            yield replace(example, message=message, subjects=tuple(sorted(cause.subjects)), bytes=cause.bytes or None)

    def gaps(self) -> Iterator[str]:
        """Those of the walk first, since they hide whole artifacts."""
        ranked = sorted(self._gaps.items(), key=lambda item: (item[0] in self._of_checks, -item[1][1], item[0]))
        for gap, (first, count) in ranked[:_MOST_GAPS]:
            yield f"{gap} ({first}{f' and {count - 1:,} more' if count > 1 else ''})"
        if rest := ranked[_MOST_GAPS:]:
            first = min(first for _, (first, _) in rest)
            yield f"{counted(len(rest), 'further gap')}, as in {first}; the command for one artifact names them"
