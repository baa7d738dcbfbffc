from __future__ import annotations

from ckptscope.render.html.blocks import Bar, Bars, Documents, Section, Segment
from ckptscope.render.html.loose import Loose

_MOST_BINS = 200


def section(document: Loose, others: Documents) -> Section:
    bars = [
        Bar(
            f"{row['low'].text} to {row['high'].text}", row["elements"].text, [Segment("weight", row["elements"].count)]
        )
        for row in list(document["result"]["histogram"])[:_MOST_BINS]
    ]
    return Section("Values", [Bars("Histogram", bars)], drawn=("histogram",))
