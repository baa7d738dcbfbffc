"""A whole report as text: the answer, the evidence, then the findings with their fixes."""

from __future__ import annotations

from importlib import import_module
from typing import Any, Protocol

from ckptscope.model.finding import Finding, Severity
from ckptscope.model.fix import PythonCode, ShellCommand, stored_fix
from ckptscope.model.wording import counted, listed
from ckptscope.render.text.page import Page, Style

_STYLES: dict[Severity, Style | None] = {"error": "red", "warning": "yellow", "note": None}
_MOST_FINDINGS = 8
_WRITERS = ("rewrite", "salvage", "export", "convert")


class Reportable(Protocol):
    @property
    def command(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def result(self) -> Any: ...
    @property
    def findings(self) -> tuple[Finding, ...]: ...
    @property
    def unchecked(self) -> tuple[str, ...]: ...
    @property
    def ignored(self) -> tuple[Finding, ...]: ...
    @property
    def unused_rules(self) -> tuple[str, ...]: ...


def _draw_finding(page: Page, finding: Finding) -> None:
    page.text(f"{finding.severity} [{finding.code}]: {finding.message}", hanging=2, style=_STYLES[finding.severity])
    if page.everything:
        for subject in finding.subjects:
            if subject not in finding.message:
                page.text(subject, indent=4, style="dim")
    draw_fix(page, finding.fix)


def draw_fix(page: Page, fix: str | None) -> None:
    if isinstance(fix, PythonCode):
        page.text("Fix, in Python:", indent=2, style="cyan")
        for line in fix.split("\n"):
            page.code(line)
    elif isinstance(stored_fix(fix, None), ShellCommand) or isinstance(fix, ShellCommand):
        page.code(f"$ {fix}")
    elif fix:
        page.text(f"Fix: {fix}", indent=2, style="cyan")


def render(report: Reportable, *, width: int, everything: bool, color: bool) -> str:
    """Each command has a module of its name here, whose `draw` puts the evidence on the page."""
    page = Page(width, everything, color)
    page.text(report.result.summary, style="bold")
    page.gap()
    import_module(f"ckptscope.render.text.{report.command}").draw(page, report.result)
    page.gap()
    shown = page.top(report.findings, _MOST_FINDINGS)
    for finding in shown:
        _draw_finding(page, finding)
    page.others(len(report.findings) - len(shown), indent=0)
    for gap in report.unchecked:
        page.text(f"not checked: {gap}", hanging=2, style="dim")
    if report.ignored:
        page.text(f"{counted(len(report.ignored), 'finding')} ignored.", style="dim")
    if report.unused_rules:
        page.text(f"warning: --ignore {listed(report.unused_rules)} matched nothing.", hanging=2, style="yellow")
    if report.command in _WRITERS and (calls := getattr(report.result, "load", ())):
        page.gap()
        page.text("Load it with:")
        for call in calls:
            page.code(call)
    return str(page)
