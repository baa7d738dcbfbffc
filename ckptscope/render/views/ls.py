from __future__ import annotations

from ckptscope.analyzers.listing import Listing, TensorRow
from ckptscope.model.wording import counted, shape_text, size
from ckptscope.render.cells import size_cell
from ckptscope.render.page import Page


def draw(page: Page, result: Listing) -> None:
    def cells(row: TensorRow) -> list[str]:
        extra = [(row.sha256 or "-")[: None if page.everything else 12]] if result.hashed else []
        if has_keys:
            extra.append(row.name)
        return [row.label, row.dtype, shape_text(row.shape), row.role, size_cell(row.bytes), *extra]

    has_keys = page.everything and any(row.name != row.label for row in result.tensors)
    headers = ["tensor", "dtype", "shape", "role", "size"]
    headers += [header for header, is_used in (("sha256", result.hashed), ("stored as", has_keys)) if is_used]
    page.title = "Tensors"
    tensors = sorted(result.tensors, key=lambda row: -row.bytes) if page.related else result.tensors
    page.table(headers, tensors, cells, align="<<<<>", most=30, rest=lambda rows: size(sum(r.bytes for r in rows)))
    if result.vocabularies:
        page.heading("Vocabularies, which show and export take by these names")
        page.table([], result.vocabularies, lambda row: [row.name, row.dtype, counted(row.size, "entry", "entries")])
