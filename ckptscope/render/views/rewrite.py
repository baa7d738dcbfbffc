from __future__ import annotations

from ckptscope.model.wording import listed
from ckptscope.render.page import Page
from ckptscope.writers.rewrite.result import Rewrite

_MOST_CHANGES = 8


def draw(page: Page, result: Rewrite) -> None:
    page.title = "Changes"
    shown = page.top(result.changes, _MOST_CHANGES)
    for change in shown:
        page.text(change.description, label=change.step, indent=2, hanging=2)
        if page.everything:
            page.names(change.subjects, indent=6)
        elif change.subjects and change.step not in ("rename", "take-from"):
            page.text(listed(change.subjects, 2), indent=6, style="dim", one_line=True)
    page.others(len(result.changes) - len(shown))
    page.gap()
    page.table(["old key", "new key"], result.renamed, lambda row: [row.from_, row.to], most=6)
    origins = [row for row in result.origins if page.everything or (row.origin != "source" and row.role != "optimizer")]
    origins.sort(key=lambda row: row.role != "weight")
    page.table(["tensor", "origin", ""], origins, lambda r: [r.label, r.origin, r.detail or r.source or ""], most=8)
    if result.verified:
        page.gap()
        page.text(result.verified, style="dim")
