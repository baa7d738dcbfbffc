from __future__ import annotations

from ckptscope.model.wording import listed
from ckptscope.render.text.page import Page, shortened
from ckptscope.writers.rewrite.result import Rewrite

_MOST_CHANGES = 8


def draw(page: Page, result: Rewrite) -> None:
    shown = page.top(result.changes, _MOST_CHANGES)
    for change in shown:
        page.text(f"{change.step}: {change.description}", indent=2, hanging=2)
        if page.everything:
            for subject in change.subjects:
                page.text(subject, indent=6, style="dim")
        elif change.subjects and change.step != "rename":
            page.text(shortened(listed(change.subjects, 2), page.width - 6), indent=6, style="dim")
    page.others(len(result.changes) - len(shown))
    page.gap()
    page.table(["old key", "new key"], result.renamed, lambda row: [row.from_, row.to], most=6)
    if result.verified:
        page.gap()
        page.text(result.verified, style="dim")
