"""What a view draws on. It collects blocks, and knows neither the terminal nor HTML."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from ckptscope.model.finding import Finding
from ckptscope.model.wording import counted
from ckptscope.render.blocks import (
    Block,
    Code,
    Fix,
    Gap,
    Heading,
    Names,
    Paragraph,
    Picture,
    Section,
    Style,
    Table,
    Verdict,
)
from ckptscope.render.cells import Cell

Row = TypeVar("Row")
Arguments = ParamSpec("Arguments")


class Page:
    """`everything` holds under `--all` and for HTML, so a view must then show each fact that it shows otherwise."""

    def __init__(
        self,
        everything: bool,
        *,
        has_pictures: bool = False,
        path: str = "",
        findings: Sequence[Finding] = (),
        related: Mapping[str, Any] | None = None,
    ) -> None:
        self.everything, self.has_pictures, self.path, self.findings = everything, has_pictures, path, findings
        self.related = related or {}  # the other results on the same HTML page, by command
        self.title, self.verdict = "Details", Verdict("Answer")
        self.told_findings = 0  # how many of the first findings the view has drawn itself
        self.blocks: list[Block] = []

    def add(self, block: Block) -> None:
        self.blocks.append(block)

    def gap(self) -> None:
        self.add(Gap())

    def heading(self, text: str) -> None:
        self.add(Heading(text))

    @contextmanager
    def section(self, title: str, *, folded: bool = False, in_text: bool = True) -> Iterator[None]:
        """A title over what is drawn inside, if anything is. Without `in_text` the terminal leaves the title out."""
        outer, self.blocks = self.blocks, []
        yield
        inner, self.blocks = self.blocks, outer
        if all(isinstance(block, Gap) for block in inner):
            self.blocks += inner
        else:
            self.add(Section(title, inner, folded, in_text))

    def text(
        self,
        text: str,
        *,
        label: str = "",
        indent: int = 0,
        hanging: int = 0,
        style: Style | None = None,
        one_line: bool = False,
    ) -> None:
        """A paragraph. `indent` and `hanging` are for the terminal."""
        if text:
            self.add(Paragraph(text, label, indent, hanging, style, one_line))

    def names(self, names: Sequence[str], *, indent: int = 4) -> None:
        if names:
            self.add(Names(names, indent))

    def code(self, line: str, *, indent: int = 2, style: Style | None = "cyan") -> None:
        """A line to paste. Lines in a row are copied together."""
        last = self.blocks[-1] if self.blocks else None
        if isinstance(last, Code) and (last.indent, last.style) == (indent, style):
            last.lines.append(line)
        else:
            self.add(Code([line], indent, style))

    def fix(self, fix: str | None) -> None:
        if fix:
            self.add(Fix(fix))

    def picture(
        self, build: Callable[Arguments, Picture | None], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> None:
        """Calls `build` only where pictures are shown."""
        if self.has_pictures and (picture := build(*args, **kwargs)):
            self.add(picture)

    def top(self, rows: Sequence[Row], most: int) -> Sequence[Row]:
        """The rows to show. Follow them with `others`."""
        return rows if self.everything or len(rows) <= most + 1 else rows[:most]

    def others(self, count: int, note: str = "", *, indent: int = 2) -> None:
        if count:
            self.text(f"… {counted(count, 'other')}{note} (--all shows them)", indent=indent, style="dim")

    def table(
        self,
        headers: Sequence[str],
        rows: Sequence[Row],
        cells: Callable[[Row], Sequence[Cell]],
        *,
        align: str = "",
        most: int = 10,
        rest: Callable[[Sequence[Row]], str] | None = None,
        headers_in_text: bool = True,
    ) -> None:
        """The first `most` rows. `align` has `<` or `>` for each column; `rest` describes the rows left out."""
        if shown := self.top(rows, most):
            self.add(Table(headers, [cells(row) for row in shown], align, headers_in_text))
            left = rows[len(shown) :]
            self.others(len(left), f", {rest(left)}" if rest and left else "")
