"""Curves drawn with block characters."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ckptscope.render.blocks import Curve
from ckptscope.render.curves import columns, extent

_BLOCKS = " ▁▂▃▄▅▆▇█"
_EIGHTHS = len(_BLOCKS) - 1
_NOT_FINITE = "!"
_PLOT_HEIGHT, _PLOT_WIDTH = 6, 64


def area(values: Sequence[float], height: int, low: float, high: float) -> list[str]:
    """The rows of an area chart, top first. The lowest value still shows, and a NaN or Inf is an exclamation mark."""

    def cell(value: float, row: int) -> str:
        if not math.isfinite(value):
            return _NOT_FINITE
        # Halved, since the span of two doubles can overflow.
        span = high / 2 - low / 2
        level = 1 + round((min(value, high) / 2 - low / 2) / span * (height * _EIGHTHS - 1)) if span else 1
        return _BLOCKS[max(0, min(_EIGHTHS, level - row * _EIGHTHS))]

    return ["".join(cell(value, row) for value in values) for row in reversed(range(height))]


def sparkline(values: Sequence[float], low: float | None = None) -> str:
    least, most = extent(values)
    return area(values, 1, least if low is None else low, most)[0]


def plot_lines(curve: Curve, screen_width: int) -> list[str]:
    """An area chart, and under it the first and the last step."""
    values = columns(curve.points, min(_PLOT_WIDTH, screen_width - 16))
    low, high = extent(values)
    is_clipped = any(high < value < math.inf for value in values)
    labels = [f"{high:.4g}+" if is_clipped else f"{high:.4g}", *[""] * (_PLOT_HEIGHT - 2), f"{low:.4g}"]
    margin = max(map(len, labels))
    rows = zip(labels, area(values, _PLOT_HEIGHT, low, high), strict=True)
    first, last = f"{curve.unit} {min(curve.points)[0]:,}", f"{max(curve.points)[0]:,}"
    axis = f"{'':{margin}}  {first} {last:>{max(0, len(values) - len(first) - 1)}}"
    return [*(f"{label:>{margin}} │{row}".rstrip() for label, row in rows), axis]
