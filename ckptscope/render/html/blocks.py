"""What a page is made of. Each block is drawn by the macro of its name in `assets/blocks.html`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ckptscope.render.html.loose import Loose

Status = Literal["error", "warning", "good", "plain"]
Cell = str | int | float | None
# A role gets its colour and a filter, a choice only the filter. `added` is bytes with a sign.
ColumnKind = Literal["name", "text", "role", "choice", "number", "bytes", "added"]
# The documents of one page, by command.
Documents = dict[str, Loose]


class Text(NamedTuple):
    paragraphs: list[str]


class Snippet(NamedTuple):
    title: str
    lines: list[str]


class Facts(NamedTuple):
    pairs: list[tuple[str, str]]


class Table(NamedTuple):
    title: str
    columns: list[tuple[str, ColumnKind]]
    rows: list[list[Cell]]
    folded: bool = False


class Segment(NamedTuple):
    role: str
    bytes: float
    is_change: bool = False


class Bar(NamedTuple):
    label: str
    amount: str
    segments: list[Segment]


class Bars(NamedTuple):
    title: str
    bars: list[Bar]
    legend: tuple[tuple[str, str], ...] = ()  # roles and their labels

    @property
    def scale(self) -> float:
        return max((sum(segment.bytes for segment in bar.segments) for bar in self.bars), default=0) or 1


class Leaf(NamedTuple):
    name: str  # its slashes make the levels
    role: str
    bytes: int
    added: int = 0  # since the baseline
    detail: str = ""


class Treemap(NamedTuple):
    leaves: list[Leaf]
    roles: dict[str, str]  # their labels
    groupings: list[tuple[Literal["role", "name"], str]]  # and their labels; the first is shown first


class Strip(NamedTuple):
    title: str
    releases: list[str]
    rows: list[tuple[str, list[str]]]  # a use, and its answer for each release
    writers: list[str]  # the releases that may have written it


class Line(NamedTuple):
    name: str
    points: list[tuple[float, float | None]]  # None for NaN or Inf
    superseded: list[tuple[float, float | None]]


class Chart(NamedTuple):
    title: str
    lines: list[Line]
    low: float
    high: float
    restarts: list[float]


class Charts(NamedTuple):
    charts: list[Chart]


class Mark(NamedTuple):
    start: float  # as a share of the file
    length: float
    kind: Literal["damaged", "missing"]
    title: str


class MappedFile(NamedTuple):
    name: str
    state: str
    is_damaged: bool
    marks: list[Mark]


class DamageMap(NamedTuple):
    files: list[MappedFile]


Block = Text | Snippet | Facts | Table | Bars | Treemap | Strip | Charts | DamageMap


@dataclass
class Section:
    """One command's part of the page. With a `headline` it also gets a card among the verdicts."""

    title: str
    blocks: list[Block] = field(default_factory=list)
    topic: str = ""
    headline: str = ""
    is_good: bool = False  # shown only where no finding says otherwise
    lead: list[Block] = field(default_factory=list)  # drawn beside its verdict, which then comes first
    drawn: tuple[str, ...] = ()  # the keys of the result that need no plain table
