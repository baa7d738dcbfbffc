"""The tree that every report becomes. `as_text` and `html` each present all of it, and conclude nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ckptscope.model.finding import Finding
from ckptscope.render.cells import Cell

Style = Literal["bold", "dim", "red", "yellow", "green", "cyan"]


class Gap:
    """An empty line."""


class Paragraph(NamedTuple):
    text: str
    label: str = ""  # stands before the text, with a colon
    indent: int = 0
    hanging: int = 0
    style: Style | None = None
    is_one_line: bool = False  # in a terminal it loses its middle, and does not wrap


class Heading(NamedTuple):
    text: str


class Names(NamedTuple):
    """What the paragraph before it concerns."""

    names: Sequence[str]
    indent: int


class Code(NamedTuple):
    """Lines to paste, which are never wrapped."""

    lines: list[str]
    indent: int = 2
    style: Style | None = "cyan"


class Fix(NamedTuple):
    fix: str  # a ShellCommand, a PythonCode or a sentence


class Table(NamedTuple):
    headers: Sequence[str]
    rows: list[Sequence[Cell]]
    align: str = ""  # `<` or `>` for each column
    headers_in_text: bool = True


class Curve(NamedTuple):
    name: str
    tag: str  # curves of one tag share a chart
    run: str
    unit: str
    points: Sequence[tuple[int, float]]
    superseded: Sequence[tuple[int, float]] = ()
    restarts: Sequence[int] = ()


class Curves(NamedTuple):
    curves: Sequence[Curve]


class Picture(NamedTuple):
    """What only HTML can show. `kind` names the macro or the script that draws `content`."""

    kind: str
    content: Any


class Section(NamedTuple):
    title: str
    blocks: list[Block]
    is_folded: bool = False  # on the HTML page
    title_in_text: bool = True


Block = Gap | Paragraph | Heading | Names | Code | Fix | Table | Curves | Picture | Section


class Verdict(NamedTuple):
    """The answer in a few words, for the card at the top of the HTML page."""

    topic: str
    headline: str = ""
    news: Literal["good", "bad", "neutral"] = "neutral"
    picture: Picture | None = None  # stands beside it, and makes it the first card
    remedy: Finding | None = None  # whose fix stands beside it


class Document(NamedTuple):
    command: str
    path: str
    summary: str
    title: str  # of its part of the HTML page
    verdict: Verdict
    evidence: list[Block]
    findings: Sequence[Finding]
    told_findings: int  # the first ones, which the evidence holds already
    unchecked: Sequence[str]
    ignored: Sequence[Finding]
    closing: list[Block]  # such as how to load what was written
