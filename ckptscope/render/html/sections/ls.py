from __future__ import annotations

from ckptscope.render.html.blocks import Documents, Section
from ckptscope.render.html.loose import Loose
from ckptscope.render.html.sections.generic import table

_COLUMNS = ("label", "role", "dtype", "shape", "bytes", "sha256", "name")


def section(document: Loose, others: Documents) -> Section:
    rows = list(document["result"]["tensors"])
    if others:
        rows.sort(key=lambda row: -row["bytes"].count)
    tensors = table("", Loose([row.value for row in rows]), _COLUMNS)
    return Section("Tensors", [tensors], drawn=("tensors", "hashed", "total_tensors"))
