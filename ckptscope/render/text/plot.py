"""Curves drawn with block characters."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ckptscope.render.curves import extent

_BLOCKS = " ▁▂▃▄▅▆▇█"
_EIGHTHS = len(_BLOCKS) - 1
_NOT_FINITE = "!"


def columns(points: Sequence[tuple[int, float]], width: int) -> list[float]:
    """One value a column, evenly spaced in steps: the mean of its points, or a line between its neighbours."""
    first, last = min(step for step, _ in points), max(step for step, _ in points)
    if first == last:
        points, first, last = list(enumerate(value for _, value in points)), 0, max(len(points) - 1, 1)
    buckets: dict[int, list[float]] = {}
    for step, value in points:
        buckets.setdefault(round((step - first) * (width - 1) / (last - first)), []).append(value)
    means = {column: sum(value / len(values) for value in values) for column, values in sorted(buckets.items())}
    drawn: list[float] = []
    for column, mean in means.items():
        before, count = drawn[-1] if drawn else mean, column + 1 - len(drawn)
        after = mean if math.isfinite(mean) else before
        drawn += [before * (1 - n / count) + after * n / count for n in range(1, count)] + [mean]
    return drawn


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
