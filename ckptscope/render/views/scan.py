from __future__ import annotations

from collections.abc import Sequence

from ckptscope.analyzers.scan_result import Scan, ScanChecks, ScannedArtifact, Total
from ckptscope.model.wording import counted, percent, size
from ckptscope.render.blocks import Verdict
from ckptscope.render.cells import Cell, Marked, Meter, count_cell, size_cell
from ckptscope.render.page import Page
from ckptscope.render.pictures.treemap import scan_treemap

_MOST_RUNS, _MOST_SHARES, _MOST_TROUBLED = 5, 4, 4


def _verdict(result: Scan) -> Verdict:
    artifacts = counted(len(result.artifacts), "artifact")
    if troubled := sum(bool(row.errors) for row in result.artifacts):
        return Verdict("Scan", f"Errors in {troubled:,} of {artifacts}", "bad")
    return Verdict("Scan", f"{artifacts}, {size(result.artifact_bytes)}")


def draw(page: Page, result: Scan) -> None:
    whole = result.artifact_bytes
    page.title, page.verdict = "Artifacts", _verdict(result)
    page.picture(scan_treemap, result, page.path)

    def run_cells(run: Total) -> list[Cell]:
        freed = size_cell(run.reclaimable_bytes) if run.reclaimable_bytes else "-"
        return [run.name, count_cell(run.artifacts), size_cell(run.bytes), freed, Meter(run.bytes, whole)]

    headers = ["run", "artifacts", "size", "reclaimable", ""]
    page.table(headers, result.runs, run_cells, align="<>>>", most=_MOST_RUNS, rest=_size_of)
    page.gap()
    _shares(page, "By kind", [(f"{total.artifacts:,} {total.name}", total.bytes) for total in result.kinds], whole)
    _shares(page, "By role", [(total.label, total.bytes) for total in result.roles], whole)
    _shares(page, "By writer", [(total.name, total.bytes) for total in result.writers], whole)
    if result.other_files and result.artifacts:
        page.text(f"Beside them: {size(result.other_bytes)} in {counted(result.other_files, 'other file')}.")
    if result.reclaimable:
        page.heading("Could be reclaimed (nothing was deleted)")
        page.table(
            [], result.reclaimable, lambda r: [size(r.bytes), f"{r.label} ({r.items:,})", r.condition], align=">"
        )
    if page.everything:
        _artifacts(page, "Every artifact", sorted(result.artifacts, key=lambda row: not row.errors), result.checks)
    else:
        _artifacts(page, "With errors", [row for row in result.artifacts if row.errors], result.checks)


def _size_of(rows: Sequence[Total]) -> str:
    return size(sum(row.bytes for row in rows))


def _shares(page: Page, title: str, parts: list[tuple[str, int]], whole: int) -> None:
    shown = page.top(parts, _MOST_SHARES)
    words = [
        f"{name} ({f'{size(amount)}, ' if page.everything else ''}{percent(amount, whole)})" for name, amount in shown
    ]
    if rest := parts[len(shown) :]:
        words.append(f"{counted(len(rest), 'other')} ({percent(sum(amount for _, amount in rest), whole)})")
    if words:
        page.text(f"{', '.join(words)}.", label=title, hanging=2)


def _artifacts(page: Page, title: str, rows: Sequence[ScannedArtifact], checks: ScanChecks) -> None:
    asked = {"audit": checks.audit and "audit", "compat": checks.target_tf and f"in {checks.target_tf}"}
    columns = {name: header for name, header in asked.items() if header}

    def cells(row: ScannedArtifact) -> list[str]:
        verdicts = [getattr(row, name) or "-" for name in columns]
        return [
            row.path,
            row.kind,
            size_cell(row.bytes),
            Marked(row.health, "error") if row.health in ("damaged", "unreadable") else row.health,
            *verdicts,
            " ".join(row.codes[: None if page.everything else 1]),
        ]

    if rows:
        page.heading(title)
        page.table(
            ["path", "kind", "size", "health", *columns.values(), "finding"],
            rows,
            cells,
            align="<<>",
            most=_MOST_TROUBLED,
        )
