from __future__ import annotations

from ckptscope.render.html.result import WrittenPage
from ckptscope.render.page import Page


def draw(page: Page, result: WrittenPage) -> None:
    page.table(
        [],
        result.verdicts,
        lambda row: [
            row.command,
            row.headline or row.summary,
            row.status if row.status in ("error", "warning") else "",
        ],
    )
