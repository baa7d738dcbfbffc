from __future__ import annotations

from ckptscope.render.html.blocks import Bar, Bars, Documents, Section, Segment
from ckptscope.render.html.loose import Loose
from ckptscope.render.html.sections.generic import table

_MOST_OPS = 12


def section(document: Loose, others: Documents) -> Section:
    result = document["result"]
    costs = sorted(result["flops_by_op"].pairs, key=lambda pair: -pair[1].count)
    bars = [Bar(op, flops.text, [Segment("weight", flops.count)]) for op, flops in costs[:_MOST_OPS]]
    return Section(
        "Graph",
        [table("Inputs", result["inputs"]), table("Outputs", result["outputs"]), Bars("FLOPs by op", bars)],
        drawn=("inputs", "outputs", *["flops_by_op"] * (len(costs) <= _MOST_OPS)),
    )
