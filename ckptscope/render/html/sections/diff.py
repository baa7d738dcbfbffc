from __future__ import annotations

from ckptscope.render.html.blocks import Documents, Facts, Section
from ckptscope.render.html.loose import Loose
from ckptscope.render.html.sections.generic import table

_TENSOR_COLUMNS = ("label", "role", "change", "shape_a", "shape_b", "dtype_a", "dtype_b", "values")


def _headline(result: Loose) -> str:
    if result["same_structure"].value is False:
        return "The structure differs"
    return "The values differ" if result["tensors"] else "No difference found"


def section(document: Loose, others: Documents) -> Section:
    result = document["result"]
    sides = [(side.upper(), " · ".join(v.text for _, v in result[side].pairs if v)) for side in ("a", "b")]
    return Section(
        "Differences",
        [
            Facts(sides),
            table("In the structure", result["changes"], ("kind", "area", "place", "text", "places")),
            table("In the tensors", result["tensors"], _TENSOR_COLUMNS),
        ],
        topic="A against B",
        headline=_headline(result),
        is_good=result["same_structure"].value is True and result["same_values"].value is True,
        drawn=("a", "b", "changes", "tensors", "same_structure"),
    )
