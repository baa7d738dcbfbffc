"""Curves as the JSON that `assets/chart.js` draws."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ckptscope.render.blocks import Curve, Curves
from ckptscope.render.curves import extent, thinned

MAX_CHARTS = 24
_LINES_PER_CHART = 6  # as many as there are dash patterns
_STRETCHES = 1000


def _points(points: Sequence[tuple[int, float]]) -> list[tuple[int, float | None]]:
    return [(step, value if math.isfinite(value) else None) for step, value in thinned(points, _STRETCHES)]


def _chart(curves: Sequence[Curve]) -> dict[str, Any]:
    lines = [(curve.run, _points(curve.points), _points(curve.superseded)) for curve in curves]
    low, high = extent([value for _, points, _ in lines for _, value in points if value is not None])
    return {
        "title": curves[0].tag,
        "unit": curves[0].unit,
        "lines": lines,
        "low": low,
        "high": high,
        "restarts": sorted({step for curve in curves for step in curve.restarts})[:_STRETCHES],
        "logged": sum(len(curve.points) for curve in curves),
    }


def charts_json(block: Curves) -> tuple[list[dict[str, Any]], int]:
    """One chart for each tag, with a line for each run, and the number of charts left out."""
    by_tag: dict[tuple[str, str], list[Curve]] = {}
    for curve in block.curves:
        by_tag.setdefault((curve.tag, curve.unit), []).append(curve)
    groups = [
        curves[start : start + _LINES_PER_CHART]
        for curves in by_tag.values()
        for start in range(0, len(curves), _LINES_PER_CHART)
    ]
    return list(map(_chart, groups[:MAX_CHARTS])), len(groups[MAX_CHARTS:])
