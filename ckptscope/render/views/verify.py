from __future__ import annotations

from ckptscope.analyzers.verify.result import CheckedCheckpoint, CheckedFile, DamagedTensor, Verification
from ckptscope.findings import codes
from ckptscope.model.wording import counted
from ckptscope.render.blocks import Verdict
from ckptscope.render.cells import Marked, Status, count_cell, size_cell
from ckptscope.render.page import Page
from ckptscope.render.pictures.damage_map import damage_map
from ckptscope.storage.paths import basename

_STATUSES: dict[str, Status] = {"good": "good", "damaged": "error", "non_finite": "error"}


def _damaged_cells(row: DamagedTensor) -> list[str]:
    amount = "?" if row.bytes is None else size_cell(row.bytes)
    offset = "" if row.offset is None else count_cell(row.offset)
    return [row.label, row.role or "?", amount, offset, row.cause, "yes" if row.recoverable else "no"]


def _file_cells(row: CheckedFile) -> list[str]:
    return [row.path, size_cell(row.bytes), Marked(row.cause, "error") if row.cause else "ok"]


def _checkpoint_cells(row: CheckedCheckpoint) -> list[str]:
    status = "NaN or Inf" if row.status == "non_finite" else row.status
    return [basename(row.path), Marked(status, _STATUSES.get(row.status, "plain"))]


def _verdict(result: Verification) -> Verdict:
    if not result.intact:
        headline = counted(len(result.damaged), "damaged tensor") if result.damaged else "Damaged"
    elif any(row.problem == codes.NON_FINITE for row in result.suspicious):
        headline = "NaN or Inf"
    elif result.suspicious:
        headline = counted(len(result.suspicious), "suspicious tensor")
    elif 0 < result.verified == result.tensors:
        return Verdict("Integrity", "Tensors intact", "good")
    else:
        # Without checksums, finding no damage proves nothing.
        return Verdict("Integrity", "No damage found")
    return Verdict("Integrity", headline, "bad")


def draw(page: Page, result: Verification) -> None:
    page.title, page.verdict = "Integrity" if result.intact else "Damage", _verdict(result)
    page.picture(damage_map, result)
    headers = ["damaged tensor", "role", "size", "at byte", "cause", "recoverable"]
    page.table(headers, result.damaged, _damaged_cells, align="<<>>", most=8)
    page.gap()
    headers = ["tensor", "role", "problem", ""]
    page.table(headers, result.suspicious, lambda row: [row.label, row.role, row.problem, row.detail], most=6)
    page.gap()
    if sum(row.status != "unchecked" for row in result.checkpoints) > 1:
        page.table(["checkpoint", "status"], result.checkpoints, _checkpoint_cells, most=6)
        page.gap()
    if page.everything:
        with page.section("Every file", folded=True, in_text=False):
            page.table(["file", "size", "state"], result.files, _file_cells, align="<>")
