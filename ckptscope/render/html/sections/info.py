from __future__ import annotations

from ckptscope.render.html.blocks import Documents, Section, Snippet, Text
from ckptscope.render.html.loose import Loose
from ckptscope.render.html.sections.generic import table


def section(document: Loose, others: Documents) -> Section:
    result = document["result"]
    return Section(
        "Files",
        [
            table("", result["files"]),
            Text([result["completeness"].text]),
            table("Signatures", result["signatures"]),
            Snippet("To load it", [call.text for call in result["load_calls"]]),
        ],
        drawn=("files", "completeness", "signatures", "load_calls"),
    )
