from __future__ import annotations

import math
from collections.abc import Sequence

from ckptscope.analyzers.audit.result import Audit, VariableVerdict
from ckptscope.analyzers.graph.outline import outline_of_weights
from ckptscope.model.finding import Finding
from ckptscope.model.object_graph import readable_key
from ckptscope.model.wording import counted, listed, shape_text
from ckptscope.render.blocks import Picture, Verdict
from ckptscope.render.cells import Marked
from ckptscope.render.page import Page
from ckptscope.render.pictures.model_drawing import Highlight, model_drawing

_MECHANISMS = {
    "name": "by name",
    "object_graph": "by walking both object graphs",
    "layer_order": "by the order of the layers",
    "layer_name": "by the names of the layers",
    "layer_path": "by the paths of the layers",
}
_MOST_ROWS = 6


def _variables(page: Page, result: Audit) -> None:
    proposed = {rename.to: readable_key(rename.from_) for rename in result.renames}

    def cells(row: VariableVerdict) -> list[str]:
        key = readable_key(row.key)
        why = (
            f"saved as {proposed[row.key]}?"
            if row.key in proposed
            else row.reason or f"from {readable_key(row.source or '')}"
        )
        verdict = Marked(row.verdict.replace("_", " "), "error" if row.problem else "good")
        return [key, *([row.name] if has_names else []), shape_text(row.shape), verdict, why]

    rows = [row for row in result.variables if row.problem or page.everything]
    rows.sort(key=lambda row: (not row.problem, row.role != "weight", -math.prod(size or 0 for size in row.shape)))
    has_names = result.mechanism in ("object_graph", "layer_path") and any(
        row.name != readable_key(row.key) for row in rows[:_MOST_ROWS]
    )
    headers = ["variable", *(["name"] if has_names else []), "shape", "verdict", "why"]
    page.table(headers, rows, cells, most=_MOST_ROWS)


def _unused(page: Page, result: Audit) -> None:
    harmless = set(result.harmless)
    weights = [key for key in result.unused if key not in harmless]
    for title, keys in (("Unused weights", weights), ("Unused but harmless (training state)", result.harmless)):
        if keys and page.everything:
            page.heading(f"{title}: {counted(len(keys), 'saved variable')}")
            page.table([], keys, lambda key: [readable_key(key)])
        elif keys:
            example = f", as {readable_key(keys[0])}" if len(keys) > 1 else f", {readable_key(keys[0])}"
            page.text(f"{title}: {counted(len(keys), 'saved variable')}{example}.", indent=2, hanging=2)


def _drawing(result: Audit) -> Picture | None:
    """The model's layers, as far as its weights show them."""
    weights = [one for one in result.variables if one.role in ("weight", "state")]
    sizes = ((one.name, math.prod(size or 0 for size in one.shape)) for one in weights)
    missed = [
        Highlight([one.name], "error", "not restored", f"{one.name}: {one.reason}")
        for one in weights
        if one.verdict != "restored"
    ]
    return model_drawing(outline_of_weights(sizes), missed) if missed else None


def _verdict(result: Audit, findings: Sequence[Finding]) -> Verdict:
    if missed := len(result.not_restored) + len(result.errors):
        return Verdict("Restore", f"{missed:,} of {missed + len(result.restored):,} not restored", "bad")
    if result.restored:
        return Verdict("Restore", "All restored", "good")
    if any(finding.severity != "note" for finding in findings):
        return Verdict("Restore", "May not restore", "bad")
    return Verdict("Restore", "No known trap")


def draw(page: Page, result: Audit) -> None:
    page.title, page.verdict = "Restore", _verdict(result, page.findings)
    if result.mechanism:
        counts = (
            f"{len(result.restored):,} restored, {len(result.not_restored):,} not restored, "
            f"{counted(len(result.errors), 'error')}"
        )
        loader = f" with {result.loader}" if result.loader else ""
        page.text(f"Into {result.against}{loader}, {_MECHANISMS[result.mechanism]}: {counts}.", hanging=2)
        page.picture(_drawing, result)
        _variables(page, result)
        _unused(page, result)
    else:
        page.text(f"Looked for {listed(result.checked, len(result.checked))}.", style="dim")
    if result.rename_map:
        page.text(f"Wrote {counted(len(result.renames), 'rename')} to {result.rename_map}.", indent=2)
    if result.advice:
        page.heading("To keep it from happening again")
        for advice in result.advice:
            page.text(f"- {advice}", indent=2, hanging=2)
