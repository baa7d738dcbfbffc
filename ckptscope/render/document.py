"""A whole report as a tree: the answer, the evidence, then the findings with their fixes."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Protocol

from ckptscope.model.finding import Finding
from ckptscope.model.wording import listed
from ckptscope.render.blocks import Block, Document
from ckptscope.render.page import Page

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


def _closing(report: Reportable) -> list[Block]:
    page = Page(everything=True)
    if report.unused_rules:
        page.text(
            f"--ignore {listed(report.unused_rules)} matched nothing.", label="warning", hanging=2, style="yellow"
        )
    if report.command in _WRITERS and (calls := getattr(report.result, "load", ())):
        page.gap()
        page.text("Load it with:")
        for call in calls:
            page.code(call)
    return page.blocks


def document_of(
    report: Reportable, *, everything: bool, has_pictures: bool = False, related: Mapping[str, Any] | None = None
) -> Document:
    page = Page(everything, has_pictures=has_pictures, path=report.path, findings=report.findings, related=related)
    import_module(f"ckptscope.render.views.{report.command}").draw(page, report.result)
    return Document(
        report.command,
        report.path,
        report.result.summary,
        page.title,
        page.verdict,
        page.blocks,
        report.findings,
        page.told_findings,
        report.unchecked,
        report.ignored,
        _closing(report),
    )
