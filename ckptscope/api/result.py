"""What every command returns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Generic, TypeVar

from ckptscope import __version__
from ckptscope.errors import UsageError
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import SEVERITIES, Analysis, Finding, Severity
from ckptscope.render import as_json
from ckptscope.render.as_rows import record, tables_of

Result = TypeVar("Result", covariant=True)


@dataclass(frozen=True, repr=False)
class Report(Generic[Result]):
    """Plain frozen data: it pickles, and `to_json()` is what the command prints with `--json`."""

    command: str
    path: str
    result: Result
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[str, ...] = ()
    ignored: tuple[Finding, ...] = ()
    unused_rules: tuple[str, ...] = ()  # of those given to `ignoring`, the ones that matched nothing

    def exit_status(self, fail_on: Severity = "error") -> int:
        """1 if a finding is at least as severe as `fail_on`, else 0."""
        failing = SEVERITIES[: SEVERITIES.index(fail_on) + 1]
        return int(any(finding.severity in failing for finding in self.findings))

    def ignoring(self, *rules: str) -> Report[Result]:
        """This report with some findings moved to `ignored`. A rule is a code, a name pattern or a file of them."""
        from ckptscope.analyzers.ignoring import split_ignored

        kept, ignored, unused = split_ignored(self.findings, rules, _shown_names(self.result))
        return replace(self, findings=kept, ignored=self.ignored + ignored, unused_rules=self.unused_rules + unused)

    def to_dict(self) -> dict[str, Any]:
        return {"schema": as_json.SCHEMA, **as_json.plain(self)}

    def to_json(self) -> str:
        return as_json.dumps(self.to_dict())

    def to_text(self, *, width: int = 100, everything: bool = False, color: bool = False) -> str:
        from ckptscope.render.as_text import as_text
        from ckptscope.render.document import document_of

        return as_text(document_of(self, everything=everything), width=width, everything=everything, color=color)

    def rows(self, key: str | None = None) -> list[dict[str, Any]]:
        """A table of the result, by default its main one, or `"findings"`, as records for `pandas.DataFrame`."""
        tables = tables_of(self.result) | {"findings": self.findings}
        key = key or getattr(self.result, "MAIN_TABLE", None) or next(iter(tables))
        if key not in tables:
            raise UsageError(self.path, f"this report has no table {key}; it has {', '.join(tables)}")
        return [record(row) for row in tables[key]]

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from ckptscope.render.html.notebook import notebook_html

        return notebook_html(self, self.to_text(), __version__)


def _shown_names(result: object) -> dict[str, str]:
    """For each stored key in the result's tables, the name that is printed for it."""
    shown: dict[str, str] = {}
    for row in chain.from_iterable(tables_of(result).values()):
        if hasattr(row, "key") and hasattr(row, "name"):
            shown[row.key] = row.name
        elif hasattr(row, "name") and getattr(row, "label", None):
            shown[row.name] = row.label
    return shown


def make_report(command: str, path: str, analysis: Analysis[Result], *artifacts: Artifact) -> Report[Result]:
    """The analysis with what the readers found in `artifacts`, most severe first and nothing twice."""
    found: Iterable[Finding] = [*(f for artifact in artifacts for f in artifact.findings), *analysis.findings]
    findings = sorted(dict.fromkeys(found), key=lambda finding: SEVERITIES.index(finding.severity))
    return Report(command, path, analysis.result, tuple(findings), tuple(dict.fromkeys(analysis.unchecked)))
