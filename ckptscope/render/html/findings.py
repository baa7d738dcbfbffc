"""The findings of a page's documents."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ckptscope.model.finding import SEVERITIES
from ckptscope.model.fix import kind_of, stored_fix
from ckptscope.render.html.blocks import Status
from ckptscope.render.html.loose import Loose

_MOST_SUBJECTS = 200


class ShownFinding(NamedTuple):
    severity: str
    code: str
    message: str
    fix: str
    subjects: tuple[str, ...]
    subject_count: int

    @property
    def is_runnable(self) -> bool:
        return kind_of(self.fix) in ("command", "code")


def _shown(finding: Loose) -> ShownFinding:
    severity, message = finding["severity"].text, finding["message"].text
    subjects = tuple(subject.text for subject in list(finding["subjects"])[:_MOST_SUBJECTS])
    return ShownFinding(
        severity if severity in SEVERITIES else "warning",
        finding["code"].text,
        message,
        stored_fix(finding["fix"].text, finding["fix_kind"].text) or "",
        () if all(subject in message for subject in subjects) else subjects,
        len(finding["subjects"]),
    )


def findings_of(documents: Iterable[Loose], key: str = "findings") -> list[ShownFinding]:
    """Most severe first, and nothing twice."""
    found = dict.fromkeys(_shown(finding) for document in documents for finding in document[key])
    return [finding for severity in SEVERITIES for finding in found if finding.severity == severity]


def status_of(document: Loose, is_good: bool) -> Status:
    severities = {finding.severity for finding in findings_of([document])}
    return (
        "error" if "error" in severities else "warning" if "warning" in severities else "good" if is_good else "plain"
    )
