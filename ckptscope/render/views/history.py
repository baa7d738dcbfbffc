from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ckptscope.analyzers.history.result import Checkpoint, Curve, History, LayerMovement
from ckptscope.model.wording import counted, listed
from ckptscope.render import blocks
from ckptscope.render.cells import Cell, Marked, Number, Sparkline, count_cell, real_cell, size_cell
from ckptscope.render.curves import columns, utc_time
from ckptscope.render.page import Page

_SPARK_WIDTH = 16
_MOST_CHECKPOINTS = 6


def _share(value: float | None) -> str:
    return "" if value is None else Number(f"{100 * value:.3g}%" if math.isfinite(value) else "NaN", value)


def _time(row: Checkpoint) -> str:
    return utc_time(row.wall_time) + ("*" if row.time_source == "file time" else "")


def _state(row: Checkpoint) -> str:
    return Marked("NaN or Inf" if row.finite is False else "" if row.readable else "damaged", "error")


def _step(row: Checkpoint) -> str:
    if row.step is not None:
        return f"{row.step:,}"
    return "?" if row.step_at_least is None else f"{row.step_at_least:,}+"


_COLUMNS: tuple[tuple[str, str, Callable[[Checkpoint], str]], ...] = (
    ("checkpoint", "<", lambda row: row.name),
    ("step", ">", _step),
    ("saved (UTC)", "<", _time),
    ("size", ">", lambda row: size_cell(row.bytes)),
    ("learning rate", ">", lambda row: real_cell(row.learning_rate)),
    ("moved", ">", lambda row: _share(row.moved)),
    ("state", "<", _state),
)


def _logged(result: History, curve: Curve) -> blocks.Curve:
    superseded = [(point.step, point.value) for point in result.superseded.get(curve.name, ())]
    restarts = [restart.step for restart in result.restarts if restart.run == curve.run]
    return blocks.Curve(curve.name, curve.tag, curve.run, curve.unit, result.scalars[curve.name], superseded, restarts)


def _stored(result: History, title: str, value_of: Callable[[Checkpoint], float | None]) -> list[blocks.Curve]:
    """A column of the checkpoints' table as a curve for each series."""
    series: dict[str, list[tuple[int, float]]] = {}
    for row in result.checkpoints:
        if (value := value_of(row)) is not None and row.step is not None:
            series.setdefault(row.series, []).append((row.step, value))
    return [
        blocks.Curve(title, title, name if len(series) > 1 else "", "step", points)
        for name, points in series.items()
        if len(points) > 2
    ]


def _curves(page: Page, result: History) -> None:
    plotted = [curve for curve in result.curves if curve.points > 1][: None if page.everything else 1]
    curves = [_logged(result, curve) for curve in plotted]
    if page.has_pictures:
        curves += _stored(result, "weights moved between saves, %", lambda row: row.moved and 100 * row.moved)
        if not any("learning_rate" in curve.tag for curve in plotted):
            curves += _stored(result, "learning rate in the checkpoints", lambda row: row.learning_rate)
    if curves:
        page.add(blocks.Curves(curves))


def _scalars(page: Page, result: History) -> None:
    def cells(curve: Curve) -> list[Cell]:
        points = result.scalars[curve.name]
        shape = Sparkline(columns(points, _SPARK_WIDTH)) if len(points) > 1 else ""
        lowest = "" if curve.min is None else f"{real_cell(curve.min)} at {curve.min_step:,}"
        return [curve.name, count_cell(curve.points), real_cell(curve.first), real_cell(curve.last), lowest, shape]

    page.gap()
    page.table(["scalar", "points", "first", "last", "lowest", "course"], result.curves, cells, align="<>>>>", most=5)
    if kinds := sorted({summary.kind for summary in result.other_summaries}):
        page.text(f"Also logged, for TensorBoard: {listed(kinds, 6)}.", indent=2, style="dim")


def _checkpoints(page: Page, rows: Sequence[Checkpoint]) -> None:
    shown = list(rows)
    if not page.everything and len(rows) > _MOST_CHECKPOINTS + 1:
        trouble = next((n for n, row in enumerate(rows) if row.finite is False), len(rows) - 3)
        picked = list(dict.fromkeys([0, max(trouble - 1, 0), trouble, *reversed(range(len(rows)))]))
        shown = [rows[number] for number in sorted(picked[:_MOST_CHECKPOINTS])]
    used = [column for column in _COLUMNS if any(column[2](row) for row in shown)]
    page.gap()
    page.table(
        [header for header, _, _ in used],
        shown,
        lambda row: [cell(row) for _, _, cell in used],
        align="".join(side for _, side, _ in used),
    )
    page.others(len(rows) - len(shown), " between these")
    if source := next((row.step_source for row in reversed(rows) if row.step_source), None):
        page.text(f"Source of the last step: {source}.", indent=2, style="dim")
    if any(_time(row).endswith("*") for row in shown):
        page.text("* The file's own time, which a copy can change.", indent=2, style="dim")


def _layers(page: Page, layers: Sequence[LayerMovement], has_several_series: bool) -> None:
    def last(layer: LayerMovement) -> float | None:
        """The last finite move, since after a NaN all layers look alike."""
        return next((move for move in reversed(layer.moved) if move is not None and math.isfinite(move)), None)

    def cells(layer: LayerMovement) -> list[Cell]:
        moves = [(number, move) for number, move in enumerate(layer.moved) if move is not None]
        shape = Sparkline(columns(moves, min(len(moves), _SPARK_WIDTH)), 0) if len(moves) > 1 else ""
        name = f"{layer.series}: {layer.name}" if has_several_series else layer.name
        return [name, _share(last(layer)), shape]

    page.gap()
    ranked = sorted(layers, key=lambda layer: -(last(layer) or 0))
    has_course = any(len(layer.moved) > 1 for layer in layers)
    page.table(["layer", "last move", "course" if has_course else ""], ranked, cells, align="<>", most=4)
    if still := [layer.name for layer in layers if not any(layer.moved)]:
        page.text(f"{counted(len(still), 'layer')} never moved: {listed(still)}.", indent=2)


def _verdict(result: History) -> blocks.Verdict:
    if result.first_non_finite or any(curve.first_non_finite_step is not None for curve in result.curves):
        return blocks.Verdict("Training", "Diverged", "bad")
    if not result.curves:
        return blocks.Verdict("Training", "No loss curve")
    curve = result.curves[0]
    return blocks.Verdict("Training", f"{curve.tag} {curve.first:.3g} → {curve.last:.3g}")


def draw(page: Page, result: History) -> None:
    page.title, page.verdict = "Training", _verdict(result)
    _curves(page, result)
    _scalars(page, result)
    _checkpoints(page, result.checkpoints)
    _layers(page, result.layers, len({layer.series for layer in result.layers}) > 1)
    if result.logging_example:
        page.heading("To keep the loss next time:")
        for line in result.logging_example:
            page.code(line)
