from __future__ import annotations

from typing import TYPE_CHECKING

from ckptscope.model.wording import shape_text, size
from ckptscope.render.cells import size_cell
from ckptscope.render.page import Page

if TYPE_CHECKING:
    from ckptscope.writers.export.job import Export, Exported


def _cells(row: Exported) -> list[str]:
    dtype = row.dtype if row.dtype == row.source_dtype else f"{row.source_dtype} → {row.dtype}"
    return [row.key, dtype, shape_text(row.shape), row.role, size_cell(row.bytes)]


def draw(page: Page, result: Export) -> None:
    page.title = "Tensors"
    largest = sorted(result.tensors, key=lambda row: -row.bytes)
    headers = ["key", "dtype", "shape", "role", "size"]
    page.table(headers, largest, _cells, align="<<<<>", rest=lambda rows: size(sum(row.bytes for row in rows)))
