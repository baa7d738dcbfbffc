from __future__ import annotations

from ckptscope.model.wording import listed, shape_text
from ckptscope.render.page import Page
from ckptscope.render.pictures.model_drawing import Highlight, model_drawing
from ckptscope.writers.convert.result import Conversion

_MOST_CHANGES = 8


def draw(page: Page, result: Conversion) -> None:
    ends = [*(("input", one) for one in result.inputs), *(("output", one) for one in result.outputs)]
    page.table([], ends, lambda end: [end[0], end[1].name, end[1].dtype or "?", shape_text(end[1].shape)])
    if ends and result.changes:
        page.gap()
    shown = page.top(result.changes, _MOST_CHANGES)
    for description, subjects in shown:
        names = listed(subjects, len(subjects) if page.everything else 2)
        page.text(f"{names}: {description}." if names else f"{description}.", indent=2, hanging=2)
    page.others(len(result.changes) - len(shown))
    marks = (Highlight([name], "changed", "changed", text) for text, names in result.changes for name in names)
    page.picture(model_drawing, result.outline, marks)
    if result.verified:
        page.gap()
        page.text(result.verified, style="dim")
