from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ckptscope.analyzers.history.result import Checkpoint, Curve, History, LayerMovement
from ckptscope.model.wording import counted, listed, size
from ckptscope.render.curves import extent, utc_time
from ckptscope.render.text.page import Page
from ckptscope.render.text.plot import area, columns, sparkline

_PLOT_HEIGHT, _PLOT_WIDTH, _SPARK_WIDTH = 6, 64, 16
_MOST_CHECKPOINTS = 6


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.4g}"


def _share(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.3g}%" if math.isfinite(value) else "NaN"


def _time(row: Checkpoint) -> str:
    return utc_time(row.wall_time) + "*" * (row.time_source == "file time")


def _step(row: Checkpoint) -> str:
    if row.step is not None:
        return f"{row.step:,}"
    return "?" if row.step_at_least is None else f"{row.step_at_least:,}+"


_COLUMNS: tuple[tuple[str, str, Callable[[Checkpoint], str]], ...] = (
    ("checkpoint", "<", lambda row: row.name),
    ("step", ">", _step),
    ("saved (UTC)", "<", _time),
    ("size", ">", lambda row: size(row.bytes)),
    ("learning rate", ">", lambda row: _number(row.learning_rate)),
    ("moved", ">", lambda row: _share(row.moved)),
    ("state", "<", lambda row: "NaN or Inf" if row.finite is False else "" if row.readable else "damaged"),
)


def _plot(page: Page, name: str, unit: str, points: Sequence[tuple[int, float]]) -> None:
    values = columns(points, min(_PLOT_WIDTH, page.width - 16))
    low, high = extent(values)
    is_clipped = any(high < value < math.inf for value in values)
    labels = [_number(high) + "+" * is_clipped, *[""] * (_PLOT_HEIGHT - 2), _number(low)]
    margin = max(map(len, labels))
    page.heading(name)
    for label, row in zip(labels, area(values, _PLOT_HEIGHT, low, high), strict=True):
        page.code(f"{label:>{margin}} │{row}".rstrip())
    first, last = f"{unit} {min(points)[0]:,}", f"{max(points)[0]:,}"
    page.code(f"{'':{margin}}  {first} {last:>{max(0, len(values) - len(first) - 1)}}", style="dim")


def _scalars(page: Page, result: History) -> None:
    def cells(curve: Curve) -> list[str]:
        points = result.scalars[curve.name]
        shape = sparkline(columns(points, _SPARK_WIDTH)) if len(points) > 1 else ""
        lowest = "" if curve.min is None else f"{_number(curve.min)} at {curve.min_step:,}"
        return [curve.name, f"{curve.points:,}", _number(curve.first), _number(curve.last), lowest, shape]

    plotted = [curve for curve in result.curves if curve.points > 1]
    for curve in plotted[: None if page.everything else 1]:
        _plot(page, curve.name, curve.unit, result.scalars[curve.name])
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

    def cells(layer: LayerMovement) -> list[str]:
        moves = [(number, move) for number, move in enumerate(layer.moved) if move is not None]
        shape = sparkline(columns(moves, min(len(moves), _SPARK_WIDTH)), 0) if len(moves) > 1 else ""
        name = f"{layer.series}: {layer.name}" if has_several_series else layer.name
        return [name, _share(last(layer)), shape]

    page.gap()
    ranked = sorted(layers, key=lambda layer: -(last(layer) or 0))
    has_course = any(len(layer.moved) > 1 for layer in layers)
    page.table(["layer", "last move", "course" * has_course], ranked, cells, align="<>", most=4)
    if still := [layer.name for layer in layers if not any(layer.moved)]:
        page.text(f"{counted(len(still), 'layer')} never moved: {listed(still)}.", indent=2)


def draw(page: Page, result: History) -> None:
    _scalars(page, result)
    _checkpoints(page, result.checkpoints)
    _layers(page, result.layers, len({layer.series for layer in result.layers}) > 1)
    if result.logging_example:
        page.heading("To keep the loss next time:")
        for line in result.logging_example:
            page.code(line)
