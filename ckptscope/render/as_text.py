"""A tree of blocks as a screen of text. Everything on it is escaped, and fitted to its width."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable

from ckptscope.model.finding import Finding, Severity
from ckptscope.model.fix import PythonCode, kind_of, stored_fix
from ckptscope.model.wording import counted
from ckptscope.render.blocks import (
    Block,
    Code,
    Curve,
    Curves,
    Document,
    Fix,
    Gap,
    Heading,
    Names,
    Paragraph,
    Section,
    Style,
    Table,
)
from ckptscope.render.escaping import printable, shortened
from ckptscope.render.page import Page
from ckptscope.render.text_plot import plot_lines
from ckptscope.render.text_table import table_lines

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_SEVERITY_STYLES: dict[Severity, Style | None] = {"error": "red", "warning": "yellow", "note": None}
_MOST_FINDINGS = 8
_NARROWEST_SCREEN = 30


class _Screen:
    def __init__(self, width: int, everything: bool, color: bool) -> None:
        self._width, self._everything, self._color = max(width, _NARROWEST_SCREEN), everything, color
        self.lines: list[str] = []

    def draw(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            match block:
                case Gap():
                    if self.lines and self.lines[-1]:
                        self.lines.append("")
                case Paragraph():
                    self._paragraph(block)
                case Heading(text):
                    self.draw([Gap(), Paragraph(text, style="bold")])
                case Names(names, indent):
                    self.draw(Paragraph(name, indent=indent, style="dim") for name in names)
                case Code(lines, indent, style):
                    for line in lines:
                        self._add(" " * indent + printable(line), style)
                case Fix(fix):
                    self.draw(_fix_blocks(fix))
                case Table():
                    self._table(block)
                case Curves(curves):
                    for curve in curves:
                        self._plot(curve)
                case Section(title, inner, _, title_in_text):
                    self.draw([Heading(title), *inner] if title_in_text else inner)

    def _add(self, line: str, style: Style | None = None) -> None:
        self.lines.append(f"\x1b[{_CODES[style]}m{line}\x1b[0m" if style and self._color else line)

    def _paragraph(self, block: Paragraph) -> None:
        """Names and paths are never broken."""
        text = printable(f"{block.label}: {block.text}" if block.label else block.text)
        for line in textwrap.wrap(
            shortened(text, self._width - block.indent) if block.is_one_line else text,
            self._width,
            initial_indent=" " * block.indent,
            subsequent_indent=" " * (block.indent + block.hanging),
            break_long_words=False,
            break_on_hyphens=False,
        ):
            self._add(line, block.style)

    def _table(self, table: Table) -> None:
        has_headers = table.headers and table.headers_in_text
        for number, line in enumerate(table_lines(table, self._width, may_shorten=not self._everything)):
            self._add(line, "dim" if has_headers and not number else None)

    def _plot(self, curve: Curve) -> None:
        *rows, axis = plot_lines(curve, self._width)
        self.draw([Heading(curve.name), Code(rows), Code([axis], style="dim")])


def _fix_blocks(fix: str) -> list[Block]:
    if isinstance(fix, PythonCode):
        return [Paragraph("Fix, in Python:", indent=2, style="cyan"), Code(fix.split("\n"))]
    if "command" in (kind_of(fix), kind_of(stored_fix(fix, None))):
        return [Code([f"$ {fix}"])]
    return [Paragraph(fix, "Fix", indent=2, style="cyan")]


def _finding_blocks(findings: Iterable[Finding], everything: bool) -> list[Block]:
    page, found = Page(everything), list(findings)
    shown = page.top(found, _MOST_FINDINGS)
    for finding in shown:
        label = f"{finding.severity} [{finding.code}]"
        page.text(finding.message, label=label, hanging=2, style=_SEVERITY_STYLES[finding.severity])
        if everything:
            page.names([subject for subject in finding.subjects if subject not in finding.message])
        page.fix(finding.fix)
    page.others(len(found) - len(shown), indent=0)
    return page.blocks


def as_text(document: Document, *, width: int, everything: bool, color: bool) -> str:
    screen = _Screen(width, everything, color)
    screen.draw([Paragraph(document.summary, style="bold"), Gap(), *document.evidence, Gap()])
    screen.draw(_finding_blocks(document.findings[document.told_findings :], everything))
    screen.draw(Paragraph(gap, "not checked", hanging=2, style="dim") for gap in document.unchecked)
    if document.ignored:
        screen.draw([Paragraph(f"{counted(len(document.ignored), 'finding')} ignored.", style="dim")])
    screen.draw(document.closing)
    return "\n".join(screen.lines).rstrip("\n")
