from __future__ import annotations

from ckptscope.analyzers.verify.result import DamagedTensor, Verification
from ckptscope.model.wording import size
from ckptscope.render.text.page import Page
from ckptscope.storage.paths import basename


def _damaged_cells(row: DamagedTensor) -> list[str]:
    amount, offset = "?" if row.bytes is None else size(row.bytes), "" if row.offset is None else f"{row.offset:,}"
    return [row.label, row.role or "?", amount, offset, row.cause, "yes" if row.recoverable else "no"]


def draw(page: Page, result: Verification) -> None:
    headers = ["damaged tensor", "role", "size", "at byte", "cause", "recoverable"]
    page.table(headers, result.damaged, _damaged_cells, align="<<>>", most=8)
    page.gap()
    headers = ["tensor", "role", "problem", ""]
    page.table(headers, result.suspicious, lambda row: [row.label, row.role, row.problem, row.detail], most=6)
    page.gap()
    if sum(row.status != "unchecked" for row in result.checkpoints) > 1:
        page.table(["checkpoint", "status"], result.checkpoints, lambda row: [basename(row.path), row.status], most=6)
        page.gap()
    if page.everything:
        page.table(
            ["file", "size", "state"],
            result.files,
            lambda row: [row.path, size(row.bytes), row.cause or "ok"],
            align="<>",
        )
