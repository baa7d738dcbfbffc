"""The verdicts at the top of the page. A card never says better than its findings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ckptscope.model.finding import Finding
from ckptscope.model.wording import counted
from ckptscope.render.blocks import Document
from ckptscope.render.cells import Status
from ckptscope.render.html.result import AnswerCard


class Card(NamedTuple):
    document: Document
    answer: AnswerCard
    reason: Finding | None  # for its status, where the verdict does not tell it


def _card(document: Document, is_alone: bool) -> Card:
    verdict, summary = document.verdict, document.summary
    errors = [finding for finding in document.findings if finding.severity == "error"]
    problems = errors or [finding for finding in document.findings if finding.severity == "warning"]
    status: Status = "error" if errors else "warning" if problems else "good" if verdict.news == "good" else "plain"
    reason = problems[0] if problems and verdict.news != "bad" and problems[0].message != summary else None
    headline = counted(len(errors), "error") if errors and verdict.news != "bad" else verdict.headline
    if not is_alone and "/" in document.path:
        # The page's heading has the whole path.
        summary = summary.replace(document.path, document.path.rpartition("/")[2] or document.path)
    return Card(document, AnswerCard(document.command, status, headline, summary), reason)


def _rank(card: Card) -> tuple[bool, bool, bool]:
    return card.answer.status != "error", not card.document.verdict.picture, card.answer.status != "warning"


def cards_of(documents: Sequence[Document]) -> list[Card]:
    """Errors first. Among several reports, one that has neither a headline nor an error gets no card."""
    is_alone = len(documents) == 1
    cards = [card for card in (_card(one, is_alone) for one in documents) if card.answer.headline or is_alone]
    return sorted(cards, key=_rank)
