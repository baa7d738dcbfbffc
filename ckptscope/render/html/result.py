"""The result of `report`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ckptscope.render.cells import Status


class AnswerCard(NamedTuple):
    """One of the cards at the top of the page."""

    command: str
    status: Status
    headline: str
    summary: str


@dataclass(frozen=True)
class WrittenPage:
    MAIN_TABLE: ClassVar[str] = "verdicts"

    summary: str
    output: str
    bytes: int
    commands: tuple[str, ...]  # whose results are on the page
    verdicts: tuple[AnswerCard, ...]
