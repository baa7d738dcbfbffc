from __future__ import annotations

from ckptscope.render.html.blocks import Documents, Section, Text
from ckptscope.render.html.loose import Loose
from ckptscope.render.html.sections.generic import table


def section(document: Loose, others: Documents) -> Section:
    result = document["result"]
    missed = len(result["not_restored"]) + len(result["errors"])
    if missed or result["restored"]:
        headline = f"{missed:,} of {missed + len(result['restored']):,} not restored" if missed else "All restored"
    else:
        is_clear = not any(finding["severity"].text != "note" for finding in document["findings"])
        headline = "No known trap" if is_clear else "May not restore"
    variables = sorted(result["variables"], key=lambda row: row["verdict"].text == "restored")
    columns = ("name", "verdict", "reason", "role", "shape", "source")
    return Section(
        "Restore",
        [
            Text([line.text for line in result["advice"]] if result["causes"] or not others else []),
            table("Variables", Loose([row.value for row in variables]), columns),
        ],
        topic="Restore",
        headline=headline,
        is_good=bool(result["restored"]) and not missed,
        drawn=("advice", "variables", "restored", "not_restored", "errors"),
    )
