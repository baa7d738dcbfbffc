from __future__ import annotations

from ckptscope.analyzers.show.values import Shown
from ckptscope.model.wording import size
from ckptscope.render.cells import Meter, count_cell
from ckptscope.render.escaping import shortened
from ckptscope.render.page import Page

_LONGEST_STRING = 200


def _spelled(page: Page, value: bool | int | float | str, dtype: str) -> str:
    if dtype == "string":
        return '"' + (str(value) if page.everything else shortened(str(value), _LONGEST_STRING)) + '"'
    return f"{value:.{9 if page.everything else 4}g}" if isinstance(value, float) else str(value)


def _draw_values(page: Page, result: Shown) -> None:
    row_length = result.selected_shape[-1] if result.selected_shape else 1
    spelled = [_spelled(page, value, result.dtype) for value in result.values]
    rows = page.top(range(0, len(spelled), row_length or 1), 8)
    for start in rows:
        row = spelled[start : start + row_length]
        page.text(f"[{' '.join(row)}{' …' if len(row) < row_length else ''}]", indent=2, hanging=1)
    if left := result.values_omitted + max(0, len(spelled) - len(rows) * row_length):
        page.text(f"… {left:,} more values (--slice picks some, --all shows them)", indent=2, style="dim")


def draw(page: Page, result: Shown) -> None:
    page.title = "Values"
    if result.name != result.label:
        page.text(f"Stored as {result.name}")
    owner = f", of {result.slot_of}" if result.slot_of else ""
    page.text(f"{size(result.bytes)}. Role: {result.role}{owner} ({result.evidence}).")
    page.gap()
    if result.selected_shape or not result.statistics:
        _draw_values(page, result)
    if (found := result.statistics) and result.selected_shape:
        page.gap()
        facts = {name: value for name, value in found._asdict().items() if value is not None}
        spelled = [f"{value:.4g}" if isinstance(value, float) else f"{value:,}" for value in facts.values()]
        page.table(list(facts), [spelled], list, align=">" * len(facts))
    page.gap()
    tallest = max((each.elements for each in result.histogram), default=0)
    page.table(
        [],
        result.histogram,
        lambda each: [
            f"{each.low:.4g}",
            "to",
            f"{each.high:.4g}",
            count_cell(each.elements),
            Meter(each.elements, tallest, 1 / 3),
        ],
        align="><>><",
        most=len(result.histogram),
    )
