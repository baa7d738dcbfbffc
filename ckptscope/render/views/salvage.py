from __future__ import annotations

from ckptscope.render.page import Page
from ckptscope.writers.salvage.result import Salvage

_ORDER = ("lost", "repaired", "unverified", "verified")


def draw(page: Page, result: Salvage) -> None:
    rows = [row for row in result.tensors if page.everything or row.status != "verified"]
    rows.sort(key=lambda row: (_ORDER.index(row.status), not row.filled_from, row.role != "weight"))
    page.table(["tensor", "role", "status", ""], rows, lambda r: [r.label, r.role or "?", r.status, r.detail], most=8)
